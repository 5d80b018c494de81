package rows

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"terraform.local/sneeze/internal/convert"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/schema"
	"terraform.local/sneeze/internal/splice"
	"terraform.local/sneeze/internal/table"
	"terraform.local/sneeze/internal/vector"
)

// findDeclared converts the rows of the configuration to the table's types. It takes them as a spreadsheet saves them: a
// header may have a byte order mark, spaces and any case, an empty row is passed over, and a blank is null unless its
// column is text.
func (l *Load) findDeclared(context.Context) error {
	var numbers []int // Of the rows that are not empty, from 1.
	in := &input{place: func(row int64) string { return fmt.Sprintf("row %d", numbers[row]) }}
	batch, problems := vector.NewBatch(l.layout.Fields), make(table.Problems, len(l.Rows))
	for i, row := range l.Rows {
		if !slices.ContainsFunc(slices.Collect(maps.Values(row)), hasValue) {
			continue
		}
		numbers = append(numbers, i+1)
		named, refusals := l.nameValues(row)
		for j, f := range l.layout.Fields {
			value, given := named[j]
			if given && !slices.Contains(in.columns, f.Name) {
				in.columns = append(in.columns, f.Name)
			}
			if slices.Contains(l.keys, j) && !hasValue(value) {
				value = nil
			}
			if err := appendValue(batch[j], value, schema.Path{f.Name}); err != nil {
				refusals.Add(evolution.ValueDoesNotFit, "rows", "In row %d, %v. Correct the row, or the column's type.", i+1, err)
			}
		}
		problems[i] = refusals
	}
	in.rows = int64(len(numbers))
	in.read = func(_ context.Context, visit func(splice.Batch) error) error {
		return visit(splice.Batch{Columns: batch, Rows: len(numbers)})
	}
	l.inputs = []*input{in}
	return problems.Report().Err()
}

func hasValue(value any) bool {
	text, scalar := value.(string)
	return value != nil && (!scalar || strings.TrimSpace(text) != "")
}

// nameValues gives a row's values by their places in the layout.
func (l *Load) nameValues(row map[string]any) (named map[int]any, refusals evolution.Refusals) {
	named = make(map[int]any, len(row))
	for _, header := range slices.Sorted(maps.Keys(row)) {
		name := strings.TrimSpace(strings.TrimPrefix(header, "\ufeff"))
		i := l.layout.Fields.Index(name)
		_, twice := named[i]
		switch {
		case l.ignores(name), name == "" && !hasValue(row[header]):
		case name == "":
			refusals.Add(evolution.UnknownPath, "rows", "Some values are in a column that has no name. Give it a header.")
		case i < 0 && len(row) == 1 && strings.ContainsAny(name, ";\t"):
			refusals.Add(evolution.UnknownPath, "rows", "The rows have one column, whose name holds a semicolon or a tab. "+
				"csvdecode parts columns only at commas, so save the file with those.")
		case i < 0:
			refusals = append(refusals, l.unknownColumn("The rows have", schema.Path{name}, schema.Type{Kind: schema.String}))
		case twice:
			refusals.Add(evolution.AmbiguousName, "rows", "The rows have %s twice (names match without regard to case and to "+
				"spaces around them). Keep one.", l.layout.Fields[i].Name)
		default:
			named[i] = row[header]
		}
	}
	return named, refusals
}

func (l *Load) unknownColumn(holder string, p schema.Path, t schema.Type) evolution.Refusal {
	if len(p) > 1 {
		return evolution.Refuse(evolution.UnknownPath, l.setting(), "%s the field %s, and %s does not. Add %s:%s to that struct in "+
			"the table's columns.", holder, p, l.table, p.Name(), t)
	}
	return evolution.Refuse(evolution.UnknownPath, l.setting(), "%s the column %s, and %s does not. Correct its name, list it in "+
		"ignore_columns, or add this to the table's columns:\n  { name = %q, type = %q },", holder, p, l.table, p.Name(), t.String())
}

// appendValue adds one row to a vector. After an error the vector is of no use.
func appendValue(v *vector.Vector, value any, at schema.Path) error {
	takesBlanks := (v.Type.Text() || v.Type.Kind == schema.Binary) && !v.Type.Restricted()
	if value == nil || !hasValue(value) && !takesBlanks {
		v.AppendNulls(1)
		return nil
	}
	text, isScalar := value.(string)
	items, isList := value.([]any)
	object, isObject := value.(map[string]any)
	var err error
	switch kind := v.Type.Kind; {
	case isScalar && !v.Type.Nested():
		return appendText(v, text, at)
	case isList && kind == schema.Array:
		for _, item := range items {
			err = cmp.Or(err, appendValue(v.Parts[0], item, at.Child(schema.Element)))
		}
	case isObject && kind == schema.Map:
		err = appendEntries(v, object, at)
	case isObject && kind == schema.Struct:
		err = appendFields(v, object, at)
	case isScalar:
		return fmt.Errorf("%s is a single value, and the table has %s there (jsondecode makes a list or an object of text)", at, v.Type)
	default:
		return fmt.Errorf("%s is a list or an object, and the table has %s there", at, v.Type)
	}
	v.EndNested()
	return err
}

func appendText(v *vector.Vector, text string, at schema.Path) error {
	value, err := convert.Parse(text, v.Type)
	if err != nil {
		return fmt.Errorf("%s does not convert: %w", at, err)
	}
	v.AppendScalar(value, 1)
	return nil
}

func appendEntries(v *vector.Vector, object map[string]any, at schema.Path) error {
	keys, seen := v.Parts[0], map[string]bool{}
	for _, key := range slices.Sorted(maps.Keys(object)) {
		err := appendValue(keys, key, at.Child(schema.Key))
		if err == nil {
			err = appendValue(v.Parts[1], object[key], at.Child(schema.Value))
		}
		if err != nil {
			return err
		}
		encoded := string(keys.AppendKey(nil, keys.Len()-1))
		if seen[encoded] {
			return fmt.Errorf("two keys of %s are the same as %s", at, keys.Type)
		}
		seen[encoded] = true
	}
	return nil
}

func appendFields(v *vector.Vector, object map[string]any, at schema.Path) (err error) {
	values, given := make([]any, len(v.Parts)), make([]bool, len(v.Parts))
	for _, name := range slices.Sorted(maps.Keys(object)) {
		i := v.Type.Fields.Index(name)
		if i < 0 || given[i] {
			return errors.New(at.Child(name).String() + " is given twice, or is no field of " + v.Type.String())
		}
		values[i], given[i] = object[name], true
	}
	for i, f := range v.Type.Fields {
		err = cmp.Or(err, appendValue(v.Parts[i], values[i], at.Child(f.Name)))
	}
	return err
}
