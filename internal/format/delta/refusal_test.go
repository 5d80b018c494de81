package delta_test

import (
	"strings"
	"testing"

	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/format/delta/deltalog"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
)

func redefined(protocol *deltalog.Protocol, edit func(*deltalog.Metadata)) func(lake) {
	return func(l lake) { l.redefine(protocol, edit) }
}

func nothing(*deltalog.Metadata) {}

// onN gives the column n other metadata or nullability.
func onN(attributes string) func(*deltalog.Metadata) {
	return func(m *deltalog.Metadata) {
		m.Schema = `{"type":"struct","fields":[{"name":"id","type":"long","nullable":true,"metadata":{}},` +
			`{"name":"n","type":"integer",` + attributes + `},{"name":"dt","type":"string","nullable":true,"metadata":{}}]}`
	}
}

func TestRefusalsWriteNothing(t *testing.T) {
	const (
		same    = "id bigint, n int | dt string"
		added   = "id bigint, n int, extra int | dt string"
		widened = "id bigint, n bigint | dt string"
	)
	legacy := &deltalog.Protocol{Reader: 1, Writer: 6}
	for _, tc := range []struct {
		cause   string
		code    evolution.Code
		setUp   func(lake)
		to      string
		options []option
	}{
		{"catalogManaged", evolution.UnsupportedTable, redefined(&deltalog.Protocol{Reader: 3, Writer: 7, ReaderFeatures: []string{"catalogManaged"}}, nothing), same, nil},
		{"reader version 4", evolution.UnsupportedTable, redefined(&deltalog.Protocol{Reader: 4, Writer: 7}, nothing), same, nil},
		{"writer version 8", evolution.UnsupportedTable, redefined(&deltalog.Protocol{Reader: 1, Writer: 8}, nothing), added, nil},
		{"icebergCompatV2", evolution.UnsupportedTable, redefined(features("icebergCompatV2"), nothing), added, nil},
		{"collations", evolution.UnsupportedTable, redefined(features("collations"), nothing), same, []option{truncate("now")}},
		{"universalFormat", evolution.UnsupportedTable, redefined(nil, property("delta.universalFormat.enabledFormats", "hudi")), added, nil},
		{"appendOnly", evolution.UnsupportedTable, redefined(nil, property("delta.appendOnly", "TRUE")), widened, nil},
		{"rowTracking", evolution.UnsupportedTable, redefined(features("rowTracking", "domainMetadata"), nothing), widened, nil},
		{"CHECK constraint positive", evolution.PinnedColumn, redefined(legacy, property("delta.constraints.positive", "`N` > 0")), widened, nil},
		{"dataSkippingStatsColumns", evolution.PinnedColumn, redefined(nil, property("delta.dataSkippingStatsColumns", "id,n")), "id bigint | dt string", []option{drop("n")}},
		{"is a generated column", evolution.PinnedColumn, redefined(legacy, onN(`"nullable":true,"metadata":{"delta.generationExpression":"1"}`)), widened, nil},
		{"used by the generated column n", evolution.PinnedColumn, redefined(legacy, onN(`"nullable":true,"metadata":{"delta.generationExpression":"CAST(id AS INT)"}`)),
			"key bigint, n int | dt string", []option{rename("id", "key")}},
		{"identity column", evolution.PinnedColumn, redefined(legacy, onN(`"nullable":true,"metadata":{"delta.identity.start":1}`)), widened, nil},
		{"invariant", evolution.PinnedColumn, redefined(nil, onN(`"nullable":true,"metadata":{"delta.invariants":"{\"expression\":{\"expression\":\"n > 3\"}}"}`)), widened, nil},
		{"default value", evolution.PinnedColumn, redefined(features("allowColumnDefaults"), onN(`"nullable":true,"metadata":{"CURRENT_DEFAULT":"1"}`)), widened, nil},
		{"clustering column", evolution.PinnedColumn, func(l lake) {
			l.commit(deltalog.Action{Domain: &deltalog.Domain{Name: "delta.clustering", Configuration: `{"clusteringColumns":[["n"]]}`}})
		}, widened, nil},
		{"NOT NULL", evolution.InvalidSetting, redefined(nil, onN(`"nullable":false,"metadata":{}`)), "id bigint, n tinyint | dt string", []option{nulling("n")}},
		{"changeDataFeed", evolution.InvalidSetting, redefined(legacy, property("delta.enableChangeDataFeed", "true")), "id bigint, n int, _change_type string | dt string", nil},
		{"Without column mapping", evolution.InvalidSetting, nil, "id bigint, n int, s struct<`a b`:int> | dt string", nil},
		{"does not set the Delta property delta.enableDeletionVectors", evolution.InvalidSetting, nil, same, []option{parameter("delta.enableDeletionVectors", "true")}},
		{"must be an interval", evolution.InvalidSetting, nil, same, []option{parameter("delta.logRetentionDuration", "a month")}},
		{"from none to id", evolution.InvalidSetting, nil, same, []option{parameter("delta.columnMapping.mode", "id")}},
		{"partition values", evolution.PartitionKeys, nil, "id bigint, n int | dt date", nil},
		{"row 2", evolution.ValueDoesNotFit, nil, "id bigint, n tinyint | dt string", nil},
		{"no conversion", evolution.IncompatibleType, nil, "id bigint, n date | dt string", nil},
		{"Key column k", evolution.KeyColumn, nil, "id bigint, n int, k int | dt string", []option{func(s *table.Spec) { s.KeyColumns = append(s.KeyColumns, path("k")) }}},
		{"max_rewrite_bytes", evolution.RewriteTooLarge, nil, widened, []option{func(s *table.Spec) { s.Policy.MaxRewriteBytes = 1 }}},
		{"no backup is set", evolution.BackupRequired, nil, same, []option{truncate("now"), func(s *table.Spec) { s.Backup = nil }}},
		{"overlaps", evolution.InvalidSetting, nil, same, []option{truncate("now"), func(s *table.Spec) { s.Backup.Location = s.Location }}},
		{"is not an earlier backup", evolution.TableExists, nil, same, []option{truncate("now"), func(s *table.Spec) { s.Backup.Table = "orders" }}},
		{"no backup", evolution.BackupNotFound, nil, same, []option{restore("20240101T000000Z-0123456789abcdef")}},
		{`format "delta"`, evolution.FormatMismatch, nil, same, []option{func(s *table.Spec) { s.Format = table.Parquet }}},
		{"holds none such", evolution.InvalidSetting, nil, same, []option{func(s *table.Spec) { s.Location += "_v2" }}},
		{"which is missing", evolution.UnreadableFile, func(l lake) { l.Must(l.Store.Delete(ctx, l.Files(l.Location())[0])) }, same, nil},
		{"Put a sound copy", evolution.UnreadableFile, func(l lake) { l.PutBytes(l.Files(l.Location())[0].URL, []byte("id,n\n1,2\n")) }, same, nil},
		{"another kind of storage", evolution.UnreadableFile, func(l lake) {
			l.commit(deltalog.Action{Add: &deltalog.Add{File: deltalog.File{Path: "file:///data/a.parquet"}}})
		}, same, nil},
		{"00002.json is cut short", evolution.UnreadableFile, func(l lake) {
			l.PutBytes(store.Join(l.Location(), "_delta_log", strings.Repeat("0", 19)+"2.json"), []byte(`{"add":{"path":`))
		}, same, nil},
	} {
		t.Run(tc.cause, func(t *testing.T) {
			l := newLake(t)
			l.apply(l.spec(same))
			l.insert(`[[1,5],[2,300]]`, "1")
			if tc.setUp != nil {
				tc.setUp(l)
			}
			l.wantRefused(l.spec(tc.to, tc.options...), tc.code, tc.cause)
		})
	}
}

func TestFeaturesRefuseOnlyWhatTheyForbid(t *testing.T) {
	l := newLake(t)
	l.apply(l.spec("id bigint, n int"))
	l.insert(`[[1,5]]`)
	l.redefine(&deltalog.Protocol{Reader: 1, Writer: 4}, property("delta.constraints.known", "id > 0 AND 'n' <> 'it\\'s n'"))
	l.apply(l.spec("id bigint, n bigint"))

	l.redefine(features("rowTracking", "appendOnly"), property("delta.appendOnly", "true"))
	l.apply(l.spec("id bigint, n bigint, note string"))
	l.wantRows(`[1,5,null]`)

	l.redefine(features("icebergCompatV2"), nothing)
	l.apply(l.spec("id bigint, n bigint, note string", parameter("team", "sales")))
}
