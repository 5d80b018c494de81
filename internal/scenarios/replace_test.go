package scenarios

import (
	"testing"

	"terraform.local/sneeze/internal/testkit/faults"
)

func TestATokenStaysUsedAfterAKilledReplacement(t *testing.T) {
	t.Parallel()
	start := inMemory(t).withOneFile()
	emptied := start.spec(withMail, "", token("1", ""))
	start.Apply(emptied)
	start.Put(start.url("b.parquet"), withMail, `[[2, "bo"]]`)
	for n, killed := 0, true; killed; n++ {
		for _, after := range []bool{false, true} {
			l := lake{start.Clone(t)}
			hook, crashed := faults.Crash(n, after)
			p := l.Process(hook)
			destroyed := p.Destroy(ctx, l.ID) == nil
			if destroyed {
				_, _ = p.Create(ctx, l.spec(withMail, ""))
			}
			killed = crashed()
			if !destroyed {
				l.Must(l.Process(nil).Destroy(ctx, l.ID))
			}
			_, _ = l.Process(nil).Create(ctx, l.spec(withMail, "")) // It is refused if the first one was finished.
			wantSaid(t, l.change(emptied), "has been used")
			l.want(`[[2, "bo"]]`)
			if files := l.contents(l.Location()); !killed && len(files) != 1 {
				t.Errorf("the table's folder has %d files", len(files))
			}
		}
	}
}
