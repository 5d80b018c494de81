package evolution

import (
	"slices"

	"terraform.local/sneeze/internal/schema"
)

// withSpellings returns a copy of the target by which the observed files' spellings are judged. A catalog matches names
// without regard to case, but some readers give null for a field that is spelt otherwise than they expect: pyarrow and
// polars go by one of a folder's files, and deltalake goes by the log.
func (t *Target) withSpellings(o Observed) *Target {
	judge := *t
	switch o.Format {
	case "parquet":
		judge.ChooseSpellings(o.Files)
	case "delta":
		judge.ChooseSpellings([]Variant{{Fields: o.Columns}})
	}
	return &judge
}

// ChooseSpellings decides how every file is to spell each declared name: as these do if all that hold it agree, and
// otherwise as it is declared. Once made, the choice stays.
func (t *Target) ChooseSpellings(files []Variant) {
	if t.Spellings != nil || len(files) == 0 {
		return
	}
	found := map[string][]string{}
	for _, v := range files {
		w := worker{Target: t, file: File{Globs: v.Globs}}
		w.findSpellings(nil, v.Fields, t.Columns, found)
	}
	t.Spellings = map[string]string{}
	t.chooseSpellings(nil, t.Columns, found)
}

func (w *worker) findSpellings(at schema.Path, have, want schema.Fields, found map[string][]string) {
	for _, h := range have {
		name := w.newName(at.Child(h.Name), want)
		i := want.Index(name)
		if i < 0 {
			continue
		}
		p := at.Child(name)
		if key := keyOf(p); name == h.Name && !slices.Contains(found[key], name) {
			found[key] = append(found[key], name)
		}
		if h.Type.Kind == want[i].Type.Kind {
			w.findSpellings(p, h.Type.Fields, want[i].Type.Fields, found)
		}
	}
}

func (t *Target) chooseSpellings(at schema.Path, want schema.Fields, found map[string][]string) {
	for _, f := range want {
		p := at.Child(f.Name)
		key := keyOf(p)
		t.Spellings[key] = f.Name
		if len(found[key]) == 1 {
			t.Spellings[key] = found[key][0]
		}
		t.chooseSpellings(p, f.Type.Fields, found)
	}
}

// spelling gives the last name of a path as files are to spell it.
func (t *Target) spelling(p schema.Path) string {
	if t.Respelt.Has(p) {
		return t.declared(p).Name()
	}
	if len(t.Spellings) == 0 {
		return p.Name()
	}
	if chosen := t.Spellings[keyOf(p)]; schema.SameName(chosen, p.Name()) {
		return chosen
	}
	return p.Name()
}

// spelt gives a declared field with every name in it as files are to spell it.
func (t *Target) spelt(at schema.Path, f schema.Field) schema.Field {
	p := at.Child(f.Name)
	f.Name = t.spelling(p)
	f.Type.Fields = slices.Clone(f.Type.Fields)
	for i, inner := range f.Type.Fields {
		f.Type.Fields[i] = t.spelt(p, inner)
	}
	return f
}

// declared spells a path as Columns does, so that a line of the plan does not depend on which file was seen first.
func (t *Target) declared(p schema.Path) schema.Path {
	spelt := slices.Clone(p)
	for i := range p {
		if f, ok := t.Columns.Find(p[:i+1]); ok {
			spelt[i] = f.Name
		}
	}
	return spelt
}

// SpeltAsIn gives columns with each name spelt as the files spell it, where they all agree.
func SpeltAsIn(files []Variant, columns schema.Fields) schema.Fields {
	t := Target{Columns: columns}
	t.ChooseSpellings(files)
	spelt := make(schema.Fields, len(columns))
	for i, c := range columns {
		spelt[i] = t.spelt(nil, c)
	}
	return spelt
}
