package hive

import (
	"bytes"
	"encoding/json"
	"reflect"
	"testing"
)

func TestALedgerReadsBackAsItWasWritten(t *testing.T) {
	items := []item{{Action: replace, Home: `/lake/"a".parquet`, Version: "1", Size: 3}, {Action: remove, Home: "/lake/b.parquet"}}
	for n := range len(items) + 1 {
		want := ledger{Roots: folderSet{"/lake": true}, Contested: folderSet{"/lake/dt=1": true}, Items: items[:n]}
		var text bytes.Buffer
		if err := want.encode(&text); err != nil {
			t.Fatal(err)
		}
		var got ledger
		if err := json.Unmarshal(text.Bytes(), &got); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s reads as %+v: %v", &text, got, err)
		}
	}
}
