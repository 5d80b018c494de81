package lakekit

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/schema"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
	"terraform.local/sneeze/internal/testkit/parquetkit"
)

// Entry is the table's entry in the catalog.
func (l *Lake) Entry() catalog.Table {
	l.T.Helper()
	entry, err := l.Catalog.Table(context.Background(), l.ID)
	l.Must(err)
	return entry
}

// Folders returns where an engine looks for the table's files, each with the columns that it reads them by.
// A projection's template is followed up to its first variable.
func (l *Lake) Folders() []catalog.Storage {
	l.T.Helper()
	entry := l.Entry()
	if template, ok := entry.Parameters["storage.location.template"]; ok {
		prefix, _, _ := strings.Cut(template, "${")
		entry.Storage.Location = store.Dir(prefix + "x")
		return []catalog.Storage{entry.Storage}
	}
	if len(entry.PartitionKeys) == 0 {
		return []catalog.Storage{entry.Storage}
	}
	partitions, err := l.Catalog.Partitions(context.Background(), l.ID)
	l.Must(err)
	var folders []catalog.Storage
	for _, p := range partitions {
		folders = append(folders, p.Storage)
	}
	return folders
}

// Files lists a folder as Trino does.
func (l *Lake) Files(location string) []store.Object {
	l.T.Helper()
	folder, err := store.Clean(location)
	l.Must(err)
	listing, err := l.Store.List(context.Background(), folder)
	l.Must(err)
	return slices.DeleteFunc(listing, func(o store.Object) bool {
		below := o.URL[len(folder):]
		return o.Size == 0 || strings.Contains(below, "/_") || strings.Contains(below, "/.") || strings.HasSuffix(below, "$folder$")
	})
}

// Decode reads a file with arrow-go.
func (l *Lake) Decode(url string) (schema.Fields, []map[string]any) {
	l.T.Helper()
	data, _, err := l.Store.Get(context.Background(), url, 1<<30)
	l.Must(err)
	fields, rows, err := parquetkit.Decode(data)
	l.Must(err)
	return fields, rows
}

// Rows reads the table through the catalog, as sorted JSON arrays without the partition keys. A column that a file
// lacks is null, and a scalar that is stored in another type than the catalog's reads as "MISREAD".
func (l *Lake) Rows() []string {
	l.T.Helper()
	all := []string{}
	for _, folder := range l.Folders() {
		for _, o := range l.Files(folder.Location) {
			fields, rows := l.Decode(o.URL)
			for _, row := range rows {
				text, err := json.Marshal(project(table.Fields(folder.Columns), fields, row))
				l.Must(err)
				all = append(all, string(text))
			}
		}
	}
	slices.Sort(all)
	return all
}

func project(columns, stored schema.Fields, row map[string]any) []any {
	values := make([]any, len(columns))
	for i, c := range columns {
		j := stored.Index(c.Name)
		if j < 0 {
			continue
		}
		values[i] = row[strings.ToLower(c.Name)]
		if t := stored[j].Type; !t.Nested() && !t.Equal(c.Type) && (!t.Text() || !c.Type.Text()) {
			values[i] = "MISREAD"
		}
	}
	return values
}

// WantRows compares Rows with JSON arrays, in any order.
func (l *Lake) WantRows(want ...string) {
	l.T.Helper()
	if got := l.Rows(); !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		l.T.Fatalf("the table has\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

// Leftovers lists whatever a migration has left: work files, its mark, and locations that point at it.
func (l *Lake) Leftovers() (left []string) {
	l.T.Helper()
	listing, err := l.Store.List(context.Background(), l.Root)
	l.Must(err)
	for _, o := range listing {
		left = append(left, o.URL)
	}
	for _, folder := range l.Folders() {
		left = append(left, folder.Location)
	}
	left = slices.DeleteFunc(left, func(url string) bool {
		return !strings.Contains(url, "/_sneeze/") && !strings.Contains(url, "/"+table.VisibleWorkName+"/")
	})
	if mark := l.Entry().Parameters[table.MigrationParameter]; mark != "" {
		left = append(left, mark)
	}
	return left
}

// WantSettled fails unless the plan is empty and no migration has left anything.
func (l *Lake) WantSettled(s table.Spec) {
	l.T.Helper()
	plan, _, err := l.Process(nil).Plan(context.Background(), s)
	l.Must(err)
	if !plan.Empty() {
		l.T.Fatalf("the next plan is not empty: %q", evolution.Lines(plan.Changes))
	}
	if left := l.Leftovers(); len(left) > 0 {
		l.T.Fatalf("left behind: %q", left)
	}
}

// State describes every object under Root and the table's entry, so that two can be compared.
func (l *Lake) State() string {
	l.T.Helper()
	listing, err := l.Store.List(context.Background(), l.Root)
	l.Must(err)
	var state strings.Builder
	for _, o := range listing {
		fmt.Fprintln(&state, o.URL, o.Version)
	}
	entry, _ := l.Catalog.Table(context.Background(), l.ID)
	partitions, _ := l.Catalog.Partitions(context.Background(), l.ID)
	l.Must(json.NewEncoder(&state).Encode([]any{entry, partitions}))
	return state.String()
}
