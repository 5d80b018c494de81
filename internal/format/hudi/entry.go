package hudi

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"slices"
	"strconv"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/schema"
	"terraform.local/sneeze/internal/sparkschema"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
)

const (
	pathParameter = "path" // The serde's, which is where Spark looks.
	parquetInput  = "org.apache.hadoop.hive.ql.io.parquet.MapredParquetInputFormat"
	parquetOutput = "org.apache.hadoop.hive.ql.io.parquet.MapredParquetOutputFormat"
	parquetSerde  = "org.apache.hadoop.hive.ql.io.parquet.serde.ParquetHiveSerDe"
)

// asHudi makes a new entry like those of Hudi's own catalog sync, which Athena, Trino and Spark recognise.
func (l *listing) asHudi(entry *catalog.Table) error {
	entry.Storage.InputFormat = "org.apache.hudi.hadoop.HoodieParquetInputFormat"
	if l.Config.MergeOnRead() {
		entry.Storage.InputFormat = "org.apache.hudi.hadoop.realtime.HoodieParquetRealtimeInputFormat"
	}
	entry.Storage.OutputFormat = parquetOutput
	entry.Storage.Serde = catalog.Serde{Library: parquetSerde,
		Parameters: map[string]string{pathParameter: l.Location, "hoodie.query.as.ro.table": "false"}}
	entry.Parameters[table.ProviderParameter] = table.Hudi
	for i, key := range entry.PartitionKeys {
		entry.Parameters["spark.sql.sources.schema.numPartCols"] = strconv.Itoa(i + 1)
		entry.Parameters[fmt.Sprintf("spark.sql.sources.schema.partCol.%d", i)] = key.Name
	}
	text, err := sparkschema.Sync("", l.forSpark(*entry), nil)
	sparkschema.ToParameters(entry.Parameters, text)
	return err
}

// inCatalog is false for the entry that a creation has yet to make.
func inCatalog(entry catalog.Table) bool { return entry.Version != "" }

// point leaves a location that is already meant as its author spelt it.
func point(storage *catalog.Storage, location string) {
	if at, _ := store.Clean(storage.Location); at == location {
		return
	}
	storage.Location = location
	if storage.Serde.Parameters[pathParameter] != "" {
		storage.Serde.Parameters[pathParameter] = location
	}
}

// columns are the table's own, which leaves out whatever the entry has as partition keys.
func (l *listing) columns(entry catalog.Table) schema.Fields {
	columns, listed := without(l.fields, table.Fields(entry.PartitionKeys)), table.Fields(entry.Storage.Columns)
	for i, c := range columns {
		if j := listed.Index(c.Name); j >= 0 {
			columns[i].Comment = listed[j].Comment
		}
	}
	return columns
}

func (l *listing) meta() schema.Fields {
	if l.Config.Is("hoodie.populate.meta.fields", "false") {
		return nil
	}
	return metaFields
}

// mirror gives an entry the table's columns, and leaves alone one that another tool has spelt in its own way.
func (l *listing) mirror(entry *catalog.Table, target *evolution.Target) {
	listed, columns := table.Fields(entry.Storage.Columns), l.columns(*entry)
	own := without(listed, metaFields)
	if !agree(own, columns) {
		for i, c := range columns {
			if name, found := target.OldName(own, schema.Path{c.Name}); found {
				old := own[own.Index(name)]
				columns[i].Comment = old.Comment
				if agree(schema.Fields{old}, schema.Fields{c}) {
					columns[i].Type = old.Type
				}
			}
		}
		entry.Storage.Columns = table.Columns(target, slices.Concat(without(listed, own), columns), entry.Storage.Columns)
	}
	text, _, _ := sparkschema.FromParameters(entry.Parameters)
	have, _ := sparkschema.Parse(text) // One that cannot be read is of use to nobody, and is left.
	have = without(without(have, metaFields), table.Fields(entry.PartitionKeys))
	if len(have) == 0 || agree(have, columns) {
		return
	}
	if synced, err := sparkschema.Sync(text, l.forSpark(*entry), nil); err == nil {
		sparkschema.ToParameters(entry.Parameters, synced)
	}
}

// forSpark ends with the partition keys, as Hudi spells them.
func (l *listing) forSpark(entry catalog.Table) schema.Fields {
	keys := table.Fields(entry.PartitionKeys)
	for i, key := range keys {
		if j := l.fields.Index(key.Name); j >= 0 {
			keys[i] = l.fields[j]
		}
	}
	return slices.Concat(l.meta(), l.columns(entry), keys)
}

// agree allows for the types that Hudi's own sync and Spark SQL list in place of Avro's.
func agree(listed, fields schema.Fields) bool {
	standIns := map[schema.Kind]schema.Kind{
		schema.BigInt: schema.Timestamp, schema.TinyInt: schema.Int, schema.SmallInt: schema.Int}
	return slices.EqualFunc(listed, fields, func(a, b schema.Field) bool {
		switch {
		case !schema.SameName(a.Name, b.Name):
			return false
		case a.Type.Nested() && a.Type.Kind == b.Type.Kind:
			return agree(a.Type.Fields, b.Type.Fields)
		}
		standsIn := cmp.Or(standIns[a.Type.Kind], schema.Opaque) == b.Type.Kind
		return a.Type.Equal(b.Type) || a.Type.Text() && b.Type.Text() || standsIn
	})
}

func (l *listing) inStep(entry catalog.Table) bool {
	was := entry.Clone()
	mirrored := was.Clone()
	l.mirror(&mirrored, &evolution.Target{})
	return reflect.DeepEqual(was, mirrored)
}

// syncCatalog creates or updates the entry and its partitions to match the timeline and the configuration, and lifts
// any fence. It can be repeated. Statistics go first, since only the old entry shows which columns have changed.
func (d *draft) syncCatalog(ctx context.Context, outcome *table.Outcome) error {
	var err error
	if inCatalog(d.entry) {
		err = d.deleteStatistics(ctx, outcome)
	} else {
		err = d.createEntry(ctx)
	}
	if err != nil {
		return err
	}
	l := d.listing
	err = d.env.Edit(ctx, d.spec.ID, d.archiving(), func(entry *catalog.Table) error {
		table.Unfence(entry)
		point(&entry.Storage, d.spec.Location)
		l.mirror(entry, &d.plan.Target)
		if l.rowsChanged() {
			table.DeleteRowCounts(entry.Parameters)
		}
		table.Decorate(entry, d.spec)
		if l.journalCommitted() {
			l.journal.record().WriteTo(entry.Parameters)
		}
		return nil
	})
	if err == nil && l.rowsChanged() {
		err = d.deletePartitionCounts(ctx)
	}
	if err != nil {
		return err
	}
	return d.syncPartitions(ctx)
}

// createEntry enters the table in the catalog, unless an earlier attempt has.
func (d *draft) createEntry(ctx context.Context) error {
	entry := d.entry.Clone()
	entry.Storage.Columns = table.Columns(&d.plan.Target, d.listing.meta(), nil)
	d.listing.mirror(&entry, &d.plan.Target)
	table.Decorate(&entry, d.spec)
	if err := d.listing.asHudi(&entry); err != nil {
		return err
	}
	return d.env.CreateEntry(ctx, entry)
}
