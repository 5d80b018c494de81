package iceberg

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"

	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/schema"
	"terraform.local/sneeze/internal/splice"
	"terraform.local/sneeze/internal/table"
)

const (
	// deletedRowField is the struct in which a position delete file may store the rows that it deletes.
	deletedRowField = 2147483544
	noParent        = -1
)

// fieldHistory has every field that a schema of the table or of one of its backups has.
type fieldHistory struct {
	base *metadata
	byID map[int]*pastField
	// backups has the metadata of each that can be read, by its id.
	backups map[string]*metadata
}

type pastField struct {
	names  []string // The latest first, as far as the schemas' ids tell.
	parent int
	typ    string
}

func (t *icebergTable) readFieldHistory(ctx context.Context, backups []*table.Manifest) (*fieldHistory, error) {
	h := &fieldHistory{base: t.base, byID: map[int]*pastField{}, backups: map[string]*metadata{}}
	h.add(t.base.schema.Fields, noParent)
	h.addSchemas(t.base)
	for _, b := range slices.Backward(backups) {
		var saved details
		if json.Unmarshal(b.Details, &saved) != nil {
			continue
		}
		m, err := (&source{env: t.env, locate: copyLocator(b)}).metadata(ctx, saved.Metadata)
		if table.IsRefusal(err) { // The copies of a damaged backup are still known by their ids.
			continue
		}
		if err != nil {
			return nil, err
		}
		h.backups[b.ID] = m
		if h.isOwn(m) {
			h.addSchemas(m)
		}
	}
	return h, nil
}

func (h *fieldHistory) isOwn(m *metadata) bool { return m.UUID == "" || m.UUID == h.base.UUID }

func (h *fieldHistory) addSchemas(m *metadata) {
	latestFirst := func(a, b json.RawMessage) int { return schemaID(b) - schemaID(a) }
	for _, text := range slices.SortedFunc(slices.Values(m.Schemas), latestFirst) {
		if s, err := parseSchema(text); err == nil {
			h.add(s.Fields, noParent)
		}
	}
}

func (h *fieldHistory) add(fs fields, parent int) {
	for _, f := range fs {
		if h.byID[f.ID] == nil {
			h.byID[f.ID] = &pastField{parent: parent, typ: f.Type}
		}
		if past := h.byID[f.ID]; !slices.Contains(past.names, f.Name) {
			past.names = append(past.names, f.Name)
		}
		h.add(f.Parts, f.ID)
	}
}

// metadataOf gives nil for no backup, and for one that cannot be read.
func (h *fieldHistory) metadataOf(backup *table.Manifest) *metadata {
	if backup == nil {
		return nil
	}
	return h.backups[backup.ID]
}

// Identify implements table.Storage. The ids in a backup of an earlier table at the same location say nothing.
func (h *fieldHistory) Identify(s splice.Summary, backup *table.Manifest) evolution.StoredFields {
	stored := evolution.StoredFields{Fields: s.Fields, WithoutIDs: !anyID(s.IDs)}
	ids, then := s.IDs, h.metadataOf(backup)
	if then != nil && !h.isOwn(then) {
		return stored
	}
	if stored.WithoutIDs {
		mapping, _ := parseMapping(cmp.Or(then, h.base).Properties)
		ids = idsByMapping(s.Fields, mapping)
	}
	stored.Identities = h.identities(s.Fields, ids, then)
	return stored
}

func (h *fieldHistory) identities(stored schema.Fields, ids []splice.FieldID, then *metadata) []evolution.FieldIdentity {
	all := make([]evolution.FieldIdentity, len(stored))
	for i, f := range stored {
		id := int(ids[i].ID)
		last, lives := successor(h.base.history.Successors, id, h.base.schema)
		all[i] = evolution.FieldIdentity{ID: id, Present: lives || id > maxFieldID, Row: id == deletedRowField, Names: []string{f.Name},
			Parts: h.identities(f.Type.Fields, ids[i].Parts, then)}
		if past := cmp.Or(h.byID[last], h.byID[id]); past != nil {
			all[i].Names = past.names
		}
		if then != nil {
			all[i].Then = then.schema.byID[id].Name
		}
	}
	return all
}

// erasedIDs gives the ids of the erased fields and of all inside them, in the table or in a backup.
func (h *fieldHistory) erasedIDs(erased evolution.ErasedColumns, backup *table.Manifest) map[int]bool {
	source := h
	if then := h.metadataOf(backup); then != nil && !h.isOwn(then) {
		source = &fieldHistory{byID: map[int]*pastField{}}
		source.add(then.schema.Fields, noParent)
	}
	var all splice.Summary
	all.Fields, all.IDs = source.tree(noParent, 0)
	matches := erased.InLiveFile(h.Identify(all, nil))
	if backup != nil {
		matches = erased.InBackup(h.Identify(all, backup), backup.ID, backup.Taken)
	}
	ids := map[int]bool{}
	for _, m := range matches {
		id := splice.FieldID{Parts: all.IDs}
		for _, i := range m.Position {
			id = id.Parts[i]
		}
		addIDs(ids, id)
	}
	return ids
}

func addIDs(ids map[int]bool, id splice.FieldID) {
	ids[int(id.ID)] = true
	for _, part := range id.Parts {
		addIDs(ids, part)
	}
}

// tree gives every field below a parent, as a file that held them all would.
func (h *fieldHistory) tree(parent, depth int) (stored schema.Fields, ids []splice.FieldID) {
	kinds := map[string]schema.Kind{structType: schema.Struct, listType: schema.Array, mapType: schema.Map}
	for _, id := range slices.Sorted(maps.Keys(h.byID)) {
		past := h.byID[id]
		if past.parent != parent || depth > schema.MaxDepth {
			continue
		}
		f, fieldID := schema.Field{Name: past.names[0], Type: schema.Type{Kind: schema.String}}, splice.FieldID{ID: int32(id)}
		if kind, nested := kinds[past.typ]; nested {
			f.Type.Kind = kind
			f.Type.Fields, fieldID.Parts = h.tree(id, depth+1)
		}
		stored, ids = append(stored, f), append(ids, fieldID)
	}
	return stored, ids
}

// forgotten reports whether no schema that is left has an id, so that it may have been any column's.
func (h *fieldHistory) forgotten(id int) bool { return h.byID[id] == nil && id <= maxFieldID }
