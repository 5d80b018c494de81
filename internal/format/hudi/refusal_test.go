package hudi_test

import (
	"bytes"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"

	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
	"terraform.local/sneeze/internal/testkit/faults"
)

func TestChangesThatAreRefusedAtPlan(t *testing.T) {
	put := func(name, content string) func(lake, *table.Spec) {
		return func(l lake, _ *table.Spec) { l.PutBytes(store.Join(l.Location(), name), []byte(content)) }
	}
	const properties, widened = ".hoodie/hoodie.properties", "amount decimal(28,6)"
	for _, c := range []struct {
		columns string
		arrange func(lake, *table.Spec)
		code    evolution.Code
		cause   string
	}{
		{"id string", nil, evolution.PinnedColumn, "record keys"},
		{"ts string", nil, evolution.PinnedColumn, "ordering field"},
		{"id bigint", func(_ lake, s *table.Spec) { s.Policy.AutoShrink = true }, evolution.PinnedColumn, "drop ts"},
		{"id bigint | dt date", nil, evolution.PartitionKeys, "cannot change"},
		{"code int", nil, evolution.ValueDoesNotFit, "dt=b"},
		{"code int", func(_ lake, s *table.Spec) { s.Backup = nil }, evolution.BackupRequired, "narrow code"},
		{"amount int", func(l lake, s *table.Spec) { s.Backup.Location = l.Location() }, evolution.InvalidSetting, "overlaps"},
		{"small tinyint", nil, evolution.IncompatibleType, "small integers as int"},
		{"m map<int,int>", nil, evolution.IncompatibleType, "keys of m"},
		{"`a b` int", nil, evolution.InvalidSetting, "letters, digits"},
		{"_hoodie_record_key string", nil, evolution.InvalidSetting, "Take them out"},
		{widened, func(_ lake, s *table.Spec) { s.Policy.MaxRewriteBytes = 1 }, evolution.RewriteTooLarge, "above_bytes"},
		{widened, put(".hoodie/.schema/1.schemacommit", "{}"), evolution.UnsupportedTable, "field ids"},
		{widened, put(properties, "hoodie.table.name=x\nhoodie.table.version=5"), evolution.UnsupportedTable, "6, 8 and 9"},
		{widened, put(properties, "hoodie.table.name=x\nhoodie.table.version=6\nhoodie.table.metadata.partitions=secondary_index_a"),
			evolution.UnsupportedTable, "secondary_index_a"},
		{widened, put(properties, "\x00"), evolution.UnreadableFile, "does not define a table"},
		{widened, put(".hoodie/30240000000000000.commit", "{"), evolution.UnreadableFile, "is not a commit"},
		{widened, put(".hoodie/30240000000000000.commit", "Obj\x01\xff"), evolution.UnreadableFile, "is not a commit"},
		{widened, put("dt=a/one_0-0-0_20240000000000001.parquet", "cut"), evolution.UnreadableFile, "dt=a/one"},
		{widened, put("_sneeze/hudi/journal.json", `{"body":{"version":2}}`), evolution.DamagedJournal, "newer release"},
		{widened, put("_sneeze/hudi/journal.json", `{"body":{"version":1,"id":"../..","base":"s3://lake"}}`), evolution.DamagedJournal, "delete that file"},
		{"id bigint", func(l lake, s *table.Spec) { s.Location = l.Root + "/elsewhere" }, evolution.InvalidSetting, "repointed only"},
		{widened, func(l lake, _ *table.Spec) {
			l.write("a", "one", "id bigint, ts bigint, amount decimal(10,3), code string, old int, dt string", `1, 6, "2", "7", 1`)
			l.write("b", "two", storedOrders, `2, 6, "2", "7"`)
		}, evolution.InvalidSetting, "holds old (int)"},
		{widened, func(l lake, _ *table.Spec) {
			l.write("a", "one", "id bigint, ts bigint, amount decimal(10,3), code string, at timestamp, dt string", `1, 6, "2", "7", null`)
			avro, err := l.timeline().Schema(ctx)
			l.Must(err)
			l.hudi().Complete(l.hudi().NextInstant()+".commit", map[string]any{"extraMetadata": map[string]string{"schema": strings.ReplaceAll(avro, "micros", "millis")}})
			l.apply(l.spec(orders))
		}, evolution.UnsupportedTable, "milliseconds"},
		{widened, func(l lake, _ *table.Spec) {
			l.hudi().Complete(l.hudi().NextInstant()+".replacecommit", map[string]any{"partitionToReplaceFileIds": map[string][]string{"dt=a": {"one"}, "dt=b": {"two"}}})
			l.write("a", "00000003-9d4c-0", storedOrders, `1, 6, "2", "7"`)
		}, evolution.UnsupportedTable, "bucket index"},
	} {
		t.Run(c.cause, func(t *testing.T) {
			l := newLake(t)
			if !strings.Contains(c.columns, "|") {
				c.columns += " | dt string"
			}
			s := l.spec(c.columns)
			if c.arrange != nil {
				c.arrange(l, &s)
			}
			l.wantRefused(s, c.code, c.cause)
		})
	}
}

func TestAChangeWaitsForSparkAndForOtherWriters(t *testing.T) {
	l := newLake(t)
	lake{Lake: l.Lake}.wantRefused(l.lossy(), evolution.InvalidSetting, "add a spark block")
	instant := l.hudi().NextInstant()
	l.PutBytes(store.Join(l.Location(), ".hoodie", instant+".commit.requested"), nil)
	l.PutBytes(store.Join(l.Location(), "dt=a", "one_0-0-0_"+instant+".parquet"), []byte("half written"))
	before := l.State()
	_, err := l.process(nil).Apply(ctx, l.lossy())
	l.wantRefusal(err, evolution.TableBusy, instant)
	l.want("the lake", l.State(), before)
}

func TestAChangeDoesNotStartWhileCommitsKeepArriving(t *testing.T) {
	l := newLake(t)
	_, err := l.process(func(c faults.Call) error {
		if c.Name == "List" && c.Object == l.Location() && c.After {
			l.write("a", "one", storedOrders, `1, 6, "2", "7"`)
		}
		return nil
	}).Apply(ctx, l.lossy())
	l.wantRefusal(err, evolution.TableBusy, "kept changing")
	l.want("the jobs", l.writer().Started, 0)
	l.wantNoWorkFiles()
}

func TestCreatingRegistersATableAndLosesNothing(t *testing.T) {
	l := newLake(t)
	l.Must(l.Catalog.DeleteTable(ctx, l.ID))
	for columns, want := range map[string]evolution.Code{
		"amount decimal(5,1) | dt string": evolution.CreateWouldNarrow,
		"id bigint | day string":          evolution.PartitionKeys,
		"id bigint | dt date":             evolution.PartitionValue,
	} {
		_, err := l.process(nil).Apply(ctx, l.spec(columns))
		l.wantRefusal(err, want, "")
	}
	_, err := l.process(nil).Apply(ctx, l.spec(orders, func(s *table.Spec) { s.Location += "2" }))
	l.wantRefusal(err, evolution.UnreadableFile, "made by its first write")

	l.apply(l.spec("id bigint, ts bigint, amount decimal(28,6), extra int | dt string"))
	l.want("the rows", l.live("amount", "code"), []string{"-0.001000 x", "1234567.891000 7"})
	l.want("the partitions", l.partitions(), []string{"a at dt=a", "b at dt=b"})
}

func TestATimeOfDayIsNoDriftAndIsNeverRewritten(t *testing.T) {
	l := newLake(t)
	const columns = "id bigint, ts bigint, amount decimal(10,3), code string, opens bigint | dt string"
	l.write("a", "one", "id bigint, ts bigint, amount decimal(10,3), code string, opens bigint, dt string", `1, 6, "2", "7", 1`)
	live, err := l.timeline().Files(ctx)
	l.Must(err)
	rows, _, err := array.RecordFromJSON(memory.DefaultAllocator,
		arrow.NewSchema([]arrow.Field{{Name: "opens", Type: arrow.FixedWidthTypes.Time64us}}, nil), strings.NewReader(`[{"opens": 1}]`))
	l.Must(err)
	var data bytes.Buffer
	l.Must(pqarrow.WriteTable(array.NewTableFromRecords(rows.Schema(), []arrow.RecordBatch{rows}), &data, 1, nil, pqarrow.DefaultWriterProps()))
	l.PutBytes(live[0].URL, data.Bytes())

	l.apply(l.spec("extra int, " + columns))
	l.wantRefused(l.spec(strings.Replace(columns, "10,3", "28,6", 1)), evolution.UnsupportedTable, "times of day")
}
