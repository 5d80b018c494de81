package iceberg

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"

	ice "github.com/apache/iceberg-go"

	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/schema"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
	"terraform.local/sneeze/internal/table/backup"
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

func (r *run) openArchive(ctx context.Context, id string) (a *archive, err error) {
	s := r.spec
	s.Restore.Value, a = id, &archive{}
	if a.Backup, err = backup.Open(ctx, r.lake, s); err != nil {
		return nil, err
	}
	d := &a.details
	if a.Format != table.Iceberg || json.Unmarshal(a.Details, d) != nil || d.Version != detailsVersion {
		return nil, evolution.Refuse(evolution.DamagedBackup, "restore_from", "The backup at %s is not one of an Iceberg "+
			"table, or is from a newer release. Use another backup, or upgrade the provider.", a.Folder).Err()
	}
	a.source = &source{lake: r.lake, reader: reader{r.lake.Store, copies(a.Backup)}}
	if a.metadata, err = a.source.metadata(ctx, d.Metadata); err == nil {
		a.contents, err = a.source.contents(ctx, a.metadata)
	}
	return a, err
}

func (r *run) openRestore(ctx context.Context, now *metadata) (err error) {
	if r.restoring == nil {
		if r.restoring, err = r.openArchive(ctx, r.spec.Restore.Value); err != nil {
			return err
		}
	}
	then := r.restoring.metadata
	if then.UUID != "" && then.UUID != now.UUID {
		return conflict("The backup is of another Iceberg table that had the same name. Load its files with an engine.")
	}
	for _, m := range r.restoring.contents {
		was, _ := then.spec(int(m.PartitionSpecID()))
		if is, _ := now.spec(was.ID); !slices.EqualFunc(was.Fields, is.Fields, partitionField.same) {
			return conflict("The table no longer has the partition spec that the backup's files were written under. Load them with an engine.")
		}
	}
	return nil
}

func conflict(format string, args ...any) error {
	return evolution.Refuse(evolution.RestoreConflict, "restore_from", format, args...).Err()
}

func (r *run) verifyRestore(ctx context.Context) error {
	if r.restoring == nil || r.verified {
		return nil
	}
	_, err := r.restoring.Verify(ctx, r.restoring.Files)
	r.verified = err == nil
	return err
}

// findRestored adds a task for each data file of the backup, and gives the live files that arrived since. A file takes
// the place of its own descendant, whose deleted rows stay deleted.
func (r *run) findRestored(ctx context.Context, w *work, live []ice.ManifestEntry) (later []ice.ManifestEntry, err error) {
	a := r.restoring
	successors := a.successors(w.draft)
	target, refusals := w.plan.Target.ForRestore(a.columns(w.draft, successors))
	if len(refusals) > 0 {
		return nil, refusals
	}
	descendants, missing := map[string]string{}, map[string]string{}
	for _, e := range live {
		descendants[origin(pathOf(e))] = pathOf(e)
	}
	replaced := map[string]bool{}
	for _, e := range a.contents.data() {
		if path, ok := descendants[origin(pathOf(e))]; ok {
			replaced[path] = true
		} else {
			missing[origin(pathOf(e))] = pathOf(e)
		}
	}
	if len(missing) > 0 {
		w.revived = slices.DeleteFunc(a.contents.all(), func(e ice.ManifestEntry) bool { return e.DataFile().ContentType() == ice.EntryContentData })
	}
	if err := r.checkTruncated(ctx, w.base, missing); err != nil {
		return nil, err
	}
	w.tasks, err = r.examiner(a.source, a.metadata, w.draft, successors, &target).rewrites(ctx, a.contents.data(), true)
	for _, t := range w.tasks {
		t.restored, t.replaces = true, descendants[origin(pathOf(t.entry))]
	}
	return slices.DeleteFunc(live, func(e ice.ManifestEntry) bool { return replaced[pathOf(e)] }), err
}

// checkTruncated refuses unless the last that sneeze did to each missing file was to truncate it. The rows of any other
// may be in the table still, in a file that another writer made of it.
func (r *run) checkTruncated(ctx context.Context, now *metadata, missing map[string]string) error {
	var taken []string
	events := now.history.Events
	for i := len(events) - 1; i >= 0 && len(missing) > 0; i-- {
		a, err := r.openArchive(ctx, events[i].Backup)
		var gone evolution.Refusals
		switch refused := errors.As(err, &gone); {
		case refused && events[i].Truncated:
			continue
		case refused:
			i = 0 // Any of the files may have come back with that restore.
			continue
		case err != nil:
			return err
		}
		emptied := events[i].Truncated && !now.rolledBack(events[i])
		for _, e := range a.contents.data() {
			if path, ok := missing[origin(pathOf(e))]; ok && (!emptied || slices.Contains(a.details.Spared, pathOf(e))) {
				taken = append(taken, path)
			}
			delete(missing, origin(pathOf(e)))
		}
	}
	if taken = slices.AppendSeq(taken, maps.Values(missing)); len(taken) == 0 {
		return nil
	}
	slices.Sort(taken)
	return conflict("Since the backup, another writer has compacted, replaced or removed %s. Restoring could double rows or "+
		"undo its work. Load what is needed from the backup with an engine.", evolution.Some(taken, 10))
}

// successors says where the values of each of the backup's fields go: by id where the table has kept track, and
// otherwise, as for a column that was dropped and is declared again, by name.
func (a *archive) successors(d *draft) map[int]int {
	successors, claimed := copyOf(d.history.Successors), map[int]bool{}
	for id := range a.metadata.schema.byID {
		now, _ := successor(successors, id, d.schema)
		claimed[now] = true
	}
	var pair func(then, now fields)
	pair = func(then, now fields) {
		for _, f := range then {
			id, lives := successor(successors, f.ID, d.schema)
			if i := slices.IndexFunc(now, func(n field) bool {
				return !lives && !claimed[n.ID] && d.calls(d.schema.byID[n.ID].Path, f.Name)
			}); i >= 0 {
				id = now[i].ID
				successors[f.ID], claimed[id] = id, true
			}
			pair(f.Parts, d.schema.byID[id].Parts)
		}
	}
	pair(a.metadata.schema.Fields, d.schema.Fields)
	return successors
}

// calls reports whether a path has, or is renamed from, a name.
func (d *draft) calls(p schema.Path, name string) bool {
	return schema.SameName(p.Name(), name) || slices.ContainsFunc(d.plan.Target.Renames, func(r evolution.Rename) bool {
		return r.To.Equal(p) && schema.SameName(r.From.Name(), name)
	})
}

// columns gives the backup's columns by the names that they have now.
func (a *archive) columns(d *draft, successors map[int]int) schema.Fields {
	var rename func(fields) fields
	rename = func(then fields) fields {
		then = slices.Clone(then)
		for i, f := range then {
			if id, lives := successor(successors, f.ID, d.schema); lives {
				then[i].Name = d.schema.byID[id].Name
			}
			then[i].Parts = rename(f.Parts)
		}
		return then
	}
	return slices.DeleteFunc(rename(a.metadata.schema.Fields).lake(), func(f schema.Field) bool {
		return d.plan.Target.PartitionKeys.Index(f.Name) >= 0
	})
}
