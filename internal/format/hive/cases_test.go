package hive_test

import (
	"fmt"
	"strings"
	"testing"

	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/schema"
	"terraform.local/sneeze/internal/table"
	"terraform.local/sneeze/internal/testkit/lakekit"
)

const oldColumns = "id bigint, amount decimal(10,3), note string"

// change is one kind of migration, with how the row that has a given id reads before and after it.
type change struct {
	name    string
	columns string
	adjust  func(*table.Spec)
	after   string // A format of the id, or empty if the row goes.
}

const oldRow = `[%[1]d,"%[1]d.125","n%[1]d"]`

var changes = []change{
	{"retype", "id bigint, amount decimal(28,6), note string", func(*table.Spec) {}, `[%[1]d,"%[1]d.125000","n%[1]d"]`},
	{"rename", "id bigint, amount decimal(10,3), remark string", func(s *table.Spec) {
		s.Renames = []evolution.Rename{{From: schema.Path{"note"}, To: schema.Path{"remark"}}}
	}, oldRow},
	{"drop", "id bigint, amount decimal(10,3)", func(s *table.Spec) { s.Policy.Drop = []schema.Path{{"note"}} }, `[%[1]d,"%[1]d.125"]`},
	{"truncate", oldColumns, func(s *table.Spec) { s.Truncate = evolution.Trigger{Value: "once", Changed: true} }, ""},
}

// shape is one way of laying a table out. Folders are relative to the lake's root.
type shape struct {
	name    string
	keys    string
	folders []string
	adjust  func(*lakekit.Lake, *table.Spec)
}

var shapes = []shape{
	{"unpartitioned", "", []string{"orders"}, func(*lakekit.Lake, *table.Spec) {}},
	{"partitioned", "dt string", []string{"orders/dt=1", "orders/dt=2"}, func(*lakekit.Lake, *table.Spec) {}},
	{"projected", "dt string", []string{"events/1", "events/2"}, func(l *lakekit.Lake, s *table.Spec) {
		s.Parameters = map[string]*string{"projection.enabled": new("true"), "projection.dt.type": new("integer"),
			"storage.location.template": new(l.Root + "/events/${dt}/")}
	}},
	{"with a work location", "dt string", []string{"orders/dt=1", "orders/dt=2"}, func(l *lakekit.Lake, s *table.Spec) {
		s.Policy.WorkLocation = l.Root + "/work"
	}},
}

// story is a table of three files, and the configuration that changes it.
type story struct {
	change
	shape
	from, to table.Spec
}

func (s story) String() string { return s.change.name + "/" + s.shape.name }

func newStory(l *lakekit.Lake, c change, sh shape) story { return paddedStory(l, c, sh, "") }

// paddedStory gives the first file one more column, which the table lacks, unless the padding is empty.
func paddedStory(l *lakekit.Lake, c change, sh shape, padding string) story {
	s := story{change: c, shape: sh, from: l.Spec(oldColumns, sh.keys), to: l.Spec(c.columns, sh.keys)}
	sh.adjust(l, &s.from)
	sh.adjust(l, &s.to)
	c.adjust(&s.to)
	for id := 1; id <= 3; id++ {
		columns, row := oldColumns, fmt.Sprintf(oldRow, id)
		if id == 1 && padding != "" {
			columns, row = columns+", padding string", row[:len(row)-1]+`,"`+padding+`"]`
		}
		l.Put(fmt.Sprintf("%s/%s/part-%d.parquet", l.Root, sh.folders[id%len(sh.folders)], id), columns, "["+row+"]")
	}
	l.Apply(s.from)
	return s
}

// rows spells the rows with the given ids.
func rows(format string, ids ...int) (spelt []string) {
	for _, id := range ids {
		if format != "" {
			spelt = append(spelt, fmt.Sprintf(format, id))
		}
	}
	return spelt
}

func eachStory(t *testing.T, test func(*testing.T, *lakekit.Lake, story)) {
	for _, c := range changes {
		for _, sh := range shapes {
			t.Run(story{change: c, shape: sh}.String(), func(t *testing.T) {
				t.Parallel()
				l := lakekit.New(t)
				test(t, l, newStory(l, c, sh))
			})
		}
	}
}

// isMarker reports whether a file is one that makes readers by path fail during a change.
func isMarker(url string) bool { return strings.Contains(url, "-sneeze-migrating-") }
