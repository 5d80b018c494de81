package scenarios

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"terraform.local/sneeze/internal/format/delta"
	"terraform.local/sneeze/internal/format/hudi"
	"terraform.local/sneeze/internal/format/iceberg"
	"terraform.local/sneeze/internal/table"
	"terraform.local/sneeze/internal/testkit/lakekit"
)

// onWait has every format call waited in place of a pause of the given length.
func onWait(p lakekit.Process, length time.Duration, waited func()) {
	sleep := func(ctx context.Context, d time.Duration) error {
		if d == length {
			waited()
		}
		return ctx.Err()
	}
	p.Hive.Timing.Sleep = sleep
	for _, f := range p.Formats {
		switch f := f.(type) {
		case *iceberg.Format:
			f.Sleep = sleep
		case *delta.Format:
			f.Sleep = sleep
		case *hudi.Format:
			f.Timing.Sleep = sleep
		}
	}
}

// fencedNow names what queries cannot read: the table as *, or some of the declared columns.
func (l lake) fencedNow(s table.Spec) (names []string) {
	entry := l.Entry()
	if entry.Parameters["presto_offline"] != "" {
		return []string{"*"}
	}
	for i, c := range entry.Storage.Columns {
		if strings.Contains(c.Name+c.Type, "sneeze_moving") {
			names = append(names, s.Columns[i].Name)
		}
	}
	return names
}

func TestAPlanGivesTheWaitsAndFencesOfItsApply(t *testing.T) {
	t.Parallel()
	const grace = 7 * time.Second
	for _, f := range formats {
		for _, c := range []change{
			{name: "a description", with: with(describe("New"))},
			{name: "an add", to: "id int, note string, rank int"},
			{name: "a fill", to: "id int, note string, rank int", with: with(fill("rank", "1"))},
			{name: "a retype", to: "id string, note string"},
			{name: "a rename", to: "id int, remark string", with: with(rename("note", "remark"))},
			{name: "a drop", to: "id int", with: with(drop("note"))},
			{name: "a truncate", with: with(truncate)},
		} {
			t.Run(f.name+"/"+c.name, func(t *testing.T) {
				t.Parallel()
				c.from, c.rows = "id int, note string", `[[1, "one"], [2, "two"]]`
				l := f.open(t)
				from, to := l.spec(c.from, ""), l.spec(cmp.Or(c.to, c.from), "", c.with...)
				f.configure(l, &from)
				f.configure(l, &to)
				f.seed(l, from, c)
				to.Policy.ReaderGrace = grace
				plan, estimate, err := f.process(l, l.readOnly).Plan(ctx, to)
				l.Must(err)

				var waited time.Duration
				var fenced, announced []string
				process := f.process(l, nil)
				onWait(process, grace, func() {
					waited += grace
					fenced = append(fenced, l.fencedNow(to)...)
				})
				_, err = process.Update(ctx, to, plan)
				l.Must(err)
				if estimate.Waits.Total() != waited {
					t.Errorf("the plan gave the waits %+v, and the apply waited %s", estimate.Waits, waited)
				}
				for _, o := range estimate.Outages {
					if o.Columns == nil {
						o.Columns = []string{"*"}
					}
					if o.Readers == table.CatalogReaders {
						announced = append(announced, slices.Repeat(o.Columns, o.Waits)...)
					}
				}
				wantSame(t, "what was fenced during the waits", fenced, announced)
			})
		}
	}
}
