// Package kvschema keeps the schemas that writers embed in a Parquet footer's key-value metadata in step with a
// rewrite. Readers trust them over the file's own schema, so a stale one gives wrong values with no error, while a
// missing one only loses refinements such as time zones.
package kvschema

import (
	"errors"
	"sync"

	"terraform.local/sneeze/internal/schema"
)

const (
	arrowKey   = "ARROW:schema"
	icebergKey = "iceberg.schema"
	// maxValue bounds the memory that one value can take. It leaves room for tens of thousands of columns.
	maxValue = 16 << 20
)

var (
	errMalformed   = errors.New("the value is malformed")
	errMismatch    = errors.New("the value does not describe the file's fields")
	errUnsupported = errors.New("the value's format cannot express the change")
)

// An updater returns a value as it should be after the edit of the file's root. Any error drops the key.
type updater func(value string, root edit) (string, error)

// updaterOf returns nil for a key that is not known to describe columns.
func updaterOf(key string) updater {
	switch key {
	case arrowKey:
		return updateArrow
	case "pandas":
		return inJSON(updatePandas)
	case "org.apache.spark.sql.parquet.row.metadata":
		return inJSON(updateSpark)
	case "parquet.avro.schema", "avro.schema":
		return updateAvro
	case icebergKey:
		return inJSON(updateIceberg)
	case "geo":
		return inJSON(updateGeo)
	case "huggingface":
		return inJSON(updateHuggingFace)
	case "r", "gdal:schema", "spatialpandas":
		return keepIfOnlyAdding
	case "parquet.proto.descriptor", "parquet.proto.class", "thrift.descriptor", "thrift.class", "pig.schema", "table_meta_yaml":
		return func(string, edit) (string, error) { return "", errUnsupported }
	}
	return nil
}

// keepIfOnlyAdding serves values that annotate some columns by name, and so stay true while those are untouched.
func keepIfOnlyAdding(value string, root edit) (string, error) {
	kept := 0
	for _, e := range root.inner {
		if e.source != schema.New && e.intact() && e.name == root.was[e.source] {
			kept++
		}
	}
	if kept != len(root.was) {
		return "", errUnsupported
	}
	return value, nil
}

// Update returns one key's value for the file that recipe makes from a file with the fields old. A key that does not
// describe columns comes back unchanged. One that does, but cannot be understood or updated, is not to be kept.
// It is safe for concurrent use.
func Update(key, value string, old schema.Fields, recipe schema.Recipe) (newValue string, keep bool) {
	update := updaterOf(key)
	if update == nil {
		return value, true
	}
	if recipe.RemovesIDs() && (key == arrowKey || key == icebergKey) { // These repeat the ids.
		return "", false
	}
	root, err := resolve(schema.StructOf(old...), schema.Step{Fields: recipe}, 0)
	if err != nil || len(recipe) == 0 {
		return "", false
	}
	if root.intact() {
		return value, true
	}
	if len(value) > maxValue {
		return "", false
	}
	q := question{key, value, string(root.fingerprint(nil))}
	a, ok := recent.get(q)
	if !ok {
		if updated, err := update(value, root); err == nil {
			a = answer{updated, true}
		}
		recent.put(q, a)
	}
	return a.value, a.keep
}

type question struct{ key, value, edits string }

type answer struct {
	value string
	keep  bool
}

// memo remembers answers, since most files of a table ask the same question. It starts afresh when it is full.
type memo struct {
	mu      sync.Mutex
	answers map[question]answer
	bytes   int
}

const memoBytes = 4 << 20

var recent memo

func (m *memo) get(q question) (answer, bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	a, ok := m.answers[q]
	return a, ok
}

func (m *memo) put(q question, a answer) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.answers == nil || m.bytes > memoBytes {
		m.answers, m.bytes = map[question]answer{}, 0
	}
	m.answers[q] = a
	m.bytes += len(q.value) + len(q.edits) + len(a.value)
}
