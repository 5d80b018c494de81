package hudi

import (
	"context"
	"errors"
	"slices"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/schema"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
)

// change is one plan for the table as one listing showed it. It takes at most one commit.
type change struct {
	*Format
	spec  table.Spec
	plan  evolution.Plan
	entry catalog.Table
	table *state
}

// prepareUpdate confirms a plan against the table as it is now. Unless looks is set, drift in files is taken from the plan.
func (f *Format) prepareUpdate(ctx context.Context, s table.Spec, entry catalog.Table, planned evolution.Plan, looks bool) (*change, error) {
	if name, refusals := table.FormatOf(entry); name != table.Hudi || len(refusals) > 0 {
		return nil, evolution.Refuse(evolution.StalePlan, "", "%s is no longer a Hudi table. Plan again.", s.Table).Err()
	}
	if err := checkDeclared(s, table.Fields(entry.PartitionKeys)); err != nil {
		return nil, err
	}
	if at, _ := store.Clean(entry.Storage.Location); at != s.Location {
		return f.prepareMove(ctx, s, entry, planned)
	}
	t, err := f.read(ctx, s.Location)
	if err != nil {
		return nil, err
	}
	now, err := f.observe(ctx, ignoringFiles(s, !looks), entry, t, nil)
	if err != nil {
		return nil, err
	}
	p, err := planned.Confirm(s.Spec, now.Observed)
	if !looks && p.Before == planned.Before {
		p = planned
	}
	return &change{Format: f, spec: s, plan: p, entry: entry, table: t}, err
}

func ignoringFiles(s table.Spec, ignore bool) table.Spec {
	if ignore {
		s.Policy.OnFileDrift = evolution.IgnoreDrift
	}
	return s
}

func checkDeclared(s table.Spec, keys schema.Fields) error {
	var refusals evolution.Refusals
	if len(without(s.Columns, metaFields)) < len(s.Columns) {
		refusals.Add(evolution.InvalidSetting, "columns", "Hudi keeps %s itself, and they stay in the catalog. Take them out of "+
			"columns.", evolution.JoinFirst(metaFields.Names(), len(metaFields)))
	}
	if !keys.Equal(s.PartitionKeys) {
		refusals.Add(evolution.PartitionKeys, "partition_keys", "The partition keys of a Hudi table cannot change. Declare them "+
			"as %s has them: %s.", s.Table, keys)
	}
	return refusals.Err()
}

// prepareMove points the entry at another table, whose columns and files stay as they are.
func (f *Format) prepareMove(ctx context.Context, s table.Spec, entry catalog.Table, planned evolution.Plan) (*change, error) {
	if !slices.Contains(evolution.Lines(planned.Changes), "update location") {
		return nil, evolution.Refuse(evolution.StalePlan, "", "%s has been repointed since this plan was made. Plan again.", s.Table).Err()
	}
	c, err := f.prepareAt(ctx, ignoringFiles(s, true), entry)
	if errors.As(err, new(missing)) || err == nil && (c.plan.TouchesFiles() || c.plan.Before != planned.After()) {
		return nil, evolution.Refuse(evolution.InvalidSetting, "location", "%s can be repointed only at a Hudi table that has "+
			"the declared columns already, and %s holds none such. Copy the table there first, and change its location and "+
			"its columns in separate applies.", s.Table, s.Location).Err()
	} else if err != nil {
		return nil, err
	}
	return c, c.plan.Refusals.Err()
}

// prepareAt plans afresh for the table at the declared location, and leaves that plan's refusals to the caller.
func (f *Format) prepareAt(ctx context.Context, s table.Spec, entry catalog.Table) (*change, error) {
	t, err := f.read(ctx, s.Location)
	if err != nil {
		return nil, err
	}
	found, err := f.observe(ctx, s, entry, t, nil)
	return &change{Format: f, spec: s, plan: evolution.PlanUpdate(s.Spec, found.Observed), entry: entry, table: t}, err
}

// prepareCreate takes on the table that is at the location. It loses nothing, whatever the configuration would allow later.
func (f *Format) prepareCreate(ctx context.Context, s table.Spec, p evolution.Plan) (*change, error) {
	if err := checkDeclared(s, s.PartitionKeys); err != nil {
		return nil, err
	}
	s.Policy.AutoExpand, s.Policy.AutoShrink, s.Policy.Drop = true, false, nil
	s.Truncate, s.Restore = evolution.Trigger{}, evolution.Trigger{}
	c, err := f.prepareAt(ctx, s, table.NewEntry(s, p))
	if err != nil {
		return nil, err
	}
	var refusals evolution.Refusals
	if fields := c.table.Config.PartitionFields(); !slices.EqualFunc(fields, s.PartitionKeys.Names(), schema.SameName) {
		refusals.Add(evolution.PartitionKeys, "partition_keys", "The Hudi table at %s is partitioned by %v, and the "+
			"configuration says %v. Declare its own fields, in their order.", s.Location, fields, s.PartitionKeys.Names())
	}
	for _, line := range c.plan.Changes {
		if line.Destructive && line.Verb != evolution.Resume {
			refusals.Add(evolution.CreateWouldNarrow, "columns", "%s is stored as %s in the Hudi table at %s, and creating a "+
				"table never narrows. Declare it as %s first, then change it to %s with a backup.", line.Path, line.From, s.Location, line.From, line.To)
		}
	}
	if len(refusals) == 0 {
		refusals = c.plan.Refusals
	}
	return c, refusals.Err()
}

// commits reports whether the plan asks anything of the table itself, beside its entry.
func (c *change) commits() bool { return c.plan.TouchesFiles() || c.plan.After() != c.plan.Before }

// discovers reports whether Hudi's partitions are to be registered.
func (c *change) discovers() bool {
	return c.spec.Discovery == evolution.Always || c.spec.Discovery == evolution.OnCreate && c.entry.Parameters[table.CreatingParameter] != ""
}

// changes are the plan's lines, but for those about earlier applies.
func (c *change) changes() []string {
	return evolution.Lines(slices.DeleteFunc(slices.Clone(c.plan.Changes), func(line evolution.Change) bool { return line.Verb == evolution.Resume }))
}
