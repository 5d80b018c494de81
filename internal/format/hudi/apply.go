package hudi

import (
	"context"
	"fmt"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/table"
)

// Create implements table.Format.
func (f *Format) Create(ctx context.Context, s table.Spec, p evolution.Plan) (table.Outcome, error) {
	return apply(ctx, func() (*change, error) { return f.prepareCreate(ctx, s, p) })
}

// Update implements table.Format.
func (f *Format) Update(ctx context.Context, s table.Spec, planned evolution.Plan) (table.Outcome, error) {
	return apply(ctx, func() (*change, error) {
		entry, err := f.env.Catalog.Table(ctx, s.ID)
		if err != nil {
			return nil, err
		}
		return f.prepareUpdate(ctx, s, entry, planned, true)
	})
}

func apply(ctx context.Context, prepare func() (*change, error)) (outcome table.Outcome, err error) {
	c, err := prepare()
	if err == nil {
		err = c.checkWriter()
	}
	if err != nil {
		return outcome, err
	}
	if c.commits() || c.table.journal != nil {
		return c.migrate(ctx, prepare)
	}
	err = c.enter(ctx, &outcome)
	return outcome, err
}

// enter brings the catalog into step with the timeline and the configuration.
func (c *change) enter(ctx context.Context, outcome *table.Outcome) error {
	if !entered(c.entry) {
		if err := c.register(ctx); err != nil {
			return err
		}
	} else if err := c.forgetStatistics(ctx); err != nil {
		outcome.Notes = append(outcome.Notes, fmt.Sprintf("Statistics of the changed columns may be left in the catalog: %v.", err))
	}
	err := c.env.Edit(ctx, c.spec.ID, table.Archive, func(entry *catalog.Table) error {
		point(&entry.Storage, c.spec.Location)
		c.table.mirror(entry, &c.plan.Target)
		if c.table.rowsChanged() {
			forgetCounts(entry.Parameters)
		}
		table.Decorate(entry, c.spec)
		if c.table.landed() {
			c.table.journal.record().WriteTo(entry.Parameters)
		}
		return nil
	})
	if err != nil {
		return err
	}
	if c.table.rowsChanged() {
		if err := c.forgetPartitionCounts(ctx); err != nil {
			return err
		}
	}
	return c.alignPartitions(ctx, c.table, c.spec.ID, c.discovers())
}

// register enters the table in the catalog, unless an earlier attempt has.
func (c *change) register(ctx context.Context) error {
	entry := c.entry.Clone()
	entry.Storage.Columns = table.Columns(&c.plan.Target, c.table.meta(), nil)
	c.table.mirror(&entry, &c.plan.Target)
	table.Decorate(&entry, c.spec)
	if err := c.table.asHudi(&entry); err != nil {
		return err
	}
	return c.env.CreateEntry(ctx, entry)
}
