package iceberg

import (
	"context"
	"encoding/json"
	"maps"
	"slices"

	ice "github.com/apache/iceberg-go"

	"terraform.local/sneeze/internal/backup"
	"terraform.local/sneeze/internal/engine/restore"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/schema"
	"terraform.local/sneeze/internal/splice"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
)

// archive is a backup, read as the table that it was.
type archive struct {
	*backup.Backup
	details  details
	source   *source
	metadata *metadata
	contents contents
}

// copies finds a file of the table in a backup, as that is now.
func copies(b *backup.Backup) func(path string) (string, error) {
	held := make(map[string]string, len(b.Files))
	for _, f := range b.Files {
		held[f.URL] = store.Join(b.Folder, f.Copy)
	}
	return func(path string) (string, error) {
		if url, _ := locate(path); held[url] != "" {
			return held[url], nil
		}
		return "", evolution.Refuse(evolution.DamagedBackup, "restore_from", "The backup at %s lacks %s. Use another backup.", b.Folder, path).Err()
	}
}

func (r *run) readArchive(ctx context.Context, b *backup.Backup) (a *archive, err error) {
	a = &archive{Backup: b}
	d := &a.details
	if a.Format != table.Iceberg || json.Unmarshal(a.Details, d) != nil || d.Version != detailsVersion {
		return nil, evolution.Refuse(evolution.DamagedBackup, "restore_from", "The backup at %s is not one of an Iceberg "+
			"table, or is from a newer release. Use another backup, or upgrade the provider.", a.Folder).Err()
	}
	a.source = &source{env: r.env, reader: reader{r.env.Store, copies(a.Backup)}}
	if a.metadata, err = a.source.metadata(ctx, d.Metadata); err == nil {
		a.contents, err = a.source.contents(ctx, a.metadata)
	}
	return a, err
}

func (r *run) openRestore(ctx context.Context, now *metadata) (err error) {
	if r.restoring == nil {
		b, err := backup.Open(ctx, r.env, r.spec)
		if err != nil {
			return err
		}
		if r.restoring, err = r.readArchive(ctx, b); err != nil {
			return err
		}
	}
	then := r.restoring.metadata
	if then.UUID != "" && then.UUID != now.UUID {
		return restore.Conflict("The backup is of another Iceberg table that had the same name. Load its files with an engine.")
	}
	for _, m := range r.restoring.contents {
		was, _ := then.spec(int(m.PartitionSpecID()))
		if is, _ := now.spec(was.ID); !slices.EqualFunc(was.Fields, is.Fields, partitionField.same) {
			return restore.Conflict("The table no longer has the partition spec that the backup's files were written under. Load them with an engine.")
		}
	}
	return nil
}

func (r *run) verifyRestore(ctx context.Context) error {
	if r.restoring == nil || r.verified {
		return nil
	}
	_, err := r.restoring.Verify(ctx, r.restoring.Files)
	r.verified = err == nil
	return err
}

// findRestored adds a task for each data file of the backup that has something to bring back, and gives the live files
// that those do not replace. A file takes the place of its own descendant, whose deleted rows stay deleted.
func (r *run) findRestored(ctx context.Context, w *work, live []ice.ManifestEntry) (others []ice.ManifestEntry, err error) {
	a := r.restoring
	columns := slices.DeleteFunc(a.metadata.schema.Fields.hiveType(), func(f schema.Field) bool { return w.plan.Target.PartitionKeys.Index(f.Name) >= 0 })
	w.restore, err = restore.New(r.env, r.spec, w.plan, a.Backup, restore.Layout{
		Columns: columns, ByID: w.base.nameByID(a.metadata), Then: a.metadata.named, Now: w.base.named,
		LastBackup: w.base.history.Parameters[table.LastBackupParameter],
		Contents: func(ctx context.Context, b *backup.Backup) (restore.Contents, error) {
			return r.contentsOf(ctx, b, w.base)
		},
	})
	if err != nil {
		return nil, err
	}
	descendants := map[string]string{}
	for _, e := range live {
		descendants[origin(pathOf(e))] = pathOf(e)
	}
	entries := a.contents.data()
	files := make([]restore.File, len(entries))
	err = r.env.Each(ctx, len(entries), func(ctx context.Context, i int) (err error) {
		files[i], err = r.restoredFile(ctx, entries[i], descendants[origin(pathOf(entries[i]))])
		return err
	})
	if err != nil {
		return nil, err
	}
	rewrites, err := w.restore.Plan(ctx, files, slices.Collect(maps.Keys(descendants)))
	if err != nil {
		return nil, err
	}
	w.notes = slices.Concat(w.restore.Summary, w.notes)
	replaced := map[string]bool{}
	var examiners []*examiner
	byTarget := map[*evolution.Target]*examiner{}
	for i, rewrite := range rewrites {
		if rewrite.Target == nil {
			continue
		}
		t := &task{entry: entries[i], object: rewrite.Source.Object, join: rewrite.Source.Join, restored: true, replaces: descendants[files[i].Origin]}
		if byTarget[rewrite.Target] == nil {
			byTarget[rewrite.Target] = r.examiner(a.source, a.metadata, w.draft, w.history.Successors, rewrite.Target)
		}
		w.tasks, examiners = append(w.tasks, t), append(examiners, byTarget[rewrite.Target])
		replaced[t.replaces] = true
	}
	if replaced[""] {
		w.revived = slices.DeleteFunc(a.contents.all(), func(e ice.ManifestEntry) bool { return e.DataFile().ContentType() == ice.EntryContentData })
	}
	found := make(problems, len(w.tasks))
	err = r.env.Each(ctx, len(w.tasks), func(ctx context.Context, i int) error {
		return found.note(i, examiners[i].judgeRestored(ctx, w.tasks[i]))
	})
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(live, func(e ice.ManifestEntry) bool { return replaced[pathOf(e)] }), found.report().Err()
}

func (r *run) restoredFile(ctx context.Context, e ice.ManifestEntry, descendant string) (f restore.File, err error) {
	f = restore.File{URL: pathOf(e), Origin: origin(pathOf(e))}
	if err := checkPlain(e.DataFile()); err != nil {
		return f, err
	}
	if f.Copy, err = r.restoring.source.stat(ctx, pathOf(e)); err != nil || descendant == "" {
		return f, err
	}
	live, err := r.live.stat(ctx, descendant)
	f.Live = &live
	return f, err
}

// judgeRestored takes every metric from the new footer, since the file's columns come from two versions of it.
func (e *examiner) judgeRestored(ctx context.Context, t *task) (err error) {
	if t.verdict, err = e.judge(ctx, t.source(), t.entry.DataFile()); err != nil {
		return explain(t.object.URL, err)
	}
	for id := range e.schema.byID {
		t.fresh[id] = true
	}
	return t.refusals.Err()
}

// contentsOf counts nothing as removed by a truncate that has been rolled back.
func (r *run) contentsOf(ctx context.Context, b *backup.Backup, now *metadata) (restore.Contents, error) {
	a, err := r.readArchive(ctx, b)
	if err != nil {
		return restore.Contents{}, err
	}
	removed := b.Truncates && !slices.ContainsFunc(now.history.Events, func(e event) bool { return e.Backup == b.ID && e.Truncated && now.rolledBack(e) })
	c := restore.Contents{Previous: a.metadata.history.Parameters[table.LastBackupParameter]}
	for _, e := range a.contents.data() {
		c.Held = append(c.Held, origin(pathOf(e)))
		if removed && !slices.Contains(a.details.Spared, pathOf(e)) {
			c.Removed = append(c.Removed, origin(pathOf(e)))
		}
	}
	return c, nil
}

// named gives a file's fields by their names in the schema. One that the schema lacks has none.
func (m *metadata) named(s splice.Summary) schema.Fields {
	ids := s.IDs
	if !anyID(ids) {
		mapping, _ := parseMapping(m.Properties)
		ids = idsByMapping(s.Fields, mapping)
	}
	return namedBy(s.Fields, matcher{schema: m.schema, successors: m.history.Successors}.fields(nil, s.Fields, ids, m.schema.Fields))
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

func idsByName(stored schema.Fields, want fields) []splice.FieldID {
	ids := unmapped(stored)
	for i, f := range stored {
		if j := want.index(f.Name); j >= 0 {
			ids[i] = splice.FieldID{ID: int32(want[j].ID), Parts: idsByName(f.Type.Fields, want[j].Parts)}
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
