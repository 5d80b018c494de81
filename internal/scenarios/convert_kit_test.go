package scenarios

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/layout"
	"terraform.local/sneeze/internal/table"
	"terraform.local/sneeze/internal/testkit/faults"
	"terraform.local/sneeze/internal/testkit/formatkit"
	"terraform.local/sneeze/internal/testkit/lakekit"
)

// convertible is a Parquet table, and the format that a test converts it to.
type convertible struct {
	lake
	to            string
	columns, keys string
	settings      []setting // Of the Parquet table alone.
}

func toEachFormat(t *testing.T, test func(*testing.T, convertible)) {
	t.Parallel()
	for _, to := range []string{table.Iceberg, table.Delta} {
		t.Run(to, func(t *testing.T) {
			t.Parallel()
			test(t, convertible{lake: inMemory(t), to: to, columns: "id bigint, v string", keys: "dt string"})
		})
	}
}

const twoDays = `[[1, "a", "1"], [2, "b", "2"]]`

// withTwoDays makes the table that has the rows twoDays.
func (c convertible) withTwoDays() convertible {
	c.Put(c.url("dt=1/a.parquet"), c.columns, `[[1, "a"]]`)
	c.Put(c.url("dt=2/a.parquet"), c.columns, `[[2, "b"]]`)
	c.Apply(c.parquet())
	return c
}

// outsideIfAllowed is a folder in another bucket, or one under the location for Delta, which refuses any other.
func (c convertible) outsideIfAllowed() string {
	if c.to == table.Delta {
		return c.url("other")
	}
	return "s3://other"
}

func (c convertible) clone(t testing.TB) convertible {
	c.lake = lake{c.Clone(t)}
	return c
}

func (c convertible) parquet(settings ...setting) table.Spec {
	return c.spec(c.columns, c.keys, slices.Concat(c.settings, settings)...)
}

func (c convertible) converted(settings ...setting) table.Spec {
	s := c.spec(c.columns, c.keys)
	s.Format, s.Policy.WritersMoved = c.to, true
	for _, set := range settings {
		set(&s)
	}
	return s
}

func (c convertible) process(hook faults.Hook) lakekit.Process { return logged{}.process(c.lake, hook) }

func (c convertible) forward() string { return "convert " + c.ID.String() + ": parquet -> " + c.to }

func (c convertible) back() string { return "convert " + c.ID.String() + ": " + c.to + " -> parquet" }

// planned compares the plan's lines, and returns its notes.
func (c convertible) planned(s table.Spec, lines ...string) (notes string) {
	c.T.Helper()
	plan, estimate, err := c.process(c.readOnly).Plan(ctx, s)
	c.Must(err)
	wantSame(c.T, "the plan", evolution.Lines(plan.Changes), lines)
	return strings.Join(slices.Concat(plan.Notes, estimate.Notes), "\n")
}

// become applies a configuration, which must leave an empty plan and nothing of the other format.
func (c convertible) become(s table.Spec) {
	c.T.Helper()
	_, err := c.process(nil).Apply(ctx, s)
	c.Must(err)
	c.planned(s)
	entry := c.Entry()
	if name, _ := table.FormatOf(entry); name != s.Format || entry.Parameters[table.ConvertingParameter] != "" {
		c.T.Fatalf("the entry is of format %s, with the parameters %v", name, entry.Parameters)
	}
	if s.Format != table.Parquet && len(c.partitions()) > 0 {
		c.T.Fatalf("the catalog still has partitions: %v", c.partitions())
	}
	firstVersions := map[string]bool{}
	for url := range c.contents(c.Location()) {
		if strings.HasSuffix(url, "/_delta_log/00000000000000000000.json") || strings.Contains(url, "/_iceberg/") {
			firstVersions[url[:strings.LastIndex(url, "/")]] = true
		}
	}
	if converted := s.Format != table.Parquet; converted != (len(firstVersions) == 1) || len(firstVersions) > 1 {
		c.T.Fatalf("a table of format %s has the metadata %v", s.Format, slices.Collect(maps.Keys(firstVersions)))
	}
}

// refused shows that an apply is refused with just these codes, and that nothing is written.
func (c convertible) refused(s table.Spec, codes ...evolution.Code) (message string) {
	c.T.Helper()
	_, err := c.process(c.readOnly).Apply(ctx, s)
	got := slices.Compact(slices.Sorted(slices.Values(lakekit.Codes(err))))
	if !slices.Equal(got, slices.Sorted(slices.Values(codes))) {
		c.T.Fatalf("got %v, want refusals with the codes %v", err, codes)
	}
	return err.Error()
}

// rows reads the table as the catalog's entry says, with the partition keys last.
func (c convertible) rows() (all [][]any) {
	c.T.Helper()
	entry := c.Entry()
	if name, _ := table.FormatOf(entry); name != table.Parquet {
		return formatkit.Of(c.Lake, name).Rows()
	}
	partitions := []catalog.Partition{{Storage: entry.Storage}}
	if len(entry.PartitionKeys) > 0 {
		partitions = c.partitions()
	}
	for _, p := range partitions {
		for _, o := range c.Files(p.Storage.Location) {
			for _, row := range c.readFile(o.URL, table.Fields(p.Storage.Columns)) {
				for _, value := range p.Values {
					row = append(row, value)
					if value == layout.NullValue {
						row[len(row)-1] = nil
					}
				}
				all = append(all, row)
			}
		}
	}
	return all
}

func (c convertible) has(rows string) {
	c.T.Helper()
	wantRows(c.T, "the table", c.rows(), rows)
}

// commit has a writer of the new format append rows.
func (c convertible) commit(rows string, partition ...string) {
	formatkit.Of(c.Lake, c.to).Append(rows, partition)
}

// isFirstVersion picks the write that makes a first version whole.
func isFirstVersion(call faults.Call) bool {
	return call.Name == "Write" && call.After &&
		(strings.HasSuffix(call.Object, ".metadata.json") || strings.HasSuffix(call.Object, "/00000000000000000000.json"))
}
