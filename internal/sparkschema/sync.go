package sparkschema

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"terraform.local/sneeze/internal/schema"
)

// Sync returns a schema with the fields of want, in its order. A field that stays, even under a new type, keeps its
// letter case, nullability and metadata, and timestamp_ntz stays so; a comment changes only where want has one. New
// fields are nullable. An empty json builds a new schema, and one that needs no change comes back as it was.
//
// renamed, which may be nil, is asked about each field that the old schema lacks, and gives its old name among the
// same siblings.
func Sync(json string, want schema.Fields, renamed func(newPath schema.Path) (oldName string, ok bool)) (string, error) {
	return SyncCase(json, want, renamed, func(schema.Path) bool { return false })
}

// SyncCase is Sync, but the fields that respelt picks take the letter case that they have in want.
func SyncCase(json string, want schema.Fields, renamed func(schema.Path) (string, bool), respelt func(schema.Path) bool) (string, error) {
	var old object
	var have schema.Fields
	var err error
	if strings.TrimSpace(json) != "" {
		if old, have, err = decode(json); err != nil {
			return "", err
		}
	}
	synced, err := syncer{renamed, respelt}.nested(old, schema.StructOf(have...), schema.StructOf(want...), nil)
	if err != nil {
		return "", err
	}
	if reflect.DeepEqual(synced, old) {
		return json, nil
	}
	return encode(synced)
}

func encode(doc object) (string, error) {
	var b strings.Builder
	out := json.NewEncoder(&b)
	out.SetEscapeHTML(false)
	err := out.Encode(doc)
	return strings.TrimSuffix(b.String(), "\n"), err
}

// ScalarName is Spark's name for a scalar type in a JSON schema, where a varchar or a char is a string.
func ScalarName(t schema.Type) (string, error) {
	if t.Unsigned {
		t = schema.Declarable(t)
	}
	switch {
	case t.Kind == schema.Opaque && schema.SameName(t.Raw, "timestamp_ntz"):
		return "timestamp_ntz", nil
	case t.Kind == schema.Opaque || t.Nested():
		return "", fmt.Errorf("the type %s has no name in Spark's JSON schema", t)
	case t.Integer():
		return [...]string{"byte", "short", "integer", "long"}[t.Kind-schema.TinyInt], nil
	case t.Text():
		return "string", nil
	}
	return t.String(), nil
}

type syncer struct {
	renamed func(schema.Path) (string, bool)
	respelt func(schema.Path) bool
}

// anyType makes the JSON for want out of old, which is nil or the JSON that was read as have.
func (s syncer) anyType(old any, have, want schema.Type, at schema.Path) (any, error) {
	isUDT := as[object](old)["type"] == "udt"
	switch {
	case old != nil && want.Kind == schema.Opaque:
		return old, nil
	case old != nil && have.Equal(want) && (isUDT || !want.Nested()):
		return old, nil
	case isUDT:
		// The class behind a user-defined type would not know the new layout.
		return s.anyType(as[object](old)["sqlType"], have, want, at)
	case want.Nested() && have.Kind == want.Kind:
		return s.nested(as[object](old), have, want, at)
	case want.Nested():
		return s.nested(nil, schema.Type{}, want, at)
	}
	name, err := ScalarName(want)
	if err != nil {
		return nil, fmt.Errorf("column %s: %w", at, err)
	}
	return name, nil
}

func (s syncer) nested(old object, have, want schema.Type, at schema.Path) (t object, err error) {
	t = object{"type": want.Kind.String()}
	parts := []string{"elementType"}
	switch want.Kind {
	case schema.Struct:
		maps.Copy(t, old)
		t["fields"], err = s.fields(as[[]any](old["fields"]), have.Fields, want.Fields, at)
		return t, err
	case schema.Array:
		t["containsNull"] = true
	default:
		t["valueContainsNull"], parts = true, []string{"keyType", "valueType"}
	}
	maps.Copy(t, old)
	for i, part := range want.Fields {
		var had schema.Type
		if old != nil {
			had = have.Fields[i].Type
		}
		if t[parts[i]], err = s.anyType(old[parts[i]], had, part.Type, at.Child(part.Name)); err != nil {
			return nil, err
		}
	}
	return t, nil
}

func (s syncer) fields(old []any, have, want schema.Fields, parent schema.Path) (_ []any, err error) {
	fields := make([]any, len(want))
	for n, w := range want {
		at := parent.Child(w.Name)
		f, had := object{"name": w.Name, "nullable": true, "metadata": object{}}, schema.Type{}
		if i := s.source(have, at); i >= 0 {
			f, had = maps.Clone(as[object](old[i])), have[i].Type
			if !schema.SameName(have[i].Name, w.Name) || s.respelt(at) {
				f["name"] = w.Name
			}
		}
		oldType := f["type"]
		if f["type"], err = s.anyType(oldType, had, w.Type, at); err != nil {
			return nil, err
		}
		retyped := !had.Equal(w.Type) && (oldType == nil || w.Type.Kind != schema.Opaque)
		syncMetadata(f, w, retyped, len(parent) == 0)
		fields[n] = f
	}
	return fields, nil
}

// source finds the old field that the one at a path continues, or returns -1.
func (s syncer) source(have schema.Fields, at schema.Path) int {
	if i := slices.IndexFunc(have, func(f schema.Field) bool { return f.Name == at.Name() }); i >= 0 {
		return i
	}
	i := have.Index(at.Name())
	if i < 0 && s.renamed != nil {
		if name, ok := s.renamed(at); ok {
			return have.Index(name)
		}
	}
	return i
}

func syncMetadata(f object, want schema.Field, retyped, isColumn bool) {
	metadata := object{}
	maps.Copy(metadata, as[object](f["metadata"]))
	if want.Comment != "" {
		metadata["comment"] = want.Comment
	}
	if retyped {
		delete(metadata, rawTypeKey)
		if !contains(want.Type, schema.String) {
			delete(metadata, "__COLLATIONS")
		}
		if isColumn && contains(want.Type, schema.Varchar, schema.Char) {
			metadata[rawTypeKey] = rawType(f["type"], want.Type)
		}
	}
	if len(metadata) > 0 || f["metadata"] != nil {
		f["metadata"] = metadata
	}
}

func contains(t schema.Type, kinds ...schema.Kind) bool {
	return slices.Contains(kinds, t.Kind) || slices.ContainsFunc(t.Fields, func(f schema.Field) bool { return contains(f.Type, kinds...) })
}

var plainName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)

// rawType spells a synced type in Spark's SQL, which takes the place of the JSON when Spark loads the table. So the
// letter case and the kind of timestamp come from the JSON.
func rawType(v any, t schema.Type) string {
	o := as[object](v)
	switch {
	case o["type"] == "udt":
		return rawType(o["sqlType"], t)
	case t.Kind == schema.Array:
		return "array<" + rawType(o["elementType"], t.Fields[0].Type) + ">"
	case t.Kind == schema.Map:
		return "map<" + rawType(o["keyType"], t.Fields[0].Type) + "," + rawType(o["valueType"], t.Fields[1].Type) + ">"
	case v == "timestamp_ntz":
		return "timestamp_ntz"
	case t.Unsigned:
		return schema.Declarable(t).String()
	case t.Kind != schema.Struct:
		return t.String()
	}
	parts := make([]string, len(t.Fields))
	for i, field := range as[[]any](o["fields"]) {
		name := as[string](as[object](field)["name"])
		if !plainName.MatchString(name) {
			name = "`" + strings.ReplaceAll(name, "`", "``") + "`"
		}
		parts[i] = name + ":" + rawType(as[object](field)["type"], t.Fields[i].Type)
	}
	return "struct<" + strings.Join(parts, ",") + ">"
}
