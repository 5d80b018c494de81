package main

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"time"

	ice "github.com/apache/iceberg-go"
	icetable "github.com/apache/iceberg-go/table"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/format/delta/deltalog"
	tables "terraform.local/sneeze/internal/table"
	"terraform.local/sneeze/internal/testkit/formatkit"
	"terraform.local/sneeze/internal/testkit/parquetkit"
)

// writers put small files into an empty table, as its format's own writer would, with no request for each file.
var writers = map[string]func(c *cloud, ctx context.Context, entry catalog.Table, files int) error{
	tables.Parquet: (*cloud).writeParquet,
	tables.Iceberg: (*cloud).writeIceberg,
	tables.Delta:   (*cloud).writeDelta,
}

const smallRow = `1, "1234567.891", "Oslo", "a@example.com"`

func dayOf(file int) int { return 100_000 + file/filesAPartition }

func pathOf(file int) string {
	return fmt.Sprintf("dt=%d/part-%d.parquet", dayOf(file), file%filesAPartition)
}

// putFiles stores files that lack the partition key, and returns the size of each.
func (c *cloud) putFiles(location string, files int) (size int64, err error) {
	data, err := parquetkit.Encode(smallColumns, "[["+smallRow+"]]")
	if err != nil {
		return 0, err
	}
	for i := range files {
		c.s3.Put(location+"/"+pathOf(i), data)
	}
	return int64(len(data)), nil
}

func (c *cloud) writeParquet(ctx context.Context, entry catalog.Table, files int) error {
	var partitions []catalog.Partition
	for i := 0; i < files; i += filesAPartition {
		p := catalog.Partition{Values: []string{strconv.Itoa(dayOf(i))}, Storage: entry.Storage}
		p.Storage.Location += fmt.Sprint("/dt=", dayOf(i))
		partitions = append(partitions, p)
	}
	_, err := c.putFiles(entry.Storage.Location, files)
	return errors.Join(err, c.glue.Catalog().CreatePartitions(ctx, entry.ID, partitions))
}

func (c *cloud) writeDelta(ctx context.Context, entry catalog.Table, files int) error {
	const bounds = `{"id":1,"amount":1234567.891,"city":"Oslo","email":"a@example.com"}`
	const stats = `{"numRecords":1,"minValues":` + bounds + `,"maxValues":` + bounds +
		`,"nullCount":{"id":0,"amount":0,"city":0,"email":0}}`
	size, err := c.putFiles(manyLocation, files)
	if err != nil {
		return err
	}
	log, err := deltalog.Read(ctx, c.s3.Store(), manyLocation)
	if err != nil {
		return err
	}
	actions := make([]deltalog.Action, files)
	for i := range actions {
		add := &deltalog.Add{ModificationTime: time.Now().UnixMilli()}
		add.Path, add.Size, add.Stats, add.DataChange = pathOf(i), size, stats, true
		add.PartitionValues = map[string]*string{"dt": new(strconv.Itoa(dayOf(i)))}
		actions[i].Add = add
	}
	return log.Commit(ctx, deltalog.CommitInfo{Operation: "WRITE", TxnID: entry.ID.Name}, actions)
}

// filesAManifest is about what Iceberg's writers put in one.
const filesAManifest = 5000

func (c *cloud) writeIceberg(ctx context.Context, entry catalog.Table, files int) error {
	const pointer, snapshotID = "metadata_location", 1
	old := entry.Parameters[pointer]
	m, err := icetable.ParseMetadataBytes(c.s3.Get(old))
	if err != nil {
		return err
	}
	var manifests []ice.ManifestFile
	for first := 0; first < files; first += filesAManifest {
		manifest, err := c.writeManifest(ctx, m, snapshotID, first, min(first+filesAManifest, files))
		if err != nil {
			return err
		}
		manifests = append(manifests, manifest)
	}
	snapshot := icetable.Snapshot{SnapshotID: snapshotID, SequenceNumber: 1, TimestampMs: time.Now().UnixMilli(),
		ManifestList: m.Location() + "/metadata/snap-1.avro", Summary: &icetable.Summary{Operation: icetable.OpAppend}}
	var list bytes.Buffer
	if err := ice.WriteManifestList(m.Version(), &list, snapshotID, nil, &snapshot.SequenceNumber, 0, manifests); err != nil {
		return err
	}
	c.s3.Put(snapshot.ManifestList, list.Bytes())
	builder, err := icetable.MetadataBuilderFromBase(m, old)
	if err != nil {
		return err
	}
	if err := builder.AddSnapshot(&snapshot); err != nil {
		return err
	}
	if err := builder.SetSnapshotRef(icetable.MainBranch, snapshotID, icetable.BranchRef); err != nil {
		return err
	}
	if m, err = builder.Build(); err != nil {
		return err
	}
	document, err := json.Marshal(m)
	if err != nil {
		return err
	}
	entry.Parameters[pointer] = m.Location() + "/metadata/00001-appended.metadata.json"
	c.s3.Put(entry.Parameters[pointer], document)
	return c.glue.Catalog().UpdateTable(ctx, entry, false)
}

// writeManifest also stores the files from first up to end.
func (c *cloud) writeManifest(ctx context.Context, m icetable.Metadata, snapshotID int64, first, end int) (ice.ManifestFile, error) {
	var manifest bytes.Buffer
	spec := m.PartitionSpec()
	w, err := ice.NewManifestWriter(m.Version(), &manifest, spec, m.CurrentSchema(), snapshotID)
	if err != nil {
		return nil, err
	}
	var data []byte
	for i := first; i < end; i++ {
		if i%filesAPartition == 0 {
			if data, err = icebergFile(ctx, dayOf(i)); err != nil {
				return nil, err
			}
		}
		url := m.Location() + "/data/" + pathOf(i)
		c.s3.Put(url, data)
		partition := map[int]any{spec.Field(0).FieldID: int32(dayOf(i))}
		file, err := ice.NewDataFileBuilder(spec, ice.EntryContentData, url, ice.ParquetFile, partition, nil, nil, 1, int64(len(data)))
		if err != nil {
			return nil, err
		}
		each := func(n int64) map[int]int64 { return map[int]int64{1: n, 2: n, 3: n, 4: n, 5: n} }
		bounds := map[int][]byte{1: binary.LittleEndian.AppendUint64(nil, 1), 2: binary.BigEndian.AppendUint32(nil, 1234567891),
			3: []byte("Oslo"), 4: []byte("a@example.com"), 5: binary.LittleEndian.AppendUint32(nil, uint32(dayOf(i)))}
		file.ColumnSizes(each(50)).ValueCounts(each(1)).NullValueCounts(each(0)).LowerBoundValues(bounds).UpperBoundValues(bounds)
		if err := w.Add(ice.NewManifestEntry(ice.EntryStatusADDED, &snapshotID, nil, nil, file.Build())); err != nil {
			return nil, err
		}
	}
	if err := w.Close(); err != nil {
		return nil, err
	}
	url := fmt.Sprintf("%s/metadata/%d-m0.avro", m.Location(), first)
	c.s3.Put(url, manifest.Bytes())
	return w.ToManifestFile(url, int64(manifest.Len()))
}

func icebergFile(ctx context.Context, day int) ([]byte, error) {
	plain, err := parquetkit.Encode(smallColumns+", dt int", fmt.Sprintf("[[%s, %d]]", smallRow, day))
	if err != nil {
		return nil, err
	}
	return formatkit.WithFieldIDs(ctx, plain, 1, 2, 3, 4, 5)
}
