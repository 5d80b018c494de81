package released_test

import (
	_ "embed"
	"encoding/json"
	"fmt"
	"path/filepath"
	"reflect"
	"testing"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
	"terraform.local/sneeze/internal/testkit/formatkit"
	"terraform.local/sneeze/internal/testkit/lakekit"
	"terraform.local/sneeze/internal/testkit/readers"
)

//go:embed testdata/tables.py
var readTables string

const (
	firstColumns = "id bigint, mail string, qty bigint"
	firstRows    = `[{"id": 1, "mail": "a@example.com", "qty": 10, "dt": "1"}, {"id": 2, "mail": null, "qty": 20, "dt": "1"},
		{"id": 3, "mail": "c@example.com", "qty": 3000000000, "dt": "2"}]`
)

// firstFiles hold firstRows, by partition.
var firstFiles = map[string]string{"1": `[[1, "a@example.com", 10], [2, null, 20]]`, "2": `[[3, "c@example.com", 3000000000]]`}

// history is what the release does to a table, and the restore that the current build then makes.
type history struct {
	name string
	// loss takes the backup, and later is the release's next apply, if it makes one.
	loss, later settings
	restore     settings
	want        string
}

var dropMail = settings{columns: "id bigint, qty bigint", evolution: `drop = ["mail"]`}

const renameQty = "rename {\n from = \"qty\"\n to = \"units\"\n}"

var histories = []history{
	{name: "dropped", loss: dropMail, restore: settings{columns: firstColumns}, want: firstRows},
	{name: "narrowed", loss: settings{columns: "id bigint, mail string, qty int", evolution: `null_on_cast_error = ["qty"]`},
		restore: settings{columns: firstColumns, evolution: `writers_paused_for = ["qty"]`}, want: firstRows},
	{name: "truncated", loss: settings{columns: firstColumns, evolution: `truncate = "1"`},
		restore: settings{columns: firstColumns, evolution: `truncate = "1"`}, want: firstRows},
	{name: "refilled", loss: dropMail, later: settings{columns: firstColumns, other: `fill { columns = { mail = "unknown" } }`},
		restore: settings{columns: firstColumns}, want: firstRows},
	{name: "renamed", loss: dropMail, later: settings{columns: "id bigint, units bigint", other: renameQty},
		restore: settings{columns: "id bigint, mail string, units bigint", other: renameQty},
		want: `[{"id": 1, "mail": "a@example.com", "units": 10, "dt": "1"}, {"id": 2, "mail": null, "units": 20, "dt": "1"},
			{"id": 3, "mail": "c@example.com", "units": 3000000000, "dt": "2"}]`},
}

// localTable is a table on the disk, in the local catalog.
type localTable struct {
	*lakekit.Lake
	history
	format string
}

func TestAccStateAndBackupsOfTheRelease(t *testing.T) {
	t.Parallel()
	root, err := filepath.EvalSymlinks(t.TempDir())
	check(t, err)
	catalogFolder := filepath.Join(root, "catalog")
	w := newWorkspace(t, fmt.Sprintf("provider \"sneeze\" { local_catalog = %q }\n", catalogFolder))
	var tables []localTable
	for _, format := range []string{table.Parquet, table.Iceberg, table.Delta} {
		for _, h := range histories {
			lake := lakekit.On(t, store.NewDisk(), catalog.NewLocal(catalogFolder), store.Join(root, "lake"))
			lake.ID.Name = format + "_" + h.name
			tables = append(tables, localTable{lake, h, format})
		}
	}
	apply := func(choose func(localTable) settings) {
		t.Helper()
		var resources []string
		for _, l := range tables {
			resources = append(resources, choose(l).resource(l.ID.Name, l.format, l.Root, store.Join(root, "backups")))
		}
		w.write(resources...)
		w.apply()
	}

	for _, l := range tables {
		l.putFiles()
	}
	apply(func(localTable) settings { return settings{columns: firstColumns} })
	for _, l := range tables {
		l.commitFiles()
	}
	apply(func(l localTable) settings { return l.loss })
	backups := w.lastBackups()
	apply(func(l localTable) settings {
		if l.later.columns == "" {
			return l.loss
		}
		return l.later
	})

	w.use(current)
	w.wantEmptyPlan()
	apply(func(l localTable) settings {
		s := l.restore
		s.other += fmt.Sprintf("\nrestore_from = %q", backups[l.ID.Name])
		return s
	})
	w.wantEmptyPlan()
	wantRestored(t, tables)

	apply(func(l localTable) settings {
		s := l.restore
		s.backup = `expire_after = "1s"`
		return s
	})
	for _, l := range tables {
		left, err := l.Store.List(t.Context(), table.BackupFolder(store.Join(root, "backups"), l.ID, backups[l.ID.Name]))
		if check(t, err); len(left) > 0 {
			t.Errorf("the release's backup of %s has not expired: %s is left", l.ID, left[0].URL)
		}
	}
}

// putFiles gives a Parquet table its rows, before it is created.
func (l localTable) putFiles() {
	if l.format != table.Parquet {
		return
	}
	for day, rows := range firstFiles {
		l.Put(store.Join(l.Location(), "dt="+day, "part.parquet"), firstColumns, rows)
	}
}

// commitFiles gives a table that has a log its rows, after it is created.
func (l localTable) commitFiles() {
	if l.format == table.Parquet {
		return
	}
	for day, rows := range firstFiles {
		formatkit.Of(l.Lake, l.format).Append(rows, []string{day})
	}
}

// places are what a reader of the table's format takes from the catalog.
func (l localTable) places() (places []string) {
	switch l.format {
	case table.Iceberg:
		return []string{formatkit.Iceberg{Lake: l.Lake}.Metadata()}
	case table.Delta:
		return []string{l.Location()}
	}
	for _, folder := range l.Folders() {
		places = append(places, folder.Location)
	}
	return places
}

func wantRestored(t *testing.T, tables []localTable) {
	t.Helper()
	request := map[string]any{}
	for _, l := range tables {
		request[l.ID.Name] = map[string]any{"format": l.format, "places": l.places()}
	}
	argument, err := json.Marshal(request)
	check(t, err)
	var got map[string]any
	check(t, json.Unmarshal([]byte(readers.Python(t).Run(t, readTables, string(argument))), &got))
	for _, l := range tables {
		var want any
		check(t, json.Unmarshal([]byte(l.want), &want))
		if !reflect.DeepEqual(got[l.ID.Name], want) {
			t.Errorf("%s has %v, want %v", l.ID, got[l.ID.Name], want)
		}
	}
}
