package scenarios

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"

	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/table"
	"terraform.local/sneeze/internal/testkit/faults"
)

// refresh reads the table in a new process, and counts the data files that it reads.
func (l lake) refresh(s table.Spec, seen []byte) (snapshot table.Snapshot, read int) {
	var mu sync.Mutex
	files := map[string]bool{}
	snapshot = must(l.Process(func(c faults.Call) error {
		mu.Lock()
		defer mu.Unlock()
		if strings.HasSuffix(c.Object, ".parquet") {
			files[c.Object] = true
		}
		return l.readOnly(c)
	}).Read(ctx, s, seen))
	return snapshot, len(files)
}

// refreshAlike also shows that the fingerprints make no difference to the answer.
func (l lake) refreshAlike(s table.Spec, seen []byte) (next []byte, read int) {
	l.T.Helper()
	quick, read := l.refresh(s, seen)
	full, _ := l.refresh(s, nil)
	wantSame(l.T, "a refresh with fingerprints", spell([]evolution.Observed{quick.Observed}), spell([]evolution.Observed{full.Observed}))
	return quick.FooterCache, read
}

func TestFingerprintsSkipFooters(t *testing.T) {
	everywhere(t, func(t *testing.T, l lake) {
		const files = 100
		s := l.spec("n int", "")
		l.Apply(s)
		for i := range files {
			l.Put(l.url(fmt.Sprintf("%d.parquet", i)), "n int", `[[1]]`)
		}
		seen, first := l.refreshAlike(s, nil)
		_, unchanged := l.refreshAlike(s, seen)
		l.Put(l.url("new.parquet"), "n bigint", `[[2]]`)
		_, appended := l.refreshAlike(s, seen)
		if first != files || unchanged != 0 || appended == 0 || appended > files/2 {
			t.Errorf("footers read: %d at first, %d with nothing changed, %d after one new file", first, unchanged, appended)
		}
		for _, damaged := range []string{"", "{", `{"version": 99}`, string(seen[:len(seen)/2])} {
			l.refreshAlike(s, []byte(damaged))
		}
	})
}

func TestFingerprintsNeverChangeTheAnswer(t *testing.T) {
	everywhere(t, func(t *testing.T, l lake) {
		r := rand.New(rand.NewPCG(1, 2))
		specs := []table.Spec{l.spec("n int", ""), l.spec("n int", "", renameIn("old", "n", "1*")), l.spec("n int", "", rename("old", "n"), drop("x"))}
		kinds := [][2]string{{"n int", `[[1]]`}, {"N int", `[[2]]`}, {"n string", `[[null]]`}, {"n string", `[["x"]]`}, {"n date", `[[null]]`},
			{"old int, n int", `[[1, null]]`}, {"old int, n int", `[[null, 1]]`}, {"old int, x int", `[[1, 2]]`}}
		l.Apply(specs[0])
		var seen []byte
		for step := range 120 {
			url := l.url(fmt.Sprintf("%d.parquet", r.IntN(60)))
			switch kind, listing := kinds[r.IntN(len(kinds))], l.Files(l.Location()); {
			case r.IntN(5) == 0 && len(listing) > 0:
				l.Must(l.Store.Delete(ctx, listing[r.IntN(len(listing))]))
			case r.IntN(20) == 0:
				l.PutBytes(url, slices.Repeat([]byte("?"), 1+step))
			default:
				l.Put(url, kind[0], kind[1])
			}
			if next, _ := l.refreshAlike(specs[step/10%len(specs)], seen); r.IntN(2) == 0 {
				seen = next // Only an apply saves them.
			}
		}
	})
}
