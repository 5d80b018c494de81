package iceberg

import (
	"context"
	"maps"
	"slices"
	"strings"

	ice "github.com/apache/iceberg-go"
	icetable "github.com/apache/iceberg-go/table"
	"github.com/google/uuid"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
)

const detailsVersion = 1

// details is Iceberg's part of a backup's manifest.
type details struct {
	Version  int    `json:"version"`
	Metadata string `json:"metadata"` // The file whose current snapshot is the backup.
	// Spared are the data files that arrived while a truncate ran, and so stayed in the table.
	Spared []string `json:"spared,omitempty"`
}

// checkBackup refuses to back up a file that is out of reach, and a backup.table whose files could not be written.
func (d *draft) checkBackup() error {
	if !d.plan.BacksUpAll() || d.spec.Backup == nil {
		return nil
	}
	registers := d.spec.Backup.Table != ""
	for _, e := range d.contents.all() {
		_, err := locate(pathOf(e))
		if err == nil && registers && e.DataFile().ContentType() == ice.EntryContentPosDeletes {
			err = d.base.checkPositions(e)
		}
		if err != nil {
			return err
		}
	}
	if !registers {
		return nil
	}
	return d.base.checkSpecs(d.contents.all())
}

// Export implements table.Draft. The objects are the metadata, the manifests and the delete files of the snapshot that
// the commit is conditional on. The backup of a repair has them all too, beside only the data files that it replaces.
func (d *draft) Export(ctx context.Context, c *table.Changeset) (table.Export, error) {
	saved := details{Version: detailsVersion, Metadata: d.base.path}
	wanted := map[*table.File]bool{d.file(d.base.path): true}
	if current := d.base.current(); current != nil {
		wanted[d.file(current.List)] = true
	}
	for _, m := range d.contents {
		wanted[d.file(m.FilePath())] = true
	}
	for _, e := range d.contents.all() {
		if !isData(e) {
			wanted[d.file(pathOf(e))] = true
		} else if d.truncated != nil && !d.truncated[pathOf(e)] {
			saved.Spared = append(saved.Spared, pathOf(e))
		}
	}
	for _, f := range c.BackedUp {
		delete(wanted, f)
	}
	files := slices.SortedFunc(maps.Keys(wanted), func(a, b *table.File) int { return strings.Compare(a.URL, b.URL) })
	export := table.Export{Entry: withMetadata(d.entry, d.base), Details: encode(saved), Objects: make([]store.Object, len(files))}
	return export, d.env.EachFile(ctx, files, func(ctx context.Context, i int) error {
		err := d.Open(ctx, files[i])
		export.Objects[i] = files[i].Object
		return err
	})
}

// PublishBackup implements table.Draft. Manifests and position deletes hold whole paths, so backup.table gets its own.
func (d *draft) PublishBackup(ctx context.Context, _ *table.Changeset, b *table.Manifest) (catalog.Table, []catalog.Partition, error) {
	if d.spec.Backup.Table == "" {
		return catalog.Table{}, nil, nil
	}
	m, err := d.writeBackupTable(ctx, b)
	if err != nil {
		return catalog.Table{}, nil, err
	}
	return withMetadata(catalog.Table{Type: "EXTERNAL_TABLE", Description: b.Table.Description}, m), nil, nil
}

func (d *draft) writeBackupTable(ctx context.Context, b *table.Manifest) (*metadata, error) {
	m, err := d.base.withoutSnapshots(backupTableFolder(b), d.spec.ID, d.commitTime())
	if err != nil {
		return nil, err
	}
	out, copyURL := newOutput(d.env), copyLocator(b)
	delta, moves := &fileDelta{operation: icetable.OpOverwrite}, map[string]string{}
	for _, e := range d.contents.data() {
		url, err := copyURL(pathOf(e))
		if err != nil { // A truncate may remove a file that is missing.
			continue
		}
		entry, err := successorEntry(m, e, url, e.DataFile().FileSizeBytes(), metricsOf(e.DataFile()))
		if err != nil {
			return nil, err
		}
		moves[pathOf(e)], delta.added = url, append(delta.added, entry)
	}
	if err := (&remapper{out: out}).copyFrom(ctx, d.live, m, d.contents.all(), moves, delta); err != nil {
		return nil, err
	}
	updates, err := (&snapshotWriter{out: out, m: m}).write(ctx, nil, delta)
	if err != nil {
		return nil, err
	}
	if m, err = m.apply(m.request(updates...), m.schema, m.LastUpdated); err != nil {
		return nil, err
	}
	m.object, err = out.put(ctx, m.path, nil, encode(m.document))
	return m, err
}

// withoutSnapshots gives a new table with the same definition, from which nothing is ever purged. It is made by hand,
// since iceberg-go would give the fields and the partition specs new ids.
func (m *metadata) withoutSnapshots(location string, original catalog.ID, now int64) (*metadata, error) {
	d, properties := m.edit(), copyOf(m.Properties)
	d.remove("current-snapshot-id", "snapshots", "snapshot-log", "metadata-log", "refs", "statistics", "partition-statistics")
	maps.DeleteFunc(properties, func(key, _ string) bool {
		return strings.HasPrefix(key, table.ParameterPrefix) || strings.HasPrefix(key, "write.") && strings.HasSuffix(key, ".path")
	})
	properties["gc.enabled"] = "false"
	properties[table.BackupOfParameter] = original.String() // A REST catalog has no other place for it.
	d.set("properties", properties)
	d.set("table-uuid", uuid.NewString())
	d.set("location", location)
	d.set("last-updated-ms", now)
	return d.parse()
}
