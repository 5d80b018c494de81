package engine

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
)

// A conversion in either direction marks the catalog's entry before its first write, and takes the mark away after its
// last. Its switch is one update of the entry, on condition that nobody has written to that since the mark. So the
// entry's format says what an unfinished one needs, whichever way it was going:
//
//   - A Parquet table must lose the first version's metadata.
//   - A converted table must lose the catalog's partitions.
//
// Whoever sees to that first marks the entry anew, which makes a switch that is still on its way fail.

// partitionBatch is how many partitions are deleted between two looks at the mark.
const partitionBatch = 1000

// conversionMark is the value of table.ConvertingParameter.
type conversionMark struct {
	ID     string // Of the conversion from Parquet, also on the way back.
	Format string // The one that is not Parquet.
	owner  string
}

func newMark(id, format string) conversionMark {
	return conversionMark{ID: id, Format: format, owner: rand.Text()}
}

func (m conversionMark) String() string { return strings.Join([]string{m.ID, m.Format, m.owner}, " ") }

func markOf(entry catalog.Table) (conversionMark, bool) {
	parts := strings.Fields(entry.Parameters[table.ConvertingParameter])
	if len(parts) != 3 || !table.ValidID(parts[0]) {
		return conversionMark{}, false
	}
	return conversionMark{ID: parts[0], Format: parts[1], owner: parts[2]}, true
}

func (m conversionMark) isOn(entry catalog.Table) bool {
	return entry.Parameters[table.ConvertingParameter] == m.String()
}

func conversionBusy(s table.Spec) error {
	return evolution.Refuse(evolution.TableBusy, "", "Another apply is converting %s. Wait for it to end, and plan again. One "+
		"that has died is taken over by itself.", s.Table).Err()
}

// setMark marks that very version of an entry, and gives the marked one. Edit may be nil, and can be called again.
func (e Engine) setMark(ctx context.Context, seen catalog.Table, mark conversionMark, edit func(*catalog.Table)) (catalog.Table, error) {
	err := e.Edit(ctx, seen.ID, table.Archive, func(entry *catalog.Table) error {
		if entry.Version != seen.Version && !mark.isOn(*entry) {
			return errSourceChanged
		}
		entry.Parameters[table.ConvertingParameter] = mark.String()
		if edit != nil {
			edit(entry)
		}
		return nil
	})
	if err != nil {
		return seen, err
	}
	marked, err := e.Catalog.Table(ctx, seen.ID)
	if err == nil && (!mark.isOn(marked) || !sameDefinition(marked, seen)) {
		err = errSourceChanged
	}
	return marked, err
}

// sameDefinition reports whether nobody has committed to a table, or begun to change its files, between two entries.
func sameDefinition(a, b catalog.Table) bool {
	return a.Storage.Location == b.Storage.Location && !slices.ContainsFunc(
		[]string{"metadata_location", table.MigrationParameter, table.HistoryParameter},
		func(key string) bool { return table.Parameter(a, key) != table.Parameter(b, key) })
}

// replaceEntry is the switch. The entry has the version of the marked one that it was made from. After any error but
// errSourceChanged, the catalog may have either.
func (e Engine) replaceEntry(ctx context.Context, entry catalog.Table) error {
	err := e.Catalog.UpdateTable(ctx, entry, bool(table.SkipArchive))
	if !errors.Is(err, catalog.ErrConflict) {
		return err
	}
	now, err := e.Catalog.Table(ctx, entry.ID) // The update may have met its own first attempt.
	if err != nil {
		return err
	}
	wanted, _ := table.FormatOf(entry)
	if name, _ := table.FormatOf(now); name != wanted {
		return errSourceChanged
	}
	return nil
}

// abandonConversion is resumeConversion for this apply's own mark, after a failure.
func (e Engine) abandonConversion(ctx context.Context, s table.Spec, mark conversionMark) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), abandonTimeout)
	defer cancel()
	entry, err := e.Catalog.Table(ctx, s.ID)
	if err == nil && mark.isOn(entry) {
		err = e.takeOver(ctx, s, mark)
	}
	if err != nil && !table.IsRefusal(err) {
		return fmt.Errorf("the table is whole, and the next apply removes what is left: %s", err.Error())
	}
	return err
}

// resumeConversion finishes or takes back a conversion that an earlier apply left. It can be repeated.
func (e Engine) resumeConversion(ctx context.Context, s table.Spec) error {
	entry, err := e.Catalog.Table(ctx, s.ID)
	if mark, marked := markOf(entry); err == nil && marked {
		return e.takeOver(ctx, s, mark)
	}
	return err
}

func (e Engine) takeOver(ctx context.Context, s table.Spec, old conversionMark) error {
	mark := newMark(old.ID, old.Format)
	err := e.Edit(ctx, s.ID, table.SkipArchive, func(entry *catalog.Table) (err error) {
		if !old.isOn(*entry) && !mark.isOn(*entry) {
			return conversionBusy(s)
		}
		*entry, err = e.continued(ctx, s, *entry)
		entry.Parameters[table.ConvertingParameter] = mark.String()
		return err
	})
	if err != nil {
		return err
	}
	return e.completeConversion(ctx, s, mark)
}

// continued gives the switched entry of a table to whose first version a writer has committed before the switch. Such a
// conversion can only go forward. It gives any other entry as it is.
func (e Engine) continued(ctx context.Context, s table.Spec, entry catalog.Table) (catalog.Table, error) {
	mark, marked := markOf(entry)
	committer, commitsByPath := e.Formats[mark.Format].(table.PathCommitter)
	if name, _ := table.FormatOf(entry); !marked || !commitsByPath || name != table.Parquet {
		return entry, nil
	}
	switched, ok, err := committer.ContinuedEntry(ctx, s, withoutFormat(entry), mark.ID)
	if err != nil || !ok {
		return entry, err
	}
	return switched, nil
}

// completeConversion removes what the table's present format has no use for, and then this apply's mark. It first waits
// for the queries that began in the other format.
func (e Engine) completeConversion(ctx context.Context, s table.Spec, mark conversionMark) error {
	target, err := e.conversionTarget(mark.Format)
	if err != nil {
		return err
	}
	entry, err := e.Catalog.Table(ctx, s.ID)
	if err != nil {
		return err
	}
	name, _ := table.FormatOf(entry)
	if name == table.Parquet {
		err = e.discardFirstVersion(ctx, s, target, entry, mark)
	} else {
		err = e.deletePartitions(ctx, s, entry, mark)
	}
	if err == nil {
		err = e.Edit(ctx, s.ID, table.SkipArchive, func(entry *catalog.Table) error {
			if !mark.isOn(*entry) { // Some writers replace all the parameters.
				return nil
			}
			delete(entry.Parameters, table.ConvertingParameter)
			if name == table.Parquet {
				return nil
			}
			return target.FinishEntry(ctx, entry)
		})
	}
	if err != nil && !table.IsRefusal(err) {
		return fmt.Errorf("%s is a whole table of format %q, and applying again removes what is left of the other: %w", s.Table, name, err)
	}
	return err
}

func (e Engine) discardFirstVersion(ctx context.Context, s table.Spec, target table.ConversionTarget, entry catalog.Table, mark conversionMark) error {
	if !mark.isOn(entry) {
		return conversionBusy(s)
	}
	location, err := store.Clean(entry.Storage.Location)
	if err != nil {
		return err
	}
	return target.DiscardFirstVersion(ctx, location, mark.ID)
}

// deletePartitions waits first, because a query that began on the Parquet table fetches its partitions as it goes.
func (e Engine) deletePartitions(ctx context.Context, s table.Spec, entry catalog.Table, mark conversionMark) error {
	if len(entry.PartitionKeys) == 0 {
		return nil
	}
	partitions, err := e.Catalog.Partitions(ctx, s.ID)
	if err != nil || len(partitions) == 0 {
		return err
	}
	if err := e.Sleep(ctx, s.Policy.ReaderGrace); err != nil {
		return err
	}
	for batch := range slices.Chunk(partitions, partitionBatch) {
		if entry, err = e.Catalog.Table(ctx, s.ID); err != nil {
			return err
		}
		if _, marked := markOf(entry); marked && !mark.isOn(entry) {
			return conversionBusy(s)
		}
		if name, _ := table.FormatOf(entry); name == table.Parquet || len(entry.PartitionKeys) == 0 {
			return nil // The table has gone back, or a writer's commit has taken the keys away and the partitions out of reach.
		}
		values := make([][]string, len(batch))
		for i, p := range batch {
			values[i] = p.Values
		}
		if err := e.Catalog.DeletePartitions(ctx, s.ID, values); err != nil {
			return err
		}
	}
	return nil
}
