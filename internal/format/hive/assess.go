package hive

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"terraform.local/sneeze/internal/backup"
	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/engine/restore"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/footer"
	"terraform.local/sneeze/internal/layout"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
)

// job is what a plan asks of one file.
type job struct {
	home   store.Object  // It has no Version if a restore brings it back from nothing.
	source footer.Source // What the new file is made from: home, or its copy in a backup.
	*verdict
	origin string
	rows   int64
}

func (j job) restored() bool  { return j.source.URL != j.home.URL }
func (j job) rewritten() bool { return j.Recipe != nil || j.restored() }

// assessment is a plan held against the files. Plan and apply make it alike.
type assessment struct {
	survey
	plan     evolution.Plan
	jobs     []job
	switched folderSet
	fresh    []catalog.Partition // To register: discovered, or brought back by a restore.
	restore  *restore.Restore    // Nil unless the plan has one.
}

// assess refuses whatever can be known to be wrong without reading values.
func (f *Format) assess(ctx context.Context, s table.Spec, p evolution.Plan, found survey) (*assessment, error) {
	a := &assessment{survey: found, plan: p, switched: folderSet{}}
	if err := found.checkOwner(found.listing); err != nil {
		return nil, err
	}
	files := found.files(found.listing)
	failures := []error{found.checkKeys(p.Target.PartitionKeys), f.checkBackup(ctx, s, p, found.site)}
	if s.Discovery == evolution.Always || s.Discovery != evolution.Never && p.Target.Creating {
		fresh, err := found.discover(files)
		a.fresh, failures = fresh, append(failures, err)
	}
	if p.TouchesFiles() {
		failures = append(failures, f.assignJobs(ctx, s, a, files), f.env.CheckSize(s, a.estimate()), a.checkParameters(s))
	}
	truncates := p.Has(evolution.Truncate)
	for _, j := range a.jobs {
		if j.misreads || j.restored() || truncates {
			for _, folder := range a.readThrough(j.home.URL) {
				a.switched[folder] = true
			}
		}
	}
	failures = append(failures, a.checkWorkLocation(s))
	return a, together(failures...)
}

func (f *Format) assignJobs(ctx context.Context, s table.Spec, a *assessment, files []store.Object) error {
	p := a.plan
	if !p.Has(evolution.Drop, evolution.Widen, evolution.Narrow, evolution.Renamed, evolution.Truncate, evolution.Restore) &&
		(!p.Has(evolution.Add) || s.Policy.Backfill == evolution.Never) {
		files = slices.DeleteFunc(slices.Clone(files), func(o store.Object) bool { return o.Archived })
	}
	if err := f.chooseSpellings(ctx, &a.plan.Target, a.location, files); err != nil {
		return err
	}
	e, truncates := f.examiner(&a.plan.Target, a.location), p.Has(evolution.Truncate)
	jobs, failures := make([]job, len(files)), make(problems, len(files))
	err := f.env.Each(ctx, len(files), func(ctx context.Context, i int) error {
		o := files[i]
		v, summary, err := e.examine(ctx, footer.Whole(o), o.URL)
		_, unsound := footer.Refusal(o.URL, err)
		removable := truncates && unsound && !o.Archived // A file need not be sound to be backed up and removed.
		if err != nil && !removable {
			return failures.note(i, o.URL, err)
		}
		if truncates {
			v = &verdict{}
		}
		jobs[i] = job{home: o, source: footer.Whole(o), verdict: v, origin: stampOf(o, summary).origin, rows: summary.Rows}
		return nil
	})
	a.jobs = slices.DeleteFunc(jobs, func(j job) bool { return j.verdict == nil })
	if err == nil && p.Has(evolution.Restore) && len(failures.report()) == 0 {
		err = f.assignRestore(ctx, s, a)
	}
	return together(err, failures.report().Err(), a.refusals().Err())
}

// refusals names the files of each kind that cannot be given its work.
func (a *assessment) refusals() (refusals evolution.Refusals) {
	var kinds []*verdict
	urls := map[string][]string{}
	for _, j := range a.jobs {
		if j.restored() || len(j.Findings) == 0 {
			continue
		}
		if urls[j.key] == nil {
			kinds = append(kinds, j.verdict)
		}
		urls[j.key] = append(urls[j.key], j.home.URL)
	}
	var all problems
	for _, v := range kinds {
		all = append(all, v.refusals(&a.plan.Target, evolution.JoinFirst(urls[v.key], 3)))
	}
	return all.report()
}

// checkParameters refuses parameters, set by the same apply, under which its files would be misread.
func (a *assessment) checkParameters(s table.Spec) error {
	entry, p := a.entry.Clone(), a.plan
	if entry.Parameters == nil {
		entry.Parameters = map[string]string{}
	}
	table.Decorate(&entry, s)
	if byPosition(entry) && slices.ContainsFunc(a.jobs, job.rewritten) {
		return positionRefusal(entry.ID).Err()
	}
	next, err := newSite(entry, nil)
	if err != nil || p.Before == p.After() && !p.Has(evolution.Truncate, evolution.Restore) ||
		projected(entry) == projected(a.entry) && next.projection.String() == a.projection.String() {
		return err
	}
	return evolution.Refuse(evolution.InvalidSetting, "parameters", "The new projection gives %s other files than those that "+
		"this change would rewrite. Change the projection in an apply of its own, and then the rest.", s.Table).Err()
}

// backedUp picks the files that are copied before the switch.
func (a *assessment) backedUp() []job {
	all := a.plan.BacksUpAll()
	return slices.DeleteFunc(slices.Clone(a.jobs), func(j job) bool { return j.home.Version == "" || !all && !j.Lossy() })
}

func (a *assessment) estimate() (estimate table.Estimate) {
	for _, j := range a.backedUp() {
		estimate.BackedUp.Add(j.home.Size)
	}
	for _, j := range a.jobs {
		estimate.Files.Add(j.home.Size)
		if j.rewritten() {
			estimate.Rewritten.Add(j.source.Size)
		}
	}
	stale := staleAgainst(table.Columns(&a.plan.Target, a.plan.Target.Columns, a.entry.Storage.Columns))
	estimate.Partitions = len(a.fresh)
	for _, p := range a.partitions {
		if stale(p) {
			estimate.Partitions++
		}
	}
	return estimate
}

// Check implements table.Format.
func (f *Format) Check(ctx context.Context, s table.Spec, entry *catalog.Table, p evolution.Plan) (table.Estimate, error) {
	var found survey
	var err error
	if entry == nil {
		found, err = f.surveyNew(ctx, s, p)
	} else {
		found, err = f.surveyFor(ctx, s, p, *entry)
	}
	if err != nil {
		return table.Estimate{}, err
	}
	a, err := f.assess(ctx, s, p, found)
	if a == nil || err != nil && !errors.As(err, &evolution.Refusals{}) {
		return table.Estimate{}, err
	}
	estimate := a.estimate()
	unchecked, checkErr := f.checkValues(ctx, a)
	estimate.Notes = slices.Concat(f.env.ExecutionNote(estimate), a.notes(s), unchecked)
	return estimate, together(err, checkErr)
}

func (f *Format) surveyNew(ctx context.Context, s table.Spec, p evolution.Plan) (survey, error) {
	site, err := newSite(newEntry(s, p), nil)
	if err != nil {
		return survey{}, err
	}
	listing, err := f.list(ctx, site, workParents(s)...)
	return survey{site, listing}, err
}

// surveyFor looks at the table where the configuration puts it, and lists it only if the plan needs that.
func (f *Format) surveyFor(ctx context.Context, s table.Spec, p evolution.Plan, entry catalog.Table) (found survey, err error) {
	entry = atHome(entry)
	relocate(&entry, s.Location)
	if found.site, err = f.locate(ctx, entry); err == nil && lists(s, p) {
		found.listing, err = f.list(ctx, found.site)
	}
	return found, err
}

func lists(s table.Spec, p evolution.Plan) bool {
	return p.TouchesFiles() || s.Discovery == evolution.Always && s.Policy.OnFileDrift != evolution.IgnoreDrift
}

func (a *assessment) notes(s table.Spec) (notes []string) {
	var repaired, unread []string
	registered := folderSet{}
	for _, p := range a.fresh {
		registered[p.Storage.Location] = true
	}
	onlyRepairs := !a.plan.Has(evolution.Add, evolution.Drop, evolution.Widen, evolution.Narrow, evolution.Renamed, evolution.Restore)
	for _, j := range a.jobs {
		if onlyRepairs && j.rewritten() {
			repaired = append(repaired, j.home.URL)
		}
		if a.plan.Target.Creating && len(a.readThrough(j.home.URL)) == 0 && !registered.covers(j.home.URL) {
			unread = append(unread, j.home.URL)
		}
	}
	if a.restore != nil {
		notes = append(notes, a.restore.Summary...)
	}
	if len(repaired) > 0 {
		notes = append(notes, fmt.Sprintf("Files to repair: %s.", evolution.JoinFirst(repaired, 5)))
	}
	if len(unread) > 0 && s.Discovery != evolution.Never {
		notes = append(notes, fmt.Sprintf("Queries will not see files that are in no partition's folder: %s.", evolution.JoinFirst(unread, 3)))
	}
	if others := a.unread(a.listing); len(others) > 0 {
		notes = append(notes, fmt.Sprintf("Files that are in no partition's folder are left alone, since queries do not read "+
			"them. There are %d: %s.", len(others), evolution.JoinFirst(others, 3)))
	}
	if len(a.jobs) == 0 && a.plan.TouchesFiles() && !a.plan.Target.Creating {
		notes = append(notes, fmt.Sprintf("No files were found in %s or in any partition, so only the catalog changes. If the "+
			"table has rows, its location or its projection is not what sneeze reads: do not apply.", a.location))
	}
	if len(a.switched) > 0 {
		notes = append(notes, "Readers are moved to staged files and back. Jobs that append may go on; pause any that overwrite or compact.")
	}
	return append(notes, a.forgottenKeys()...)
}

// forgottenKeys speaks up while a table is being created, since its partition keys cannot change afterwards.
func (a *assessment) forgottenKeys() []string {
	if !a.plan.Target.Creating || len(a.jobs) == 0 {
		return nil
	}
	relative, _ := store.Rel(a.location, a.jobs[0].home.URL)
	pairs, declared := layout.Pairs(relative), len(a.plan.Target.PartitionKeys)
	if len(pairs) <= declared {
		return nil
	}
	return []string{fmt.Sprintf("%s is in a folder of the key %s, which partition_keys lacks. If the table is partitioned by "+
		"it, declare it now: keys cannot be added later.", a.jobs[0].home.URL, pairs[declared].Key)}
}

func (f *Format) checkBackup(ctx context.Context, s table.Spec, p evolution.Plan, site *site) error {
	if !p.Destructive() || s.Backup == nil {
		return nil
	}
	for root := range site.roots {
		if err := backup.CheckPlace(s, root); err != nil {
			return err
		}
	}
	if s.Backup.Table == "" {
		return nil
	}
	return f.checkBackupTable(ctx, s)
}

// together joins refusals into one list. Any other error comes first, since it may be what caused them.
func together(errs ...error) error {
	var all evolution.Refusals
	for _, err := range errs {
		var refusals evolution.Refusals
		if err != nil && !errors.As(err, &refusals) {
			return err
		}
		all = append(all, refusals...)
	}
	return all.Err()
}

func ignoring(err, expected error) error {
	if errors.Is(err, expected) {
		return nil
	}
	return err
}
