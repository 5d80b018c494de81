package delta

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/format/delta/deltalog"
	"terraform.local/sneeze/internal/schema"
	"terraform.local/sneeze/internal/splice"
	"terraform.local/sneeze/internal/table"
)

// generatedPrefix starts the physical names that column mapping gives to new fields.
const generatedPrefix = "col-"

// fieldHistory has the definitions that the log and the backups still have.
type fieldHistory struct {
	now *definition
	// earlier are the mapped ones, the latest first.
	earlier []*definition
	backups map[string]*definition // By their ids.
}

func (h *fieldHistory) add(m deltalog.Metadata) {
	known := slices.ContainsFunc(h.earlier, func(d *definition) bool { return d.metadata.Schema == m.Schema })
	if known {
		return
	}
	if d, err := define(deltalog.Protocol{}.WithColumnMapping(), m); err == nil && d.mapped() {
		h.earlier = append(h.earlier, d)
	}
}

func (h *fieldHistory) addBackup(m *table.Manifest) {
	var saved details
	if json.Unmarshal(m.Details, &saved) != nil {
		return
	}
	if d, err := define(saved.Protocol, saved.Metadata); err == nil {
		h.backups[m.ID] = d
		h.add(saved.Metadata)
	}
}

// Identify implements table.Storage. The fields have the names that an examiner sees.
func (h *fieldHistory) Identify(s splice.Summary, backup *table.Manifest) evolution.StoredFields {
	stored := h.identify(s.Fields, s.IDs, backup)
	if backup == nil && stored.Identities != nil && h.now.mapped() {
		stored.Seen = h.now.view(h.now.root, s.Fields, s.IDs, false)
	}
	return stored
}

func (h *fieldHistory) identify(fields schema.Fields, ids []splice.FieldID, backup *table.Manifest) evolution.StoredFields {
	stored := evolution.StoredFields{Fields: fields, WithoutIDs: len(splice.Summary{Fields: fields, IDs: ids}.Identified()) == 0}
	generated := slices.ContainsFunc(fields, func(f schema.Field) bool { return strings.HasPrefix(f.Name, generatedPrefix) })
	mapped := h.now.mapped() || generated && len(h.earlier) > 0
	var then level
	if backup != nil && h.backups[backup.ID] != nil {
		then = level{h.backups[backup.ID], h.backups[backup.ID].root}
		mapped = then.mapped() && h.now.mapped()
		if then.mapped() && !mapped {
			stored.Fields = then.view(then.root, fields, ids, false)
		}
	}
	if !mapped {
		return stored
	}
	levels := []level{{h.now, h.now.root}}
	for _, d := range h.earlier {
		levels = append(levels, level{d, d.root})
	}
	stored.Identities = identities(fields, ids, levels, then)
	return stored
}

// level is a field of a definition. Its node is nil if the definition lacks the field.
type level struct {
	*definition
	node *node
}

func (l level) part(name string, id int32) level {
	if l.node != nil {
		for _, n := range l.node.parts {
			if l.matches(n, name, id) {
				return level{l.definition, n}
			}
		}
	}
	return level{}
}

// identities is given the parent in the table's definition, and then in the earlier ones.
func identities(stored schema.Fields, ids []splice.FieldID, parents []level, then level) []evolution.FieldIdentity {
	all := make([]evolution.FieldIdentity, len(stored))
	for i, f := range stored {
		id, levels := &all[i], make([]level, len(parents))
		for j, parent := range parents {
			levels[j] = parent.part(f.Name, ids[i].ID)
			if n := levels[j].node; n != nil && id.Names == nil {
				id.Present, id.Names = j == 0, []string{n.Name}
			}
		}
		if id.Names == nil && !strings.HasPrefix(f.Name, generatedPrefix) { // It was a column before the table was mapped.
			id.Names = []string{f.Name}
		}
		inBackup := then.part(f.Name, ids[i].ID)
		if inBackup.node != nil {
			id.Then = inBackup.node.Name
		}
		id.Parts = identities(f.Type.Fields, ids[i].Parts, levels, inBackup)
	}
	return all
}

// boundedFields gives the fields that some statistics have a bound of.
func boundedFields(stats object) schema.Fields {
	return fieldsOf(as[object](stats[minValues]), as[object](stats[maxValues]))
}

func fieldsOf(low, high object) (fields schema.Fields) {
	names := slices.AppendSeq(slices.Collect(maps.Keys(low)), maps.Keys(high))
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		f := schema.Field{Name: name, Type: schema.Type{Kind: schema.String}}
		if inner := fieldsOf(as[object](low[name]), as[object](high[name])); inner != nil {
			f.Type = schema.StructOf(inner...)
		}
		fields = append(fields, f)
	}
	return fields
}

func noIDs(fields schema.Fields) []splice.FieldID {
	ids := make([]splice.FieldID, len(fields))
	for i, f := range fields {
		ids[i].Parts = noIDs(f.Type.Fields)
	}
	return ids
}

// withoutStatistics gives the text of statistics without those of some of their boundedFields.
func withoutStatistics(stats object, matches []evolution.Match) string {
	fields := boundedFields(stats)
	for _, m := range matches {
		for _, kind := range fieldStatistics {
			deleteAt(as[object](stats[kind]), fields, m.Position)
		}
	}
	text, _ := json.Marshal(stats) // It was read from JSON.
	return string(text)
}

func deleteAt(values object, fields schema.Fields, position []int) {
	f := fields[position[0]]
	if len(position) == 1 {
		delete(values, f.Name)
		return
	}
	deleteAt(as[object](values[f.Name]), f.Type.Fields, position[1:])
}
