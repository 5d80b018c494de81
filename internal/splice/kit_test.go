package splice

import (
	"bytes"
	"errors"
	"reflect"
	"slices"
	"strings"
	"testing"

	"terraform.local/sneeze/internal/schema"
	"terraform.local/sneeze/internal/testkit/parquetkit"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// memorySink builds the new file, and notes the ranges that it is given.
type memorySink struct {
	bytes.Buffer
	from   []byte
	ranges []span
}

func (s *memorySink) CopyRange(offset, length int64) error {
	s.ranges = append(s.ranges, span{offset, length})
	_, err := s.Write(s.from[offset : offset+length])
	return err
}

func open(t testing.TB, data []byte) *File {
	t.Helper()
	f, err := Open(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		t.Fatal(err)
	}
	return f
}

// change says how to get to the columns in to. Fields are matched by name, and paths are the new ones.
type change struct {
	to      string
	renames map[string]string // From a path to the field's old name.
	fills   map[string]string
	nullOn  []string
	void    []string // Fields that are said to hold only nulls.
}

func (c change) recipe(old schema.Fields) schema.Recipe {
	return c.steps(old, must(parquetkit.Fields(c.to)), nil)
}

func (c change) steps(old, want schema.Fields, parent schema.Path) (recipe schema.Recipe) {
	for _, field := range want {
		at := parent.Child(field.Name)
		step := schema.Step{Name: field.Name, Source: old.Index(field.Name), Type: field.Type}
		if was, ok := c.renames[at.String()]; ok {
			step.Source = old.Index(was)
		}
		if step.Source == schema.New {
			c.fill(&step, at)
		} else {
			c.convert(&step, old[step.Source].Type, at)
		}
		recipe = append(recipe, step)
	}
	return recipe
}

func (c change) fill(step *schema.Step, at schema.Path) {
	if value, ok := c.fills[at.String()]; ok {
		step.Fill = &value
	}
	if inner := c.steps(nil, step.Type.Fields, at); step.Type.Kind == schema.Struct && slices.ContainsFunc(inner, fills) {
		step.Fields = inner
	}
}

func (c change) convert(step *schema.Step, from schema.Type, at schema.Path) {
	if slices.Contains(c.void, at.String()) {
		from = schema.Type{}
	} else if from.Kind == schema.Binary && step.Type.Kind != schema.Binary {
		from.Kind = schema.String
		step.Cast = &schema.Cast{From: from}
	}
	switch {
	case from.Equal(step.Type):
	case from.Nested():
		step.Fields = c.steps(from.Fields, step.Type.Fields, at)
	default:
		step.Cast = &schema.Cast{From: from, NullOnError: slices.Contains(c.nullOn, at.String())}
	}
}

// apply rewrites a file, and holds the outcome to Check and Verify.
func apply(t testing.TB, data []byte, recipe schema.Recipe) ([]byte, Result) {
	t.Helper()
	f, sink := open(t, data), &memorySink{from: data}
	result, err := f.Rewrite(t.Context(), recipe, "stamp", sink)
	if err != nil {
		t.Fatal(err)
	}
	if checked, err := f.Check(t.Context(), recipe); err != nil || !reflect.DeepEqual(checked, result) {
		t.Fatalf("Check gave %v, %v, and Rewrite %v", checked, err, result)
	}
	if err := f.Verify(recipe, open(t, sink.Bytes())); err != nil {
		t.Fatal(err)
	}
	return sink.Bytes(), result
}

func (c change) apply(t testing.TB, data []byte) []byte {
	t.Helper()
	written, _ := apply(t, data, c.recipe(open(t, data).Fields))
	return written
}

// wantSame compares two files as arrow-go reads them.
func wantSame(t testing.TB, got, want []byte) {
	t.Helper()
	fields, rows, err := parquetkit.Decode(got)
	if err != nil {
		t.Fatal(err)
	}
	wantFields, wantRows, err := parquetkit.Decode(want)
	if err != nil {
		t.Fatal(err)
	}
	if fields.String() != wantFields.String() || len(rows) != len(wantRows) {
		t.Fatalf("got %d rows of %s, want %d of %s", len(rows), fields, len(wantRows), wantFields)
	}
	for i := range rows {
		if !reflect.DeepEqual(rows[i], wantRows[i]) {
			t.Fatalf("row %d is %v, want %v", i, rows[i], wantRows[i])
		}
	}
}

// wantMemoryBack is for tests that do not run in parallel.
func wantMemoryBack(t testing.TB) {
	t.Helper()
	for i, b := range []*budget{footerMemory, windowMemory, dictionaryMemory, taskMemory, computeMemory} {
		if !b.free.TryAcquire(int64(b.size)) {
			t.Fatalf("part of budget %d was not given back", i)
		}
		b.free.Release(int64(b.size))
	}
}

func wantError(t testing.TB, err, kind error, text string) {
	t.Helper()
	if err == nil || kind != nil && !errors.Is(err, kind) || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want %v that says %q", err, kind, text)
	}
}
