package hive_test

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/table"
	"terraform.local/sneeze/internal/testkit/faults"
	"terraform.local/sneeze/internal/testkit/lakekit"
)

func editObject(l *lakekit.Lake, part, old, text string) {
	l.T.Helper()
	url := find(l, part)[0].URL
	data, _, err := l.Store.Get(l.T.Context(), url, 1<<20)
	if l.Must(err); !bytes.Contains(data, []byte(old)) {
		l.T.Fatalf("%s has no %s", url, old)
	}
	l.PutBytes(url, bytes.ReplaceAll(data, []byte(old), []byte(text)))
}

func TestAJournalThatIsStillStagingCannotChangeTheWork(t *testing.T) {
	l := lakekit.New(t)
	s := newStory(l, changes[0], shapes[0])
	dieAt(l, s.to, func(c faults.Call) bool { return strings.HasSuffix(c.Object, ".staged") })
	editObject(l, "journal.json", `"phase":"staging"`, `"phase":"staging","truncate":"planted"`)
	l.Apply(s.to)
	s.wantDone(l)
}

func TestAnObjectNamedLikeTheStagedFolderStaysInsideTheTable(t *testing.T) {
	l := lakekit.New(t)
	s := newStory(l, changes[0], shapes[0])
	l.Put(switched(l, s.to), oldColumns, `[[4, "4.125", "n4"]]`)
	l.Apply(s.to)
	s.wantDone(l)
	if inside := find(l, l.Location()+"/"); !slices.Equal(find(l, l.Root), inside) || len(find(l, ".aside")) != 1 {
		t.Fatalf("it should be set aside, in the table's folder:\n%s", l.State())
	}
}

// injected is a projection whose variable may be any text.
var injected = shape{"injected", "dt string", []string{"events/1", "events/2"}, func(l *lakekit.Lake, s *table.Spec) {
	s.Parameters = map[string]*string{"projection.enabled": new("true"), "projection.dt.type": new("injected"),
		"storage.location.template": new(l.Root + "/events/${dt}/")}
}}

func TestAManifestCannotClimbOutThroughAProjection(t *testing.T) {
	l := lakekit.New(t)
	s := newStory(l, changes[3], injected)
	l.Apply(s.to)
	editObject(l, "manifest.json", `"url":"s3://lake/events/1/`, `"url":"s3://lake/events/../`)
	wantRefused(l, restoring(s.from, lastBackup(l)), evolution.RestoreConflict, "not the table's")
}

func TestAProjectionHoldsNothingThatIsSetAsideOrUnfinished(t *testing.T) {
	l := lakekit.New(t)
	s := newStory(l, changes[3], injected)
	for _, folder := range []string{"_sneeze_aside/1", "_temporary/0", ".spark-staging-1/1", "_unknown"} {
		l.Put(l.Root+"/events/"+folder+"/other.parquet", oldColumns, `[[4, "4.125", "n4"]]`)
	}
	l.Apply(s.to)
	if left := find(l, "s3://lake/events/"); len(left) != 3 || len(find(l, "s3://lake/events/_unknown")) > 0 {
		t.Fatalf("a truncate left %v", left)
	}
}
