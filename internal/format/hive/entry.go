package hive

import (
	"context"
	"fmt"
	"slices"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/table"
)

// catalogEntry reads and edits one table's entry for the whole of an apply.
type catalogEntry struct {
	id catalog.ID
	// planned is set in a creation. It stands in for the entry, which is made last.
	planned *catalog.Table
	// archive keeps one version of the entry for each apply, since the catalog has a quota on them.
	archive table.Archiving
}

func (e *catalogEntry) exists() bool { return e.planned == nil }

// edit is Env.Edit, and does nothing in a creation.
func (e *catalogEntry) edit(ctx context.Context, env *table.Env, change func(*catalog.Table) error) error {
	if !e.exists() {
		return nil
	}
	err := env.Edit(ctx, e.id, e.archive, func(entry *catalog.Table) error {
		if name, _ := table.FormatOf(*entry); name != table.Parquet {
			return table.StalePlan("%s has been converted to format %q.", e.id, name)
		}
		return change(entry)
	})
	if err == nil {
		e.archive = table.SkipArchive
	}
	return err
}

// updateEntry writes what no file depends on. After a crash in it, the next plan shows whatever is left.
func (d *draft) updateEntry(ctx context.Context, record table.Record) error {
	p := d.plan
	if d.migration == nil && p.Before != p.After() {
		if err := d.tryPartitionRights(ctx, d.env.Catalog); err != nil {
			return err
		}
	}
	var columns []catalog.Column
	err := d.entry.edit(ctx, d.env, func(entry *catalog.Table) error {
		err := d.redefine(entry, record)
		columns = entry.Storage.Columns
		return err
	})
	if err != nil {
		return err
	}
	if d.migration == nil && (p.Before != p.After() || p.Has(evolution.Repair)) {
		if err := alignPartitions(ctx, d.env.Catalog, d.listing.tableLocations, columns, samePath); err != nil {
			return fmt.Errorf("%w. The table has its new definition and some partitions may not: apply again", err)
		}
	}
	if p.Has(evolution.Truncate, evolution.Restore) || len(d.newPartitions) == 0 {
		return nil
	}
	for i := range d.newPartitions {
		d.newPartitions[i].Storage.Columns = columns
	}
	return d.env.Catalog.CreatePartitions(ctx, d.spec.ID, d.newPartitions)
}

// redefine gives an entry the configuration's settings, and the plan's columns unless a migration has set those.
func (d *draft) redefine(entry *catalog.Table, record table.Record) error {
	if ref, busy := migrationOf(*entry); busy {
		return tableBusy(d.spec, ref.ID)
	}
	unfence(entry)
	if d.migration == nil {
		if err := d.setSchema(entry); err != nil {
			return err
		}
		record.WriteTo(entry.Parameters)
	}
	delete(entry.Parameters, table.MigrationParameter) // Another table's, copied with its entry.
	delete(entry.Parameters, table.CreatingParameter)
	relocate(entry, d.spec.Location)
	table.Decorate(entry, d.spec)
	return nil
}

func (d *draft) setSchema(entry *catalog.Table) error {
	if err := d.checkSchema(*entry, d.plan.Before, d.plan.After()); err != nil {
		return err
	}
	if byPosition(*entry) && d.plan.Before == d.plan.After() {
		return nil // Removing a column that repeats a partition key would move the others.
	}
	return setColumns(entry, &d.plan.Target, table.Fields(entry.Storage.Columns).Names())
}

// checkPlanned refuses a table that is no longer the one that the plan was made for.
func (d *draft) checkPlanned(entry catalog.Table) error {
	switch now := table.Describe(withLivePaths(entry), table.Parquet); {
	case !d.entry.exists():
		return nil
	case !d.relocates() && now.Location != d.spec.Location:
		return table.StalePlan("%s has been pointed at %s since this plan was made.", d.spec.Table, now.Location)
	case now.History.Latest() != d.plan.History.Latest():
		return table.StalePlan("Another apply has changed %s since this plan was made.", d.spec.Table)
	}
	return d.checkSchema(entry, d.plan.Before)
}

func (d *draft) checkSchema(entry catalog.Table, expected ...string) error {
	if !slices.Contains(expected, table.Describe(entry, table.Parquet).Schema()) {
		return table.StalePlan("The schema of %s in the catalog has changed since this plan was made.", d.spec.Table)
	}
	return nil
}
