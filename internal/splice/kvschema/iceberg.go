package kvschema

import (
	"fmt"
	"slices"

	"terraform.local/sneeze/internal/schema"
)

var icebergScalars = map[schema.Kind]string{
	schema.Boolean: "boolean", schema.TinyInt: "int", schema.SmallInt: "int", schema.Int: "int", schema.BigInt: "long",
	schema.Float: "float", schema.Double: "double", schema.String: "string", schema.Varchar: "string", schema.Char: "string",
	schema.Binary: "binary", schema.Date: "date", schema.Timestamp: "timestamp",
}

var icebergNested = map[schema.Kind]string{schema.Struct: "struct", schema.Array: "list", schema.Map: "map"}

func updateIceberg(doc object, root edit) (any, error) {
	updated, err := icebergType(doc, root)
	if err != nil {
		return nil, err
	}
	// Only a required field can identify a row.
	t := as[object](updated)
	if ids, ok := t["identifier-field-ids"].([]any); ok && slices.ContainsFunc(ids, func(id any) bool { return !hasRequired(t, id) }) {
		delete(t, "identifier-field-ids")
	}
	return t, nil
}

func hasRequired(structType any, id any) bool {
	return slices.ContainsFunc(as[[]any](as[object](structType)["fields"]), func(field any) bool {
		f := as[object](field)
		return f["required"] == true && (fmt.Sprint(f["id"]) == fmt.Sprint(id) || hasRequired(f["type"], id))
	})
}

func icebergType(old any, e edit) (any, error) {
	switch {
	case e.intact():
		return old, nil
	case e.typ.Kind == schema.Decimal:
		return fmt.Sprintf("decimal(%d, %d)", e.typ.Precision, e.typ.Scale), nil
	case e.typ.Kind == schema.Timestamp && e.utc:
		return schema.Timestamptz, nil
	case icebergScalars[e.typ.Kind] != "":
		return icebergScalars[e.typ.Kind], nil
	case !e.typ.Nested():
		return nil, errUnsupported
	}
	t := copyOf(old)
	if e.fresh {
		t = object{"type": icebergNested[e.typ.Kind]}
	} else if t["type"] != icebergNested[e.typ.Kind] {
		return nil, errMismatch
	}
	var err error
	switch e.typ.Kind {
	case schema.Struct:
		t["fields"], err = eachPart(e, as[[]any](t["fields"]), nameOf, icebergField)
	case schema.Array:
		err = setIcebergPart(t, "element", "element-id", "element-required", e.inner[0])
	default:
		if err = setIcebergPart(t, "key", "key-id", "", e.inner[0]); err == nil {
			err = setIcebergPart(t, "value", "value-id", "value-required", e.inner[1])
		}
	}
	return t, err
}

func icebergField(old any, e edit) (any, error) {
	f := copyOf(old)
	f["name"] = e.name
	if !e.intact() {
		delete(f, "initial-default")
		delete(f, "write-default")
	}
	return f, setIcebergPart(f, "type", "id", "required", e)
}

// setIcebergPart edits a field, an element, a key or a value, which differ only in the names of their properties.
func setIcebergPart(o object, typeKey, idKey, requiredKey string, e edit) (err error) {
	if e.id != 0 {
		o[idKey] = e.id
	} else if o[idKey] == nil {
		return errUnsupported
	}
	if e.fresh && requiredKey != "" {
		o[requiredKey] = false
	}
	o[typeKey], err = icebergType(o[typeKey], e)
	return err
}
