package delta

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/google/uuid"

	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/format/delta/deltalog"
	"terraform.local/sneeze/internal/layout"
	"terraform.local/sneeze/internal/schema"
	"terraform.local/sneeze/internal/splice"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
)

// RowLayout implements table.RowTable.
func (t *deltaTable) RowLayout(context.Context) (*table.RowLayout, error) {
	if why := readOnlyReason(t.log); why != nil {
		return nil, why.Err()
	}
	d := t.definition
	checks, err := d.checks(t.spec.Table)
	l := &table.RowLayout{Fields: d.root.Type.Fields, Stored: storedColumns(d.root), Unstored: d.keys, Checks: checks,
		Partition: d.partitionFor}
	for _, key := range d.keys {
		l.PartitionedBy = append(l.PartitionedBy, schema.Path{key.Name})
	}
	return l, err
}

func storedColumns(parent *node) (columns []splice.Column) {
	for _, n := range parent.parts {
		columns = append(columns, splice.Column{Name: n.physical, ID: n.id, Type: n.Type, Required: n.required, UTC: !n.zoneless,
			Parts: storedColumns(n)})
	}
	return columns
}

// partitionFor gives a partition whose Ref is its values, by the keys' physical names.
func (d *definition) partitionFor(values []*string) (table.Partition, error) {
	byKey := make(map[string]*string, len(values))
	for i, key := range d.keys {
		if values[i] != nil && *values[i] == "" {
			return table.Partition{}, fmt.Errorf("has empty text in the partition key %s, which Delta reads as null", key.Name)
		}
		byKey[d.root.part(key.Name).physical] = values[i]
	}
	key, err := json.Marshal(values)
	return table.Partition{Key: string(key), Ref: byKey}, err
}

// RowFiles implements table.RowTable.
func (t *deltaTable) RowFiles(ctx context.Context) ([]*table.RowFile, error) {
	files, err := t.Files(ctx)
	if err != nil {
		return nil, err
	}
	opened := make([]*table.RowFile, len(files))
	return opened, t.env.EachFile(ctx, files, func(ctx context.Context, i int) error {
		f := files[i]
		if err := t.Open(ctx, f); err != nil {
			return err
		}
		summary, err := t.env.Files.Summary(ctx, f.Object)
		opened[i] = &table.RowFile{File: f, Named: t.definition.named(summary), Constants: t.definition.partitionOf(f)}
		if vector := recordOf(f).Deletions; vector != nil {
			opened[i].DeletedBy = vector.ID()
			opened[i].Deleted = func(ctx context.Context) (table.Positions, error) { return t.readVector(ctx, f.URL, vector) }
		}
		return err
	})
}

func (t *deltaTable) readVector(ctx context.Context, url string, vector *deltalog.DeletionVector) (table.Positions, error) {
	positions, err := vector.Read(ctx, t.env.Store, t.log.Location)
	if errors.Is(err, deltalog.ErrDamaged) || errors.Is(err, store.ErrNotFound) {
		return nil, evolution.Refuse(evolution.UnreadableFile, "table", "The deletion vector of %s is missing or damaged, so its "+
			"deleted rows are not known. Put it back.", url).Err()
	}
	return positions, err
}

// PlaceNew implements table.RowTable. Readers go by the log, so a partition's folder is only for people.
func (t *deltaTable) PlaceNew(n *table.NewFile) error {
	values := as[map[string]*string](n.Partition.Ref)
	if n.Replaces != nil {
		values, n.To.Like = recordOf(n.Replaces).PartitionValues, &n.Replaces.Object
	}
	var folders []string
	for _, key := range t.definition.keys {
		name := t.definition.root.part(key.Name).physical
		folders = append(folders, layout.Folder(name, values[name]))
	}
	if t.definition.mapped() || slices.ContainsFunc(folders, func(name string) bool { return len(name) > layout.MaxFolderName }) {
		folders = nil
	}
	n.To.URL = store.Join(t.log.Location, append(folders, "part-"+uuid.NewString()+".sneeze.parquet")...)
	n.Origin, n.Ref = evolution.Digest(table.RelativeTo(t.log.Location, n.To.URL)), values
	return nil
}

// loadDraft is the draft of a load.
type loadDraft struct{ *draft }

// DraftLoad implements table.RowTable.
func (t *deltaTable) DraftLoad(context.Context) (table.Draft, error) {
	return loadDraft{&draft{deltaTable: t, before: t.definition}}, nil
}

// Complete implements table.Draft. The commit carries new metadata only if the load has something to record, since that
// fails every write that is under way.
func (d loadDraft) Complete(ctx context.Context, c *table.Changeset) (err error) {
	d.plan, c.Folders = c.Plan, []string{d.log.Location}
	if d.after, err = d.before.withSettings(d.spec, d.plan, &evolution.Refusals{}); err != nil {
		return err
	}
	c.Record.WriteTo(d.after.metadata.Configuration)
	forbidden := checkFileActions(d.log, len(c.Removed) > 0, c.TouchesData())
	return table.JoinRefusals(forbidden.Err(), d.checkManifests(ctx, c), d.checkLogStore(ctx, c))
}

// loadActions adds the files of a load, which may be nil.
func (d *draft) loadActions(load *table.Load, now int64) (actions []deltalog.Action, err error) {
	for _, n := range load.Files() {
		add := &deltalog.Add{ModificationTime: now, File: deltalog.File{
			Path: deltalog.Escape(table.RelativeTo(d.log.Location, n.Out.URL)), Size: n.Out.Size, DataChange: true,
			PartitionValues: as[map[string]*string](n.Ref),
		}}
		leaves := d.after.leavesOf(n.Footer.Summary)
		for i := range leaves {
			leaves[i].mayHideNaN = false
		}
		if add.Stats, err = d.after.measure("", n.Footer, leaves).encode(false); err != nil {
			return nil, err
		}
		actions = append(actions, deltalog.Action{Add: add})
	}
	return actions, nil
}
