package iceberg

import (
	"bytes"
	"compress/gzip"
	"strings"
	"testing"

	ice "github.com/apache/iceberg-go"

	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/testkit/parquetkit"
)

const refusalColumns = "id int, n string, at timestamp, f double"

func setting(key string, value any) func(*world) {
	return func(w *world) { w.commit(func(_ *metadata, d document) { d.set(key, value) }) }
}

func partitionedBy(transforms ...string) func(*world) {
	return func(w *world) { w.spec.Partitioning = transforms }
}

func keyedBy(path string) func(*world) { return func(w *world) { w.spec.KeyColumns = paths(path) } }

func parameter(key, value string) func(*world) {
	return func(w *world) { w.spec.Parameters = map[string]*string{key: &value} }
}

// damaged replaces the file that pick names by what change makes of it.
func damaged(pick func(*world) string, change func([]byte) []byte) func(*world) {
	return func(w *world) {
		data, o, err := w.store.Get(w.t.Context(), pick(w), 1<<20)
		w.check(err)
		if data = change(data); data == nil {
			w.check(w.store.Delete(w.t.Context(), o))
		} else {
			w.put(o.URL, data)
		}
	}
}

func theMetadata(w *world) string { return w.metadata().path }
func theManifest(w *world) string { return w.contents()[0].FilePath() }
func theData(w *world) string     { return pathOf(w.contents().data()[0]) }
func halved(data []byte) []byte   { return data[:len(data)/2] }
func removed([]byte) []byte       { return nil }

// headerOnly cuts an Avro file at the end of its header, where it is still valid.
func headerOnly(data []byte) []byte { return data[:bytes.Index(data, data[len(data)-16:])+16] }

func replacing(old, text string) func([]byte) []byte {
	return func(data []byte) []byte { return bytes.ReplaceAll(data, []byte(old), []byte(text)) }
}

func TestRefusalsWriteNothing(t *testing.T) {
	const retyped, dropped = "id string, n string, at timestamp, f double", "n string, at timestamp, f double"
	applied := func(change func(*world)) func(*world) {
		return func(w *world) { change(w); w.apply(); w.spec.KeyColumns, w.spec.Partitioning = nil, []string{} }
	}
	for _, tc := range []struct {
		name, to string
		given    func(*world)
		code     evolution.Code
		words    string
	}{
		{"a type that Iceberg lacks", refusalColumns + ", s struct<a:tinyint>", nil, evolution.IncompatibleType, "s.a is declared as tinyint"},
		{"a value that does not convert", "id int, n int, at timestamp, f double", nil, evolution.ValueDoesNotFit, "row 2"},
		{"no conversion", "id int, n string, at boolean, f double", nil, evolution.IncompatibleType, "no conversion"},
		{"too large", retyped, func(w *world) { w.spec.Policy.MaxRewriteBytes = 1 }, evolution.RewriteTooLarge, "1 files"},
		{"a backup inside", dropped, func(w *world) { w.spec.Backup.Location = home + "/b" }, evolution.InvalidSetting, "overlaps"},
		{"a backup over a table", dropped, func(w *world) { w.spec.Backup.Table = "orders" }, evolution.TableExists, "not an earlier backup"},
		{"dropping an earlier partition source", dropped, applied(partitionedBy("bucket(4, id)")), evolution.PinnedColumn, "partitioned by id"},
		{"retyping a partition source", retyped, applied(partitionedBy("bucket(4, id)")), evolution.PinnedColumn, "partitioned by id"},
		{"a partition field's name", refusalColumns + ", at_day int", partitionedBy("day(at)"), evolution.AmbiguousName, "at_day"},
		{"an unknown transform", refusalColumns, partitionedBy("week(at)"), evolution.InvalidSetting, "none of"},
		{"a transform of the wrong type", refusalColumns, partitionedBy("day(n)"), evolution.InvalidSetting, "does not apply"},
		{"a transform of nothing", refusalColumns, partitionedBy("day(nope)"), evolution.InvalidSetting, "not a column"},
		{"no buckets", refusalColumns, partitionedBy("bucket(0, id)"), evolution.InvalidSetting, "at least 1"},
		{"two units of time", refusalColumns, partitionedBy("day(at)", "hour(at)"), evolution.InvalidSetting, "already"},
		{"a sort key", retyped, setting("sort-orders", []sortOrder{{Fields: []sortField{{Source: 1}}}}), evolution.PinnedColumn, "sort order"},
		{"another branch", retyped, setting("refs", map[string]ref{"audit": {Type: "branch"}}), evolution.UnsupportedTable, "audit"},
		{"retyping under equality deletes", retyped, func(w *world) { w.deleteWhere("id", `[[1]]`) }, evolution.PinnedColumn, "by the value"},
		{"dropping under equality deletes", dropped, func(w *world) { w.deleteWhere("id", `[[1]]`) }, evolution.PinnedColumn, "by the value"},
		{"dropping an identifier", dropped, applied(keyedBy("id")), evolution.KeyColumn, "identifier"},
		{"a key with nulls", refusalColumns, keyedBy("at"), evolution.KeyColumn, "at is null"},
		{"a new key with no fill", refusalColumns + ", k int", keyedBy("k"), evolution.KeyColumn, "k is null"},
		{"a floating key", refusalColumns, keyedBy("f"), evolution.KeyColumn, "other than float"},
		{"Iceberg's own parameter", refusalColumns, parameter("metadata_location", "x"), evolution.InvalidSetting, "for itself"},
		{"a downgrade", refusalColumns, parameter(versionProperty, "1"), evolution.InvalidSetting, "never lowers"},
		{"an unknown version", refusalColumns, parameter(versionProperty, "4"), evolution.InvalidSetting, "knows 1, 2 and 3"},
		{"two columns into one", dropped, func(w *world) { renaming("id", "n")(&w.spec) }, evolution.RenameConflict, "both"},
		{"a rename of some files", refusalColumns, func(w *world) {
			w.spec.Renames = []evolution.Rename{{From: paths("old")[0], To: paths("n")[0], Files: "2020/**"}}
		}, evolution.InvalidSetting, "field id"},
		{"an ORC file", retyped, func(w *world) {
			w.commitFiles(nil, must(ice.NewDataFileBuilder(ice.NewPartitionSpec(), 0, home+"/a.orc", ice.OrcFile, nil, nil, nil, 1, 1)))
		}, evolution.UnsupportedTable, "ORC"},
		{"a file with no ids", retyped, func(w *world) {
			w.commitFiles(nil, w.file(0, must(parquetkit.Encode("id int", `[[1]]`)), 1))
		}, evolution.UnsupportedTable, "name mapping"},
		{"a file listed twice", retyped, func(w *world) {
			w.commitFiles(nil, must(ice.NewDataFileBuilder(ice.NewPartitionSpec(), 0, theData(w), ice.ParquetFile, nil, nil, nil, 2, 1)))
		}, evolution.UnsupportedTable, "twice"},
		{"a default", "id string, n string, at timestamp, f double", damaged(theMetadata, replacing(`"name":"id"`, `"name":"id","initial-default":5`)),
			evolution.IncompatibleType, "id has a default value"},
		{"a move among other files", refusalColumns, func(w *world) {
			w.spec.Location = "s3://lake/other"
			w.put("s3://lake/other/a.parquet", []byte("theirs"))
		}, evolution.FormatMismatch, "a.parquet"},
		{"a move into another table", refusalColumns, func(w *world) {
			other := *w
			other.spec = specOf("other", "s3://lake/other", "n int")
			other.create()
			w.spec.Location = other.spec.Location
		}, evolution.SharedFiles, "another Iceberg table"},
		{"a uuid", "id int, n binary, at timestamp, f double", damaged(theMetadata, replacing(`"string"`, `"uuid"`)), evolution.IncompatibleType, "uuid"},
		{"a later version", retyped, damaged(theMetadata, replacing(`"format-version":2`, `"format-version":4`)), evolution.UnsupportedTable, "version 4"},
		{"a later history", retyped, damaged(theMetadata, replacing(`\"version\":1`, `\"version\":2`)), evolution.UnsupportedTable, "newer release"},
		{"deep nesting", retyped, damaged(theMetadata, replacing(`"double"`,
			strings.Repeat(`{"type":"list","element-id":9,"element":`, 2000)+`"int"`+strings.Repeat("}", 2000))), evolution.UnsupportedTable, "deep"},
		{"missing metadata", retyped, damaged(theMetadata, removed), evolution.UnreadableFile, "missing"},
		{"cut metadata", retyped, damaged(theMetadata, halved), evolution.UnreadableFile, "JSON"},
		{"a cut manifest", retyped, damaged(theManifest, halved), evolution.UnreadableFile, "manifest"},
		{"a manifest cut between blocks", retyped, damaged(theManifest, headerOnly), evolution.UnreadableFile, "manifest"},
		{"a manifest list cut between blocks", retyped, damaged(func(w *world) string { return w.metadata().current().List }, headerOnly),
			evolution.UnreadableFile, "manifest list"},
		{"a missing data file", retyped, damaged(theData, removed), evolution.UnreadableFile, "missing"},
		{"a cut data file", retyped, damaged(theData, halved), evolution.UnreadableFile, "cannot be read"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			w := newWorld(t, refusalColumns, `[[1,"1","2024-01-02 03:04:05",1],[2,"x",null,2]]`)
			if tc.given != nil {
				tc.given(w)
			}
			w.spec.Columns, w.spec.Policy.AutoShrink = cols(tc.to), true
			w.wantRefused(tc.code, tc.words)
		})
	}
}

// forgotten is a table that has left the catalog.
func forgotten(t *testing.T) *world {
	w := newWorld(t, "id int, n bigint, extra string", `[[1,10,"x"]]`)
	w.check(w.tables().Destroy(t.Context(), w.spec.ID))
	return w
}

func TestCreationRegistersAndLosesNothing(t *testing.T) {
	w := forgotten(t)
	w.spec.Columns, w.spec.Fill, w.spec.Policy.AutoShrink = cols("id string, n bigint, p int"), fill("p", "7"), true
	w.check(w.tryCreate())
	w.wantRows(`[["1",10,"x",7]]`)
	w.wantNoOrphans()
}

func TestCreationRefusals(t *testing.T) {
	copyOfNewest := func(name string, change func([]byte) []byte) func(*world) {
		return func(w *world) {
			data, _, err := w.store.Get(t.Context(), must(w.source().discover(t.Context(), home)).path, 1<<20)
			w.check(err)
			w.put(name, change(data))
		}
	}
	for words, tc := range map[string]struct {
		given func(*world)
		code  evolution.Code
	}{
		"never narrows":       {func(w *world) { w.spec.Columns = cols("id int, n int") }, evolution.CreateWouldNarrow},
		"partitioned by":      {func(w *world) { w.spec.PartitionKeys = cols("dt string") }, evolution.PartitionKeys},
		"00002-orphan":        {copyOfNewest(home+"/metadata/00002-orphan.metadata.json", bytes.Clone), evolution.UnsupportedTable},
		"no Iceberg metadata": {func(w *world) { w.spec.Location = home + "/data" }, evolution.FormatMismatch},
		"that of a table at": {func(w *world) {
			copyOfNewest("s3://lake/copy/metadata/v1.metadata.json", bytes.Clone)(w)
			w.spec.Location = "s3://lake/copy"
		}, evolution.UnsupportedTable},
	} {
		w := forgotten(t)
		tc.given(w)
		w.wantRefusal(w.tryCreate(), tc.code, words)
	}
}

func TestTheOldestMetadataZipped(t *testing.T) {
	w := emptyWorld(t, "id bigint, note string")
	w.spec.PartitionKeys = cols("dt date")
	var zipped bytes.Buffer
	z := gzip.NewWriter(&zipped)
	must(z.Write([]byte(`{"format-version":1,"location":"s3a://lake/sales/orders/","last-updated-ms":1,"last-column-id":2,
		"schema":{"type":"struct","fields":[{"id":1,"name":"dt","required":false,"type":"date"},{"id":2,"name":"ID","required":true,"type":"int"}]},
		"partition-spec":[{"name":"dt","transform":"identity","source-id":1}],"current-snapshot-id":-1}`)))
	w.check(z.Close())
	w.put(store.Join(home, "metadata/v7.gz.metadata.json"), zipped.Bytes())
	w.create()
	m := w.metadata()
	if got := m.schema.Fields.hiveType().String(); got != "struct<dt:date,ID:bigint,note:string>" || len(m.Schemas) != 2 || generation(m.path) != 8 {
		t.Errorf("%s has %d schemas, the last %s", m.path, len(m.Schemas), got)
	}
}
