package deltalog_test

import (
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"terraform.local/sneeze/internal/format/delta/deltalog"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/testkit/parquetkit"
)

func must[T any](t *testing.T, value T, err error) T {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
	return value
}

func TestACheckpointCarriesTheWholeState(t *testing.T) {
	const (
		vector  = `"deletionVector":{"storageType":"i","pathOrInlineDv":"x","offset":1,"sizeInBytes":2,"cardinality":3}`
		earlier = definitionRows + `,[{"path":"a","size":1,"stats_parsed":{"n":1}},null,null,null,null],[null,{"path":"gone"},null,null,null],[null,{"path":"back"},null,null,null]`
	)
	s := logOf(t, map[string]string{
		"0.checkpoint.parquet": earlier,
		"1.json":               `{"txn":{"appId":"job","version":6}}{"domainMetadata":{"domain":"old","configuration":"1"}}` + addLine("b") + addLine("back"),
		"2.json": `{"txn":{"appId":"job","version":7,"lastUpdated":8}}{"domainMetadata":{"domain":"old","removed":true}}` +
			`{"domainMetadata":{"domain":"kept","configuration":"(null)"}}{"remove":{"path":"b","deletionTimestamp":9}}` +
			`{"add":{"path":"b","partitionValues":{"dt":null},"size":9007199254740993,"tags":{"k":"v"},"baseRowId":4,"defaultRowCommitVersion":2,` +
			`"clusteringProvider":"liquid","stats":"{}",` + vector + `}}`,
	})
	before, err := deltalog.ReadForCheckpoint(ctx, s, location)
	must(t, before, err)
	must(t, before, before.WriteCheckpoint(ctx))
	if err := before.WriteCheckpoint(ctx); !errors.Is(err, store.ErrChanged) {
		t.Fatalf("a second checkpoint of one version gave %v", err)
	}

	after, err := deltalog.Read(ctx, s, location)
	must(t, after, err)
	state := func(l *deltalog.Log) []any {
		return []any{l.Version, l.Protocol, l.Metadata.Configuration, l.Metadata.PartitionColumns, l.Domains, l.Files()[1:]}
	}
	if !after.Checkpoint.Own || !reflect.DeepEqual(state(after), state(before)) {
		t.Fatalf("got %+v\nwant %+v", state(after), state(before))
	}

	data, _, err := s.Get(ctx, before.CheckpointURL(), 1<<20)
	_, rows, err := parquetkit.Decode(must(t, data, err))
	var others []string
	for _, row := range must(t, rows, err) {
		if txn, ok := row["txn"].(map[string]any); ok {
			others = append(others, fmt.Sprint("txn ", txn["appid"], " ", txn["version"], " ", txn["lastupdated"]))
		}
		if remove, ok := row["remove"].(map[string]any); ok {
			others = append(others, fmt.Sprint("remove ", remove["path"], " ", remove["deletiontimestamp"]))
		}
	}
	if got, want := strings.Join(others, ", "), "txn job 7 8, remove b 9, remove gone 0"; got != want {
		t.Fatalf("got %s, want %s", got, want)
	}
}

func TestLastCheckpointNeverGoesBack(t *testing.T) {
	for was, want := range map[string]string{`{"version":0}`: `{"version":1,"size":3}`, `?`: `{"version":1,"size":3}`, `{"version":5}`: `{"version":5}`} {
		s := logOf(t, map[string]string{"1.checkpoint.parquet": definitionRows + "," + addRow("a"), "_last_checkpoint": was})
		log, err := deltalog.Read(ctx, s, location)
		must(t, log, err)
		must(t, log, log.UpdateLastCheckpoint(ctx))
		data, _, err := s.Get(ctx, location+"/_delta_log/_last_checkpoint", 100)
		if got := string(must(t, data, err)); got != want {
			t.Errorf("%s became %s, want %s", was, got, want)
		}
	}
}
