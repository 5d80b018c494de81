package rows

import (
	"context"
	"maps"
	"slices"

	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/table"
)

// Diff is the way from the stored rows to the declared ones. A row that is updated leaves its file, and is written with
// the inserted ones, since it may belong in another partition now.
type Diff struct {
	Counts evolution.RowCounts
	edits  []*edit
	// adds is how many declared rows are written, which are all but those that are present.
	adds    int64
	present bitset
	// partition is that of the added rows, in a layout with OneFile.
	partition *table.Partition
}

// edit is a stored file that is rewritten.
type edit struct {
	*table.RowFile
	deleted bitset
	// changed are the rows that are removed or, by historize, closed.
	changed bitset
}

// Leaving lists the files that the load takes out of the table.
func (d *Diff) Leaving() (files []*table.File) {
	for _, e := range d.edits {
		files = append(files, e.File)
	}
	return files
}

// Compare reads the table's files, and refuses a difference that cannot be made up. It writes nothing.
func (l *Load) Compare(ctx context.Context, files []*table.RowFile) (*Diff, error) {
	if l.ByFile() {
		return &Diff{Counts: evolution.RowCounts{Insert: l.count}, adds: l.count}, nil
	}
	scans, err := l.scanAll(ctx, files)
	if err != nil {
		return nil, err
	}
	edits := make([]*edit, len(files))
	for i, s := range scans {
		edits[i] = &edit{RowFile: files[i], deleted: s.deleted, changed: slices.Clone(s.undeclared)}
	}
	d := &Diff{}
	if len(l.keys) > 0 {
		l.diffByKey(d, scans, edits)
	} else if !l.diffWhole(d, scans) {
		return d, nil
	}
	d.edits = slices.DeleteFunc(slices.Clone(edits), func(e *edit) bool { return len(e.changed) == 0 })
	if l.layout.OneFile {
		if err := l.fitOneFile(d, edits); err != nil {
			return nil, err
		}
	}
	return d, l.checkRewrites(d)
}

// diffWhole is for replace with no key, which replaces every row if any differs. It reports whether one does.
func (l *Load) diffWhole(d *Diff, scans []*scan) bool {
	var sum digest
	var stored int64
	for _, s := range scans {
		sum.add(s.sum)
		stored += s.undeclared.count()
	}
	if stored == l.count && sum == l.sum {
		return false
	}
	d.Counts, d.adds = evolution.RowCounts{Insert: l.count, Delete: stored}, l.count
	return true
}

// diffByKey keeps, of the stored rows that have a declared key, the first with the declared values. Append keeps them all.
func (l *Load) diffByKey(d *Diff, scans []*scan, edits []*edit) {
	var stored bitset
	var changed int64
	for i, s := range scans {
		for _, m := range s.matches {
			declared := int64(m.declared)
			stored.add(declared)
			if l.Strategy == Append || m.same && !d.present.has(declared) {
				d.present.add(declared)
			} else {
				edits[i].changed.add(m.position)
			}
		}
		changed += edits[i].changed.count()
	}
	d.adds = l.count - d.present.count()
	if l.Strategy == Historize {
		d.Counts = evolution.RowCounts{Insert: d.adds, Close: changed}
		return
	}
	updated := stored.count() - d.present.count()
	d.Counts = evolution.RowCounts{Insert: d.adds - updated, Update: updated, Delete: changed - updated}
}

// fitOneFile refuses a load that is more than one write. So that the next load is one too, a strategy that may have to
// change the added rows later puts them into the file that an earlier load made.
func (l *Load) fitOneFile(d *Diff, all []*edit) error {
	touched := map[string]bool{}
	for _, p := range l.addedPartitions(d) {
		touched[p.Key], d.partition = true, p
	}
	for _, e := range d.edits {
		touched[e.PartitionKey] = true
	}
	if len(touched) > 1 || len(d.edits) > 1 {
		return evolution.Refuse(evolution.NotAtomic, "table", "%s is a Parquet table, where only a change to one file is atomic. "+
			"This load changes stored files (%d) and partitions (%d), and readers or a failure could catch it halfway. Convert the "+
			"table to iceberg or delta, or load rows that lie in one file.", l.table, len(d.edits), len(touched)).Err()
	}
	if len(d.edits) > 0 || d.adds == 0 || l.Strategy == Append {
		return nil
	}
	i := slices.IndexFunc(all, func(e *edit) bool { return e.Loaded && e.PartitionKey == d.partition.Key })
	if i >= 0 {
		d.edits = all[i : i+1]
	}
	return nil
}

func (l *Load) addedPartitions(d *Diff) []*table.Partition {
	if len(l.keys) == 0 {
		return slices.Collect(maps.Values(l.all))
	}
	added := map[*table.Partition]bool{}
	for row, p := range l.partitions {
		if !d.present.has(int64(row)) {
			added[p] = true
		}
	}
	return slices.Collect(maps.Keys(added))
}

// keeps counts the rows that go from a file into the one that replaces it.
func (l *Load) keeps(e *edit) int64 {
	if l.Strategy == Historize {
		return e.Rows - e.deleted.count()
	}
	return e.Rows - e.deleted.count() - e.changed.count()
}

// checkRewrites refuses to write rows again whose files hold more of them than the table shows.
func (l *Load) checkRewrites(d *Diff) error {
	problems := make(table.Problems, len(d.edits))
	for i, e := range d.edits {
		unknown := unknownFields(nil, e.Named, l.rewrittenFields())
		if len(unknown) > 0 && l.keeps(e) > 0 {
			problems[i].Add(evolution.UnknownPath, "table", "The load has to rewrite %s, and that would lose %s, which the file "+
				"holds and %s lacks. Declare it in the table's columns, or drop it, and apply that first.", e.URL, unknown[0].path, l.table)
		}
	}
	return problems.Report().Err()
}
