package scenarios

import (
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/format/delta"
	"terraform.local/sneeze/internal/format/iceberg"
	"terraform.local/sneeze/internal/table"
	"terraform.local/sneeze/internal/testkit/faults"
	"terraform.local/sneeze/internal/testkit/formatkit"
	"terraform.local/sneeze/internal/testkit/lakekit"
	"terraform.local/sneeze/internal/testkit/parquetkit"
	"terraform.local/sneeze/internal/testkit/s3fake"
)

// logged is a way of keeping a table that has a log.
type logged struct {
	name, format, keys string
	property           setting
	// inLog names the cases that write no data file here, beside those that write none in any format.
	inLog   []string
	differs map[string]func(*change)
}

// With ids for its fields, a table adds and renames them in its log alone.
var (
	emptyAdds  = []string{"add a column", "add nested columns", "add a field to a required struct", "scenario 18, a new name with no rename block"}
	byID       = slices.Concat(emptyAdds, []string{"rename", "rename to an awkward name", "rename at every depth"})
	atAnyDepth = slices.Concat(byID, []string{"add a field in a map"})
)

var (
	iceberg1    = logged{"Iceberg 1", table.Iceberg, "", parameters("format-version", "1"), atAnyDepth, icebergDiffers}
	iceberg2    = logged{"Iceberg 2, partitioned,", table.Iceberg, "dt string", parameters("format-version", "2"), atAnyDepth, icebergDiffers}
	plainDelta  = logged{"Delta, partitioned,", table.Delta, "dt string", parameters(), emptyAdds, plainDeltaDiffers}
	mappedDelta = logged{"Delta with column mapping", table.Delta, "", parameters("delta.columnMapping.mode", "name"), byID, mappedDeltaDiffers}

	loggedFormats = []format{
		iceberg1.on("disk", onDisk), iceberg2.on("Glue and S3", onGlueAndS3), iceberg2.on("REST", onREST),
		plainDelta.on("Glue and S3", onGlueAndS3), mappedDelta.on("disk", onDisk),
	}
)

// Iceberg has no tinyint and no varchar, and cannot make one field of two.
var icebergDiffers = map[string]func(*change){
	"auto_shrink spares what is protected":           keepingCase,
	"widen numbers":                                  respelling("tinyint", "int"),
	"null what does not convert":                     respelling("tinyint", "int", "128", "2147483648"),
	"a longer varchar":                               refusingVarchar,
	"a shorter varchar counts characters":            refusingVarchar,
	"a varchar that is too short":                    refusingVarchar,
	"compute a hash that is stored like the address": refusingVarchar,
	"rename onto a column of nulls":                  refusing(evolution.RenameConflict, "one field of two"),
}

var plainDeltaDiffers = map[string]func(*change){
	"auto_shrink spares what is protected": keepingCase,
	"rename to an awkward name":            refusing(evolution.InvalidSetting, "column mapping"),
}

// The files of a table with column mapping know none of the cases' paths.
var mappedDeltaDiffers = map[string]func(*change){
	"auto_shrink spares what is protected": keepingCase,
	"add a field to a required struct":     func(c *change) { c.required = nil },
	"null what does not convert":           func(c *change) { c.required = nil },
}

// A catalog folds the case of names, and a log does not.
var keepingCase = respelling("_meta_hash", "_META_hash")

func refusingVarchar(c *change) {
	c.from, c.with = regexp.MustCompile(`varchar\(\d+\)`).ReplaceAllString(c.from, "string"), nil
	refusing(evolution.IncompatibleType, "Declare it as string")(c)
}

// respelling takes old and new texts in turn.
func respelling(pairs ...string) func(*change) {
	replace := strings.NewReplacer(pairs...).Replace
	return func(c *change) {
		c.from, c.to, c.rows, c.want = replace(c.from), replace(c.to), replace(c.rows), replace(c.want)
		c.lines = strings.Split(replace(strings.Join(c.lines, "\n")), "\n")
	}
}

func refusing(code evolution.Code, says ...string) func(*change) {
	return func(c *change) { c.refused, c.says, c.secret = code, says, "" }
}

func onGlueAndS3(t testing.TB) lake {
	l, _ := onGlue(t)
	l.Store = s3fake.Start(t).Store()
	return l
}

func (g logged) on(place string, open func(testing.TB) lake) format {
	return format{name: g.name + " on " + place, open: open, seed: g.seed, read: g.read, process: g.process, inspect: g.inspect,
		differs: g.differs, configure: func(l lake, s *table.Spec) {
			s.Format, s.PartitionKeys = g.format, l.Fields(g.keys)
			if g.format == table.Iceberg {
				s.Policy.WritersPausedFor = evolution.Confirmed{{"*"}}
			}
			g.property(s)
		}}
}

func (g logged) process(l lake, hook faults.Hook) lakekit.Process {
	p := l.Process(hook)
	p.Formats[table.Iceberg], p.Formats[table.Delta] = iceberg.New(p.Env), delta.New(p.Env)
	return p
}

// seedCommits is the version of a table that has been seeded.
const seedCommits = 2

// seed commits the files that seedHive puts in folders.
func (g logged) seed(l lake, s table.Spec, c change) {
	_, err := g.process(l, nil).Apply(ctx, s)
	l.Must(err)
	rows := parseRows(c.rows)
	for day, part := range map[string][][]any{"1": rows[:1], "2": rows[1:]} {
		formatkit.Of(l.Lake, g.format).Append(string(must(json.Marshal(part))), []string{day},
			parquetkit.Codec(0), parquetkit.RowGroupSize(2), parquetkit.Required(c.required...), parquetkit.ArrowSchema())
	}
}

func (g logged) read(l lake) [][]any { return g.withoutKeys(l, formatkit.Of(l.Lake, g.format).Rows()) }

// withoutKeys also checks that each partition has kept its rows, of which the first has just one.
func (g logged) withoutKeys(l lake, rows [][]any) [][]any {
	if g.keys == "" || len(rows) == 0 {
		return rows
	}
	var days []any
	at := slices.Index(formatkit.Of(l.Lake, g.format).Names(), "dt")
	for i, row := range rows {
		days = append(days, row[at])
		rows[i] = slices.Delete(row, at, at+1)
	}
	wantSame(l.T, "the partition key", spell(days), append([]string{`"1"`}, slices.Repeat([]string{`"2"`}, len(rows)-1)...))
	return rows
}

func (g logged) inspect(l lake, c change, before map[string]string) {
	t, after := formatkit.Of(l.Lake, g.format), l.contents(l.Location())
	for url, content := range before {
		if after[url] != content {
			l.T.Errorf("%s, which time travel needs, has changed", url)
		}
	}
	if c.name == "" { // A refusal.
		wantSame(l.T, "the table's folder", slices.Sorted(maps.Keys(after)), slices.Sorted(maps.Keys(before)))
		return
	}
	commits := t.Version() - seedCommits
	if catalog.IsREST(l.Catalog) { // There, taking the mark off a new table is a commit.
		commits--
	}
	if commits != 1 {
		l.T.Errorf("the change took %d commits", commits)
	}
	old, live, copies := dataIn(before), map[string]string{}, dataIn(l.backedUp())
	for _, url := range t.DataFiles() {
		live[url] = after[url]
	}
	inLog := c.untouched || slices.Contains(g.inLog, c.name)
	if inLog != maps.Equal(old, live) {
		l.T.Errorf("the files are untouched: %t", !inLog)
	}
	if c.destructive && !maps.Equal(copies, old) || !c.destructive && len(copies) > 0 {
		l.T.Errorf("the backup has %d files, and should be the table as it was only if the change is destructive", len(copies))
	}
	for _, text := range c.erased {
		if holds(live, text) {
			l.T.Errorf("%q is in the table's live files", text)
		}
	}
	for url := range dataIn(after) {
		if old[url] == "" && live[url] == "" {
			l.T.Errorf("%s is left behind", url)
		}
	}
}

func dataIn(objects map[string]string) map[string]string {
	data := maps.Clone(objects)
	maps.DeleteFunc(data, func(url, _ string) bool { return !strings.HasSuffix(url, ".parquet") })
	return data
}
