package iceberg

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"time"

	ice "github.com/apache/iceberg-go"

	"terraform.local/sneeze/internal/backup"
	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/engine/restore"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/rewrite"
	"terraform.local/sneeze/internal/table"
)

// run is one plan or apply. It remembers what it has read and written, so that an attempt that follows a lost race
// works only on what the winner added.
type run struct {
	env       *table.Env
	sleep     func(context.Context, time.Duration) error
	spec      table.Spec
	live      *source
	examiners map[string]*examiner
	truncated *contents       // As the first attempt of a truncate found them.
	lost      map[string]bool // The data files that a truncate found missing, and that its backup therefore lacks.
	restoring *archive
	backup    *backup.Backup
	out       *output
	rewritten sync.Map // From a task's key to its replacement.
	deletes   *remapper
	verified  bool
	first     *metadata // What the first attempt of an apply started from.
	rounds    rewrite.Rounds
}

func (f *Format) newRun(s table.Spec) *run {
	out := newOutput(f.env.Store)
	return &run{env: f.env, sleep: f.Sleep, spec: s, live: f.live(), lost: map[string]bool{},
		examiners: map[string]*examiner{}, out: out, deletes: &remapper{out: out}}
}

// start is the table as one attempt finds it, and what is to be done to it.
type start struct {
	entry   catalog.Table
	creates bool // The catalog does not have the entry yet.
	base    *metadata
	plan    evolution.Plan
	notes   []string
}

// work is all that a plan needs done.
type work struct {
	*draft
	notes    []string
	contents contents // Nil if the plan has no need of them.
	tasks    []*task
	restore  *restore.Restore    // Nil unless the plan has one.
	emptied  map[string]bool     // The paths that a truncate removes.
	revived  []ice.ManifestEntry // A backup's delete files, which come back with the data files that a truncate removed.
}

// assess makes every refusal that does not depend on a column's values, and writes nothing.
func (r *run) assess(ctx context.Context, at start) (_ *work, err error) {
	var restored fields
	if at.plan.Has(evolution.Restore) {
		if err := r.openRestore(ctx, at.base); err != nil {
			return nil, err
		}
		restored = r.restoring.metadata.schema.Fields
	}
	w := &work{notes: at.notes, emptied: map[string]bool{}}
	if w.draft, err = newDraft(r.spec, at.plan, at.base, restored); err != nil {
		return nil, err
	}
	if err := catalog.Writable(r.entry(at, &metadata{Location: r.spec.Location, schema: w.schema})); err != nil {
		return nil, err
	}
	if err := r.live.checkDestination(ctx, at.base, r.spec.Location); err != nil {
		return nil, err
	}
	e := r.examiner(r.live, w.base, w.draft, w.history.Successors, &w.plan.Target)
	if !w.plan.Destructive() && (e.idle() || !w.plan.TouchesFiles() && len(e.tightened) == 0) {
		return w, nil
	}
	if w.contents, err = r.live.contents(ctx, w.base); err != nil {
		return nil, err
	}
	if err := r.findTasks(ctx, w, e); err != nil {
		return nil, err
	}
	var refusals evolution.Refusals
	for _, err := range []error{w.checkSnapshot(), w.checkDeletes(), r.env.CheckSize(r.spec, w.estimate()), r.checkBackup(ctx, w)} {
		found := problems{nil}
		if err := found.note(0, err); err != nil {
			return nil, err
		}
		refusals = append(refusals, found[0]...)
	}
	return w, refusals.Err()
}

// examiner gives the one that brings the files of m, which is the table or a backup, to a draft.
func (r *run) examiner(from *source, m *metadata, to *draft, successors map[int]int, t *evolution.Target) *examiner {
	names := to.mappings
	if from != r.live {
		names.before, _ = parseMapping(m.Properties) // Without one, a file that needs it is refused.
	}
	key := evolution.Digest([]any{from == r.live, m.schema.encode(), names.before, names.after, m.Specs, to.schema.encode(), successors, t})
	if r.examiners[key] == nil {
		r.examiners[key] = newExaminer(from, m, to.schema, successors, names, t)
	}
	return r.examiners[key]
}

func (r *run) findTasks(ctx context.Context, w *work, e *examiner) (err error) {
	data := w.contents.data()
	if w.plan.Has(evolution.Truncate) {
		data, err = r.findTruncated(w)
	} else if w.plan.Has(evolution.Restore) {
		data, err = r.findRestored(ctx, w, data)
	}
	if err != nil {
		return err
	}
	tasks, err := e.rewrites(ctx, data, false)
	for _, t := range tasks {
		t.replaces = pathOf(t.entry)
	}
	if err != nil {
		return err
	}
	w.tasks = append(w.tasks, tasks...)
	return w.findLateDeletes(ctx, e)
}

// rewrites gives the tasks of the files that need one, or of all, and refuses if any cannot be done.
func (e *examiner) rewrites(ctx context.Context, entries []ice.ManifestEntry, all bool) ([]*task, error) {
	tasks, found, err := e.survey(ctx, entries, all)
	if err != nil {
		return nil, err
	}
	var needed []*task
	for i, t := range tasks {
		if t != nil && (all || e.needs(t)) {
			needed, found[i] = append(needed, t), t.refusals
		}
	}
	return needed, found.report().Err()
}

// touchesData reports whether the commit takes any file out of the table or puts any in.
func (w *work) touchesData() bool { return len(w.tasks)+len(w.emptied) > 0 }

func (w *work) checkSnapshot() error {
	if !w.touchesData() {
		return nil
	}
	if w.base.Version > 2 {
		return unsupported("This change needs new data files or a new snapshot, and sneeze changes only the metadata of a " +
			"table in format version 3. Add columns without a fill, keep to the widenings that Iceberg promotes, or use an engine.")
	}
	entries, replaced := w.contents.all(), map[string]bool{}
	for _, t := range w.tasks {
		if replaced[t.replaces] && t.replaces != "" {
			return unsupported("%s is in the table twice. Have an engine rewrite it first (in Spark: rewrite_data_files).", t.replaces)
		}
		entries, replaced[t.replaces] = append(entries, t.entry), true
	}
	checked := map[int32]bool{}
	for _, e := range entries {
		if id := e.DataFile().SpecID(); !checked[id] {
			if _, err := w.base.librarySpec(id); err != nil {
				return err
			}
			checked[id] = true
		}
	}
	return nil
}

// checkDeletes refuses what would make a delete file miss its rows.
func (w *work) checkDeletes() error {
	for _, e := range slices.Concat(w.staying(), w.revived) {
		f := e.DataFile()
		if f.ContentType() == ice.EntryContentPosDeletes && len(w.tasks) > 0 && w.base.Version < 3 {
			if err := checkPlain(f); err != nil {
				return err
			}
		}
		if f.ContentType() == ice.EntryContentEqDeletes {
			if err := w.checkEqualityDelete(f); err != nil {
				return err
			}
		}
	}
	return nil
}

func (w *work) estimate() table.Estimate {
	f := table.Estimate{Notes: slices.Clone(w.notes)}
	for _, e := range w.contents.all() {
		if w.plan.Destructive() {
			f.BackedUp.Add(e.DataFile().FileSizeBytes())
		}
		if e.DataFile().ContentType() == ice.EntryContentData {
			f.Files.Add(e.DataFile().FileSizeBytes())
		}
	}
	if current := w.base.current(); w.contents == nil && current != nil { // The summary is optional, and only shown.
		f.Files.Count, _ = strconv.Atoi(current.Summary["total-data-files"])
		f.Files.Bytes, _ = strconv.ParseInt(current.Summary["total-files-size"], 10, 64)
	}
	for _, t := range w.tasks {
		f.Rewritten.Add(t.object.Size)
	}
	note := func(applies bool, text string) {
		if applies {
			f.Notes = append(f.Notes, text)
		}
	}
	note(w.plan.Has(evolution.Drop), "Iceberg drops a column in its metadata. The values stay in the data files until those "+
		"are compacted, and in old snapshots until those expire.")
	note(w.touchesData(), "The files that leave the table stay in storage, and can be read by time travel, until their snapshots expire.")
	note(len(w.retypes()) > 0, "A retyped column gets a new field id. Start each writer afresh after the apply. What is "+
		"committed under the old id, also by a rollback to an earlier snapshot, reads as null until the next apply repairs "+
		"it, and is lost if it is compacted before then.")
	note(slices.ContainsFunc(w.tasks, func(t *task) bool { return t.urgent }), "Some files have no field ids, and are "+
		"rewritten with them. A table has one name mapping for all its snapshots, so time travel no longer reads the changed "+
		"columns rightly in those files.")
	note(w.plan.Destructive() && w.base.Version > 2, "The backup is a whole copy, but restore_from does not work on a table "+
		"in format version 3.")
	if location, _ := locate(w.base.Location); location != w.spec.Location {
		note(true, "New files go to the new location. Those at the old one stay part of the table.")
	}
	return f
}

// checkValues tries the narrowings, as far as the budget goes.
func (r *run) checkValues(ctx context.Context, tasks []*task) (notes []string, err error) {
	tasks = slices.DeleteFunc(slices.Clone(tasks), func(t *task) bool { return !t.narrows })
	costs, found := make([]int64, len(tasks)), make(problems, len(tasks))
	err = r.env.Each(ctx, len(tasks), func(ctx context.Context, i int) error {
		file, err := r.env.Files.OpenSource(ctx, tasks[i].source())
		if err == nil {
			costs[i] = file.CastBytes(tasks[i].recipe)
		}
		return explain(tasks[i].object.URL, err)
	})
	if err != nil {
		return nil, err
	}
	within, spent := 0, int64(0)
	for ; within < len(tasks) && spent+costs[within] <= table.CheckBudget; within++ {
		spent += costs[within]
	}
	if within < len(tasks) {
		notes = append(notes, fmt.Sprintf("A plan reads at most %d MiB of values, so apply will check those of %d files, "+
			"before anything visible changes.", table.CheckBudget>>20, len(tasks)-within))
	}
	err = r.env.Each(ctx, within, func(ctx context.Context, i int) error {
		file, err := r.env.Files.OpenSource(ctx, tasks[i].source())
		if err == nil {
			_, err = file.Check(ctx, tasks[i].recipe)
		}
		return found.note(i, explain(tasks[i].object.URL, err))
	})
	if err != nil {
		return nil, err
	}
	return notes, found.report().Err()
}
