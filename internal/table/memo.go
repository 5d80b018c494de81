package table

import (
	"sync"
	"sync/atomic"

	"terraform.local/sneeze/internal/store"
)

// maxMemoBytes bounds the stored size of the objects that a Memo has results for.
const maxMemoBytes = 32 << 20

// Memo keeps what has been decoded from versions of objects, for work that goes over them several times. The zero value is
// ready, for concurrent use too.
type Memo struct {
	results sync.Map
	bytes   atomic.Int64
}

// Remember calls decode unless it has done so for that version without an error. The result must not be changed.
func Remember[T any](m *Memo, o store.Object, decode func() (T, error)) (T, error) {
	known, _ := m.results.Load(o.Key())
	if result, ok := known.(T); ok {
		return result, nil
	}
	result, err := decode()
	if err == nil && m.bytes.Add(o.Size) <= maxMemoBytes {
		m.results.Store(o.Key(), result)
	}
	return result, err
}
