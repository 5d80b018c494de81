package avroedit

import (
	"encoding/json"
	"fmt"
	"maps"
	"strings"
)

// partsKey is the member of a definition that holds its parts.
var partsKey = map[string]string{"array": "items", "map": "values", "record": "fields"}

// JSON writes the schema. Each named type is defined at its first use, and types that have come to share a name are
// told apart by a number.
func (t *Type) JSON() (string, error) {
	w := writer{names: map[*Type]string{}, uses: map[string]int{}}
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(w.write(t))
	return strings.TrimSuffix(text.String(), "\n"), err
}

type writer struct {
	names map[*Type]string // Of the types that have been defined.
	uses  map[string]int
}

func (w writer) write(t *Type) any {
	if name, defined := w.names[t]; defined {
		return name
	}
	definition := maps.Clone(t.Definition)
	if t.Name != "" {
		definition["namespace"], definition["name"] = splitName(w.chooseName(t))
	}
	parts := make([]any, len(t.Parts))
	for i, part := range t.Parts {
		parts[i] = w.write(part.Type)
		if part.Field != nil {
			field := maps.Clone(part.Field)
			field["type"] = parts[i]
			parts[i] = field
		}
	}
	switch key := partsKey[t.Kind()]; {
	case t.Definition == nil:
		return parts
	case t.Kind() == "record":
		definition[key] = parts
	case key != "":
		definition[key] = parts[0]
	case len(definition) == 1:
		return t.Kind()
	}
	return definition
}

func (w writer) chooseName(t *Type) string {
	name := t.Name
	for w.uses[name] > 0 {
		w.uses[t.Name]++
		name = fmt.Sprintf("%s_%d", t.Name, w.uses[t.Name])
	}
	w.uses[name] = 1
	w.names[t] = name
	return name
}
