package iceberg

import (
	"context"
	"errors"
	"maps"
	"strings"

	ice "github.com/apache/iceberg-go"
	"github.com/google/uuid"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
)

func (r *run) checkCopy(ctx context.Context, w *work) error {
	if w.base.Version > 2 {
		return evolution.Refuse(evolution.UnsupportedTable, "backup.table", "The backup of a table in format version 3 "+
			"cannot be registered as a table. Take table out of the backup block.").Err()
	}
	for _, m := range w.contents {
		if _, err := w.base.librarySpec(m.PartitionSpecID()); err != nil {
			return err
		}
	}
	for e := range w.contents.entries(ice.EntryContentPosDeletes) {
		if err := checkPlain(e.DataFile()); err != nil {
			return err
		}
	}
	_, err := r.earlierCopy(ctx)
	return err
}

// earlierCopy gives the entry that the copy replaces, or nil, and refuses to replace any other table.
func (r *run) earlierCopy(ctx context.Context) (*catalog.Table, error) {
	entry, err := r.env.Catalog.Table(ctx, r.spec.BackupTable())
	switch {
	case errors.Is(err, catalog.ErrNotFound):
		return nil, nil
	case err != nil || entry.Parameters[table.BackupOfParameter] == r.spec.ID.String():
		return &entry, err
	}
	return nil, evolution.Refuse(evolution.TableExists, "backup.table", "%s is in the catalog, and is no earlier backup "+
		"of %s. Give the copy another name.", entry.ID, r.spec.Table).Err()
}

// registerCopy makes a table of the backup. Manifests and position deletes hold whole paths, so it gets its own.
func (r *run) registerCopy(ctx context.Context, w *work) error {
	m, err := r.writeCopy(ctx, w)
	if err != nil {
		return err
	}
	earlier, err := r.earlierCopy(ctx)
	if err != nil {
		return err
	}
	entry := point(catalog.Table{ID: r.spec.BackupTable(), Type: "EXTERNAL_TABLE", Description: r.backup.Table.Description,
		Parameters: map[string]string{table.BackupOfParameter: r.spec.ID.String()}}, m)
	if earlier == nil {
		err = r.env.Catalog.CreateTable(ctx, entry, nil)
	} else {
		entry.Version = earlier.Version
		err = r.env.Catalog.UpdateTable(ctx, entry, false)
	}
	if err != nil { // It may have met its own first attempt.
		if now, _ := r.earlierCopy(ctx); now != nil && now.Parameters[pointerParameter] == m.path {
			return nil
		}
	}
	return err
}

func (r *run) writeCopy(ctx context.Context, w *work) (*metadata, error) {
	d := detach(w.base, store.Join(r.backup.Folder, "table"))
	d.set("last-updated-ms", r.env.Now().UnixMilli())
	m, err := d.parse()
	if err != nil {
		return nil, err
	}
	out, copyOf := newOutput(r.env.Store), copies(r.backup)
	c, moves := change{operation: "overwrite"}, map[string]string{}
	for _, e := range w.contents.data() {
		if r.lost[pathOf(e)] {
			continue
		}
		if moves[pathOf(e)], err = copyOf(pathOf(e)); err != nil {
			return nil, err
		}
		entry, err := relocate(m, e, moves[pathOf(e)], e.DataFile().FileSizeBytes(), metricsOf(e.DataFile()))
		if err != nil {
			return nil, err
		}
		c.added = append(c.added, entry)
	}
	if err := (&remapper{out: out}).bring(ctx, r.live, m, w.contents.all(), moves, &c); err != nil {
		return nil, err
	}
	if err := addSnapshot(ctx, snapshotWriter{env: r.env, out: out, m: m}, d, nil, c); err != nil {
		return nil, err
	}
	return out.putMetadata(ctx, d, m)
}

// detach gives the metadata of a new table with the same definition and no snapshot, from which nothing is ever purged.
func detach(m *metadata, location string) document {
	d, properties := m.edit(), copyOf(m.Properties)
	for _, key := range []string{"current-snapshot-id", "snapshots", "snapshot-log", "metadata-log", "refs", "statistics", "partition-statistics"} {
		delete(d, key)
	}
	maps.DeleteFunc(properties, func(key, _ string) bool {
		return key == historyProperty || strings.HasPrefix(key, "write.") && strings.HasSuffix(key, ".path")
	})
	properties["gc.enabled"] = "false"
	d.set("properties", properties)
	d.set("table-uuid", uuid.NewString())
	d.set("location", location)
	return d
}
