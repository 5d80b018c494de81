package delta

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
	"terraform.local/sneeze/internal/table/backup"
	"terraform.local/sneeze/internal/table/delta/deltalog"
)

const detailsVersion = 1

// details is what a backup's manifest keeps of the log: the version just before the change.
type details struct {
	Version  int               `json:"version"`
	Location string            `json:"location"`
	Commit   int64             `json:"commit"`
	Protocol deltalog.Protocol `json:"protocol"`
	Metadata deltalog.Metadata `json:"metadata"`
	Domains  map[string]string `json:"domains,omitempty"`
	Files    []deltalog.Add    `json:"files"`
	// Spared are the origins that arrived while a truncation ran, and so stayed in the table.
	Spared []string `json:"spared,omitempty"`
}

func (c *change) backsUp(p proposal) bool { return c.plan.Destructive() || len(p.saved) > 0 }

func (c *change) checkBackup(ctx context.Context, p proposal) error {
	s := c.spec
	switch {
	case !c.backsUp(p):
		return nil
	case s.Backup == nil:
		return evolution.Refuse(evolution.BackupRequired, "backup", "This change to %s can lose stored values, and no backup "+
			"is set. Add backup { location = \"...\" } with a folder outside the table.", s.Table).Err()
	}
	if err := backup.CheckPlace(s, c.log.Location); err != nil || s.Backup.Table == "" || c.backup != nil {
		return err
	}
	entry, err := c.lake.Catalog.Table(ctx, s.BackupTable())
	if errors.Is(err, catalog.ErrNotFound) {
		return nil
	} else if err != nil {
		return err
	}
	return checkBackupEntry(s, entry)
}

func checkBackupEntry(s table.Spec, entry catalog.Table) error {
	if strings.EqualFold(entry.Parameters[table.BackupOfParameter], s.ID.String()) {
		return nil
	}
	return evolution.Refuse(evolution.TableExists, "backup.table", "%s is in the catalog already, and is not a backup of "+
		"%s. Choose another name.", entry.ID, s.Table).Err()
}

// save makes the backup hold the files that the commit is about to take values from, and names it in that commit.
func (c *change) save(ctx context.Context, p proposal) error {
	if !c.backsUp(p) && c.backup == nil {
		return nil
	}
	d := details{Version: detailsVersion, Location: c.log.Location, Commit: c.log.Version, Protocol: c.before.protocol,
		Metadata: c.before.metadata, Domains: c.log.Domains}
	for _, j := range p.saved {
		d.Files = append(d.Files, j.Add)
	}
	if c.plan.Has(evolution.Truncate) {
		for _, j := range p.live[len(c.truncated):] {
			d.Spared = append(d.Spared, j.origin())
		}
	}
	text, err := json.Marshal(d)
	if err != nil {
		return err
	}
	files, err := c.objectsOf(ctx, p.saved)
	if err != nil {
		return err
	}
	if c.backup == nil {
		return c.take(ctx, files, text)
	}
	held := len(c.backup.Files)
	c.backup.Details = text
	if err := c.backup.Add(ctx, files); err != nil || len(c.backup.Files) > held {
		return err
	}
	return c.backup.Save(ctx)
}

func (c *change) take(ctx context.Context, files []backup.File, details []byte) error {
	entry, err := c.lake.Catalog.Table(ctx, c.spec.ID)
	if err != nil {
		return err
	}
	b, err := backup.Begin(ctx, c.lake, backup.Folder(c.spec.Backup.Location, c.spec.ID, c.id))
	if err != nil {
		return err
	}
	entry.Storage.Location = c.log.Location
	b.Table, b.Format, b.Details, b.Changes = entry, table.Delta, details, evolution.Lines(c.plan.Changes)
	b.Whole, b.Truncates = c.plan.BacksUpAll(), c.plan.Has(evolution.Truncate)
	if c.restoring != nil {
		b.Restores = c.restoring.kept.ID
	}
	if err := b.Take(ctx, files); err != nil {
		return err
	}
	c.backup = b
	return nil
}

// objectsOf lists the jobs' files, and those that hold their deletions.
func (c *change) objectsOf(ctx context.Context, jobs []*job) ([]backup.File, error) {
	var files []backup.File
	vectors := map[string]bool{}
	for _, j := range jobs {
		o := j.object
		files = append(files, backup.File{URL: o.URL, Version: o.Version, Size: o.Size, Origin: j.origin(), Rows: j.summary.Rows})
		url, err := j.Deletions.URL(c.log.Location)
		if err != nil {
			return nil, outOfReach(c.log.Location, err)
		}
		vectors[url] = true
	}
	delete(vectors, "")
	urls := slices.Sorted(maps.Keys(vectors))
	held := make([]backup.File, len(urls))
	err := c.each(ctx, len(urls), func(ctx context.Context, i int) error {
		o, err := c.stat(ctx, urls[i])
		held[i] = backup.File{URL: o.URL, Version: o.Version, Size: o.Size}
		return err
	})
	return append(files, held...), err
}

// seal finishes a backup whose change has been committed. It can be repeated, and passes over a backup that is not there.
func (c *change) seal(ctx context.Context, id string) error {
	if c.spec.Backup == nil || !backup.ValidID(id) {
		return nil
	}
	b, err := backup.Begin(ctx, c.lake, backup.Folder(c.spec.Backup.Location, c.spec.ID, id))
	if err != nil || b.Format != table.Delta || b.Applied {
		return err
	}
	if b.Whole {
		kept, err := openKept(b)
		if err == nil {
			err = c.publish(ctx, kept)
		}
		if err != nil {
			return err
		}
	}
	b.Applied = true
	return b.Save(ctx)
}

// publish gives the backup's folder a log of its own, which makes it a Delta table that can be queried.
func (c *change) publish(ctx context.Context, k *kept) error {
	actions := []deltalog.Action{{Protocol: &k.details.Protocol}, {Metadata: new(k.ownMetadata())}}
	for _, name := range slices.Sorted(maps.Keys(k.details.Domains)) {
		actions = append(actions, deltalog.Action{Domain: &deltalog.Domain{Name: name, Configuration: k.details.Domains[name]}})
	}
	for _, original := range k.originals {
		add := original.Add
		add.Path, add.DataChange = deltalog.Escape(original.copy.Copy), true
		if original.vector != nil {
			add.Deletions = add.Deletions.At(store.Join(k.Folder, original.vector.Copy))
		}
		actions = append(actions, deltalog.Action{Add: &add})
	}
	info := deltalog.CommitInfo{Timestamp: k.Taken.UnixMilli(), Operation: "BACKUP", Engine: deltalog.Engine, TxnID: k.ID}
	if err := deltalog.New(c.lake.Store, k.Folder).Commit(ctx, info, actions); err != nil && !errors.Is(err, deltalog.ErrTaken) {
		return err
	}
	if c.spec.Backup.Table == "" {
		return nil
	}
	return c.register(ctx, k)
}

func (c *change) register(ctx context.Context, k *kept) error {
	entry := catalog.Table{ID: c.spec.BackupTable(), Type: "EXTERNAL_TABLE",
		Parameters: map[string]string{"EXTERNAL": "TRUE", table.BackupOfParameter: c.spec.ID.String()}}
	k.definition.asDelta(&entry, k.Folder)
	if err := c.lake.Catalog.CreateTable(ctx, entry, nil); !errors.Is(err, catalog.ErrExists) {
		return err
	}
	return c.lake.Edit(ctx, entry.ID, true, func(found *catalog.Table) error {
		if err := checkBackupEntry(c.spec, *found); err != nil {
			return err
		}
		k.definition.asDelta(found, k.Folder)
		return nil
	})
}
