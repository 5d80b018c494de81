package scenarios

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/format/hudi"
	"terraform.local/sneeze/internal/format/hudi/timeline"
	"terraform.local/sneeze/internal/schema"
	"terraform.local/sneeze/internal/spark"
	"terraform.local/sneeze/internal/table"
	"terraform.local/sneeze/internal/testkit/faults"
	"terraform.local/sneeze/internal/testkit/hudikit"
	"terraform.local/sneeze/internal/testkit/lakekit"
	"terraform.local/sneeze/internal/testkit/parquetkit"
)

// hudiFormat has no partitions, and a fake in place of Hudi's writer. Package hudi has tests with both.
var hudiFormat = format{name: "Hudi in memory", open: inMemory, seed: seedHudi, read: readHudi, process: hudiProcess,
	inspect: inspectHudi, differs: refusingComputes(hudiDiffers), refusesRestore: hudiRefusesRestore,
	configure: func(_ lake, s *table.Spec) { s.Format = table.Hudi }}

// Avro has no tinyint and no varchar, its maps have strings as keys, and its names are plain.
var hudiDiffers = map[string]func(*change){
	"auto_shrink spares what is protected": keepingCase,
	"widen numbers":                        respelling("tinyint", "int"),
	"null what does not convert":           respelling("tinyint", "int", "128", "2147483648"),
	"a longer varchar":                     refusingHudiVarchar,
	"a shorter varchar counts characters":  refusingHudiVarchar,
	"a varchar that is too short":          refusingHudiVarchar,
	"rename to an awkward name":            refusing(evolution.InvalidSetting, "letters, digits and underscores"),
	"widen a map's keys and values": func(c *change) {
		respelling("map<int,", "map<string,")(c)
		c.lines = []string{"widen m.value: int -> bigint"}
	},
}

func refusingHudiVarchar(c *change) {
	refusingVarchar(c)
	c.says = []string{"text as string"}
}

// A restore replaces every row of a Hudi table, so it is refused wherever that would undo later work.
var hudiRefusesRestore = map[string]refusedRestore{
	"a fill that was added since stays":                            rewrittenSince,
	"a column whose name another has taken stays out":              rewrittenSince,
	"nulled values come back beside a later fill":                  rewrittenSince,
	"a field inside an array comes back beside a later fill":       rewrittenSince,
	"rows come back with their numbers spelt as they were":         rewrittenSince,
	"values take the place of a fill":                              writtenSince,
	"a deleted backup that removed no rows is not missed":          writtenSince,
	"a struct comes back with the field that was filled since":     writtenSince,
	"a column of another type under an old name holds up no other": writtenSince,

	"a later backup does not undo an earlier restore": {code: evolution.RestoreConflict, says: "newest first"},
	"a backup restores a second time":                 {code: evolution.RestoreConflict, says: "newest first", after: 1},

	"a narrowing that stays does not hold up another column": {code: evolution.ValueDoesNotFit, says: "null_on_cast_error"},

	"the backup of a tighter narrowing takes nothing from a wider one": {code: evolution.RestoreConflict, says: "taken by a restore", after: 1},
}

var (
	rewrittenSince = refusedRestore{code: evolution.RestoreConflict, says: "has been rewritten"}
	writtenSince   = refusedRestore{code: evolution.RestoreConflict, says: "Another writer has committed"}
)

func hudiProcess(l lake, hook faults.Hook) lakekit.Process {
	p := l.Process(hook)
	f := hudi.New(p.Env)
	f.Timing = p.Hive.Timing
	p.Formats[table.Hudi] = f
	p.Spark = &spark.Cluster{Launcher: hudikit.NewWriter(l.Lake), AboveBytes: 1 << 40}
	return p
}

// createHudi makes a table with no rows, as Hudi's first write would.
func createHudi(l lake, columns schema.Fields) {
	hudikit.Table{Lake: l.Lake}.Create()
	hudikit.Table{Lake: l.Lake}.Commit(columns)
}

// appendHudi commits one file in a new file group.
func appendHudi(l lake, columns string, rows [][]any, opts ...parquetkit.Option) {
	t := hudikit.Table{Lake: l.Lake}
	stored := make([][]any, len(rows))
	for i, row := range rows {
		stored[i] = append([]any{"", "", fmt.Sprint(i), "", ""}, row...)
	}
	l.Put(t.NewFile("", "g"+t.NextInstant()), hudikit.MetaColumns+", "+columns, string(must(json.Marshal(stored))), opts...)
	t.Commit(l.Fields(columns))
}

// removeHudiFiles commits the removal of every base file, as the first half of a clustering.
func removeHudiFiles(l lake) {
	var groups []string
	for _, f := range hudiFiles(l) {
		groups = append(groups, f.Group)
	}
	t := hudikit.Table{Lake: l.Lake}
	t.Complete(t.NextInstant()+".replacecommit", map[string]any{"partitionToReplaceFileIds": map[string][]string{"": groups}})
}

func seedHudi(l lake, s table.Spec, c change) {
	hudikit.Table{Lake: l.Lake}.Create()
	rows := parseRows(c.rows)
	for _, part := range [][][]any{rows[:1], rows[1:]} {
		appendHudi(l, c.from, part, parquetkit.Codec(0), parquetkit.RowGroupSize(2), parquetkit.Required(c.required...))
	}
	_, err := hudiProcess(l, nil).Apply(ctx, s)
	l.Must(err)
}

func hudiTimeline(l lake) *timeline.Table { return must(timeline.Read(ctx, l.Store, l.Location())) }

func hudiFiles(l lake) []timeline.File { return must(hudiTimeline(l).Files(ctx)) }

func readHudi(l lake) (rows [][]any) {
	columns := table.Fields(l.Entry().Storage.Columns[len(l.Fields(hudikit.MetaColumns)):])
	for _, f := range hudiFiles(l) {
		rows = append(rows, l.readFile(f.URL, columns)...)
	}
	return rows
}

func inspectHudi(l lake, c change, before map[string]string) {
	after, copies := l.contents(l.Location()), l.backedUp()
	for url, content := range before {
		if after[url] != content {
			l.T.Errorf("%s, which time travel needs, has changed", url)
		}
	}
	if left := l.Leftovers(); len(left) > 0 {
		l.T.Errorf("left behind: %q", left)
	}
	if c.name == "" { // A refusal.
		wantSame(l.T, "the table's folder", slices.Sorted(maps.Keys(after)), slices.Sorted(maps.Keys(before)))
		wantSame(l.T, "the backups", slices.Sorted(maps.Keys(copies)), nil)
		return
	}
	changesSchema := slices.ContainsFunc(c.lines, func(line string) bool {
		return !strings.HasPrefix(line, "retain") && line != "update description"
	})
	if commits := len(hudiTimeline(l).Completed()) - seedCommits; commits > 1 || changesSchema != (commits == 1) {
		l.T.Errorf("the change took %d commits", commits)
	}
	old, live := dataIn(before), map[string]string{}
	for _, f := range hudiFiles(l) {
		live[f.URL] = after[f.URL]
	}
	schemaOnly := c.untouched || slices.Contains(emptyAdds, c.name) || c.name == "add a field in a map"
	if schemaOnly != maps.Equal(old, live) {
		l.T.Errorf("the files are untouched: %t", !schemaOnly)
	}
	if c.destructive && !maps.Equal(copies, old) || !c.destructive && len(copies) > 0 {
		l.T.Errorf("the backup has %d files, and should be the table as it was only if the change is destructive", len(copies))
	}
	for _, text := range c.erased {
		if holds(live, text) || !holds(copies, text) {
			l.T.Errorf("%q is in the live files: %t, and in the backup: %t", text, holds(live, text), holds(copies, text))
		}
	}
}
