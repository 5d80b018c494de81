package splice

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"terraform.local/sneeze/internal/schema"
	"terraform.local/sneeze/internal/splice/thrift"
)

// ProvenanceKey is the footer key that says which of a file's fields no longer hold what their writer stored.
const ProvenanceKey = "sneeze.provenance"

// provenanceVersion follows the seal. A value of another version is ignored.
const provenanceVersion = "1 "

// Provenance is what rewrites have done to one field's values. The zero value means that they are the writer's own.
// A restore compares it between a file and its backup, to tell which of the two has lost more.
type Provenance struct {
	// Added means that a rewrite made the field. FilledAt is zero if it made it null, and otherwise orders the
	// fills of one file.
	Added    bool  `json:"added,omitempty"`
	FilledAt int64 `json:"filled_at,omitempty"`
	// NarrowedTo has the type of each conversion that nulled values or could have changed their spelling.
	NarrowedTo []schema.Type `json:"narrowed_to,omitempty"`
	// Computed names each expression that has replaced the values, in order. Values that one adds count as a fill.
	Computed []string `json:"computed,omitempty"`
	// Restored means that the values were taken from a backup.
	Restored bool `json:"restored,omitempty"`
}

func (p Provenance) zero() bool {
	return !p.Added && !p.Restored && len(p.NarrowedTo)+len(p.Computed) == 0
}

// provenances is the value under ProvenanceKey.
type provenances struct {
	// Clock is at least the FilledAt of every fill that the file has ever had.
	Clock  int64                 `json:"clock,omitempty"`
	Fields map[string]Provenance `json:"fields,omitempty"` // By the text of a path, in the file's own spelling.
}

// Provenance gives that of a field, named as the file spells it.
func (f *File) Provenance(path schema.Path) Provenance { return f.provenance.Fields[path.String()] }

// provenanceOf is empty unless the value was made for this footer: other writers copy keys into files of their own.
func provenanceOf(footer thrift.Struct) provenances {
	var sealed string
	var others []thrift.Value
	for _, item := range footer.Get(fileKeyValues, thrift.List).Items() {
		switch pair := item.Struct(); string(pair.Get(pairKey, thrift.Binary).Bytes()) {
		case ProvenanceKey:
			sealed = pair.Text(pairValue)
		case StampKey:
		default:
			others = append(others, item)
		}
	}
	if sealed == "" {
		return provenances{}
	}
	var all provenances
	text, ours := strings.CutPrefix(sealed, seal(footer, others)+provenanceVersion)
	if !ours || json.Unmarshal([]byte(text), &all) != nil {
		return provenances{}
	}
	return all
}

// withProvenance adds the key to the pairs of a footer that has its final row groups.
func withProvenance(footer thrift.Struct, pairs []thrift.Value, all provenances) []thrift.Value {
	if all.Clock == 0 && len(all.Fields) == 0 {
		return pairs
	}
	text, _ := json.Marshal(all) // Plain values always encode.
	value := seal(footer, pairs) + provenanceVersion + string(text)
	return append(pairs, thrift.Fields{pairKey: thrift.NewBinary(ProvenanceKey), pairValue: thrift.NewBinary(value)}.Encode())
}

// provenanceWriter works out the provenance of a new file from that of the old one.
type provenanceWriter struct {
	old, next provenances
	nulled    map[string]int64
	fields    schema.Fields // The old file's.
}

func (f *File) provenanceAfter(recipe schema.Recipe, nulled map[string]int64) provenances {
	w := provenanceWriter{old: f.provenance, next: provenances{Clock: f.provenance.Clock, Fields: map[string]Provenance{}}, nulled: nulled}
	w.fields = f.Fields
	w.parts(f.root.typ, recipe, nil, nil)
	return w.next
}

// parts records the parts of a field that was at was, and is at at. An empty recipe copies them.
func (w *provenanceWriter) parts(t schema.Type, recipe schema.Recipe, was, at schema.Path) {
	if len(recipe) == 0 {
		for i, part := range t.Fields {
			recipe = append(recipe, schema.Step{Name: part.Name, Source: i})
		}
	}
	for i, step := range recipe {
		if t.Kind != schema.Struct {
			step.Name = t.Fields[i].Name
		}
		if step.Source == schema.New {
			w.added(step, at.Child(step.Name))
			continue
		}
		old := t.Fields[step.Source]
		w.kept(old.Type, step, was.Child(old.Name), at.Child(step.Name))
	}
}

func (w *provenanceWriter) added(step schema.Step, at schema.Path) {
	p := Provenance{Added: true}
	if fills(step) {
		w.next.Clock = w.old.Clock + 1
		p.FilledAt = w.next.Clock
	}
	if c := step.Compute; c != nil && c.Retype != "" {
		if c.Replaces != nil {
			p = w.old.Fields[pathAt(w.fields, c.Replaces).String()]
		}
		p.Computed = append(slices.Clip(p.Computed), c.Retype)
	}
	w.next.Fields[at.String()] = p
	if step.Type.Kind != schema.Struct || step.Compute != nil {
		return
	}
	for _, part := range step.Fields {
		w.added(part, at.Child(part.Name))
	}
}

func (w *provenanceWriter) kept(t schema.Type, step schema.Step, was, at schema.Path) {
	p := w.old.Fields[was.String()]
	if step.Cast == nil {
		w.parts(t, step.Fields, was, at)
	} else if w.nulled[at.String()] > 0 || step.Cast.From.Text() && !step.Type.Text() || step.Type.Restricted() {
		p.NarrowedTo = append(slices.Clip(p.NarrowedTo), step.Type)
	}
	if !p.zero() {
		w.next.Fields[at.String()] = p
	}
}

// noteComputed makes what has been computed part of the shape, since it decides what a file needs.
func (s *Summary) noteComputed(all provenances) {
	for path, p := range all.Fields {
		if len(p.Computed) == 0 {
			continue
		}
		if s.computed == nil {
			s.computed = map[string]string{}
		}
		s.computed[path] = p.Computed[len(p.Computed)-1]
	}
	if s.computed != nil {
		s.Shape += fmt.Sprintf("-%q", s.computed)
	}
}

// ComputedBy names the expression that last replaced the values of a field, or is empty. The field is given by its
// position at each level.
func (s Summary) ComputedBy(position []int) string {
	return s.computed[pathAt(s.Fields, position).String()]
}
