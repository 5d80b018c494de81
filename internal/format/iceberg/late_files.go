package iceberg

import (
	"context"
	"errors"
	"slices"

	ice "github.com/apache/iceberg-go"
	icetable "github.com/apache/iceberg-go/table"
	"github.com/google/uuid"

	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/schema"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
)

// AtFirstVersion implements table.ConvertedTable.
func (t *icebergTable) AtFirstVersion(id string) bool {
	location, err := locate(t.base.Location)
	return err == nil && store.Dir(t.base.object.URL) == firstFolder(location, id) && len(t.base.Log) == 0
}

// Unnamed implements table.ConvertedTable. It passes over the folders that Iceberg's writers use. Most of the other files
// are in the oldest or the current snapshot, so the snapshots between are seldom read.
func (t *icebergTable) Unnamed(ctx context.Context, files []table.PartitionedFile) ([]table.PartitionedFile, error) {
	own := []string{t.base.folder("metadata")}
	if !t.base.history.ConvertedInDataFolder {
		own = append(own, t.base.folder("data"))
	}
	files = slices.Clone(files)
	for _, path := range own {
		if folder, err := locate(path); err == nil {
			files = slices.DeleteFunc(files, func(f table.PartitionedFile) bool { return store.Within(f.URL, folder) })
		}
	}
	snapshots := slices.Clone(t.base.Snapshots)
	if len(snapshots) > 0 {
		slices.Reverse(snapshots[1:])
	}
	for _, s := range snapshots {
		if len(files) == 0 {
			break
		}
		then := *t.base
		then.SnapshotID = &s.ID
		held, err := t.live.contents(ctx, &then)
		if err != nil {
			return nil, err
		}
		named := map[string]bool{}
		for _, e := range held.all() {
			url, _ := locate(pathOf(e)) // One that cannot be reached is none of these.
			named[url] = true
		}
		files = slices.DeleteFunc(files, func(f table.PartitionedFile) bool { return named[f.URL] })
	}
	return files, nil
}

// Foreign implements table.LateFileAdopter. Iceberg's writers store field ids, so a file without them is none of theirs.
// But an expired snapshot may have had it, and its rows may then be in the table already.
func (t *icebergTable) Foreign(ctx context.Context, f table.PartitionedFile) (bool, error) {
	m := t.base
	conversion, _ := table.ConversionOf(m.history.Parameters)
	noneExpired := t.AtFirstVersion(conversion.ID) || m.Version > 1 && int64(len(m.Snapshots)) == m.LastSequence
	if !noneExpired {
		return false, nil
	}
	summary, err := t.env.Files.Summary(ctx, f.Object)
	return err == nil && !anyID(summary.IDs), err
}

// SnapshotFiles implements table.LateFileAdopter.
func (t *icebergTable) SnapshotFiles(ctx context.Context) (files []store.Object, err error) {
	seen := map[string]bool{}
	for _, s := range t.base.Snapshots {
		then := *t.base
		then.SnapshotID = &s.ID
		held, err := t.live.contents(ctx, &then)
		if err != nil {
			return nil, err
		}
		for _, e := range held.data() {
			if seen[pathOf(e)] {
				continue
			}
			seen[pathOf(e)] = true
			url, _ := locate(pathOf(e)) // One that cannot be reached is in none of the table's folders.
			files = append(files, store.Object{URL: url, Size: e.DataFile().FileSizeBytes()})
		}
	}
	return files, nil
}

// Adoptable implements table.LateFileAdopter.
func (t *icebergTable) Adoptable(ctx context.Context, f table.PartitionedFile) (bool, error) {
	plain, err := newPlainFiles(t.env, t.base, nil)
	if err != nil {
		return false, err
	}
	summary, err := t.env.Files.Summary(ctx, f.Object)
	if err != nil {
		return false, err
	}
	mapping, _ := parseMapping(t.base.Properties)
	if t.base.Version > 2 || len(f.Values) != len(plain.keys) || !mapsExactly(summary.Fields, mapping, t.base.schema.Fields) {
		return false, nil
	}
	lacksRequired := slices.ContainsFunc(t.base.schema.Fields, func(f field) bool {
		return f.Required && plain.keyIndex(f.ID) < 0 && summary.Fields.Index(f.Name) < 0
	})
	if lacksRequired {
		return false, nil
	}
	err = plain.check(ctx, f)
	return err == nil, err
}

// mapsExactly reports whether the mapping gives every stored field, as it is spelt, to one that is read from its type.
func mapsExactly(stored schema.Fields, mapping []ice.MappedField, want fields) bool {
	found := map[int]bool{}
	for _, f := range stored {
		mapped := mappedAs(mapping, f.Name)
		if mapped == nil || !slices.Contains(mapped.Names, f.Name) || want.indexOfID(mapped.ID()) < 0 || found[mapped.ID()] {
			return false
		}
		to := want[want.indexOfID(mapped.ID())]
		found[to.ID] = true
		if f.Type.Nested() && (f.Type.Kind != to.hiveType().Kind || !mapsExactly(f.Type.Fields, mapped.Fields, to.Parts)) {
			return false
		}
		promoted := !f.Type.Unsigned && promotes(field{Type: spell(f.Type)}, to.hiveType())
		if !f.Type.Nested() && !f.Type.Equal(to.hiveType()) && !promoted {
			return false
		}
	}
	return true
}

// Adopt implements table.LateFileAdopter. It is conditional on the metadata by which the files were judged.
func (t *icebergTable) Adopt(ctx context.Context, files []table.PartitionedFile) error {
	noSettings := table.Spec{ID: t.spec.ID, Spec: evolution.Spec{Policy: t.spec.Policy}}
	d := &draft{icebergTable: t.newTable(noSettings, t.entry)}
	d.base, d.live = t.base, t.live
	next, err := d.writeAppend(ctx, files)
	if err == nil {
		err = d.swap(ctx, next)
	}
	if err == nil {
		err = d.verifySwap(ctx, next)
	}
	if err == nil || errors.Is(err, errUnknown) {
		return err
	}
	d.out.markUnused()
	return errors.Join(err, d.out.deleteUnused(ctx))
}

func (d *draft) writeAppend(ctx context.Context, files []table.PartitionedFile) (*metadata, error) {
	plain, err := newPlainFiles(d.env, d.base, nil)
	if err != nil {
		return nil, err
	}
	added, err := plain.entries(ctx, files)
	if err != nil {
		return nil, err
	}
	old, err := d.live.contents(ctx, d.base)
	if err != nil {
		return nil, err
	}
	now := *d.base
	now.LastUpdated = d.commitTime()
	w := snapshotWriter{out: d.out, m: &now, like: &d.base.object}
	updates, err := w.write(ctx, old, &fileDelta{operation: icetable.OpAppend, added: added})
	if err != nil {
		return nil, err
	}
	h := d.base.history.clone()
	h.Commit = uuid.NewString()
	updates = append(updates, icetable.NewSetPropertiesUpdate(ice.Properties{historyProperty: string(encode(h))}))
	next, err := d.base.apply(d.base.request(updates...), d.base.schema, now.LastUpdated)
	if err != nil {
		return nil, err
	}
	next.object, err = d.out.put(ctx, next.path, &d.base.object, encode(next.document))
	return next, err
}
