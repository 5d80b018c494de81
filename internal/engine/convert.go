package engine

import (
	"context"
	"errors"
	"maps"
	"slices"

	"terraform.local/sneeze/internal/backup"
	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
)

// conversionAttempts allows for one round of repairs, and for a few files that were on their way when their job stopped.
const conversionAttempts = 5

// errSourceChanged means that the Parquet table is no longer as a conversion read it, and that nothing was switched.
var errSourceChanged = errors.New("the table changed while it was being converted")

// convert carries out a plan that has a Convert from Parquet: first the rest of the plan, as an ordinary apply to the
// Parquet table, and then the switch. Readers get the same rows from the table before and after that one write.
func (e Engine) convert(ctx context.Context, s table.Spec, planned evolution.Plan) (outcome table.Outcome, err error) {
	for range conversionAttempts {
		c, err := e.readSource(ctx, s)
		if err != nil {
			return outcome, err
		}
		first, err := c.confirm(ctx, planned)
		if err != nil {
			return outcome, err
		}
		if !first.Has(evolution.Resume) { // Until then, the catalog may point at a migration's staged files.
			err = c.prepare(ctx, first)
		}
		switch {
		case err != nil:
		case first.Empty():
			if err = c.switchFormat(ctx); err == nil {
				return outcome, nil
			}
		default:
			var changed table.Outcome
			changed, err = e.Update(ctx, c.source, first)
			outcome.AddNulled(changed.Nulled)
			outcome.Notes = append(outcome.Notes, changed.Notes...)
		}
		if err != nil && !errors.Is(err, errSourceChanged) && !store.Moved(err) {
			return outcome, err
		}
	}
	return outcome, evolution.Refuse(evolution.UnsafeWriters, "evolution.writers_moved", "The files or the entry of %s keep "+
		"changing, so a job still writes to it. It is still a Parquet table. Stop that job, and apply again.", s.Table).Err()
}

// confirm checks a plan against the table as it is now, and gives what is still to be done before the switch.
func (c *conversion) confirm(ctx context.Context, planned evolution.Plan) (evolution.Plan, error) {
	snapshot, err := c.observe(ctx, c.spec, c.entry, nil)
	if err != nil {
		return evolution.Plan{}, err
	}
	if _, err := planned.Confirm(c.spec.Spec, snapshot.Observed); err != nil {
		return evolution.Plan{}, err
	}
	if _, marked := markOf(c.entry); marked {
		return evolution.Plan{}, conversionBusy(c.spec)
	}
	return evolution.PlanUpdate(c.source.Spec, snapshot.Observed), nil
}

// switchFormat writes the first version and points the catalog's entry at it. After an error before that, it removes
// what it wrote. If that fails too, or the process dies, the mark has the next apply do so.
func (c *conversion) switchFormat(ctx context.Context) error {
	mark := newMark(table.NewID(c.Now(), c.spec.ID), c.spec.Format)
	marked, err := c.setMark(ctx, c.entry, mark, nil)
	if err == nil {
		err = c.writeAndSwitch(ctx, marked, mark)
	}
	if err != nil {
		return errors.Join(err, c.abandonConversion(ctx, c.spec, mark))
	}
	return c.completeConversion(ctx, c.spec, mark)
}

func (c *conversion) writeAndSwitch(ctx context.Context, marked catalog.Table, mark conversionMark) error {
	b, err := c.backUpEntry(ctx, mark.ID)
	if err != nil {
		return err
	}
	entry := withoutFormat(marked)
	entry.Parameters[table.ConvertedParameter] = table.NewConversion(&b.Manifest).String()
	if entry, err = c.first.Write(ctx, mark.ID, entry, c.inventory.Files); err != nil {
		return err
	}
	table.Decorate(&entry, c.spec)
	if err := c.checkUnchanged(ctx); err != nil {
		return err
	}
	if err := c.replaceEntry(ctx, entry); err != nil {
		return err
	}
	_ = b.MarkApplied(ctx) // It only shows in the list of backups.
	return nil
}

// backUpEntry stores the entry and its partitions, and no file.
func (c *conversion) backUpEntry(ctx context.Context, id string) (*backup.Backup, error) {
	b, err := backup.Begin(ctx, c.Env, table.BackupFolder(c.spec.Backup.Location, c.spec.ID, id))
	if err != nil {
		return nil, err
	}
	b.Format, b.Table, b.Partitions = table.Parquet, c.entry, slices.Clone(c.partitions)
	for i, p := range b.Partitions {
		if catalog.EqualColumns(p.Storage.Columns, c.entry.Storage.Columns) {
			b.Partitions[i].Storage.Columns = nil
		}
	}
	b.Changes = evolution.Lines([]evolution.Change{evolution.ConversionOf(c.spec.Spec, table.Parquet)})
	return b, b.Take(ctx, []table.BackupFile{})
}

// checkUnchanged lists the table once more, since a file that the first version lacks would drop out of it.
func (c *conversion) checkUnchanged(ctx context.Context) error {
	now := conversion{Engine: c.Engine, spec: c.spec, source: c.source, entry: c.entry}
	if err := now.list(ctx); err != nil {
		return err
	}
	same := func(a, b table.PartitionedFile) bool {
		return a.URL == b.URL && a.Version == b.Version && slices.EqualFunc(a.Values, b.Values, sameValue)
	}
	if len(now.partitions) != len(c.partitions) || !slices.EqualFunc(now.inventory.Files, c.inventory.Files, same) ||
		now.checkFolders() != nil {
		return errSourceChanged
	}
	return nil
}

func sameValue(a, b *string) bool { return a == b || a != nil && b != nil && *a == *b }

// withoutFormat gives an entry with no parameter that belongs to its present format.
func withoutFormat(entry catalog.Table) catalog.Table {
	entry = entry.Clone()
	maps.DeleteFunc(entry.Parameters, func(key, _ string) bool { return table.IsFormatParameter(key) })
	return entry
}
