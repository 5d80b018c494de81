package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"terraform.local/sneeze/internal/backup"
	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/schema"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
)

// converted is a table that was a Parquet table, with what is now in the folders that it had then.
type converted struct {
	Engine
	spec   table.Spec
	table  table.Table
	record table.Conversion
	// former has the Parquet table's entry and partitions. It is nil if their backup is gone or has been changed.
	former *table.Manifest

	inventory table.Inventory
	// late are the files that the table does not name. Foreign are those of them that are surely another program's, and
	// adoptable those of these that the table can take as they are.
	late, foreign, adoptable []table.PartitionedFile
	// replaced are the table's own files that are gone, or have another size.
	replaced []string
}

// openConverted gives nil for a table that was never converted. It writes nothing.
func (e Engine) openConverted(ctx context.Context, s table.Spec, t table.Table, snapshot table.Snapshot) (*converted, error) {
	record, ok := table.ConversionOf(snapshot.Entry.Parameters)
	if _, convertible := t.(table.ConvertedTable); !ok || !convertible {
		return nil, nil
	}
	s.Location, s.PartitionKeys = snapshot.Observed.Location, snapshot.Observed.PartitionKeys
	c := &converted{Engine: e, spec: s, table: t, record: record}
	folder, err := store.Clean(record.Backup)
	if err != nil {
		return c, nil
	}
	b, err := backup.Begin(ctx, e.Env, folder)
	switch {
	case table.IsRefusal(err), errors.Is(err, store.ErrDenied), errors.Is(err, store.ErrNoBucket), errors.Is(err, store.ErrArchived):
	case err != nil:
		return nil, err
	case table.NewConversion(&b.Manifest) == record:
		c.former = &b.Manifest
	}
	return c, nil
}

func (c *converted) atFirstVersion() bool {
	t, ok := c.table.(table.ConvertedTable)
	return ok && t.AtFirstVersion(c.record.ID)
}

// compareFolders lists the Parquet table's folders or, without its backup, the location.
func (c *converted) compareFolders(ctx context.Context) (err error) {
	s, entry := c.spec, catalog.Table{ID: c.spec.ID, Storage: catalog.Storage{Location: c.spec.Location}}
	var partitions []catalog.Partition
	if c.former != nil {
		entry, partitions = c.former.Table, c.former.Partitions
	}
	if len(s.PartitionKeys) != len(entry.PartitionKeys) { // Iceberg's partitioning can change.
		s.PartitionKeys = table.Fields(entry.PartitionKeys)
	}
	entry.Version = "before " + c.record.ID // No later entry may be taken for the one that this listing is of.
	if c.inventory, err = c.inventoryOf(ctx, s, entry, partitions); err != nil {
		return err
	}
	found := slices.Concat(c.inventory.Files, c.inventory.Unregistered)
	live, err := c.table.Files(ctx)
	if err != nil {
		return err
	}
	objects := make([]store.Object, len(live))
	for i, f := range live {
		objects[i] = f.Object
	}
	c.replaced = c.replacedAmong(objects)
	t, _ := c.table.(table.ConvertedTable)
	if c.late, err = t.Unnamed(ctx, found); err != nil {
		return err
	}
	return c.judgeLateFiles(ctx)
}

// replacedAmong picks the files that a job has overwritten or compacted by path. Whatever it wrote in their place holds
// rows that the table may still count, or has deleted.
func (c *converted) replacedAmong(files []store.Object) (replaced []string) {
	sizes := make(map[string]int64, len(c.inventory.Files))
	for _, f := range slices.Concat(c.inventory.Files, c.inventory.Unregistered) {
		sizes[f.URL] = f.Size
	}
	for _, o := range c.inventory.Others {
		sizes[o.URL] = o.Size
	}
	for _, f := range files {
		listed := slices.ContainsFunc(c.inventory.Folders, func(folder string) bool { return store.Within(f.URL, folder) })
		size, there := sizes[f.URL]
		if there && size != f.Size || !there && listed && len(c.inventory.Refusals) == 0 {
			replaced = append(replaced, f.URL)
		}
	}
	return replaced
}

func (c *converted) judgeLateFiles(ctx context.Context) error {
	adopter, ok := c.table.(table.LateFileAdopter)
	if !ok || c.former == nil {
		return nil
	}
	foreign, adoptable := make([]bool, len(c.late)), make([]bool, len(c.late))
	err := c.EachPartitionedFile(ctx, c.late, func(ctx context.Context, i int) (err error) {
		if foreign[i], err = adopter.Foreign(ctx, c.late[i]); err != nil || !foreign[i] || len(c.replaced) > 0 {
			return ignoringMoved(err)
		}
		if err := c.checkTimes(ctx, c.late[i].Object); err != nil {
			return ignoringMoved(err)
		}
		adoptable[i], err = adopter.Adoptable(ctx, c.late[i])
		return ignoringMoved(err)
	})
	if err != nil && !table.IsRefusal(err) { // A file that is refused is only reported.
		return err
	}
	for i, f := range c.late {
		if foreign[i] {
			c.foreign = append(c.foreign, f)
		}
		if adoptable[i] {
			c.adoptable = append(c.adoptable, f)
		}
	}
	if len(c.adoptable) == 0 {
		return nil
	}
	// A job that works by path also reads the files that have left the current snapshot.
	named, err := adopter.SnapshotFiles(ctx)
	if err != nil || len(c.replacedAmong(named)) > 0 {
		c.adoptable = nil
	}
	return err
}

// checkTimes refuses a late file whose dates or timestamps a conversion would not have taken as they are.
func (c *converted) checkTimes(ctx context.Context, o store.Object) error {
	summary, err := c.Files.Summary(ctx, o)
	if err != nil {
		return err
	}
	if holdsOtherTimestamps(summary.Fields) {
		return evolution.Refuse(evolution.IncompatibleType, "format", "%s holds timestamps that are not in microseconds.", o.URL).Err()
	}
	return c.checkCalendar(ctx, o, func(schema.Path) bool { return true }, func(int64) bool { return true })
}

func holdsOtherTimestamps(fields schema.Fields) bool {
	return slices.ContainsFunc(fields, func(f schema.Field) bool {
		return f.Type.TimestampForm() != "" || holdsOtherTimestamps(f.Type.Fields)
	})
}

// observeConverted adds to a snapshot whether the table can go back, and what jobs have done by path since.
func (e Engine) observeConverted(ctx context.Context, s table.Spec, t table.Table, snapshot *table.Snapshot) error {
	c, err := e.openConverted(ctx, s, t, *snapshot)
	if c == nil {
		return err
	}
	found := &evolution.Converted{Reversible: c.atFirstVersion()}
	snapshot.Observed.Converted = found
	if s.Policy.OnFileDrift == evolution.IgnoreDrift || len(snapshot.Observed.Blockers) > 0 {
		return nil
	}
	err = c.compareFolders(ctx)
	if errors.Is(err, store.ErrDenied) || errors.Is(err, store.ErrNoBucket) || table.IsRefusal(err) {
		found.Notes = []string{fmt.Sprintf("The folders that %s had as a Parquet table could not be searched for late files: %v.", s.Table, err)}
		return nil
	}
	found.Adoptable, found.Notes = len(c.adoptable) > 0, c.notes()
	return err
}

func (c *converted) notes() (notes []string) {
	note := func(urls []string, format string) {
		if len(urls) > 0 {
			notes = append(notes, fmt.Sprintf(format, c.spec.Table, evolution.JoinFirst(urls, 3)))
		}
	}
	note(c.replaced, "A job has replaced or removed files of %s by path, so queries fail on them: %s. Stop that job. Then go back "+
		"to format = \"parquet\" if nothing has been committed since the conversion, or else put the files back.")
	note(urlsExcept(c.adoptable, nil), "A job still writes to the folders of %s by path, and these files are not in the table: %s. "+
		"Stop it, and apply to add them before a removal of orphan files deletes them.")
	note(urlsExcept(c.late, c.adoptable), "These files are in the folders of %s and not in the table, and VACUUM or a removal of "+
		"orphan files deletes them: %s. If a job still writes there by path, stop it, load their rows with an engine, and "+
		"delete them. Otherwise they are the format's own leftovers.")
	for _, r := range c.inventory.Refusals {
		notes = append(notes, "Some files are not in the table. "+r.Message)
	}
	return notes
}

func urlsExcept(files, except []table.PartitionedFile) (urls []string) {
	excluded := make(map[string]bool, len(except))
	for _, f := range except {
		excluded[f.URL] = true
	}
	for _, f := range files {
		if !excluded[f.URL] {
			urls = append(urls, f.URL)
		}
	}
	return urls
}

// readConverted reads the table afresh, with its folders. The entry is the one that it was read from.
func (e Engine) readConverted(ctx context.Context, s table.Spec) (*converted, catalog.Table, error) {
	entry, err := e.Catalog.Table(ctx, s.ID)
	if err != nil {
		return nil, entry, err
	}
	stale := table.StalePlan("%s is no longer a table that sneeze converted.", s.Table)
	format := e.managing(entry)
	if format == nil {
		return nil, entry, stale
	}
	t, err := format.Load(ctx, s, entry)
	if err != nil {
		return nil, entry, err
	}
	snapshot, err := t.Describe(ctx)
	if err != nil {
		return nil, entry, err
	}
	c, err := e.openConverted(ctx, s, t, snapshot)
	if c == nil {
		return nil, entry, cmp.Or(err, stale)
	}
	return c, entry, c.compareFolders(ctx)
}

// adoptLateFiles adds to a converted table the files that it can take, in one commit.
func (e Engine) adoptLateFiles(ctx context.Context, s table.Spec) error {
	for range commitAttempts {
		c, _, err := e.readConverted(ctx, s)
		if err != nil || len(c.adoptable) == 0 {
			return err
		}
		adopter, _ := c.table.(table.LateFileAdopter)
		if err := adopter.Adopt(ctx, c.adoptable); !errors.Is(err, table.ErrConflict) {
			return err
		}
	}
	return evolution.Refuse(evolution.TableBusy, "", "Other writers kept changing %s first, %d times running. Nothing was "+
		"changed. Pause them for a moment, and apply again.", s.Table, commitAttempts).Err()
}
