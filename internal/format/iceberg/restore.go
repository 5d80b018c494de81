package iceberg

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"

	ice "github.com/apache/iceberg-go"

	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/schema"
	"terraform.local/sneeze/internal/splice"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
)

// loadedBackup is a backup, read as the table that it was.
type loadedBackup struct {
	details  details
	source   *source
	metadata *metadata
	contents contents
	// held are the data files that it has copies of: all but one that was missing, or only those that a repair replaced.
	held []ice.ManifestEntry
}

// copyLocator finds a file of the table in a backup.
func copyLocator(m *table.Manifest) func(path string) (string, error) {
	copies := make(map[string]string, len(m.Files))
	for _, f := range m.Files {
		copies[f.URL] = store.Join(m.Folder, f.Copy)
	}
	return func(path string) (string, error) {
		if url, _ := locate(path); copies[url] != "" {
			return copies[url], nil
		}
		return "", m.Damaged("it lacks " + path + ". Use another backup")
	}
}

func (f *Format) readBackup(ctx context.Context, m *table.Manifest) (b *loadedBackup, err error) {
	b = &loadedBackup{source: &source{env: f.env, locate: copyLocator(m)}}
	if json.Unmarshal(m.Details, &b.details) != nil || b.details.Version != detailsVersion {
		return nil, m.Damaged("it is not one of an Iceberg table, or is from a newer release. Use another backup, or " +
			"upgrade the provider")
	}
	if b.metadata, err = b.source.metadata(ctx, b.details.Metadata); err != nil {
		return nil, err
	}
	if b.contents, err = b.source.contents(ctx, b.metadata); err != nil {
		return nil, err
	}
	for _, e := range b.contents.data() {
		if _, err := b.source.locate(pathOf(e)); err == nil {
			b.held = append(b.held, e)
		} else if m.Whole && !m.Truncates {
			return nil, err
		}
	}
	return b, nil
}

// Restorable implements table.Draft. It drafts the schema again, since only the backup knows which of Iceberg's types a
// column that comes back had.
func (d *draft) Restorable(ctx context.Context, m *table.Manifest) (r table.Restorable, err error) {
	if d.restoring, err = d.readBackup(ctx, m); err != nil {
		return r, err
	}
	then := d.restoring.metadata
	if err := cmp.Or(d.checkRestorable(), d.define(then.schema.Fields)); err != nil {
		return r, err
	}
	r = table.Restorable{ByID: d.base.nameByID(then), Then: then.named, Now: d.base.named, Contents: d.backupContents}
	r.Columns = slices.DeleteFunc(then.schema.Fields.hiveType(), func(f schema.Field) bool {
		return d.plan.Target.PartitionKeys.Index(f.Name) >= 0
	})
	r.Examiner = func(t *evolution.Target) table.Examiner {
		e := d.newExaminer(then, d.matcher(), mappings{}, t)
		maps.Copy(e.storedOtherwise, d.examiner.storedOtherwise) // What has lost nothing is taken from the live file.
		for _, id := range e.watchedRestricted() {               // A late writer's file may hold these as any type that they have had.
			e.storedOtherwise[id] = true
		}
		return e
	}
	for _, e := range d.restoring.held {
		if err := checkPlain(e.DataFile()); err != nil {
			return r, err
		}
		f := newFile(pathOf(e))
		f.Ref, f.Rows = e, e.DataFile().Count()
		r.Files = append(r.Files, f)
	}
	return r, nil
}

func (d *draft) checkRestorable() error {
	then := d.restoring.metadata
	if then.UUID != "" && then.UUID != d.base.UUID {
		return table.RestoreConflict("The backup is of another Iceberg table that had the same name. Load its files with an engine.")
	}
	for _, m := range d.restoring.contents {
		was, _ := then.spec(int(m.PartitionSpecID()))
		if is, _ := d.base.spec(was.ID); !slices.EqualFunc(was.Fields, is.Fields, partitionField.same) {
			return table.RestoreConflict("The table no longer has the partition spec that the backup's files were written " +
				"under. Load them with an engine.")
		}
	}
	return nil
}

// restoredDeletes lists the backup's delete files, if a data file comes back that a truncate removed. Any other takes
// the place of its own descendant, whose deleted rows stay deleted.
func (d *draft) restoredDeletes(c *table.Changeset) []ice.ManifestEntry {
	if !slices.ContainsFunc(c.Rewrites, func(r *table.Rewrite) bool { return r.Replaces == nil }) {
		return nil
	}
	return slices.DeleteFunc(d.restoring.contents.all(), isData)
}

// backupContents counts nothing as removed by a truncate that has been rolled back.
func (d *draft) backupContents(ctx context.Context, m *table.Manifest) (table.Contents, error) {
	b, err := d.readBackup(ctx, m)
	if err != nil {
		return table.Contents{}, err
	}
	removed := m.Truncates && !d.base.rolledBack(m.ID)
	c := table.Contents{Previous: b.metadata.history.Parameters[table.LastBackupParameter]}
	for _, e := range b.held {
		c.Held = append(c.Held, origin(pathOf(e)))
		if removed && !slices.Contains(b.details.Spared, pathOf(e)) {
			c.Removed = append(c.Removed, origin(pathOf(e)))
		}
	}
	return c, nil
}

// named gives a file's fields by their names in the schema. One that the schema lacks has none, but for row lineage.
func (m *metadata) named(s splice.Summary) schema.Fields {
	ids := s.IDs
	if !anyID(ids) {
		mapping, _ := parseMapping(m.Properties)
		ids = idsByMapping(s.Fields, mapping)
	}
	named := namedBy(s.Fields, m.matcher().fields(nil, s.Fields, ids, m.schema.Fields))
	for _, step := range lineageSteps(s) {
		named[step.Source].Name = step.Name
	}
	return named
}

func namedBy(stored schema.Fields, matches []match) schema.Fields {
	named := slices.Clone(stored)
	for i := range named {
		named[i].Name = ""
	}
	for _, m := range matches {
		named[m.source].Name = m.to.Name
		if m.parts != nil {
			named[m.source].Type.Fields = namedBy(m.stored.Fields, m.parts)
		}
	}
	return named
}

func idsByMapping(stored schema.Fields, mapping []ice.MappedField) []splice.FieldID {
	ids := unmapped(stored)
	for i, f := range stored {
		if mapped := mappedAs(mapping, f.Name); mapped != nil {
			ids[i] = splice.FieldID{ID: int32(mapped.ID()), Parts: idsByMapping(f.Type.Fields, mapped.Fields)}
		}
	}
	return ids
}

// nameByID follows the fields of earlier metadata through their retypes.
func (m *metadata) nameByID(then *metadata) evolution.NameByID {
	return func(path schema.Path) (string, bool) {
		f, found := then.schema.Fields.find(path)
		id, lives := successor(m.history.Successors, f.ID, m.schema)
		return m.schema.byID[id].Name, found && lives
	}
}
