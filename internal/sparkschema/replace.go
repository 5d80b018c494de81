package sparkschema

import "encoding/json"

// ReplaceField puts a field's JSON in the place of the named top-level field, and returns the new schema and the JSON
// that was there. That is empty if the schema has no such field.
func ReplaceField(text, name, field string) (replaced, old string, err error) {
	doc, fields, err := decode(text)
	i := fields.Index(name)
	if err != nil || i < 0 {
		return text, "", err
	}
	list := as[[]any](doc["fields"])
	old, err = encode(as[object](list[i]))
	if err != nil {
		return text, "", err
	}
	list[i] = json.RawMessage(field)
	replaced, err = encode(doc)
	return replaced, old, err
}
