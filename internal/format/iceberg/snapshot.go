package iceberg

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"

	ice "github.com/apache/iceberg-go"
	icetable "github.com/apache/iceberg-go/table"
	"github.com/google/uuid"

	"terraform.local/sneeze/internal/store"
)

// manifestEntries is how many new files go in one manifest.
const manifestEntries = 5000

// fileDelta is what a snapshot does to the files of the one before.
type fileDelta struct {
	operation icetable.Operation
	removed   map[string]bool // By keyOf.
	added     []ice.ManifestEntry
}

// snapshotWriter writes the manifests of one new snapshot of the main branch. iceberg-go's own rewrite gives all new
// files one data sequence number, where each must keep that of the file which it replaces.
type snapshotWriter struct {
	out  *output
	m    *metadata     // With the new schema, and still the old snapshot.
	like *store.Object // Gives the new files their traits.
	// folder takes the manifests, in place of the metadata folder.
	folder string
	id     int64
}

// batch is the content of one new manifest.
type batch struct {
	spec    int32
	content ice.ManifestContent
	entries []ice.ManifestEntry
	// replaces is the manifest that has these entries now. It is nil if they are added.
	replaces *manifest
}

// each gives the entries in the form that iceberg-go writes.
func (b batch) each(spec ice.PartitionSpec, do func(ice.ManifestEntry) error) error {
	if b.replaces != nil {
		return b.replaces.read(do)
	}
	for _, e := range b.entries {
		e, err := unpack(e, spec)
		if err == nil {
			err = do(e)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// write stores the manifests and their list, and gives the updates that make the snapshot the current one.
func (w *snapshotWriter) write(ctx context.Context, old contents, c *fileDelta) (icetable.Updates, error) {
	w.folder = cmp.Or(w.folder, w.m.folder("metadata"))
	w.id = 1 + rand.Int64N(math.MaxInt64-1)
	s := icetable.Snapshot{SnapshotID: w.id, ParentSnapshotID: w.m.SnapshotID, TimestampMs: w.m.LastUpdated,
		SchemaID: &w.m.SchemaID, Summary: summarise(old, c),
		ManifestList: fmt.Sprintf("%s/snap-%d-1-%s.avro", w.folder, w.id, uuid.NewString())}
	if w.m.Version > 1 {
		s.SequenceNumber = w.m.LastSequence + 1
	}
	batches, kept := c.batches(old)
	list := make(contents, len(batches))
	err := w.out.env.EachWrite(ctx, len(batches), func(i int) error {
		written, err := w.writeManifest(ctx, batches[i], c.removed)
		list[i] = &manifest{ManifestFile: written, entries: batches[i].entries}
		return err
	})
	if err != nil {
		return nil, err
	}
	data, err := w.encodeList(&s, append(list, kept...))
	if err != nil {
		return nil, fmt.Errorf("encoding %s: %w", s.ManifestList, err)
	}
	_, err = w.out.put(ctx, s.ManifestList, w.like, data)
	main := w.m.Refs[icetable.MainBranch]
	return icetable.Updates{icetable.NewAddSnapshotUpdate(&s), icetable.NewSetSnapshotRefUpdate(icetable.MainBranch, w.id,
		icetable.BranchRef, main.MaxAge, main.MaxSnapshotAge, main.MinSnapshots)}, err
}

// batches lists the manifests to write, and the old ones that stay. A file that leaves is recorded as deleted: by that,
// other writers notice a conflict, and snapshot expiry finds the file.
func (c *fileDelta) batches(old contents) (batches []batch, kept contents) {
	groups := map[[2]int32][]ice.ManifestEntry{}
	for _, e := range c.added {
		key := [2]int32{e.DataFile().SpecID(), int32(min(e.DataFile().ContentType(), ice.EntryContentPosDeletes))}
		groups[key] = append(groups[key], e)
	}
	for _, key := range slices.SortedFunc(maps.Keys(groups), func(a, b [2]int32) int { return slices.Compare(a[:], b[:]) }) {
		for entries := range slices.Chunk(groups[key], manifestEntries) {
			batches = append(batches, batch{key[0], ice.ManifestContent(key[1]), entries, nil})
		}
	}
	for _, m := range old {
		if slices.ContainsFunc(m.entries, func(e ice.ManifestEntry) bool { return c.removed[keyOf(e)] }) {
			batches = append(batches, batch{m.PartitionSpecID(), m.ManifestContent(), m.entries, m})
		} else if len(m.entries) > 0 {
			kept = append(kept, m)
		}
	}
	return batches, kept
}

func (w *snapshotWriter) writeManifest(ctx context.Context, b batch, removed map[string]bool) (ice.ManifestFile, error) {
	spec, err := w.m.librarySpec(b.spec)
	if err != nil {
		return nil, err
	}
	typed, err := w.m.schema.toLibrary()
	if err != nil {
		return nil, fmt.Errorf("encoding the schema: %w", err)
	}
	path := fmt.Sprintf("%s/%s-m0.avro", w.folder, uuid.NewString())
	m, err := encodeWithOwnTypes(spec, typed, func(part ice.PartitionSpec) (encodedManifest, error) {
		var data bytes.Buffer
		writer, err := ice.NewManifestWriter(w.m.Version, &data, part, typed, w.id, ice.WithManifestWriterContent(b.content))
		if err != nil {
			return encodedManifest{}, fmt.Errorf("encoding %s: %w", path, err)
		}
		if err := w.writeEntries(writer, b, spec, removed); err != nil {
			return encodedManifest{}, err
		}
		if err := writer.Close(); err != nil {
			return encodedManifest{}, fmt.Errorf("encoding %s: %w", path, err)
		}
		listed, err := writer.ToManifestFile(path, int64(data.Len()))
		return encodedManifest{listed, data.Bytes()}, err
	})
	if err != nil {
		return nil, err
	}
	_, err = w.out.put(ctx, path, w.like, m.data)
	return m.ManifestFile, err
}

func (w *snapshotWriter) writeEntries(writer *ice.ManifestWriter, b batch, spec ice.PartitionSpec, removed map[string]bool) error {
	return b.each(spec, func(e ice.ManifestEntry) error {
		write := writer.Existing
		if b.replaces == nil {
			write = writer.Add
		} else if removed[keyOf(e)] {
			write = writer.Delete
		}
		stripped, err := w.m.withoutDroppedBounds(e, spec)
		if err != nil {
			return fmt.Errorf("encoding the manifest entry of %s: %w", pathOf(e), err)
		}
		if write(stripped) != nil { // Its message may quote a partition's value.
			return unsupported("The manifest entry of %s does not fit its partition spec. Rewrite the table's "+
				"manifests first (in Spark: rewrite_manifests).", pathOf(e))
		}
		return nil
	})
}

// successorEntry gives the entry of a file that stands for another. It keeps the partition and the data sequence number, so
// exactly the same delete files apply to it.
func successorEntry(m *metadata, old ice.ManifestEntry, path string, size int64, stats metrics) (ice.ManifestEntry, error) {
	b, err := successorFile(m, old, path, size, stats)
	if err != nil {
		return nil, err
	}
	return inPlaceOf(old, b), nil
}

func inPlaceOf(old ice.ManifestEntry, b *ice.DataFileBuilder) ice.ManifestEntry {
	return ice.NewManifestEntry(ice.EntryStatusADDED, nil, new(max(old.SequenceNum(), 0)), nil, b.Build())
}

func successorFile(m *metadata, old ice.ManifestEntry, path string, size int64, stats metrics) (*ice.DataFileBuilder, error) {
	f := old.DataFile()
	spec, err := m.librarySpec(f.SpecID())
	if err != nil {
		return nil, err
	}
	b, err := ice.NewDataFileBuilder(spec, f.ContentType(), path, f.FileFormat(), f.Partition(), nil, nil, stats.rows, size)
	if err != nil {
		return nil, err
	}
	stats.describe(b)
	if id := f.SortOrderID(); id != nil && m.canSortBy(*id) {
		b.SortOrderID(*id)
	}
	if ids := slices.Clone(f.EqualityFieldIDs()); len(ids) > 0 {
		for i, id := range ids {
			ids[i], _ = successor(m.history.Successors, id, m.schema)
		}
		b.EqualityFieldIDs(ids)
	}
	if first := f.FirstRowID(); first != nil {
		b.FirstRowID(*first)
	}
	return b, nil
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
func summarise(old contents, c *fileDelta) *icetable.Summary {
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
		if c.removed[keyOf(e)] {
			count(e, "deleted", "removed")
		} else {
			count(e, "total", "total")
		}
	}
	for _, e := range c.added {
		count(e, "added", "added")
		count(e, "total", "total")
	}
	summary := &icetable.Summary{Operation: c.operation, Properties: ice.Properties{"engine-name": "sneeze"}}
	for key, n := range counts {
		summary.Properties[key] = strconv.FormatInt(n, 10)
	}
	return summary
}
