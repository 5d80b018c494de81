package main

import (
	"context"
	"fmt"
	"time"

	"github.com/google/uuid"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/format/delta/deltalog"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
	"terraform.local/sneeze/internal/testkit/parquetkit"
)

type kind struct {
	name, format string
	partitioned  bool
}

// An unpartitioned Parquet table is the one whose own location moves under _sneeze.
var kinds = []kind{
	{name: "parquet", format: table.Parquet, partitioned: true},
	{name: "unpartitioned", format: table.Parquet},
	{name: "iceberg", format: table.Iceberg, partitioned: true},
	{name: "delta", format: table.Delta, partitioned: true},
}

type trialTable struct {
	kind
	id       catalog.ID
	location string
}

// sqlName is made only of the trial's own text. The user's database goes to Athena apart from the SQL.
func (t trialTable) sqlName() string { return `"` + t.id.Name + `"` }

const (
	firstColumns = "id bigint, amount decimal(10,3), qty decimal(18,2), note string, email string"
	insertRows   = `INSERT INTO %s (id, amount, qty, note, email, dt) VALUES
		(1, DECIMAL '1.125', 10, 'a', 'a@example.com', '1'), (2, DECIMAL '2.250', 20, 'b', 'b@example.com', '1'),
		(3, DECIMAL '3.375', 30, 'c', 'c@example.com', '2'), (4, DECIMAL '4.500', 40, 'd', NULL, '2')`
)

// firstRows are those of insertRows, by partition.
var firstRows = map[string]string{
	"1": `[[1, "1.125", "10.00", "a", "a@example.com"], [2, "2.250", "20.00", "b", "b@example.com"]]`,
	"2": `[[3, "3.375", "30.00", "c", "c@example.com"], [4, "4.500", "40.00", "d", null]]`,
}

// createTables writes the Parquet tables' files first, so that the apply registers their partitions. The other
// formats take rows only once they exist.
func (t *trial) createTables(ctx context.Context) error {
	for _, each := range t.tables {
		if each.format != table.Parquet {
			continue
		}
		if _, err := t.writeFiles(ctx, each); err != nil {
			return err
		}
	}
	if err := t.apply(ctx); err != nil {
		return err
	}
	for _, each := range t.tables {
		var err error
		switch each.format {
		case table.Iceberg:
			err = t.athena.execute(ctx, fmt.Sprintf(insertRows, each.sqlName()))
		case table.Delta:
			err = t.appendToDelta(ctx, each) // Athena cannot write Delta tables.
		}
		if err != nil {
			return fmt.Errorf("writing the rows of %s: %w", each.id, err)
		}
	}
	return nil
}

// writeFiles returns the files by partition.
func (t *trial) writeFiles(ctx context.Context, to trialTable) (map[string]store.Object, error) {
	files := map[string]store.Object{}
	for partition, rows := range firstRows {
		data, err := parquetkit.Encode(firstColumns, rows)
		if err != nil {
			return nil, err
		}
		name := "part-" + partition + ".parquet"
		if to.partitioned {
			name = "dt=" + partition + "/" + name
		}
		files[partition], err = store.PutOnce(ctx, t.store, store.Target{URL: store.Join(to.location, name)}, data)
		if err != nil {
			return nil, err
		}
	}
	return files, nil
}

func (t *trial) appendToDelta(ctx context.Context, to trialTable) error {
	files, err := t.writeFiles(ctx, to)
	if err != nil {
		return err
	}
	now := time.Now().UnixMilli()
	var actions []deltalog.Action
	for partition, file := range files {
		path, _ := store.Rel(to.location, file.URL)
		actions = append(actions, deltalog.Action{Add: &deltalog.Add{ModificationTime: now, File: deltalog.File{
			Path: deltalog.Escape(path), Size: file.Size, DataChange: true,
			PartitionValues: map[string]*string{"dt": &partition},
		}}})
	}
	log, err := deltalog.Read(ctx, t.store, to.location)
	if err != nil {
		return err
	}
	return log.Commit(ctx, deltalog.CommitInfo{Timestamp: now, Operation: "WRITE", TxnID: uuid.NewString()}, actions)
}

func (t *trial) rememberBackups(ctx context.Context) error {
	t.variables.backups = map[string]string{}
	for _, each := range t.tables {
		entry, err := t.catalog.Table(ctx, each.id)
		if err != nil {
			return err
		}
		t.variables.backups[each.name] = entry.Parameters[table.LastBackupParameter]
	}
	return nil
}
