package engine_test

import (
	"context"
	"errors"
	"fmt"
	"reflect"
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
)

var (
	ctx     = context.Background()
	formats = []string{table.Parquet, table.Iceberg, table.Delta}
	newName = catalog.ID{Database: "archive", Name: "purchases"}
)

// lake holds a table with the rows 1 and 2, each in a partition of its own.
type lake struct {
	*lakekit.Lake
	spec table.Spec
}

func newLake(t *testing.T, format string) lake { return fill(lakekit.New(t), format) }

func fill(empty *lakekit.Lake, format string) lake {
	l := lake{Lake: empty}
	l.spec = l.Spec("id int", "dt string")
	l.spec.Format = format
	_, err := l.process(nil).Create(ctx, l.spec)
	l.Must(err)
	l.append(1)
	l.append(2)
	l.Must(l.process(nil).Edit(ctx, l.ID, table.SkipArchive, func(entry *catalog.Table) error {
		entry.Owner, entry.Parameters["team"] = "crawler", "sales"
		return nil
	}))
	if format == table.Parquet {
		l.Must(lakekit.AddIndex(ctx, l.Catalog, l.ID))
	}
	return l
}

func (l lake) process(hook faults.Hook) lakekit.Process {
	p := l.Process(hook)
	p.Formats[table.Iceberg], p.Formats[table.Delta] = iceberg.New(p.Env), delta.New(p.Env)
	return p
}

// append writes a row through the old name.
func (l lake) append(n int) {
	rows, day := fmt.Sprintf("[[%d]]", n), fmt.Sprint(n)
	if l.spec.Format != table.Parquet {
		formatkit.Of(l.Lake, l.spec.Format).Append(rows, []string{day})
		return
	}
	storage := l.Entry().Storage
	storage.Location = l.Location() + "/dt=" + day
	l.Put(storage.Location+"/a.parquet", "id int", rows)
	l.Must(l.Catalog.CreatePartitions(ctx, l.ID, []catalog.Partition{{Values: []string{day}, Storage: storage}}))
}

func (l lake) named(id catalog.ID) table.Spec {
	s := l.spec
	s.ID, s.Table = id, id.String()
	return s
}

func (l lake) countRows(id catalog.ID) int {
	reader := *l.Lake
	reader.ID = id
	switch l.spec.Format {
	case table.Iceberg:
		return len(formatkit.Iceberg{Lake: &reader}.Rows())
	case table.Delta:
		return len(formatkit.Delta{Lake: &reader}.RowsAt(reader.Entry().Storage.Location))
	}
	count := 0
	for _, folder := range reader.Folders() {
		for _, file := range l.Files(folder.Location) {
			_, rows := l.Decode(file.URL)
			count += len(rows)
		}
	}
	return count
}

// open reports whether an engine can load the table by this name.
func (l lake) open(id catalog.ID) bool {
	entry, err := l.Catalog.Table(ctx, id)
	if err != nil || entry.Parameters["PROTECT_MODE"] != "" {
		return false
	}
	if pointer := entry.Parameters["metadata_location"]; pointer != "" {
		_, err = l.Store.Stat(ctx, pointer)
	}
	return err == nil
}

// applyAgain renames the table from a state that still has the old name.
func (l lake) applyAgain(to catalog.ID) {
	l.T.Helper()
	p := l.process(nil)
	now, err := p.Read(ctx, l.spec, nil)
	if errors.Is(err, catalog.ErrNotFound) {
		successor, _ := p.Successor(ctx, l.spec)
		now, err = p.Read(ctx, l.named(successor), nil)
	}
	l.Must(err)
	from := now.Entry.ID
	rest := evolution.PlanUpdate(l.named(to).Spec, now.Observed)
	l.Must(rest.Refusals.Err())
	if rest.Empty() && from == to && len(now.Interrupted) == 0 {
		return
	}
	_, err = p.CheckRename(ctx, from, l.named(to), now.Observed, rest)
	l.Must(err)
	l.Must(p.Rename(ctx, from, l.named(to)))
}

// contents is all that the catalog has under a name, but for the name itself.
func (l lake) contents(id catalog.ID) []any {
	entry, err := l.Catalog.Table(ctx, id)
	l.Must(err)
	entry.ID, entry.Version = catalog.ID{}, ""
	delete(entry.Parameters, table.FormerNamesParameter)
	partitions, err := l.Catalog.Partitions(ctx, id)
	l.Must(err)
	indexes, err := l.Catalog.Indexes(ctx, id)
	l.Must(err)
	return []any{entry, partitions, indexes}
}

func (l lake) wantOnly(id catalog.ID) {
	l.T.Helper()
	var ids []catalog.ID
	for _, database := range []catalog.ID{l.ID, newName} {
		entries, err := l.Catalog.Tables(ctx, database)
		l.Must(err)
		for _, entry := range entries {
			ids = append(ids, entry.ID)
		}
	}
	if !slices.Equal(ids, []catalog.ID{id}) {
		l.T.Fatalf("the catalog has %v, want only %s", ids, id)
	}
}

func TestAKilledRenameEndsUnderWhicheverNameIsAppliedNext(t *testing.T) {
	oldName, third := lakekit.New(t).ID, catalog.ID{Database: "sales", Name: "third"}
	for _, format := range formats {
		for _, next := range []catalog.ID{newName, oldName, third} {
			t.Run(format+" to "+next.Name, func(t *testing.T) {
				for n, killed := 0, true; killed; n++ {
					l := newLake(t, format)
					want := l.contents(l.ID)
					hook, crashed := faults.Crash(n/2, n%2 == 1)
					err := l.process(hook).Rename(ctx, l.ID, l.named(newName))
					killed = crashed()
					if (err != nil) != killed {
						t.Fatalf("moment %d: got %v", n, err)
					}
					for _, id := range []catalog.ID{l.ID, newName} {
						if l.open(id) && l.countRows(id) != 2 {
							t.Fatalf("moment %d: %s reads %d rows", n, id, l.countRows(id))
						}
					}
					l.applyAgain(next)
					l.wantOnly(next)
					if got := l.contents(next); !reflect.DeepEqual(got, want) {
						t.Fatalf("moment %d: got %+v, want %+v", n, got, want)
					}
				}
			})
		}
	}
}

func TestAFailedWriteLeavesTheTableReadable(t *testing.T) {
	for _, format := range formats {
		for n, failed := 0, true; failed; n++ {
			l, left := newLake(t, format), n
			err := l.process(func(c faults.Call) error {
				if !c.Writes {
					return nil
				}
				left--
				if left == -1 {
					return catalog.ErrDenied
				}
				return nil
			}).Rename(ctx, l.ID, l.named(newName))
			failed = err != nil
			if !l.open(l.ID) && !l.open(newName) {
				t.Fatalf("%s, moment %d: neither name can be read after %v", format, n, err)
			}
			if failed && strings.Contains(err.Error(), "as it was") {
				l.wantOnly(l.ID)
			}
			l.applyAgain(newName)
			l.wantOnly(newName)
		}
	}
}

// A partition that is registered after the last listing of the old entry cannot be seen, so the writer stops there.
func TestWhatAWriterAddsDuringARenameArrives(t *testing.T) {
	for _, format := range formats {
		l, rows, listings := newLake(t, format), 2, 0
		l.Must(l.process(func(c faults.Call) error {
			if c.Name == "Partitions" && c.After {
				listings++
			}
			if !c.After && l.open(l.ID) && (format != table.Parquet || listings < 3) && (c.Writes || c.Name == "Partitions") && rows < 40 {
				if format != table.Iceberg || c.Name != "UpdateTable" || rows%3 != 0 { // Let some of the rename's own updates win.
					l.append(rows + 1)
					rows++
				}
			}
			return nil
		}).Rename(ctx, l.ID, l.named(newName)))
		if got := l.countRows(newName); got != rows || rows < 3 {
			t.Errorf("%s: %d rows were written, and %d arrived", format, rows, got)
		}
	}
}

func TestAnIcebergWriterThatOverwritesTheFenceKeepsBothEntries(t *testing.T) {
	l := newLake(t, table.Iceberg)
	loaded, overwritten := l.Entry(), false
	err := l.process(func(c faults.Call) error {
		if c.Name == "UpdateTable" && c.After && c.Object == newName.String() && !overwritten {
			overwritten, loaded.Version = true, l.Entry().Version
			l.Must(l.Catalog.UpdateTable(ctx, loaded, false))
			l.append(3)
		}
		return nil
	}).Rename(ctx, l.ID, l.named(newName))
	if !slices.Contains(lakekit.Codes(err), evolution.WriterConflict) || l.countRows(l.ID) != 3 {
		t.Fatalf("got %v, and %d rows under the old name", err, l.countRows(l.ID))
	}
}

func TestAKilledRelocationEndsAtWhicheverLocationIsAppliedNext(t *testing.T) {
	for _, next := range []string{"s3://lake/copy", "s3://lake/orders"} {
		for n, killed := 0, true; killed; n++ {
			l := newLake(t, table.Parquet)
			l.Put("s3://lake/copy/dt=1/a.parquet", "id int", "[[1]]")
			l.Put("s3://lake/copy/dt=2/a.parquet", "id int", "[[2]]")
			moved := l.spec
			moved.Location = "s3://lake/copy"
			hook, crashed := faults.Crash(n/2, n%2 == 1)
			_, err := l.process(hook).Apply(ctx, moved)
			killed = crashed()
			if (err != nil) != killed || l.countRows(l.ID) != 2 {
				t.Fatalf("moment %d: got %v, and %d rows", n, err, l.countRows(l.ID))
			}
			moved.Location = next
			l.Apply(moved)
			for _, folder := range l.Folders() {
				if !strings.HasPrefix(folder.Location, next+"/") {
					t.Fatalf("moment %d: a partition is at %s, and the table at %s", n, folder.Location, next)
				}
			}
			if mark := l.Entry().Parameters["sneeze.relocating"]; mark != "" {
				t.Fatalf("moment %d: the entry is still marked with %s", n, mark)
			}
		}
	}
}
