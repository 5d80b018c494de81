package evolution

import (
	"terraform.local/sneeze/internal/convert"
	"terraform.local/sneeze/internal/schema"
)

// Fill says what to write where a file lacks a column. Its parts are in order of precedence.
type Fill struct {
	Columns []ColumnFill
	Types   []TypeFill
	Auto    bool
	Default *string
}

// ColumnFill is the value for one path.
type ColumnFill struct {
	Path  schema.Path
	Value string
}

// TypeFill is the value for every leaf of one type.
type TypeFill struct {
	Type  schema.Type
	Value string
}

func (f Fill) empty() bool { return len(f.Columns)+len(f.Types) == 0 && !f.Auto && f.Default == nil }

func (f Fill) check(columns schema.Fields, refusals *Refusals) {
	for _, c := range f.Columns {
		field, ok := columns.Find(c.Path)
		switch {
		case !ok:
			refusals.Add(UnknownPath, "fill.columns", "There is a fill for %s, which is not in columns. Correct the "+
				"path, or remove the fill.", c.Path)
		case !isStructField(columns, c.Path):
			refusals.Add(InvalidSetting, "fill.columns", "%s is part of an array or a map, and so is never missing "+
				"by itself. Remove its fill.", c.Path)
		default:
			checkFill("fill.columns", c.Path.String(), c.Value, field.Type, refusals)
		}
	}
	for _, t := range f.Types {
		checkFill("fill.types", t.Type.String(), t.Value, t.Type, refusals)
	}
}

func checkFill(setting, subject, value string, t schema.Type, refusals *Refusals) {
	if t.Nested() {
		refusals.Add(InvalidSetting, setting, "The fill for %s is for a nested type. Give fills to the fields of a "+
			"struct; a missing array or map is always null.", subject)
	} else if _, err := convert.Parse(value, t); err != nil {
		refusals.Add(InvalidSetting, setting, "The fill for %s is not a %s: %v. Give one that is.", subject, t.Declaration(), err)
	}
}

// resolve gives the fill of every leaf that has one.
func (f Fill) resolve(fields schema.Fields, parent schema.Path, fills map[string]string) {
	for _, field := range fields {
		p := parent.Child(field.Name)
		if field.Type.Nested() {
			f.resolve(field.Type.Fields, p, fills)
		} else if value, ok := f.valueFor(p, field.Type); ok {
			fills[keyOf(p)] = value
		}
	}
}

func (f Fill) valueFor(p schema.Path, t schema.Type) (string, bool) {
	for _, c := range f.Columns {
		if c.Path.Equal(p) {
			return c.Value, true
		}
	}
	if t.Restricted() { // A fill for all text, such as an empty one, is not meant for a uuid.
		return "", false
	}
	for _, c := range f.Types {
		if c.Type.Equal(t) {
			return c.Value, true
		}
	}
	switch {
	case f.Auto && t.Number():
		return "0", true
	case f.Auto && t.Kind == schema.Boolean:
		return "false", true
	case f.Auto && (t.Text() || t.Kind == schema.Binary):
		return "", true
	case f.Default != nil:
		_, err := convert.Parse(*f.Default, t)
		return *f.Default, err == nil
	}
	return "", false
}

// isStructField reports whether a path names a column or a struct's field, as far as columns can tell.
func isStructField(columns schema.Fields, p schema.Path) bool {
	parent, ok := columns.Find(p.Parent())
	return !ok || parent.Type.Kind != schema.Array && parent.Type.Kind != schema.Map
}

func isMapKey(columns schema.Fields, p schema.Path) bool {
	return !isStructField(columns, p) && schema.SameName(p.Name(), schema.Key)
}
