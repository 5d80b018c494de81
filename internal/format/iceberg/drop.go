package iceberg

import (
	"context"
	"maps"
	"slices"

	ice "github.com/apache/iceberg-go"

	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/schema"
	"terraform.local/sneeze/internal/splice"
	"terraform.local/sneeze/internal/table"
)

// droppedSince gives the ids of the fields that a table has and the matcher's schema lacks, with those that they had before
// any retype. A field that was dropped earlier is not among them, so it is never the reason for a rewrite.
func droppedSince(then *metadata, m matcher) map[int]bool {
	dropped := map[int]bool{}
	for _, id := range slices.AppendSeq(slices.Collect(maps.Keys(then.schema.byID)), maps.Keys(then.history.Successors)) {
		_, lived := successor(then.history.Successors, id, then.schema)
		_, lives := successor(m.successors, id, m.schema)
		if lived && !lives {
			dropped[id] = true
		}
	}
	return dropped
}

func (e *examiner) holdsDropped(ids []splice.FieldID) bool {
	return slices.ContainsFunc(ids, func(id splice.FieldID) bool { return e.dropped[int(id.ID)] || e.holdsDropped(id.Parts) })
}

// nullColumn gives one column of nulls to a file that a drop leaves with none, since Parquet needs one to count the rows.
// It is not one whose value engines take from the manifest.
func (e *examiner) nullColumn(v *filePlan, url string) schema.Recipe {
	for _, f := range e.schema.Fields {
		if f.takesNulls() && !e.base.partitionsBy(f.ID) {
			return schema.Recipe{v.null(f)}
		}
	}
	v.refusals.Add(evolution.IncompatibleType, "columns", "%s holds only columns that are dropped, and a Parquet file needs "+
		"one. Keep one of them, or add an optional column of a scalar type.", url)
	return nil
}

// addDropsInDeletes rewrites the equality delete files that hold a dropped field beside their keys, as Flink's do.
// Position deletes lose any stored row when they are written again for their data files' successors.
func (d *draft) addDropsInDeletes(ctx context.Context, c *table.Changeset) error {
	if len(d.examiner.dropped) == 0 {
		return nil
	}
	var files []*table.File
	for _, e := range d.staying() {
		keys := e.DataFile().EqualityFieldIDs()
		losesKey := slices.ContainsFunc(keys, func(id int) bool { return d.examiner.dropped[id] }) // checkDeletes refuses it.
		if e.DataFile().ContentType() == ice.EntryContentEqDeletes && !losesKey && !d.base.deletesByOldID(e) {
			f := d.file(pathOf(e))
			f.Ref = e
			files = append(files, f)
		}
	}
	rewrites, err := d.rewritesOf(ctx, files)
	if err == nil {
		c.Rewrites = append(c.Rewrites, slices.DeleteFunc(rewrites, func(r *table.Rewrite) bool { return !planOf(r).drops })...)
	}
	return err
}

// withoutDroppedBounds gives an entry that has no bounds of a field which the table has dropped. Bounds are stored values,
// and would otherwise go on into the new manifests with the entries of the files that leave.
func (m *metadata) withoutDroppedBounds(e ice.ManifestEntry, spec ice.PartitionSpec) (ice.ManifestEntry, error) {
	f := e.DataFile()
	dropped := func(id int, _ []byte) bool {
		_, lives := successor(m.history.Successors, id, m.schema)
		return !lives && id <= m.LastColumn // Higher ids are reserved, as are those of a position delete file.
	}
	lower, upper := f.LowerBoundValues(), f.UpperBoundValues() // These are copies.
	before := len(lower) + len(upper)
	maps.DeleteFunc(lower, dropped)
	maps.DeleteFunc(upper, dropped)
	if len(lower)+len(upper) == before {
		return e, nil
	}
	stats := metricsOf(f)
	stats.lower, stats.upper = lower, upper
	f, err := withMetrics(f, spec, stats)
	return ice.NewManifestEntry(e.Status(), new(e.SnapshotID()), new(max(e.SequenceNum(), 0)), e.FileSequenceNum(), f), err
}
