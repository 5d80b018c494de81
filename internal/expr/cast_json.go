package expr

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"terraform.local/sneeze/internal/convert"
	"terraform.local/sneeze/internal/schema"
)

// fromJSON gives the kernel of a cast from json. JSON's null becomes SQL's.
func fromJSON(to schema.Type) (kernel, error) {
	switch {
	case isJSON(to):
		return copying, nil
	case numeric(to) || to.Kind == schema.String:
		return jsonToScalar(to), nil
	case !to.Nested():
		return nil, fmt.Errorf("json does not cast to %s; cast it to varchar, and convert that", sqlName(to))
	case to.Kind == schema.Map && to.Fields[0].Type.Kind != schema.String:
		return nil, errMapKeys
	}
	// The text is first split into a value of the same shape, whose parts are json.
	shape := schema.Type{Kind: to.Kind}
	for _, f := range to.Fields {
		if f.Name != strings.ToLower(f.Name) {
			return nil, fmt.Errorf("write the field %s in lower case, or without quotes; it matches keys in any case", f.Name)
		}
		shape.Fields = append(shape.Fields, schema.Field{Name: f.Name, Type: jsonType})
	}
	if to.Kind == schema.Map {
		shape.Fields[0].Type = textType
	}
	convertParts, err := partwise(shape, to, conversion)
	if err != nil {
		return nil, err
	}
	members := newVector(shape)
	return func(out *Vector, args []*Vector) {
		applied(convertParts, out, applied(splitJSON, members, args[0]))
	}, nil
}

func splitJSON(out *Vector, args []*Vector) {
	for row, state := range out.States {
		out.setState(row, state)
		if state != Valid {
			continue
		}
		switch value, kind := gjson.ParseBytes(args[0].bytes[row]), out.Type.Kind; {
		case value.Type == gjson.Null:
			state = Null
		case kind == schema.Struct && value.IsObject():
			state = out.setFieldsByName(row, value)
		case kind == schema.Struct && value.IsArray():
			state = out.setFieldsInOrder(row, value.Array())
		case kind == schema.Array && value.IsArray(), kind == schema.Map && value.IsObject():
			state = out.setElements(row, value)
		default:
			state = doesNotCast
		}
		out.States[row] = state
	}
}

func (v *Vector) setText(row int, text string) { v.States[row], v.bytes[row] = Valid, v.keep(text) }

// setFieldsByName matches keys in any case, and passes over those that the row lacks.
func (v *Vector) setFieldsByName(row int, object gjson.Result) (state State) {
	object.ForEach(func(key, member gjson.Result) bool {
		name := strings.ToLower(key.Str)
		i := slices.IndexFunc(v.Type.Fields, func(f schema.Field) bool { return f.Name == name })
		switch {
		case i < 0:
		case v.Parts[i].States[row] == Valid:
			state = unsureJSON
		case name != key.Str && !convert.ASCII([]byte(key.Str)):
			state = unsureText
		default:
			v.Parts[i].setText(row, member.Raw)
		}
		return true
	})
	return state
}

func (v *Vector) setFieldsInOrder(row int, members []gjson.Result) State {
	if len(members) != len(v.Parts) {
		return doesNotCast
	}
	for i, member := range members {
		v.Parts[i].setText(row, member.Raw)
	}
	return Valid
}

func (v *Vector) setElements(row int, collection gjson.Result) (state State) {
	start := len(v.Parts[0].States)
	keys := map[string]bool{}
	collection.ForEach(func(key, member gjson.Result) bool {
		at := v.extend(row, 1)
		v.Parts[len(v.Parts)-1].setText(at, member.Raw)
		if v.Type.Kind == schema.Map {
			v.Parts[0].setText(at, key.Str)
			state = max(state, stringState(key), unless(!keys[key.Str], unsureJSON))
			keys[key.Str] = true
		}
		return true
	})
	v.Spans[row] = Span{start, len(v.Parts[0].States)}
	return state
}

// jsonToScalar sorts the rows by what their JSON holds, and casts each kind as SQL would.
func jsonToScalar(to schema.Type) kernel {
	var sorted, results []*Vector
	var casts []kernel
	for _, t := range []schema.Type{textType, doubleType, booleanType} {
		cast, _ := conversion(t, to) // All three cast to numbers and text.
		sorted, results, casts = append(sorted, newVector(t)), append(results, newVector(to)), append(casts, cast)
	}
	return func(out *Vector, args []*Vector) {
		for _, v := range sorted {
			v.reset(len(out.States))
			for row := range v.States {
				v.States[row] = Null
			}
		}
		for row, state := range out.States {
			if state == Valid {
				out.States[row] = sortJSON(gjson.ParseBytes(args[0].bytes[row]), to, sorted, row)
			}
		}
		for i, v := range sorted {
			applied(casts[i], results[i], v)
			for row, state := range v.States {
				if state == Valid && out.States[row] == Valid {
					out.set(row, results[i], row)
				}
			}
		}
	}
}

// sortJSON puts a value in the vector of texts, of doubles or of booleans.
func sortJSON(value gjson.Result, to schema.Type, sorted []*Vector, row int) State {
	texts, doubles, booleans := sorted[0], sorted[1], sorted[2]
	switch {
	case value.Type == gjson.Null:
		return Null
	case value.Type == gjson.JSON:
		return doesNotCast
	case value.Type == gjson.String:
		texts.setText(row, value.Str)
		return stringState(value)
	case value.Type != gjson.Number:
		booleans.States[row], booleans.ints[row] = Valid, truth(value.Bool())
		return Valid
	case isWhole(value) && to.Kind != schema.Boolean:
		texts.setText(row, wholeText(value))
		return Valid
	case isWhole(value) && len(value.Raw) > shortPrecision:
		return unsureRange
	}
	doubles.States[row], doubles.floats[row] = Valid, value.Num
	// A double that lies halfway between two floats rounds by its spelling.
	halfway := to.Kind == schema.Float && math.Float64bits(value.Num)<<35 == 1<<63
	return unless(finite(value.Num) && !halfway, unsureRange)
}
