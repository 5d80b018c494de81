package iceberg

import (
	"encoding/json"
	"testing"
	"time"

	icetable "github.com/apache/iceberg-go/table"

	"terraform.local/sneeze/internal/evolution"
)

func TestARequestSurvivesTheWireAndNeedsItsSnapshot(t *testing.T) {
	w := newWorld(t, "id int, n int", `[[1,2]]`)
	w.spec.Columns, w.spec.Partitioning = cols("id bigint, n int, note string"), []string{"bucket(4, id)"}
	p, _, err := w.plan()
	w.check(err)
	loaded := must(New(w.tables().Env).Load(t.Context(), w.spec, w.entry()))
	d, _ := must(loaded.Draft(t.Context(), p)).(*draft)
	var sent request
	w.check(json.Unmarshal(encode(d.base.request(d.updates...)), &sent))

	stored, _, err := w.store.Get(t.Context(), theMetadata(w), maxMetadataBytes)
	w.check(err)
	next := must(icetable.UpdateTableMetadata(must(icetable.ParseMetadataBytes(stored)), sent.Updates, ""))
	if spec := next.PartitionSpec(); !next.CurrentSchema().Equals(must(d.schema.toLibrary())) || spec.NumFields() != 1 {
		t.Errorf("a catalog would make %s, partitioned by %s", next.CurrentSchema(), spec)
	}
	must(w.metadata().apply(sent, d.schema, 1))
	w.append(`[[3,4]]`)
	_, err = w.metadata().apply(sent, d.schema, 1)
	w.wantRefusal(err, evolution.UnsupportedTable, "requirement failed")
}

func TestACommitKeepsRetentionAndOutlastsAClockThatWasAhead(t *testing.T) {
	w := newWorld(t, "n int", `[[1]]`)
	ahead := time.Now().Add(time.Hour).UnixMilli()
	w.commit(func(m *metadata, d document) {
		d.set("last-updated-ms", ahead)
		d.push("snapshot-log", object{"snapshot-id": m.SnapshotID, "timestamp-ms": ahead})
		d.set("refs", object{"main": object{"type": "branch", "snapshot-id": m.SnapshotID, "min-snapshots-to-keep": 7}})
	})
	w.become("n int, m int")
	w.become("n string, m int")
	if m := w.metadata(); m.LastUpdated != ahead+2 || m.Refs["main"].MinSnapshots != 7 || len(m.SnapshotLog) != 3 {
		t.Errorf("the metadata is %s", encode(m.document))
	}
}
