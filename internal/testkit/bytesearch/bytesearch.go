// Package bytesearch looks for a text in every version of every object, as an auditor would. It shares no code with the
// provider's own search, and knows nothing of columns or tables.
package bytesearch

import (
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
	"github.com/twmb/avro/ocf"

	"terraform.local/sneeze/internal/store"
)

// Objects reads all that a store has below a folder. An earlier version's name has its id after a space.
func Objects(t testing.TB, s store.Store, folder string) map[string][]byte {
	t.Helper()
	versions, err := s.Versions(t.Context(), folder)
	if err != nil {
		t.Fatal(err)
	}
	all := map[string][]byte{}
	for _, v := range versions {
		name := v.URL
		if !v.Current {
			name += " " + v.ID
		}
		if all[name], err = store.GetVersion(t.Context(), s, v, 1<<30); err != nil {
			t.Fatal(err)
		}
	}
	return all
}

// Find names the objects that hold a text: as it is, in a gzip stream at any offset, or once Avro or Parquet is decoded.
func Find(t testing.TB, objects map[string][]byte, text string) (names []string) {
	t.Helper()
	for _, name := range slices.Sorted(maps.Keys(objects)) {
		found, err := holds(objects[name], text)
		if err != nil {
			t.Fatalf("decoding %s: %v", name, err)
		}
		if found {
			names = append(names, name)
		}
	}
	return names
}

// WantFound fails unless each of some words is in the name of an object that holds the text.
func WantFound(t testing.TB, objects map[string][]byte, text string, words ...string) {
	t.Helper()
	found := strings.Join(Find(t, objects, text), "\n")
	for _, word := range words {
		if !strings.Contains(found, word) {
			t.Fatalf("%q is in no object with %q in its name, but in:\n%s", text, word, found)
		}
	}
}

// WantGone fails if any object holds the text.
func WantGone(t testing.TB, objects map[string][]byte, text string) {
	t.Helper()
	if found := Find(t, objects, text); len(found) > 0 {
		t.Fatalf("%q is still in:\n%s", text, strings.Join(found, "\n"))
	}
}

// searched has the result for each content and text, since a sweep meets the same ones hundreds of times.
var searched sync.Map

func holds(data []byte, text string) (bool, error) {
	key := [2]any{sha256.Sum256(data), text}
	if found, ok := searched.Load(key); ok {
		return found == true, nil
	}
	decoded, err := decode(data)
	if err != nil {
		return false, err
	}
	found := bytes.Contains(slices.Concat(data, decoded, inflate(data)), []byte(text))
	searched.Store(key, found)
	return found, nil
}

func decode(data []byte) ([]byte, error) {
	switch {
	case bytes.HasPrefix(data, []byte("Obj\x01")):
		return decodeAvro(data)
	case bytes.HasPrefix(data, []byte("PAR1")):
		return decodeParquet(data)
	}
	return nil, nil
}

func decodeAvro(data []byte) (text []byte, err error) {
	r, err := ocf.NewReader(bytes.NewReader(data))
	for err == nil {
		var record any
		if err = r.Decode(&record); err == nil {
			text = fmt.Appendf(text, "%s\n", record) // The verb spells bytes as text too.
		}
	}
	if errors.Is(err, io.EOF) {
		return text, r.Close()
	}
	return nil, err
}

func decodeParquet(data []byte) (text []byte, err error) {
	rows, err := pqarrow.ReadTable(context.Background(), bytes.NewReader(data), nil, pqarrow.ArrowReadProperties{}, memory.DefaultAllocator)
	if err != nil {
		return nil, err
	}
	defer rows.Release()
	for i := range int(rows.NumCols()) {
		for _, chunk := range rows.Column(i).Data().Chunks() {
			text = fmt.Appendln(text, chunk)
		}
	}
	return text, nil
}

// inflate gives as much as can be read of each gzip stream. Hudi's HFiles have one for each block.
func inflate(data []byte) (text []byte) {
	for {
		start := bytes.Index(data, []byte{0x1f, 0x8b, 8})
		if start < 0 {
			return text
		}
		if r, err := gzip.NewReader(bytes.NewReader(data[start:])); err == nil {
			inflated, _ := io.ReadAll(r) // What follows the stream is an error.
			text = append(text, inflated...)
		}
		data = data[start+1:]
	}
}
