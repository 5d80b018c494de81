package deltalog_test

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/google/uuid"

	"terraform.local/sneeze/internal/format/delta/deltalog"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/testkit/faults"
	"terraform.local/sneeze/internal/testkit/memstore"
	"terraform.local/sneeze/internal/testkit/parquetkit"
)

const (
	location = "s3://lake/t"
	someUUID = "80a083e8-7026-4e79-81be-64bd76c43a11"

	protocol = `{"minReaderVersion":1,"minWriterVersion":2}`
	metadata = `{"id":"x","schemaString":"{}","partitionColumns":["dt"],"configuration":{"k":"v"}}`
	first    = `{"commitInfo":{"timestamp":"any","operationParameters":{"n":1}}}` + "\r\n" + `{"protocol":` + protocol + "}\n" + `{"metaData":` + metadata + "}\n"

	checkpointColumns = "add struct<path:string,partitionValues:map<string,string>,size:bigint,stats_parsed:struct<n:int>>, " +
		"remove struct<path:string>, metaData struct<id:string,schemaString:string,partitionColumns:array<string>,configuration:map<string,string>>, " +
		"protocol struct<minReaderVersion:int,minWriterVersion:int>, sidecar struct<path:string>"
	definitionRows = `[null,null,` + metadata + `,null,null],[null,null,null,` + protocol + `,null]`
)

var ctx = context.Background()

func add(path string) string {
	return `{"path":"` + path + `","partitionValues":{"dt":null},"size":9007199254740993}`
}

func addLine(path string) string { return `{"add":` + add(path) + "}\n" }

func addRow(path string) string { return `[` + add(path) + `,null,null,null,null]` }

// logOf stores files by their names without the leading zeros. Content in square brackets is a checkpoint's rows.
func logOf(t *testing.T, files map[string]string) *memstore.Store {
	t.Helper()
	s := memstore.New()
	for name, content := range files {
		data := []byte(content)
		if strings.HasPrefix(content, "[") {
			var err error
			if data, err = parquetkit.Encode(checkpointColumns, "["+content+"]"); err != nil {
				t.Fatal(err)
			}
		}
		if name[0] != '_' {
			name = strings.Repeat("0", 19) + name
		}
		s.Set(store.Join(location, "_delta_log", name), data)
	}
	return s
}

func TestRead(t *testing.T) {
	const sidecarRow = `[null,null,null,null,{"path":"s%201.parquet"}]`
	whole := definitionRows + "," + addRow("a") + `,[null,{"path":"gone"},null,null,null]`
	for name, files := range map[string]map[string]string{
		"commits alone": {"0.json": first + addLine("a") + addLine("x%20y"), "1.json": `{"txn":{}}`, "1.crc": "?",
			"2.json": `{"remove":{"path":"s3a://lake/t/x y"}}` + addLine("b"), "0.00000000000000000002.compacted.json": "?", "_commits/3.json": "?"},
		"a classic checkpoint": {"1.checkpoint.parquet": whole, "2.json": addLine("b"), "_last_checkpoint": `{"version":7}`},
		"parts": {"1.checkpoint.0000000001.0000000002.parquet": definitionRows, "1.checkpoint.0000000002.0000000002.parquet": addRow("a"),
			"2.json": addLine("b")},
		"a missing part":       {"1.checkpoint.parquet": whole, "2.json": addLine("b"), "2.checkpoint.0000000001.0000000002.parquet": definitionRows},
		"a half-written one":   {"1.checkpoint.parquet": whole, "2.json": addLine("b"), "2.checkpoint.parquet": "PAR1"},
		"a missing sidecar":    {"1.checkpoint.parquet": whole, "2.json": addLine("b"), "2.checkpoint." + someUUID + ".parquet": definitionRows + "," + sidecarRow},
		"version 2 in Parquet": {"2.checkpoint." + someUUID + ".parquet": definitionRows + "," + sidecarRow, "_sidecars/s 1.parquet": addRow("a") + "," + addRow("b")},
		"version 2 in JSON": {"2.checkpoint." + someUUID + ".json": first + `{"checkpointMetadata":{"version":2}}{"sidecar":{"path":"s%201.parquet"}}` + addLine("b"),
			"_sidecars/s 1.parquet": addRow("a")},
		"version 2 under a classic name": {"2.checkpoint.parquet": whole + "," + sidecarRow, "_sidecars/s 1.parquet": addRow("b")},
	} {
		t.Run(name, func(t *testing.T) {
			log, err := deltalog.Read(ctx, logOf(t, files), location)
			if err != nil {
				t.Fatal(err)
			}
			file := func(path string) *deltalog.Add {
				return &deltalog.Add{File: deltalog.File{Path: path, Size: 9007199254740993, PartitionValues: map[string]*string{"dt": nil}}}
			}
			got := []any{log.Version, log.Protocol.Writer, log.Metadata.PartitionColumns, log.Metadata.Configuration, log.Files()}
			want := []any{int64(2), 2, []string{"dt"}, map[string]string{"k": "v"}, []*deltalog.Add{file("a"), file("b")}}
			if !reflect.DeepEqual(got, want) {
				t.Fatalf("got %+v\nwant %+v", got, want)
			}
		})
	}
}

func TestDamage(t *testing.T) {
	for cause, files := range map[string]map[string]string{
		"01.json is missing":        {"0.json": first, "2.json": addLine("a")},
		"00.json is missing":        {"1.json": first},
		"01.json is cut short":      {"0.json": first, "1.json": ""},
		"malformed at action 2":     {"0.json": first, "1.json": addLine("a") + `{"add":{"size":"secret"}}`},
		"no protocol or no schema":  {"0.json": addLine("a")},
		"not a readable checkpoint": {"1.checkpoint.parquet": "PAR1secretPAR1"},
	} {
		_, err := deltalog.Read(ctx, logOf(t, files), location)
		if !errors.Is(err, deltalog.ErrDamaged) || !strings.Contains(err.Error(), cause) || strings.Contains(err.Error(), "secret") {
			t.Errorf("got %v, want %q", err, cause)
		}
	}
	if _, err := deltalog.Read(ctx, logOf(t, map[string]string{"_last_checkpoint": "{}"}), location); !errors.Is(err, deltalog.ErrNoLog) {
		t.Errorf("a folder with no commit gives %v", err)
	}
}

func TestAFailureOfTheStorageIsNotDamage(t *testing.T) {
	s := faults.Store(logOf(t, map[string]string{"1.checkpoint.parquet": definitionRows}), func(c faults.Call) error {
		if c.Name == "ReadAt" {
			return store.ErrDenied
		}
		return nil
	})
	if _, err := deltalog.Read(ctx, s, location); !errors.Is(err, store.ErrDenied) {
		t.Fatal(err)
	}
}

func TestACommitNeverFillsAGapThatCleaningLeft(t *testing.T) {
	s := logOf(t, map[string]string{"0.json": first})
	log, err := deltalog.Read(ctx, s, location)
	if err != nil {
		t.Fatal(err)
	}
	s.Remove(fmt.Sprintf("%s/_delta_log/%020d.json", location, 0))
	if err := log.Commit(ctx, deltalog.CommitInfo{}, nil); !errors.Is(err, deltalog.ErrExpired) {
		t.Fatal(err)
	}
}

func TestInCommitTimestampsOnlyRise(t *testing.T) {
	s := logOf(t, map[string]string{"0.json": `{"commitInfo":{"inCommitTimestamp":5000}}` +
		`{"protocol":{"minReaderVersion":1,"minWriterVersion":7,"writerFeatures":["inCommitTimestamp"]}}` +
		`{"metaData":{"schemaString":"{}","configuration":{"delta.enableInCommitTimestamps":"true"}}}`})
	log, err := deltalog.Read(ctx, s, location)
	if err != nil {
		t.Fatal(err)
	}
	for _, clock := range [][2]int64{{4000, 5001}, {9000, 9000}} {
		if err := log.Commit(ctx, deltalog.CommitInfo{Timestamp: clock[0]}, nil); err != nil {
			t.Fatal(err)
		}
		data, _, _ := s.Get(ctx, fmt.Sprintf("%s/_delta_log/%020d.json", location, log.Version), 1000)
		if want := fmt.Sprintf(`{"commitInfo":{"inCommitTimestamp":%d,`, clock[1]); !strings.HasPrefix(string(data), want) {
			t.Errorf("got %s, want %s", data, want)
		}
	}
}

func TestResolve(t *testing.T) {
	for path, want := range map[string]string{
		"at=10%253A30/a+b%20c": "s3://lake/t/at=10%3A30/a+b c", "100%/a": "s3://lake/t/100%/a", "at=10:30/a": "s3://lake/t/at=10:30/a",
		"s3a://other/x%20y": "s3://other/x y", "../u/a": "", "%2E%2E/a": "", "file:/data/a": "", "/data/a": "", "abfss://c@h/a": "",
	} {
		if got, err := deltalog.Resolve(location, path); got != want || (err != nil) != (want == "") {
			t.Errorf("%s gives %q, %v; want %q", path, got, err, want)
		}
	}
}

// The descriptor and its file's name are the example in Delta's protocol.
func TestDeletionVectorFiles(t *testing.T) {
	const id = "d2c639aa-8816-431a-aaf6-d3fe2512ff61"
	vector := &deltalog.DeletionVector{StorageType: "u", Where: "ab^-aqEH.-t@S}K{vb[*k^"}
	if got, err := vector.URL(location); got != location+"/ab/deletion_vector_"+id+".bin" {
		t.Errorf("got %s, %v", got, err)
	}
	if renamed, _ := vector.Renamed(uuid.MustParse(id)); renamed.Where != vector.Where[2:] {
		t.Errorf("got %s", renamed.Where)
	}
	for _, where := range []string{"short", strings.Repeat("#", 20), strings.Repeat(" ", 20)} {
		if _, err := (&deltalog.DeletionVector{StorageType: "u", Where: where}).URL(location); err == nil {
			t.Errorf("%q is accepted", where)
		}
	}
}
