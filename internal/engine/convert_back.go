package engine

import (
	"context"
	"errors"
	"maps"
	"slices"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/layout"
	"terraform.local/sneeze/internal/table"
)

// checkReturn reads a converted table, and refuses unless the Parquet table would have just its rows and those that jobs
// have written by path. It writes nothing.
func (e Engine) checkReturn(ctx context.Context, s table.Spec) (*converted, catalog.Table, error) {
	c, entry, err := e.readConverted(ctx, s)
	switch {
	case err != nil:
		return nil, entry, err
	case !c.atFirstVersion():
		return nil, entry, table.StalePlan("%s has had a commit since this plan was made, and can no longer go back.", s.Table)
	case c.former == nil || cleanOrAsIs(c.former.Table.Storage.Location) != c.spec.Location:
		return nil, entry, evolution.Refuse(evolution.DamagedBackup, "format", "Going back needs the entry and the partitions that %s "+
			"had at this location, and their backup at %s is gone, unreadable or changed. Put it back.", s.Table, c.record.Backup).Err()
	}
	live, err := c.table.Files(ctx)
	if err != nil {
		return nil, entry, err
	}
	accounted := slices.Clone(c.foreign)
	for _, f := range live {
		accounted = append(accounted, table.PartitionedFile{Object: f.Object})
	}
	leftovers := urlsExcept(c.inventory.Files, accounted)
	for _, o := range c.inventory.Others {
		if owner, _ := layout.Owner(table.RelativeTo(c.spec.Location, o.URL)); owner == table.Iceberg {
			leftovers = append(leftovers, o.URL)
		}
	}
	if len(leftovers) > 0 {
		return nil, entry, evolution.Refuse(evolution.UnlistedFiles, "format", "These files are not in %s, and a writer that never "+
			"committed may have left them, but the Parquet table would read them: %s. Stop every writer, and move them away. "+
			"Those that an old job wrote can be moved back afterwards.", s.Table, evolution.JoinFirst(leftovers, table.ProblemsShown)).Err()
	}
	return c, entry, checkLakeFormation(s, entry, evolution.Plan{})
}

// estimateReturn is CheckUpdate for a plan that has a Convert to Parquet.
func (e Engine) estimateReturn(ctx context.Context, s table.Spec) (estimate table.Estimate, err error) {
	c, _, err := e.checkReturn(ctx, s)
	if err != nil {
		return estimate, err
	}
	for _, f := range c.inventory.Files {
		estimate.Files.Add(f.Size)
	}
	estimate.Partitions, estimate.Waits = len(c.former.Partitions), table.Waits{Count: 1, Each: s.Policy.ReaderGrace}
	estimate.Notef("The entry and the partitions come back from %s, and the metadata of the conversion is deleted.", c.record.Backup)
	if len(c.foreign) > 0 {
		estimate.Notef("Files that a job has written by path since become part of the table, once their folders are partitions: %s.",
			evolution.JoinFirst(urlsExcept(c.foreign, nil), 3))
	}
	return estimate, nil
}

// convertBack carries out a plan that has a Convert to Parquet. The partitions come first, since readers of the converted
// table ignore them, and then the switch.
func (e Engine) convertBack(ctx context.Context, s table.Spec) error {
	c, entry, err := e.checkReturn(ctx, s)
	if err != nil {
		return err
	}
	format, _ := table.FormatOf(entry)
	mark := newMark(c.record.ID, format)
	err = c.switchBack(ctx, s, entry, mark)
	if errors.Is(err, errSourceChanged) {
		err = table.StalePlan("Another writer changed %s while it was going back, so it stays a table of format %q.", s.Table, format)
	}
	if err != nil {
		return errors.Join(err, e.abandonConversion(ctx, s, mark))
	}
	if err := e.Sleep(ctx, s.Policy.ReaderGrace); err != nil { // Running queries still read the metadata.
		return err
	}
	if err := e.completeConversion(ctx, s, mark); err != nil {
		return errors.Join(err, e.abandonConversion(ctx, s, mark))
	}
	return nil
}

func (c *converted) switchBack(ctx context.Context, s table.Spec, entry catalog.Table, mark conversionMark) error {
	former := c.former.Table.Clone()
	marked, err := c.setMark(ctx, entry, mark, func(entry *catalog.Table) {
		entry.Storage.Columns = slices.DeleteFunc(entry.Storage.Columns, func(column catalog.Column) bool {
			return table.Fields(former.PartitionKeys).Index(column.Name) >= 0
		})
		entry.PartitionKeys = former.PartitionKeys
	})
	if err != nil {
		return err
	}
	partitions := slices.Clone(c.former.Partitions)
	for i, p := range partitions {
		if len(p.Storage.Columns) == 0 {
			partitions[i].Storage.Columns = former.Storage.Columns
		}
	}
	if len(partitions) > 0 {
		if err := c.Catalog.CreatePartitions(ctx, s.ID, partitions); err != nil {
			return err
		}
	}
	staleness, err := c.table.Refresh(ctx)
	if err != nil {
		return err
	}
	if staleness != table.Unchanged {
		return errSourceChanged
	}
	next := withoutFormat(marked)
	next.Storage, next.PartitionKeys = former.Storage, former.PartitionKeys
	maps.DeleteFunc(former.Parameters, func(key, _ string) bool { return !table.IsFormatParameter(key) || table.IsRowCount(key) })
	maps.Copy(next.Parameters, former.Parameters)
	table.Decorate(&next, s)
	return c.replaceEntry(ctx, next)
}
