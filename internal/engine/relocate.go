package engine

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/layout"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
)

const (
	// relocatingParameter lists, as JSON, the locations that partitions may lie under while a table's is changed.
	relocatingParameter = "sneeze.relocating"
	// sparkPath is the serde parameter in which Spark keeps its own copy of a location.
	sparkPath = "path"
	// projectionTemplate is the table parameter that says where projected partitions are.
	projectionTemplate = "storage.location.template"
	// relocationBatch is how many partitions are read again and written together.
	relocationBatch = 1000
)

// relocation is a change of location, for the partitions that the catalog keeps.
type relocation struct {
	entry catalog.Table
	from  []string
	to    string
}

// relocationOf returns nil if no partition can have to follow the table to s.Location.
func (e Engine) relocationOf(ctx context.Context, s table.Spec) (*relocation, error) {
	if len(s.PartitionKeys) == 0 || s.Format != table.Parquet && s.Format != table.Hudi {
		return nil, nil
	}
	now, err := e.find(ctx, s.ID)
	if err != nil {
		return nil, err
	}
	r := &relocation{entry: now.entry, to: s.Location}
	mark := now.entry.Parameters[relocatingParameter]
	_ = json.Unmarshal([]byte(mark), &r.from) // A damaged mark is cleared like any other.
	location := cleanOrAsIs(now.entry.Storage.Location)
	if location != s.Location && r.migrating() { // The entry may point at staged files.
		s.Policy.OnFileDrift = evolution.IgnoreDrift
		snapshot, err := e.Read(ctx, s, nil)
		if err != nil {
			return nil, err
		}
		location = snapshot.Observed.Location
	}
	if location == s.Location && mark == "" {
		return nil, nil
	}
	r.from = slices.DeleteFunc(append(r.from, location), func(folder string) bool {
		clean, err := store.Clean(folder)
		return err != nil || clean != folder || folder == s.Location
	})
	slices.Sort(r.from)
	r.from = slices.Compact(r.from)
	return r, nil
}

func (r *relocation) migrating() bool { return r.entry.Parameters[table.MigrationParameter] != "" }

// counterpart gives the place under the new location of a folder that is under an old one.
func (r *relocation) counterpart(folder string) (string, bool) {
	for _, from := range slices.Backward(r.from) { // The innermost first.
		if !store.Within(folder, from) || store.Within(r.to, from) && store.Within(folder, r.to) {
			continue
		}
		return r.to + strings.TrimPrefix(folder, from), true
	}
	return "", false
}

// moves is what a relocation finds to do.
type moves struct {
	partitions []catalog.Partition // Those that follow, as they are before.
	template   string              // The projection's new template, if it follows.
	staying    []string
}

func (e Engine) findMoves(ctx context.Context, r *relocation, s table.Spec) (moves, error) {
	var m moves
	partitions, err := e.Catalog.Partitions(ctx, r.entry.ID)
	if err != nil {
		return m, err
	}
	files := &listings{store: e.Store, roots: append([]string{r.to}, r.from...), listed: map[string][]store.Object{}}
	for _, p := range partitions {
		folder := cleanOrAsIs(p.Storage.Location)
		there, under := r.counterpart(folder)
		if !under {
			continue
		}
		switch copied, err := files.copied(ctx, folder, there); {
		case err != nil:
			return m, err
		case copied:
			m.partitions = append(m.partitions, p)
		default:
			m.staying = append(m.staying, folder)
		}
	}
	return m, m.findTemplate(ctx, r, s, files)
}

// findTemplate treats all that a projection can reach as one partition. A declared template stays as it is declared.
func (m *moves) findTemplate(ctx context.Context, r *relocation, s table.Spec, files *listings) error {
	template := r.entry.Parameters[projectionTemplate]
	declared, managed := s.Parameters[projectionTemplate]
	if managed && declared == nil {
		return nil
	}
	if managed {
		template = *declared
	}
	fixed, _, _ := strings.Cut(template, "${")
	end := strings.LastIndex(fixed, "/")
	if end < 0 {
		return nil
	}
	folder := cleanOrAsIs(template[:end])
	there, under := r.counterpart(folder)
	if !under {
		return nil
	}
	copied, err := files.copied(ctx, folder, there)
	if copied && !managed {
		m.template = there + template[end:]
	} else {
		m.staying = append(m.staying, "those that "+projectionTemplate+" puts at "+template)
	}
	return err
}

func (m moves) notes(r *relocation) []string {
	var notes []string
	if len(m.staying) > 0 {
		notes = append(notes, fmt.Sprintf("These partitions stay where they are, and are still read from there: %s. Keep "+
			"their files. A partition follows only if %s has every one of its files, with the same name and size, and "+
			"the configuration does not say where it is.", evolution.JoinFirst(m.staying, 8), r.to))
	}
	if len(m.partitions) > 0 {
		notes = append(notes, fmt.Sprintf("Partitions that follow to %s, which has their files: %d.", r.to, len(m.partitions)))
	}
	if m.template != "" {
		notes = append(notes, fmt.Sprintf("%s follows, and becomes %s.", projectionTemplate, m.template))
	}
	return notes
}

// relocationNotes tells a plan's reader which partitions follow a new location and which do not.
func (e Engine) relocationNotes(ctx context.Context, s table.Spec) ([]string, error) {
	r, err := e.relocationOf(ctx, s)
	if err != nil || r == nil || r.migrating() {
		return nil, err
	}
	m, err := e.findMoves(ctx, r, s)
	return m.notes(r), err
}

// beginRelocation marks the entry and moves the partitions, so that a change of columns in the same apply rewrites the
// files that the table is going to read. After an error each partition names a folder that has all its files.
func (e Engine) beginRelocation(ctx context.Context, r *relocation, s table.Spec) error {
	err := e.Edit(ctx, s.ID, table.SkipArchive, func(entry *catalog.Table) error {
		entry.Parameters[relocatingParameter] = toJSON(append([]string{r.to}, r.from...))
		return nil
	})
	if err != nil || r.migrating() {
		return err
	}
	_, err = e.follow(ctx, r, s)
	return err
}

// endRelocation moves the partitions that have arrived meanwhile or that a migration held, and clears the mark.
func (e Engine) endRelocation(ctx context.Context, r *relocation, s table.Spec) (notes []string, err error) {
	r.entry, err = e.Catalog.Table(ctx, s.ID)
	if err != nil {
		return nil, err
	}
	m, err := e.follow(ctx, r, s)
	if err != nil {
		return nil, err
	}
	return moves{staying: m.staying}.notes(r), e.Edit(ctx, s.ID, table.SkipArchive, func(entry *catalog.Table) error {
		delete(entry.Parameters, relocatingParameter)
		return nil
	})
}

func (e Engine) follow(ctx context.Context, r *relocation, s table.Spec) (moves, error) {
	m, err := e.findMoves(ctx, r, s)
	if err != nil {
		return m, err
	}
	for batch := range slices.Chunk(m.partitions, relocationBatch) {
		if err := e.movePartitions(ctx, r, batch); err != nil {
			return m, err
		}
	}
	if m.template == "" {
		return m, nil
	}
	return m, e.Edit(ctx, s.ID, table.SkipArchive, func(entry *catalog.Table) error {
		entry.Parameters[projectionTemplate] = m.template
		return nil
	})
}

// movePartitions reads the partitions again, since the catalog has no condition on writing one, and skips any that
// someone else has repointed.
func (e Engine) movePartitions(ctx context.Context, r *relocation, batch []catalog.Partition) error {
	values := make([][]string, len(batch))
	for i, p := range batch {
		values[i] = p.Values
	}
	now, err := e.Catalog.PartitionsAt(ctx, r.entry.ID, values)
	if err != nil {
		return err
	}
	checked := byValues(batch)
	now = slices.DeleteFunc(now, func(p catalog.Partition) bool {
		return p.Storage.Location != checked[catalog.Key(p.Values)].Storage.Location
	})
	for i := range now {
		r.move(&now[i].Storage)
	}
	return e.Catalog.UpdatePartitions(ctx, r.entry.ID, now)
}

// move points a partition that follows at its counterpart.
func (r *relocation) move(storage *catalog.Storage) {
	storage.Location, _ = r.counterpart(cleanOrAsIs(storage.Location))
	if path, under := r.counterpart(cleanOrAsIs(storage.Serde.Parameters[sparkPath])); under {
		storage.Serde.Parameters = maps.Clone(storage.Serde.Parameters)
		storage.Serde.Parameters[sparkPath] = path
	}
}

// listings lists each of some roots once, when a folder in it is first asked for.
type listings struct {
	store  store.Store
	roots  []string
	listed map[string][]store.Object
}

// copied reports whether there has each data file of folder, with the same name and size.
func (l *listings) copied(ctx context.Context, folder, there string) (bool, error) {
	originals, err := l.sizes(ctx, folder)
	if err != nil {
		return false, err
	}
	copies, err := l.sizes(ctx, there)
	if err != nil {
		return false, err
	}
	for name, size := range originals {
		if copies[name] != size {
			return false, nil
		}
	}
	return true, nil
}

// sizes gives those of the data files in a folder that is within a root, by their paths in it.
func (l *listings) sizes(ctx context.Context, folder string) (map[string]int64, error) {
	root := l.roots[slices.IndexFunc(l.roots, func(root string) bool { return store.Within(folder, root) })]
	if _, done := l.listed[root]; !done {
		listing, err := l.store.List(ctx, root)
		if err != nil {
			return nil, err
		}
		l.listed[root] = listing
	}
	sizes := map[string]int64{}
	for _, o := range store.From(l.listed[root], folder+"/") {
		if layout.Data(folder, o) {
			sizes[strings.TrimPrefix(o.URL, folder)] = o.Size
		}
	}
	return sizes, nil
}

// cleanOrAsIs keeps a text that is no location as it is, since the catalog can hold anything.
func cleanOrAsIs(location string) string {
	clean, err := store.Clean(location)
	if err != nil {
		return location
	}
	return clean
}
