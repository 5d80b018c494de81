package iceberg

import (
	"context"
	"reflect"
	"slices"
	"strings"
	"sync"

	ice "github.com/apache/iceberg-go"

	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/footer"
	"terraform.local/sneeze/internal/schema"
	"terraform.local/sneeze/internal/splice"
	"terraform.local/sneeze/internal/table"
)

// examiner implements table.Examiner. It finds the files that a schema needs rewritten.
type examiner struct {
	matcher
	table  *icebergTable
	base   *metadata // That of the table or the backup whose files these are.
	names  mappings
	scope  *evolution.Target // Says which paths are worth a rewrite.
	target evolution.Target  // Says how to rewrite. A file that is rewritten is repaired everywhere.
	// watched are the ids that a file needs rewriting for if it lacks them. Files that have them all are not opened.
	watched []int
	// nulls are the ids that backfill = "always" writes as null where they have no fill.
	nulls         map[int]bool
	newlyRequired []int
	// movedNames are the ids that take their name from another id in the mapping.
	movedNames []int
	// dropped are the ids that the plan drops. A manifest cannot show that a file lacks them, so every footer is read.
	dropped map[int]bool
	known   sync.Map // From a live file to its work.
	kinds   sync.Map // From the digest of a work to the first one that had it.
}

// newExaminer judges files that were written for the schema of m.
func (t *icebergTable) newExaminer(m *metadata, to matcher, names mappings, scope *evolution.Target) *examiner {
	e := &examiner{matcher: to, table: t, base: m, names: names, scope: scope, target: *scope, nulls: map[int]bool{}}
	e.movedNames, e.newlyRequired = names.moved(to.schema.Fields), newlyRequired(m.schema, to)
	e.target.Columns, e.target.Repair, e.target.Fills = to.schema.Fields.hiveType(), true, map[string]string{}
	e.target.PartitionKeys, e.target.Renames, e.target.Drops, e.target.Keys = nil, nil, nil, nil
	if scope.Backfill == evolution.Always && !scope.Repair {
		e.target.Backfill = evolution.OnAdd
	}
	e.storedOtherwise = storedOtherwiseSince(m.schema, to)
	if scope.Erases {
		e.dropped = scope.ErasedIDs
	} else if len(scope.MayDrop) > 0 {
		e.dropped = droppedSince(m, to)
	}
	retyped := map[int]bool{}
	for id := range to.successors {
		now, _ := successor(to.successors, id, to.schema)
		retyped[now] = true
	}
	to.schema.Fields.walk(nil, func(f field, p schema.Path) {
		if e.planBackfill(f, p) && !insideNew(to.schema, scope, p) || retyped[f.ID] && e.inScope(p) {
			e.watched = append(e.watched, f.ID)
		}
		if c := scope.Computation(p); c != nil && e.inScope(p) && (c.From == nil || c.Pending) {
			e.watched = append(e.watched, firstLeaf(f))
		}
	})
	return e
}

// planBackfill notes what is written where a file lacks a field, and reports whether anything is. A file may leave out
// the source of an identity partition, whose value engines then take from the manifest.
func (e *examiner) planBackfill(f field, p schema.Path) bool {
	if e.base.partitionsBy(f.ID) || f.hasInitialDefault() || !e.scope.Added.Covers(p) && e.target.Backfill != evolution.Always {
		return false
	}
	key := strings.ToLower(p.String())
	fill, filled := e.scope.Fills[key]
	if filled {
		e.target.Fills[key] = fill
	}
	e.nulls[f.ID] = e.scope.Backfill == evolution.Always && f.takesNulls()
	return filled || e.nulls[f.ID]
}

// insideNew reports whether a path lies in an array or a map that is being added, and so is never filled.
func insideNew(s *tableSchema, t *evolution.Target, p schema.Path) bool {
	for i, f := range s.Fields.along(p) {
		if (f.Type == listType || f.Type == mapType) && t.Added.Covers(p[:i+1]) {
			return true
		}
	}
	return false
}

func (e *examiner) inScope(p schema.Path) bool {
	return e.scope.Repair || e.scope.Changed.Touches(p) || e.scope.Added.Touches(p)
}

// checksNothing reports whether no file can need anything.
func (e *examiner) checksNothing() bool {
	return len(e.watched)+len(e.newlyRequired)+len(e.dropped) == 0 && e.names.before == nil
}

// Examine implements table.Examiner. It leaves delete files to addLateDeletes.
func (e *examiner) Examine(ctx context.Context, f *table.File) (*table.Work, error) {
	if f.Join == nil && (!isData(entryOf(f)) || e.clearedByManifest(entryOf(f))) {
		return nil, nil
	}
	w, err := e.work(ctx, f)
	if err != nil {
		return nil, err
	}
	p, _ := w.Ref.(*filePlan)
	edited := slices.ContainsFunc(p.edits, func(edit edit) bool { return e.inScope(edit.Path) })
	if f.Join == nil && !p.urgent && !p.drops && !edited {
		return nil, nil
	}
	return w, nil
}

// work gives the rewrite of a file, whether or not it needs one. The work's Ref is a *filePlan.
func (e *examiner) work(ctx context.Context, f *table.File) (*table.Work, error) {
	if known, ok := e.known.Load(f); ok {
		w, _ := known.(*table.Work)
		return w, nil
	}
	p, err := e.planFile(ctx, f)
	if err != nil {
		return nil, err
	}
	w := &table.Work{Work: p.Work, Target: &e.target, Refusals: p.refusals, MayFail: p.mayFail, Ref: p,
		Key: evolution.Digest([]any{p.Findings, p.refusals})}
	if w.Recipe.Computes() {
		w = w.ForPartition(e.base.identityValues(entryOf(f).DataFile()))
	}
	w = e.share(w)
	e.known.Store(f, w)
	return w, nil
}

// share gives an earlier work in place of an equal one. Each takes kilobytes, and most files need the same.
func (e *examiner) share(w *table.Work) *table.Work {
	known, _ := e.kinds.LoadOrStore(evolution.Digest(w.Work), w)
	if first, _ := known.(*table.Work); reflect.DeepEqual(first, w) {
		return first
	}
	return w
}

// clearedByManifest reports whether the manifest shows that a file needs nothing. It does not say which files have no
// ids, so in a table with a name mapping only the footer can tell.
func (e *examiner) clearedByManifest(entry ice.ManifestEntry) bool {
	f := entry.DataFile()
	if !isData(entry) || len(e.movedNames)+len(e.dropped) > 0 || e.names.before != nil && checkPlain(f) == nil {
		return false
	}
	if len(e.watchedRestricted()) > 0 && checkPlain(f) == nil {
		return false
	}
	mayHoldNulls := func(id int) bool { return !countsNoNulls(f, e.schema.byID[id].field) }
	return !slices.ContainsFunc(e.watched, func(id int) bool { return !hasMetrics(f, id) }) &&
		!slices.ContainsFunc(e.newlyRequired, mayHoldNulls)
}

func hasMetrics(f ice.DataFile, id int) bool {
	return f.ColumnSizes()[id] > 0 || f.ValueCounts()[id] > 0
}

func (e *examiner) planFile(ctx context.Context, f *table.File) (*filePlan, error) {
	if err := e.checkFormat(entryOf(f).DataFile()); err != nil {
		return nil, err
	}
	if err := e.table.Open(ctx, f); err != nil {
		return nil, err
	}
	p, err := e.planFromFooter(ctx, f.Source(), entryOf(f).DataFile())
	return p, explain(f.URL, err)
}

// checkFormat is checkPlain, but does not advise a compaction for a file whose values that would lose.
func (e *examiner) checkFormat(f ice.DataFile) error {
	err := checkPlain(f)
	if err == nil {
		return nil
	}
	for id := range e.base.history.Successors {
		if e.base.retyped(id) && (hasMetrics(f, id) || slices.Contains(f.EqualityFieldIDs(), id)) {
			return unsupported("%s holds a column as it was before a retype, and sneeze converts only plain Parquet. Do not "+
				"compact the table. Roll it back to before that file's commit, and have its rows written again.", f.FilePath())
		}
	}
	return err
}

func checkPlain(f ice.DataFile) error {
	if !strings.EqualFold(string(f.FileFormat()), string(ice.ParquetFile)) || len(f.KeyMetadata()) > 0 {
		return unsupported("%s is of format %s, or encrypted, and sneeze reads only plain Parquet. Rewrite the table's files "+
			"as Parquet first (in Spark: rewrite_data_files).", f.FilePath(), f.FileFormat())
	}
	return nil
}

func (e *examiner) planFromFooter(ctx context.Context, o footer.Source, f ice.DataFile) (*filePlan, error) {
	files := e.table.env.Files
	summary, err := files.Describe(ctx, o)
	if err != nil {
		return nil, err
	}
	if summary.Rows != f.Count() {
		return nil, evolution.Refuse(evolution.UnreadableFile, "location", "%s holds %d rows, and the table's manifest "+
			"says %d. Put back the file that was committed.", o.URL, summary.Rows, f.Count()).Err()
	}
	if err := e.checkJoinedLineage(ctx, o, summary); err != nil {
		return nil, err
	}
	ids, byName := summary.IDs, imported{matcher: e.matcher, entry: f}
	m := e.matcher
	unidentified := o.Join == nil && !anyID(summary.IDs)
	if o.Join != nil { // A restore has named the fields already.
		ids, m.checkTypes = idsByMapping(summary.Fields, pointNames(nil, e.schema.Fields)), true
	}
	if unidentified {
		if e.names.before == nil {
			return nil, unsupported("%s has no field ids, and the table has no name mapping. Set its property %s.", o.URL, mappingProperty)
		}
		ids, m.checkTypes = byName.ids(nil, summary.Fields, e.names), true
	}
	matches, target := m.fields(nil, summary.Fields, ids, e.schema.Fields), e.target
	if f.ContentType() != ice.EntryContentData { // A fill or a null would change which rows it deletes.
		target.Backfill, target.NullOnError = evolution.Never, nil
	}
	open := sync.OnceValues(func() (*splice.File, error) { return files.OpenSource(ctx, o) })
	seen := evolution.File{Fields: view(matches), DeletesRows: f.ContentType() != ice.EntryContentData}
	seen.OnlyNulls = func(p schema.Path) bool {
		var file *splice.File
		file, err = open()
		return err == nil && file.OnlyNulls(storedPath(matches, p))
	}
	if len(target.Computations) > 0 {
		seen.Row, seen.ComputedBy = e.row(summary.Fields, ids, o), summary.ComputedBy
		seen.Stale = func(p schema.Path) bool { return o.Join == nil && isStale(matches, p) }
	}
	work := target.Work(seen)
	v := &filePlan{Work: work, fresh: map[int]bool{}, target: &target, mayFail: work.MayFail() || summary.OldCalendar}
	if f.ContentType() == ice.EntryContentData {
		v.nulls = e.nulls
	}
	v.Recipe = v.steps(nil, matches, work.Recipe, field{Type: structType, Parts: e.schema.Fields})
	v.drops = o.Join == nil && e.holdsDropped(ids)
	if v.drops && len(v.Recipe) == 0 {
		v.Recipe = e.nullColumn(v, o.URL)
	}
	if unidentified {
		byName.amend(v, o.URL)
	}
	v.Recipe = append(v.Recipe, lineageSteps(summary)...)
	switch {
	case err != nil:
		return v, err
	case f.ContentType() != ice.EntryContentData:
		return v, checkLateDelete(v, o.URL)
	case len(e.newlyRequired) == 0 || f.Count() == 0:
		return v, nil
	}
	file, err := open()
	if err != nil {
		return v, err
	}
	return v, e.checkRequired(ctx, examined{url: o.URL, entry: f, footer: file, matches: matches, plan: v})
}
