package splice

import (
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"testing"

	"terraform.local/sneeze/internal/schema"
	"terraform.local/sneeze/internal/testkit/parquetkit"
)

// deriving keeps the first column, and computes another from any of the file's.
func deriving(old schema.Fields, declared, using string) schema.Recipe {
	c := &schema.Compute{Using: using, Type: must(schema.Parse(declared))}
	for i, f := range old {
		if !f.Type.Nested() {
			c.Inputs = append(c.Inputs, schema.Input{Path: schema.Path{f.Name}, Type: f.Type, Source: []int{i}})
		}
	}
	return schema.Recipe{{Name: old[0].Name}, {Name: "out", Source: schema.New, Type: c.Type, Compute: c}}
}

// The inputs' pages end at different rows, the texts outgrow their dictionaries, and the later leaves do not fit in memory.
func TestComputesMoreThanItHolds(t *testing.T) {
	const declared = "struct<a:string,parts:array<string>,b:string,n:bigint>"
	random := rand.NewChaCha8([32]byte{})
	var in, want []map[string]any
	for i := range 12_000 {
		noise := make([]byte, 400)
		_, _ = random.Read(noise)
		a, b := hex.EncodeToString(noise), fmt.Sprint(i%7)
		in = append(in, map[string]any{"id": i, "text": a + "," + b})
		want = append(want, map[string]any{"id": i, "out": map[string]any{"a": b, "parts": []any{a, b}, "b": a, "n": 2 * i}})
	}
	fields := must(parquetkit.Fields("id bigint, text string"))
	data := must(parquetkit.EncodeRows(fields, in))
	written, _ := apply(t, data, deriving(fields, declared, "ROW(split_part(text, ',', 2), split(text, ','), split_part(text, ',', 1), 2 * id)"))
	wantSame(t, written, must(parquetkit.EncodeRows(must(parquetkit.Fields("id bigint, out "+declared)), want)))
	wantMemoryBack(t)
}

func TestComputedChunksHaveExactStatistics(t *testing.T) {
	data := must(parquetkit.Encode("id int, s string", `[[1, "pear"], [2, null], [3, "apple"], [4, null], [5, null]]`, parquetkit.RowGroupSize(3)))
	written, _ := apply(t, data, deriving(open(t, data).Fields, "string", "upper(s)"))
	s := open(t, written).Statistics()[1]
	if got := fmt.Sprintf("%s %s %d %d", s.Min, s.Max, s.Nulls, s.Values); got != "APPLE PEAR 3 5" {
		t.Errorf("the statistics are %s", got)
	}
	written, _ = apply(t, data, deriving(open(t, data).Fields, "string", "substr(s, 5)"))
	if s = open(t, written).Statistics()[1]; len(s.Min) != 0 || string(s.Max) != "e" {
		t.Errorf("with an empty text, the bounds are %q and %q", s.Min, s.Max)
	}
}

func TestComputeDecodesOnlyItsInputs(t *testing.T) {
	data := must(parquetkit.Encode("id int, other string", `[[1, "a"], [2, "b"]]`))
	f := open(t, data)
	other := f.groups[0].chunks[1]
	clear(data[other.start:other.end()])
	recipe := deriving(f.Fields[:1], "int", "id + 1")
	written, _ := apply(t, data, recipe)
	wantSame(t, written, must(parquetkit.Encode("id int, out int", `[[1, 2], [2, 3]]`)))
	if got, want := f.CastBytes(recipe), f.groups[0].chunks[0].length; got != want {
		t.Errorf("a check would read %d bytes, want %d", got, want)
	}
	_, err := f.Rewrite(t.Context(), deriving(f.Fields, "string", "other"), "", &memorySink{from: data})
	wantError(t, err, ErrNotParquet, "column out")
	wantMemoryBack(t)
}

func TestComputeCountsFailuresOverRowGroups(t *testing.T) {
	data := must(parquetkit.Encode("id int", `[[1], [2], [0], [3], [0]]`, parquetkit.RowGroupSize(2)))
	f := open(t, data)
	var recipe schema.Recipe // It reaches a Spark worker as JSON.
	if err := json.Unmarshal(must(json.Marshal(deriving(f.Fields, "int", "6 / id"))), &recipe); err != nil {
		t.Fatal(err)
	}
	_, err := f.Rewrite(t.Context(), recipe, "", &memorySink{from: data})
	if failure := new(ValueError); !errors.As(err, &failure) || failure.Row != 3 || failure.Count != 2 {
		t.Errorf("got %v, want two failures from row 3 on", err)
	}
	wantMemoryBack(t)
}

func TestComputeRefusesDatesThatSparksOldCalendarShifts(t *testing.T) {
	data := must(parquetkit.Encode("id int, d date", `[[1, "1500-01-01"]]`, parquetkit.KeyValue("org.apache.spark.legacyDateTime", "")))
	f := open(t, data)
	_, err := f.Check(t.Context(), deriving(f.Fields, "bigint", "year(d)"))
	wantError(t, err, nil, "engines disagree")
	_, err = f.Check(t.Context(), deriving(f.Fields, "array<date>", "ARRAY[date_add('day', id, DATE '1400-01-01')]"))
	wantError(t, err, nil, "old calendar")
}

func TestComputeRefusesTextThatIsNotUTF8(t *testing.T) {
	for _, options := range [][]parquetkit.Option{nil, {parquetkit.NoDictionary()}} {
		rows := []map[string]any{{"id": 1, "s": []byte("a")}, {"id": 2, "s": []byte{0xFF}}}
		f := open(t, must(parquetkit.EncodeRows(must(parquetkit.Fields("id int, s binary")), rows, options...)))
		recipe := deriving(f.Fields, "string", "upper(s)")
		recipe[1].Compute.Inputs[1].Type = schema.Type{Kind: schema.String}
		_, err := f.Check(t.Context(), recipe)
		if failure := new(ValueError); !errors.As(err, &failure) || failure.Row != 2 || failure.Count != 1 {
			t.Errorf("got %v, want a failure in row 2", err)
		}
	}
}
