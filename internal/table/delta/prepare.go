package delta

import (
	"context"
	"errors"
	"slices"

	"github.com/google/uuid"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
	"terraform.local/sneeze/internal/table/delta/deltalog"
	"terraform.local/sneeze/internal/table/layout"
)

// prepareUpdate confirms a plan against the table as it is now. Unless looks is set, drift in files is taken from the plan.
func (f *Format) prepareUpdate(ctx context.Context, s table.Spec, entry catalog.Table, planned evolution.Plan, looks bool) (*change, error) {
	if name, refusals := table.FormatOf(entry); name != table.Delta || len(refusals) > 0 {
		return nil, evolution.Refuse(evolution.StalePlan, "", "%s is no longer a Delta table. Plan again.", s.Table).Err()
	}
	if !pointsAt(entry, s.Location) {
		return f.prepareMove(ctx, s, entry, planned)
	}
	log, d, err := f.read(ctx, s.Location)
	if errors.Is(err, deltalog.ErrNoLog) {
		return nil, noLog(s.Location).Err()
	} else if err != nil {
		return nil, err
	}
	now, err := f.observe(ctx, ignoringFiles(s, !looks), entry, log, d, nil)
	if err != nil {
		return nil, err
	}
	p, err := planned.Confirm(s.Spec, now.Observed)
	if err != nil {
		return nil, err
	}
	if !looks && p.Before == planned.Before {
		p = planned
	}
	return f.newChange(s, p, log, d)
}

func ignoringFiles(s table.Spec, ignore bool) table.Spec {
	if ignore {
		s.Policy.OnFileDrift = evolution.IgnoreDrift
	}
	return s
}

// prepareMove points the entry at another table, whose columns and files stay as they are.
func (f *Format) prepareMove(ctx context.Context, s table.Spec, entry catalog.Table, planned evolution.Plan) (*change, error) {
	refusal := evolution.Refuse(evolution.InvalidSetting, "location", "%s can be repointed only at a Delta table that has "+
		"the declared columns already, and %s holds none such. Copy the table there first, and change its location and "+
		"its columns in separate applies.", s.Table, s.Location)
	if !slices.Contains(evolution.Lines(planned.Changes), "update location") {
		return nil, evolution.Refuse(evolution.StalePlan, "", "%s has been repointed since this plan was made. Plan again.", s.Table).Err()
	}
	log, d, err := f.read(ctx, s.Location)
	if errors.Is(err, deltalog.ErrNoLog) {
		return nil, refusal.Err()
	} else if err != nil {
		return nil, err
	}
	there, err := f.observe(ctx, ignoringFiles(s, true), entry, log, d, nil)
	if err != nil {
		return nil, err
	}
	p := evolution.PlanUpdate(s.Spec, there.Observed)
	if p.TouchesFiles() || p.Before != planned.After() {
		return nil, refusal.Err()
	}
	if err := p.Refusals.Err(); err != nil {
		return nil, err
	}
	return f.newChange(s, p, log, d)
}

// prepareCreate starts a log, or takes on the table that is at the location already.
func (f *Format) prepareCreate(ctx context.Context, s table.Spec, p evolution.Plan) (*change, error) {
	log, d, err := f.read(ctx, s.Location)
	if errors.Is(err, deltalog.ErrNoLog) {
		return f.prepareNew(ctx, s, p)
	} else if err != nil {
		return nil, err
	}
	// Creating never loses anything, whatever the configuration would allow later.
	s.Policy.AutoExpand, s.Policy.AutoShrink, s.Policy.Drop = true, false, nil
	s.Truncate, s.Restore = evolution.Trigger{}, evolution.Trigger{}
	found, err := f.observe(ctx, s, d.entryToBe(s), log, d, nil)
	if err != nil {
		return nil, err
	}
	p = evolution.PlanUpdate(s.Spec, found.Observed)
	var refusals evolution.Refusals
	for _, c := range p.Changes {
		if c.Destructive {
			refusals.Add(evolution.CreateWouldNarrow, "columns", "%s is stored as %s in the Delta table at %s, and creating a "+
				"table never narrows. Declare it as %s first, then change it to %s with a backup.", c.Path, c.From, s.Location, c.From, c.To)
		}
	}
	if len(refusals) == 0 {
		refusals = p.Refusals
	}
	if len(refusals) > 0 {
		return nil, refusals
	}
	return f.newChange(s, p, log, d)
}

// entryToBe stands in for the entry of a table that is being registered. It has the configuration's parameters
// already, so that a plan made from it holds only the changes to the stored table.
func (d *definition) entryToBe(s table.Spec) catalog.Table {
	entry := catalog.Table{ID: s.ID, Parameters: map[string]string{}}
	table.Decorate(&entry, s)
	entry.Description = d.metadata.Description
	d.mirror(&entry, &evolution.Target{})
	return entry
}

// prepareNew starts from the lowest protocol that every Delta writer sets by default.
func (f *Format) prepareNew(ctx context.Context, s table.Spec, p evolution.Plan) (*change, error) {
	objects, err := f.lake.Store.List(ctx, s.Location)
	if err != nil {
		return nil, err
	}
	for _, o := range objects {
		relative, _ := store.Rel(s.Location, o.URL)
		if owner, owned := layout.Owner(relative); owned && owner != table.Delta || layout.Data(s.Location, o) {
			return nil, evolution.Refuse(evolution.FormatMismatch, "format", "%s has no Delta log but holds files, such as %s, "+
				"which a new table would not show and its VACUUM would delete. Declare their own format, run CONVERT TO "+
				"DELTA first, or choose an empty folder.", s.Location, relative).Err()
		}
	}
	empty, err := define(deltalog.Protocol{Reader: 1, Writer: 2}, deltalog.Metadata{ID: uuid.NewString(),
		Format: deltalog.FileFormat{Provider: table.Parquet}, Schema: `{"type":"struct","fields":[]}`, CreatedTime: new(f.lake.Now().UnixMilli())})
	if err != nil {
		return nil, err
	}
	return f.newChange(s, p, deltalog.New(f.lake.Store, s.Location), empty)
}
