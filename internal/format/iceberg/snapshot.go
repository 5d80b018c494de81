package iceberg

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"

	ice "github.com/apache/iceberg-go"
	"github.com/google/uuid"

	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
)

const (
	mainBranch = "main"
	// manifestEntries is how many new files go in one manifest.
	manifestEntries = 5000
)

// snapshotWriter writes the manifests of one new snapshot of the main branch.
type snapshotWriter struct {
	env  *table.Env
	out  *output
	m    *metadata    // With the new schema, and still the old snapshot.
	like store.Object // Gives the new files their traits.
	snapshot
}

// batch is the content of one new manifest.
type batch struct {
	spec    int32
	content ice.ManifestContent
	adds    bool
	entries []ice.ManifestEntry
}

// addSnapshot writes a snapshot's manifests, and makes it the current one in the document.
func addSnapshot(ctx context.Context, w snapshotWriter, d document, old contents, c change) error {
	w.snapshot = snapshot{ID: 1 + rand.Int64N(math.MaxInt64-1), Parent: w.m.SnapshotID, Time: w.m.LastUpdated,
		SchemaID: w.m.SchemaID, Summary: summarise(old, c)}
	if w.m.Version > 1 {
		w.Sequence = w.m.LastSequence + 1
		d.set("last-sequence-number", w.Sequence)
	}
	batches, kept := c.batches(old)
	list := make([]ice.ManifestFile, len(batches))
	err := w.env.EachWrite(ctx, len(batches), func(i int) (err error) {
		list[i], err = w.writeManifest(ctx, batches[i], c.removed)
		return err
	})
	if err != nil {
		return err
	}
	var data bytes.Buffer
	w.List = fmt.Sprintf("%s/snap-%d-1-%s.avro", w.m.folder("metadata"), w.ID, uuid.NewString())
	if err := ice.WriteManifestList(w.m.Version, &data, w.ID, w.Parent, &w.Sequence, 0, append(list, kept...)); err != nil {
		return fmt.Errorf("encoding %s: %w", w.List, err)
	}
	refs := d.child("refs")
	branch := refs.child(mainBranch)
	branch.set("snapshot-id", w.ID)
	branch.set("type", "branch")
	refs.set(mainBranch, branch)
	d.set("refs", refs)
	d.set("current-snapshot-id", w.ID)
	d.push("snapshots", w.snapshot)
	d.push("snapshot-log", object{"snapshot-id": w.ID, "timestamp-ms": w.Time})
	_, err = w.out.put(ctx, w.List, w.like, data.Bytes())
	return err
}

// batches lists the manifests to write, and the old ones that stay. A file that leaves is recorded as deleted: by that,
// other writers notice a conflict, and snapshot expiry finds the file.
func (c change) batches(old contents) (batches []batch, kept []ice.ManifestFile) {
	groups := map[[2]int32][]ice.ManifestEntry{}
	for _, e := range c.added {
		key := [2]int32{e.DataFile().SpecID(), int32(min(e.DataFile().ContentType(), ice.EntryContentPosDeletes))}
		groups[key] = append(groups[key], e)
	}
	for _, key := range slices.SortedFunc(maps.Keys(groups), func(a, b [2]int32) int { return slices.Compare(a[:], b[:]) }) {
		for entries := range slices.Chunk(groups[key], manifestEntries) {
			batches = append(batches, batch{key[0], ice.ManifestContent(key[1]), true, entries})
		}
	}
	for _, m := range old {
		if slices.ContainsFunc(m.entries, func(e ice.ManifestEntry) bool { return c.removed[pathOf(e)] }) {
			batches = append(batches, batch{m.PartitionSpecID(), m.ManifestContent(), false, m.entries})
		} else if len(m.entries) > 0 {
			kept = append(kept, m.ManifestFile)
		}
	}
	return batches, kept
}

func (w *snapshotWriter) writeManifest(ctx context.Context, b batch, removed map[string]bool) (ice.ManifestFile, error) {
	spec, err := w.m.librarySpec(b.spec)
	if err != nil {
		return nil, err
	}
	typed, err := w.m.schema.library()
	if err != nil {
		return nil, fmt.Errorf("encoding the schema: %w", err)
	}
	var data bytes.Buffer
	path := fmt.Sprintf("%s/%s-m0.avro", w.m.folder("metadata"), uuid.NewString())
	writer, err := ice.NewManifestWriter(w.m.Version, &data, spec, typed, w.ID, ice.WithManifestWriterContent(b.content))
	if err != nil {
		return nil, fmt.Errorf("encoding %s: %w", path, err)
	}
	for _, e := range b.entries {
		write := writer.Existing
		if b.adds {
			write = writer.Add
		} else if removed[pathOf(e)] {
			write = writer.Delete
		}
		if write(e) != nil { // Its message may quote a partition's value.
			return nil, unsupported("The manifest entry of %s does not fit its partition spec. Rewrite the table's "+
				"manifests first (in Spark: rewrite_manifests).", pathOf(e))
		}
	}
	if err := writer.Close(); err != nil {
		return nil, fmt.Errorf("encoding %s: %w", path, err)
	}
	if _, err := w.out.put(ctx, path, w.like, data.Bytes()); err != nil {
		return nil, err
	}
	return writer.ToManifestFile(path, int64(data.Len()))
}

var avroName = regexp.MustCompile(`^[A-Za-z_]\w*$`)

// librarySpec refuses a spec whose values could not be written back as they were.
func (m *metadata) librarySpec(id int32) (ice.PartitionSpec, error) {
	spec, known := m.spec(int(id))
	var out []ice.PartitionField
	for _, f := range spec.Fields {
		transform, err := ice.ParseTransform(f.Transform)
		_, strange := transform.(ice.UnknownTransform)
		known = known && err == nil && !strange && (m.schema.has(f.Source) || f.Transform == void)
		if !avroName.MatchString(f.Name) { // Readers go by the id.
			f.Name = "_" + strconv.Itoa(f.ID)
		}
		out = append(out, ice.PartitionField{SourceIDs: []int{f.Source}, FieldID: f.ID, Name: f.Name, Transform: transform})
	}
	if !known {
		return ice.PartitionSpec{}, unsupported("Some files were written under partition spec %d, which is missing, has an "+
			"unknown transform, or reads a column that was dropped. Rewrite them first (in Spark: rewrite_data_files).", id)
	}
	return ice.NewPartitionSpecID(int(id), out...), nil
}

// summarise gives the counts that writers carry forward from one snapshot to the next, and that engines plan by.
func summarise(old contents, c change) map[string]string {
	counts := map[string]int64{"total-data-files": 0, "total-delete-files": 0, "total-records": 0, "total-files-size": 0,
		"total-position-deletes": 0, "total-equality-deletes": 0}
	count := func(e ice.ManifestEntry, forData, forOthers string) {
		f := e.DataFile()
		files, rows := forOthers+"-delete-files", forOthers+"-position-deletes"
		switch f.ContentType() {
		case ice.EntryContentData:
			files, rows = forData+"-data-files", forData+"-records"
		case ice.EntryContentEqDeletes:
			rows = forOthers + "-equality-deletes"
		}
		counts[files]++
		counts[rows] += f.Count()
		counts[forOthers+"-files-size"] += f.FileSizeBytes()
	}
	for _, e := range old.all() {
		if c.removed[pathOf(e)] {
			count(e, "deleted", "removed")
		} else {
			count(e, "total", "total")
		}
	}
	for _, e := range c.added {
		count(e, "added", "added")
		count(e, "total", "total")
	}
	summary := map[string]string{"operation": c.operation, "engine-name": "sneeze"}
	for key, n := range counts {
		summary[key] = strconv.FormatInt(n, 10)
	}
	return summary
}
