package hive

import (
	"bytes"
	"encoding/json"
	"reflect"
	"testing"
)

func TestAStagedListReadsBackAsItWasWritten(t *testing.T) {
	items := []stagedEntry{{Action: replace, Live: `/lake/"a".parquet`, Version: "1", Size: 3}, {Action: remove, Live: "/lake/b.parquet"}}
	for n := range len(items) + 1 {
		want := stagedFileList{Roots: folderSet{"/lake": true}, Conflicts: folderSet{"/lake/dt=1": true}, Entries: items[:n]}
		var text bytes.Buffer
		if err := want.encode(&text); err != nil {
			t.Fatal(err)
		}
		var got stagedFileList
		if err := json.Unmarshal(text.Bytes(), &got); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s reads as %+v: %v", &text, got, err)
		}
	}
}
