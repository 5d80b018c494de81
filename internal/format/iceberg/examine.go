package iceberg

import (
	"context"
	"slices"
	"strings"
	"sync"

	ice "github.com/apache/iceberg-go"

	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/footer"
	"terraform.local/sneeze/internal/schema"
	"terraform.local/sneeze/internal/splice"
	"terraform.local/sneeze/internal/store"
)

// examiner finds the data files that a schema needs rewritten.
type examiner struct {
	matcher
	source *source
	base   *metadata // That of the table or the backup whose files these are.
	names  mappings
	scope  *evolution.Target // Says which paths are worth a rewrite.
	target evolution.Target  // Says how to rewrite. A file that is rewritten is mended everywhere.
	// watched are the ids that a file needs rewriting for if it lacks them. Files that have them all are not opened.
	watched []int
	// tightened are the ids that become required.
	tightened []int
	// movedNames are the ids that take their name from another id in the mapping.
	movedNames []int
	tasks      sync.Map // From a path to its task.
}

// task is one data file to write.
type task struct {
	verdict
	entry    ice.ManifestEntry // Of the file that is read.
	object   store.Object
	join     *footer.Join // Set if the object is a backup's copy.
	restored bool         // It is read from a backup.
	replaces string       // The path that leaves the table, if any.
}

func (t *task) source() footer.Source { return footer.Source{Object: t.object, Join: t.join} }

// newExaminer judges files that were written for the schema of m.
func newExaminer(from *source, m *metadata, to *tableSchema, successors map[int]int, names mappings, t *evolution.Target) *examiner {
	e := &examiner{matcher: matcher{schema: to, successors: successors}, source: from, base: m, names: names, scope: t, target: *t}
	e.movedNames = names.moved(to.Fields)
	e.target.Columns, e.target.Repair, e.target.Fills = to.Fields.hiveType(), true, map[string]string{}
	e.target.PartitionKeys, e.target.Renames, e.target.Drops, e.target.Keys = nil, nil, nil, nil
	if t.Backfill == evolution.Always && !t.Repair {
		e.target.Backfill = evolution.OnAdd
	}
	retyped := map[int]bool{}
	for id := range successors {
		now, _ := successor(successors, id, to)
		retyped[now] = true
	}
	e.tightened = tightened(m.schema, to, successors)
	to.Fields.walk(nil, func(f field, p schema.Path) {
		// A file may leave out the source of an identity partition, whose value engines then take from the manifest.
		fill, filled := t.Fills[strings.ToLower(p.String())]
		if filled = filled && !m.partitionsBy(f.ID) && (t.Added.Covers(p) || e.target.Backfill == evolution.Always); filled {
			e.target.Fills[strings.ToLower(p.String())] = fill
		}
		if filled && !insideNew(to, t, p) || retyped[f.ID] && e.inScope(p) {
			e.watched = append(e.watched, f.ID)
		}
		if f.Type == structType && e.losesPart(f) {
			e.watched = append(e.watched, e.oldLeaf(f))
		}
	})
	return e
}

// losesPart reports whether one of a struct's fields is dropped, which may leave a file with none of them.
func (e *examiner) losesPart(f field) bool {
	return slices.ContainsFunc(e.base.schema.byID[f.ID].Parts, func(part field) bool {
		_, lives := successor(e.successors, part.ID, e.schema)
		return !lives
	})
}

// oldLeaf gives the id of a scalar in a struct that files may hold already, or else the struct's, which has no metrics.
func (e *examiner) oldLeaf(f field) int {
	id := f.ID
	f.Parts.walk(nil, func(part field, _ schema.Path) {
		if id == f.ID && !part.nested() && e.base.schema.has(part.ID) {
			id = part.ID
		}
	})
	return id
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

// idle reports whether no file can need anything.
func (e *examiner) idle() bool {
	return len(e.watched)+len(e.tightened) == 0 && e.names.before == nil
}

// needs reports whether a file has to be rewritten.
func (e *examiner) needs(t *task) bool {
	return t != nil && (t.urgent || slices.ContainsFunc(t.edits, func(edit edit) bool { return e.inScope(edit.Path) }))
}

// survey gives a task for each entry, or nil where the manifest shows that there is nothing to do and all is unset.
func (e *examiner) survey(ctx context.Context, entries []ice.ManifestEntry, all bool) ([]*task, problems, error) {
	tasks, found := make([]*task, len(entries)), make(problems, len(entries))
	err := e.source.env.Each(ctx, len(entries), func(ctx context.Context, i int) (err error) {
		if all || !e.sound(entries[i]) {
			tasks[i], err = e.examine(ctx, entries[i])
		}
		return found.note(i, err)
	})
	return tasks, found, err
}

// sound reports whether the manifest shows that a file needs nothing. It does not say which files have no ids, so in a
// table with a name mapping only the footer can tell.
func (e *examiner) sound(entry ice.ManifestEntry) bool {
	f := entry.DataFile()
	if f.ContentType() != ice.EntryContentData {
		return !e.base.deletesByOldID(entry)
	}
	if len(e.movedNames) > 0 || e.names.before != nil && checkPlain(f) == nil {
		return false
	}
	nulls := f.NullValueCounts()
	return !slices.ContainsFunc(e.watched, func(id int) bool { return !hasMetrics(f, id) }) &&
		!slices.ContainsFunc(e.tightened, func(id int) bool { n, known := nulls[id]; return !known || n > 0 })
}

func hasMetrics(f ice.DataFile, id int) bool {
	return f.ColumnSizes()[id] > 0 || f.ValueCounts()[id] > 0
}

func (e *examiner) examine(ctx context.Context, entry ice.ManifestEntry) (*task, error) {
	f := entry.DataFile()
	if known, ok := e.tasks.Load(f.FilePath()); ok {
		t, _ := known.(task)
		return &t, nil
	}
	if err := e.checkFormat(f); err != nil {
		return nil, err
	}
	o, err := e.source.stat(ctx, f.FilePath())
	if err != nil {
		return nil, err
	}
	t := task{entry: entry, object: o}
	if t.verdict, err = e.judge(ctx, t.source(), f); err != nil {
		return nil, explain(o.URL, err)
	}
	e.tasks.Store(f.FilePath(), t)
	return &t, nil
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

func (e *examiner) judge(ctx context.Context, o footer.Source, f ice.DataFile) (verdict, error) {
	files := e.source.env.Files
	summary, err := files.Describe(ctx, o)
	if err != nil {
		return verdict{}, err
	}
	if summary.Rows != f.Count() {
		return verdict{}, evolution.Refuse(evolution.UnreadableFile, "location", "%s holds %d rows, and the table's manifest "+
			"says %d. Put back the file that was committed.", o.URL, summary.Rows, f.Count()).Err()
	}
	ids, byName := summary.IDs, imported{matcher: e.matcher, entry: f}
	m := e.matcher
	unidentified := o.Join == nil && !anyID(summary.IDs)
	if o.Join != nil { // A restore has named the fields already.
		ids, m.checkTypes = idsByName(summary.Fields, e.schema.Fields), true
	}
	if unidentified {
		if e.names.before == nil {
			return verdict{}, unsupported("%s has no field ids, and the table has no name mapping. Set its property %s.", o.URL, mappingProperty)
		}
		ids, m.checkTypes = byName.ids(nil, summary.Fields, e.names), true
	}
	matches, target := m.fields(nil, summary.Fields, ids, e.schema.Fields), e.target
	if f.ContentType() != ice.EntryContentData { // A fill or a null would change which rows it deletes.
		target.Backfill, target.NullOnError = evolution.Never, nil
	}
	open := sync.OnceValues(func() (*splice.File, error) { return files.OpenSource(ctx, o) })
	v := judge(&target, e.schema.Fields, matches, func(p schema.Path) bool {
		var file *splice.File
		file, err = open()
		return err == nil && file.OnlyNulls(p)
	}, o.URL)
	v.narrows = v.narrows || summary.OldCalendar
	if unidentified {
		byName.amend(&v, o.URL)
	}
	switch {
	case err != nil:
		return v, err
	case f.ContentType() != ice.EntryContentData:
		return v, checkLateDelete(v, o.URL)
	case len(e.tightened) == 0 || f.Count() == 0:
		return v, nil
	}
	file, err := open()
	if err != nil {
		return v, err
	}
	return v, e.checkKeys(v, matches, file.Statistics(), o.URL)
}

// checkKeys refuses a file that is not known to have a value in every row of the fields that become required.
func (e *examiner) checkKeys(v verdict, matches []match, leaves []splice.LeafStatistics, url string) error {
	for _, id := range e.tightened {
		p := e.schema.byID[id].Path
		stored := storedPath(matches, p)
		if stored == nil && v.fresh[id] || stored != nil && slices.ContainsFunc(leaves, func(l splice.LeafStatistics) bool {
			return l.Path.Within(stored) && l.Nulls == 0
		}) {
			continue
		}
		return evolution.Refuse(evolution.KeyColumn, "key_columns", "Iceberg's identifier fields are required, and %s is "+
			"null, or not known never to be, in %s. Give it a fill if it is new, or take it out of key_columns.", p, url).Err()
	}
	return nil
}
