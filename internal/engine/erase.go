package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/erase"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/layout"
	"terraform.local/sneeze/internal/schema"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
)

// eraseRounds bounds the searches of one erase. It takes up to eight while nobody else writes.
const eraseRounds = 20

const replicatedNote = "S3 has replicated some of the objects that held the values. A delete by version is not passed on to the " +
	"other bucket, so delete them there too."

func (e Engine) eraser(s table.Spec) *erase.Eraser {
	neighbours := func(ctx context.Context, folders []string) ([]erase.Neighbour, []string, error) {
		return e.neighboursIn(ctx, s, folders)
	}
	return &erase.Eraser{Env: e.Env, Spec: s, Neighbours: neighbours}
}

func (e Engine) neighboursIn(ctx context.Context, s table.Spec, folders []string) ([]erase.Neighbour, []string, error) {
	s.Format = table.Parquet // An erase deletes files in every format, so the tables that import them count too.
	search := neighbourSearch{Engine: e, cache: e.cache, spec: s, places: layout.Folders{}}
	for _, folder := range folders {
		for _, place := range store.Places(folder) {
			search.places[place] = true
		}
	}
	found, err := search.find(ctx)
	neighbours := make([]erase.Neighbour, len(found))
	for i, n := range found {
		neighbours[i] = erase.Neighbour{ID: n.id, Name: n.id.String(), Folders: n.reach.folders, Uses: n.reach.folders.Covers,
			Shares: n.listed}
		if n.format == table.Parquet {
			neighbours[i].Uses = n.reach.reads
		}
	}
	return neighbours, search.notes(), err
}

// observeErasures adds the table's records to a snapshot, and searches for each listed path that they do not decide on.
func (e Engine) observeErasures(ctx context.Context, s table.Spec, t table.Table, snapshot *table.Snapshot) (err error) {
	o := &snapshot.Observed
	if len(s.Policy.Erase) == 0 || len(o.Blockers) > 0 {
		return nil
	}
	o.Erasing = &evolution.Erasing{Stored: evolution.PathSet{}}
	if o.Erasing.Records, err = table.ErasuresOf(snapshot.Entry); errors.As(err, &o.Erasing.Problems) {
		return nil
	}
	eraser := e.eraser(s)
	unsettled := func(c *evolution.ErasedColumn) bool { return !c.Settled() }
	if s.Policy.OnFileDrift != evolution.IgnoreDrift || slices.ContainsFunc(evolution.ErasedColumnsOf(s.Spec, *o, s.Policy.Erase), unsettled) {
		if o.Erasing.OutsideDrops, err = eraser.OutsideDrops(ctx, t, s.Policy.Erase); err != nil {
			return err
		}
	}
	var settled, unknown evolution.ErasedColumns
	for _, c := range evolution.ErasedColumnsOf(s.Spec, *o, s.Policy.Erase) {
		switch {
		case c.Pending() || o.Migrating():
		case !c.Settled():
			c.Thorough = true
			unknown = append(unknown, c)
		case s.Policy.OnFileDrift != evolution.IgnoreDrift:
			settled = append(settled, c)
		}
	}
	for _, columns := range []evolution.ErasedColumns{settled, unknown} {
		if err := findStored(ctx, eraser, t, snapshot, columns); err != nil && !errors.As(err, &o.Erasing.Problems) {
			return err
		}
	}
	return nil
}

// findStored searches for all the columns at once, and for each by itself only if that finds any.
func findStored(ctx context.Context, eraser *erase.Eraser, t table.Table, snapshot *table.Snapshot, columns evolution.ErasedColumns) error {
	if len(columns) == 0 {
		return nil
	}
	found, err := eraser.Search(ctx, t, *snapshot, columns)
	if err != nil || !found.Certain {
		return err
	}
	if len(columns) == 1 {
		snapshot.Observed.Erasing.Stored.Add(columns[0].Path)
		return nil
	}
	for one := range slices.Chunk(columns, 1) {
		if err := findStored(ctx, eraser, t, snapshot, one); err != nil {
			return err
		}
	}
	return nil
}

// erasure is one plan or apply of an erase.
type erasure struct {
	Engine
	eraser  *erase.Eraser
	format  table.Format
	spec    table.Spec
	planned evolution.Plan

	// These are as of the last search.
	snapshot table.Snapshot
	found    *erase.Found
}

func (e Engine) newErasure(format table.Format, s table.Spec, planned evolution.Plan) *erasure {
	return &erasure{Engine: e, eraser: e.eraser(s), format: format, spec: s, planned: planned}
}

// search reads the table afresh, and refuses if its columns are not those that the plan was made for.
func (r *erasure) search(ctx context.Context) error {
	entry, err := r.Catalog.Table(ctx, r.spec.ID)
	if err != nil {
		return err
	}
	if name, _ := table.FormatOf(entry); name != r.spec.Format {
		return table.StalePlan("%s is no longer a table of format %q.", r.spec.Table, r.spec.Format)
	}
	t, err := r.format.Load(ctx, r.purgeSpec(), entry)
	if err != nil {
		return err
	}
	if r.snapshot, err = t.Describe(ctx); err != nil {
		return err
	}
	o := &r.snapshot.Observed
	o.Erasing = &evolution.Erasing{}
	if o.Erasing.Records, err = table.ErasuresOf(r.snapshot.Entry); err != nil || len(o.Blockers) > 0 {
		return errors.Join(err, o.Blockers.Err())
	}
	if o.Schema() != r.planned.Before || o.Location != r.location() || r.droppedSince(o.History) {
		return table.StalePlan("%s has changed since this plan was made.", r.spec.Table)
	}
	if o.Erasing.OutsideDrops, err = r.eraser.OutsideDrops(ctx, t, r.planned.Erased()); err != nil {
		return err
	}
	columns := evolution.ErasedColumnsOf(r.spec.Spec, *o, r.planned.Erased())
	for _, c := range columns {
		c.Thorough, c.Confirmed = true, true
	}
	if r.found, err = r.eraser.Search(ctx, t, r.snapshot, columns); err != nil {
		return err
	}
	return r.found.Refusals.Err()
}

func (r *erasure) location() string {
	if r.spec.Location == "" { // The catalog has chosen it.
		return r.snapshot.Observed.Location
	}
	return r.spec.Location
}

// droppedSince reports whether another apply has dropped or renamed anything, so that a path may mean another column than
// it did in the plan.
func (r *erasure) droppedSince(now evolution.History) bool {
	return slices.ContainsFunc(now.Events, func(e evolution.Event) bool {
		_, known := r.planned.History.Find(e.ID)
		repaired := !slices.ContainsFunc(e.Dropped, func(p schema.Path) bool { return !r.planned.Target.MayDrop.Covers(p) })
		return !known && (!repaired || len(e.Renames)+len(e.Restored) > 0)
	})
}

func (r *erasure) purgeSpec() table.Spec {
	s := r.spec
	s.Spec = s.ForPurge()
	return s
}

func (r *erasure) purgePlan() evolution.Plan {
	return r.found.Purge.Plan(r.purgeSpec().Spec, r.snapshot.Observed)
}

// resumes reports whether an earlier apply has left files in flux, which the rest of the plan settles.
func (r *erasure) resumes() bool {
	return slices.ContainsFunc(r.planned.Of(evolution.Resume), func(c evolution.Change) bool { return c.Subject != evolution.Entry })
}

// check tries the erase against storage as it is now, and writes nothing.
func (r *erasure) check(ctx context.Context) (estimate table.Estimate, err error) {
	if rest := r.planned.WithoutErase(); !rest.Empty() {
		if estimate, err = r.CheckUpdate(ctx, r.spec, rest); err != nil || r.resumes() {
			return estimate, err
		}
	}
	if err := r.search(ctx); err != nil {
		return estimate, err
	}
	if r.found.NeedsPurge() {
		purge, err := r.checkPurge(ctx)
		if err != nil {
			return estimate, err
		}
		estimate.Files, estimate.Rewritten, estimate.UsesSpark = purge.Files, purge.Rewritten, purge.UsesSpark
		estimate.Waits.Count += purge.Waits.Count
		estimate.Waits.Each = max(estimate.Waits.Each, purge.Waits.Each)
	}
	estimate.Erasure = r.found.Estimate(r.spec.Format)
	if estimate.Erasure.Deleted.Count > 0 {
		estimate.Waits = table.Waits{Count: estimate.Waits.Count + 1, Each: r.spec.Policy.ReaderGrace}
	}
	estimate.Notes = slices.Concat(estimate.Notes, r.found.Notes)
	if r.found.Record.Replicated {
		estimate.Notes = append(estimate.Notes, replicatedNote)
	}
	return estimate, nil
}

func (r *erasure) checkPurge(ctx context.Context) (table.Estimate, error) {
	entry, err := r.Catalog.Table(ctx, r.spec.ID)
	plan := r.purgePlan()
	if err = errors.Join(err, plan.Refusals.Err()); err != nil {
		return table.Estimate{}, err
	}
	return r.Engine.check(ctx, r.format, r.purgeSpec(), &entry, plan)
}

// apply records that the erase has begun, so that whatever stops it, the next plan shows it again. Each round then
// searches, and takes the first step that is left. The record is finished by a search that finds nothing.
func (r *erasure) apply(ctx context.Context) (outcome table.Outcome, err error) {
	rest := r.planned.WithoutErase()
	if r.resumes() {
		if outcome, err = r.Update(ctx, r.spec, rest); err != nil {
			return outcome, err
		}
	}
	if err := r.search(ctx); err != nil {
		return outcome, err
	}
	if err := r.record(ctx, func(*evolution.Erasure) {}); err != nil {
		return outcome, err
	}
	if err := r.removeAll(ctx); err != nil {
		return outcome, fmt.Errorf("%w\nThe erase is unfinished. The table's other columns are whole, and applying again is safe", err)
	}
	if !r.resumes() && !rest.Empty() {
		if outcome, err = r.Update(ctx, r.spec, rest); err != nil {
			return outcome, err
		}
	}
	return outcome, r.finish(ctx, &outcome)
}

func (r *erasure) removeAll(ctx context.Context) error {
	var beforeWait *erase.Found
	for range eraseRounds {
		var err error
		switch found := r.found; {
		case r.snapshot.Observed.Migrating():
			return evolution.Refuse(evolution.TableBusy, "", "Another apply is changing %s.", r.spec.Table).Err()
		case found.NeedsPurge():
			beforeWait = nil
			_, err = r.Update(ctx, r.purgeSpec(), r.purgePlan())
		case found.Release.Commit != nil:
			beforeWait = nil
			err = found.Release.Commit(ctx)
		case found.NeedsEdits():
			err = r.eraser.Edit(ctx, found)
		case len(found.Unused) > 0 && beforeWait == nil: // Queries may be reading them, and a writer may yet roll back to them.
			beforeWait = found
			err = r.Sleep(ctx, r.spec.Policy.ReaderGrace)
		case len(found.Unused) > 0:
			err = r.eraser.DeleteUnused(ctx, found, beforeWait)
			beforeWait = nil
		case len(found.Earlier) > 0:
			err = r.eraser.DeleteEarlier(ctx, found)
		default:
			return nil
		}
		if err == nil || errors.Is(err, table.ErrConflict) {
			err = r.search(ctx)
		}
		if err != nil {
			return err
		}
	}
	return table.Protected("After %d rounds, these still hold an erased column: %s. If a job keeps writing it, stop that job; "+
		"otherwise delete them yourself.", eraseRounds, evolution.JoinFirst(r.found.URLs(), table.ProblemsShown))
}

func (r *erasure) finish(ctx context.Context, outcome *table.Outcome) error {
	if err := r.eraser.Tidy(ctx); err != nil {
		return err
	}
	if err := r.eraser.DeleteStatistics(ctx, r.found); err != nil {
		return err
	}
	searched, replicated := r.found.Record, false
	outcome.Notes = append(outcome.Notes, fmt.Sprintf("The last search found no erased column in the %d objects and versions "+
		"under %s.", searched.Objects, evolution.JoinFirst(searched.Folders, 5)))
	now := r.Now().UTC()
	err := r.record(ctx, func(e *evolution.Erasure) {
		e.Finished, e.After, replicated = now, r.snapshot.Observed.History.Latest(), replicated || e.Replicated
		e.Folders, e.Backups, e.Objects = searched.Folders, searched.Backups, searched.Objects
	})
	if replicated {
		outcome.Notes = append(outcome.Notes, replicatedNote)
	}
	return err
}

// record stores each path's unfinished record, or a new one, after an edit. It can be repeated.
func (r *erasure) record(ctx context.Context, edit func(*evolution.Erasure)) error {
	var records evolution.Erasures
	for _, path := range r.planned.Erased() {
		e, begun := r.snapshot.Observed.Erasing.Records.Unfinished(path)
		if !begun {
			e = evolution.Erasure{Path: path, Begun: r.Now().UTC()}
		}
		e.Replicated = e.Replicated || r.found.Record.Replicated
		e.OutsideDrops = r.found.OutsideDropsOf(path)
		edit(&e)
		records = append(records, e)
		r.snapshot.Observed.Erasing.Records = r.snapshot.Observed.Erasing.Records.With(e)
	}
	return r.Edit(ctx, r.spec.ID, table.SkipArchive, func(entry *catalog.Table) error {
		all, err := table.ErasuresOf(*entry)
		for _, e := range records {
			all = all.With(e)
		}
		entry.Parameters[table.ErasuresParameter] = all.String()
		return err
	})
}
