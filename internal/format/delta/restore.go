package delta

import (
	"context"
	"slices"
	"strings"

	"github.com/google/uuid"

	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/format/delta/deltalog"
	"terraform.local/sneeze/internal/schema"
	"terraform.local/sneeze/internal/splice"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
)

// Restorable implements table.Draft.
func (d *draft) Restorable(_ context.Context, m *table.Manifest) (table.Restorable, error) {
	b, err := readBackup(m)
	if err != nil {
		return table.Restorable{}, err
	}
	if !b.definition.partitionedLike(d.after) {
		return table.Restorable{}, table.RestoreConflict("%s is not partitioned as it was when backup %s was taken. Read what "+
			"you need from the backup at %s instead.", d.spec.Table, m.ID, m.Folder)
	}
	return table.Restorable{
		Files:    b.files,
		Columns:  b.definition.columns,
		ByID:     d.before.nameByID(b.definition),
		Then:     b.definition.named,
		Now:      d.before.named,
		Contents: contentsOf,
		Examiner: func(target *evolution.Target) table.Examiner {
			return d.examiner(&translator{from: d.after, to: d.after, target: target, pinned: d.before.pinned(d.log.Domains), restores: true})
		},
	}, d.checkConstraints(b, m.ID)
}

// contentsOf takes the previous backup from the log, so the chain meets none whose change Delta's own RESTORE has undone.
func contentsOf(_ context.Context, m *table.Manifest) (table.Contents, error) {
	b, err := readBackup(m)
	if err != nil {
		return table.Contents{}, err
	}
	return m.Contents(b.Spared, b.Metadata.Configuration[table.LastBackupParameter]), nil
}

// restoredVector is a file of deletions that has been copied back into the table.
type restoredVector struct {
	deletions *deltalog.DeletionVector
	url       string
}

// restoreVector gives the deletions of a file that comes back from nothing. It copies their file back under a new name,
// since VACUUM may be about to remove the old one.
func (d *draft) restoreVector(ctx context.Context, r *table.Rewrite) (*deltalog.DeletionVector, error) {
	original := recordOf(r.File)
	if original.vectorCopy == "" {
		return original.Deletions, nil
	}
	d.mu.Lock()
	v, known := d.vectors[r.Out.URL]
	if !known {
		var name string
		v.deletions, name = original.Deletions.Renamed(uuid.New())
		v.url = store.Join(d.log.Location, name)
		d.vectors[r.Out.URL] = v
	}
	d.mu.Unlock()
	copied, err := d.env.Store.Stat(ctx, original.vectorCopy)
	if err == nil {
		_, err = store.CopyOnce(ctx, d.env.Store, copied, store.Target{URL: v.url, Like: &r.Out})
	}
	return v.deletions, err
}

// named gives a file's fields by their names in the schema. One that column mapping has cut off has none.
func (d *definition) named(s splice.Summary) schema.Fields {
	var unname func(schema.Fields) schema.Fields
	unname = func(fields schema.Fields) schema.Fields {
		fields = slices.Clone(fields)
		for i, f := range fields {
			if strings.HasPrefix(f.Name, hiddenPrefix) {
				fields[i].Name = ""
			}
			fields[i].Type.Fields = unname(f.Type.Fields)
		}
		return fields
	}
	return unname(d.view(d.root, s.Fields, s.IDs, false))
}

// nameByID follows the fields of an earlier definition by their physical names, which column mapping never changes.
func (d *definition) nameByID(then *definition) evolution.NameByID {
	if !d.mapped() || !then.mapped() {
		return nil
	}
	return func(path schema.Path) (string, bool) {
		was, is := then.root, d.root
		for _, name := range path {
			if was = was.part(name); was == nil {
				return "", false
			}
			i := slices.IndexFunc(is.parts, func(n *node) bool { return n.physical == was.physical })
			if i < 0 {
				return "", false
			}
			is = is.parts[i]
		}
		return is.Name, true
	}
}

// partitionedLike reports whether the partition values of one definition's files mean the same under the other.
func (d *definition) partitionedLike(other *definition) bool {
	if !d.keys.Equal(other.keys) {
		return false
	}
	for _, key := range d.keys {
		if d.root.part(key.Name).physical != other.root.part(key.Name).physical {
			return false
		}
	}
	return true
}
