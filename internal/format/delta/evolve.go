package delta

import (
	"maps"
	"slices"
	"strings"

	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/schema"
	"terraform.local/sneeze/internal/sparkschema"
	"terraform.local/sneeze/internal/table"
)

const typeChangesKey = "delta.typeChanges"

// changeFeedColumns are the names that readers of the change data feed add.
var changeFeedColumns = []string{"_change_type", "_commit_version", "_commit_timestamp"}

// evolve gives the definition that a plan leads to. Unless the plan asks for something that the log holds, it is the same.
func (d *definition) evolve(s table.Spec, p evolution.Plan) (*definition, error) {
	var refusals evolution.Refusals
	next, err := d.withSettings(s, p, &refusals)
	if err == nil && changesSchema(p) {
		next, err = next.withSchema(s, p)
	}
	if err != nil {
		return nil, evolution.Refuse(evolution.UnsupportedTable, "columns", "The new schema of %s cannot be written: %v. "+
			"Leave that column as it is.", s.Table, err).Err()
	}
	for _, c := range p.Changes {
		next.checkChange(c, &refusals)
	}
	return next, refusals.Err()
}

func changesSchema(p evolution.Plan) bool {
	return p.Before != p.After() || p.Has(evolution.Renamed, evolution.Require, evolution.Relax) ||
		slices.ContainsFunc(p.Of(evolution.Update), func(c evolution.Change) bool { return len(c.Path) > 0 })
}

func (d *definition) withSettings(s table.Spec, p evolution.Plan, refusals *evolution.Refusals) (*definition, error) {
	next, err := define(d.protocol, d.metadata)
	if err != nil {
		return nil, err
	}
	properties := map[string]string{}
	maps.Copy(properties, d.metadata.Configuration)
	next.metadata.Configuration = properties
	next.setProperties(s.Parameters, p.Has(evolution.Create), refusals)
	if s.Description != nil && (p.Has(evolution.Create) || p.Updates(evolution.Description)) {
		next.metadata.Description = *s.Description
	}
	if mode := properties[mappingProperty]; mode == d.metadata.Configuration[mappingProperty] || mode == "" || mode == d.mapping {
		return next, nil
	}
	next.protocol = next.protocol.WithColumnMapping()
	next.mapNew(true)
	return next.saved()
}

func (d *definition) withSchema(s table.Spec, p evolution.Plan) (*definition, error) {
	t := &p.Target
	metadata, old := d.metadata, d.root.Type.Fields
	var err error
	oldName := func(at schema.Path) (string, bool) { return t.OldName(old, at) }
	metadata.Schema, err = sparkschema.SyncCase(metadata.Schema, arrange(old, t), oldName, t.Respelt.Has)
	if err != nil {
		return nil, err
	}
	metadata.PartitionColumns = slices.Clone(metadata.PartitionColumns)
	for _, c := range p.RenamedKeys() {
		metadata.PartitionColumns[d.keys.Index(c.Old.Name())] = c.Path.Name()
	}
	next, err := define(d.protocol, metadata)
	if err != nil {
		return nil, err
	}
	if len(old) == 0 {
		next.metadata.PartitionColumns = t.PartitionKeys.Names()
	}
	for name, comment := range s.Comments {
		if n := next.root.part(name); n != nil && comment == "" {
			delete(n.metadata, "comment")
		}
	}
	next.setRequired(s.Required)
	if next.mapped() {
		next.mapNew(false)
	}
	for _, c := range p.Of(evolution.Widen, evolution.Narrow) {
		next.forgetTypeChanges(c.Path)
	}
	return next.saved()
}

// forgetTypeChanges removes Delta's record that older files hold a field in a narrower type. After a retype none does.
// The record of an array's or a map's part is on the nearest struct field, with the rest of the path.
func (d *definition) forgetTypeChanges(path schema.Path) {
	n, holder, rest := d.root, d.root, path
	for i, name := range path {
		if n = n.part(name); n == nil {
			return
		}
		if n.metadata != nil {
			holder, rest = n, path[i+1:]
		}
	}
	left := slices.DeleteFunc(as[[]any](holder.metadata[typeChangesKey]), func(entry any) bool {
		return as[string](as[object](entry)["fieldPath"]) == strings.Join(rest, ".")
	})
	if len(left) == 0 {
		delete(holder.metadata, typeChangesKey)
		return
	}
	holder.metadata[typeChangesKey] = left
}

// arrange puts each partition key back among the columns, behind as many of the old ones as it stood behind before.
// Writers that insert by position depend on its place.
func arrange(old schema.Fields, t *evolution.Target) schema.Fields {
	var lives []string // The old names of the columns that stay.
	var after []int    // For each of those, the position behind it.
	for i, c := range t.Columns {
		if name, ok := t.OldName(old, schema.Path{c.Name}); ok {
			lives, after = append(lives, name), append(after, i+1)
		}
	}
	if len(old) == 0 {
		return slices.Concat(t.Columns, t.PartitionKeys)
	}
	fields := slices.Clone(t.Columns)
	passed, keys, at := 0, 0, 0
	for _, f := range old {
		isKey := func(key schema.Field) bool {
			name, _ := t.OldName(old, schema.Path{key.Name})
			return name == f.Name
		}
		if i := slices.IndexFunc(t.PartitionKeys, isKey); i >= 0 {
			fields = slices.Insert(fields, at+keys, t.PartitionKeys[i])
			keys++
		} else if slices.Contains(lives, f.Name) {
			at = after[passed]
			passed++
		}
	}
	return fields
}

// checkChange refuses what would leave a table with this definition unreadable.
func (d *definition) checkChange(c evolution.Change, refusals *evolution.Refusals) {
	switch {
	case c.Verb == evolution.Update && len(c.Path) > 0 && !c.From.Equal(c.To):
		refusals.Add(evolution.PartitionKeys, "partition_keys", "%q is refused: a Delta log holds each file's partition "+
			"values in their type. Keep the key's type, or write the data to a new table.", c.String())
	case c.Subject == evolution.PartitionKey && !d.mapped():
		refusals.Add(evolution.PartitionKeys, "rename", "%q is refused: without column mapping, a Delta log holds each file's "+
			"partition values under the key's name. Keep the name, or set the parameter %s = \"name\", which upgrades the "+
			"protocol.", c.String(), mappingProperty)
	case c.Verb == evolution.Require && !d.protocol.Supports("invariants"):
		refusals.Add(evolution.UnsupportedTable, "columns", "%q is refused: the table's protocol lacks the feature invariants, so "+
			"writers would not keep to it. Add that with another writer (delta.feature.invariants = supported).", c.String())
	case c.Verb == evolution.Create:
		for _, key := range d.keys {
			d.checkName(schema.Path{key.Name}, key.Type, refusals)
		}
	case c.Verb == evolution.Add || c.Verb == evolution.Renamed || c.Verb == evolution.Widen || c.Subject == evolution.Computed:
		d.checkName(c.Path, c.To, refusals)
	}
}

func (d *definition) checkName(p schema.Path, t schema.Type, refusals *evolution.Refusals) {
	if !d.mapped() && strings.ContainsAny(p.Name(), " ,;{}()\n\t=") {
		refusals.Add(evolution.InvalidSetting, "columns", "Without column mapping, Delta allows no space and none of ,;{}()= "+
			"in a name such as %s. Choose another name, or set the parameter %s = \"name\", which upgrades the protocol.", p, mappingProperty)
	}
	feeds := strings.EqualFold(d.metadata.Configuration[changeFeedProperty], "true")
	if feeds && len(p) == 1 && slices.Contains(changeFeedColumns, strings.ToLower(p[0])) {
		refusals.Add(evolution.InvalidSetting, "columns", "The name %s is reserved while %s = true (feature changeDataFeed). "+
			"Choose another.", p, changeFeedProperty)
	}
	for _, f := range t.Fields {
		d.checkName(p.Child(f.Name), f.Type, refusals)
	}
}
