package expr

import (
	"fmt"
	"math"
	"strconv"
	"testing"
	"time"

	"terraform.local/sneeze/internal/convert"
	"terraform.local/sneeze/internal/schema"
)

// null stands for NULL among a column's values.
const null = "\x00null"

// sample is a column of edge values, written as text.
type sample struct {
	name, typ string
	values    []string
}

var samples = []sample{
	{"b", "boolean", []string{"true", "false", null}},
	{"i8", "tinyint", []string{"0", "1", "-1", "2", "3", "127", "-128", "45", null}},
	{"i16", "smallint", []string{"0", "1", "-2", "150", "-155", "32767", "-32768", null}},
	{"i", "int", []string{"0", "1", "-1", "2", "5", "-7", "12", "2147483647", "-2147483648", "16777217", "1250", null}},
	{"l", "bigint", []string{"0", "1", "-1", "3", "-15", "1700000000", "1700000000123", "-86401", "9007199254740993",
		"9223372036854775807", "-9223372036854775808", "1700000000123456000", null}},
	{"f", "float", []string{"0", "-0.0", "1.5", "-2.5", "0.1", "1.005", "16777216", "3.4e38", "1e-10", "123.456", "NaN", "-Infinity", null}},
	{"d", "double", []string{"0", "-0.0", "0.5", "-0.5", "2.5", "1.005", "2.675", "19.99", "-1234.5678", "0.30000000000000004",
		"0.49999999999999994", "1700000000.1235", "-1.0005", "1e15", "2e23", "1e300", "4.9e-324", "0.001", "1e7", "127.5",
		"2147483647.5", "NaN", "Infinity", null}},
	{"m", "decimal(10,2)", []string{"0", "1.5", "-2.5", "0.01", "-0.05", "19.99", "99999999.99", "-99999999.99", "127.5", "100", null}},
	{"q", "decimal(18,9)", []string{"0", "0.000000001", "-0.5", "3.141592654", "999999999.999999999", "123456789.123456789", null}},
	{"w", "decimal(38,10)", []string{"0", "1", "-0.0000000005", "2.5", "9999999999999999999999999999.9999999999",
		"-12345678901234567890.0123456789", "9223372036854775807.5", "0.3333333333", null}},
	{"s", "string", []string{"", " ", "a", "Ada@Example.COM", "a,b,,c", "  pad\t", "it's", "100%_x", "Straße İı ǅ ß", "日本語 テキスト",
		"a😀b", "x\ny", "end\n", "\u00a0nb\u2003", "aaa", "tel 555-0100", "٣4", "4142", "QUI=", "QUI", "a.b@c@d", "\x1fz\v", null}},
	{"n", "string", []string{"0", "-0", "7", "+7", "007", " 12 ", "\t3\n", "-129", "1.5", "2.345", "-.5", "5.", "1e3", "1E-2", "1e400", "1e",
		"1,000", "1_0", "0x1F", "1d", "NaN", "nan", "-Infinity", "inf", "9223372036854775808", "12345678901234567890.12345", "", "abc",
		"true", "F", " t", "yes", "1", "٣", ".", "-", "--1", "1 2", "\u20031", null}},
	{"dt", "string", []string{"2024-03-04", "2024-3-4", " 2024-02-29 ", "2023-02-29", "2024-13-01", "0001-01-01", "9999-12-31", "0000-00-00",
		"2024-03-04 05:06", "2024-03-04 05:06:07", "2024-03-04 5:6:7.8", "1969-12-31 23:59:59.9995", "2024-03-04 23:59:59.1234565",
		"2024-03-04 24:00:00", "2024-03-04 05:06:60", "2024-03-04T05:06:07", "2024-03-04T05:06:07.1239Z", "2024-03-04T00:30+01:00",
		"2024-03-04T05:06:07-0330", "2024-03-04 05:06:07 UTC", "2024-03-04 05", "04/03/2024", "4/3/24", "31/12/69", "20240304", "2024",
		"4 Mar 2024 12:06 AM", "04 MARCH 2024 01:06 pm", "4 sept 2024 13:06 PM", "2024-03-04t05:06:07z", "", "n/a", "2024/03/04",
		"2024-03-04 05:06:07.", "\t2024-03-04\n", "\u20032024-03-04", "\x012024-03-04", null}},
	{"j", "string", []string{`{"a":1,"b":"x"}`, `{"A":2,"B":"Y","c":[1,2,3]}`, `{"a":1.50,"b":2.0}`, `{"a":"12","b":true}`, `{"a":null}`,
		`{"a":-0,"b":-0.0}`, `{"a":1e2,"b":1E-7}`, `{"a":2.5,"b":12345678.9}`, `{"a":99999999999999999999,"b":0.30000000000000004}`,
		`{"a":{"a":7},"c":[null,"4",5.5]}`, `{"a":1,"a":2}`, `{"a":" 3 ","b":"\u00e9\n\ud83d\ude00"}`, `{"b":"\ud83d"}`, `{"a":false,"0":"z"}`,
		` { "c" : [ ] } `, `{}`, `[]`, `[1,"two"]`, `[[1],[2,3],null]`, `[{"a":1},{"a":2,"b":"q"}]`, `[1.5,true]`, `"text"`, `"1.25"`, `12`,
		`0.1`, `true`, `null`, ``, `not json`, `{"a":1`, `{"a":1} x`, `{'a':1}`, `[1,]`, `01`, `NaN`, `1e999`, "\"a\tb\"", null}},
	{"x", "binary", []string{"", "abc", "é", "\x01\x02", null}},
	{"dy", "date", []string{"1970-01-01", "2024-02-29", "2024-01-31", "2023-03-30", "1969-12-28", "2021-01-03", "2024-03-04", "1582-10-10",
		"0001-01-01", "9999-12-31", null}},
	{"ts", "timestamp", []string{"1970-01-01 00:00:00", "2024-02-29 12:00:00", "2024-03-04 05:06:07.891234", "2023-12-31 23:59:59.9995",
		"1969-12-31 23:59:59.4995", "2020-01-31 00:00:00.001", "2021-11-04 17:45:00.5", "1900-06-15 08:00:00.000001", null}},
}

const sampleRows = 80

// inRow steps through each column at its own pace, so that rows pair different values.
func (s sample) inRow(row int) string {
	n := len(s.values)
	return s.values[(row+row/n*len(s.name)+row/n*int(s.name[0]))%n]
}

func sampleOf(path schema.Path) (sample, bool) {
	for _, s := range samples {
		if path.Equal(schema.Path{s.name}) {
			return s, true
		}
	}
	return sample{}, false
}

func sampleScope(path schema.Path) (schema.Type, bool) {
	s, ok := sampleOf(path)
	return schema.ParseStored(s.typ), ok
}

// compileAsIs gives the program of an expression in its own type.
func compileAsIs(text string) (*Program, error) {
	e, err := Parse(text)
	if err != nil {
		return nil, err
	}
	c := &compiler{scope: sampleScope}
	root, err := c.expression(e.tree)
	if err != nil {
		return nil, err
	}
	return c.program(root, e.tree.Pos)
}

func runOnSamples(t testing.TB, p *Program) *Vector {
	t.Helper()
	for i, in := range p.Inputs {
		s, _ := sampleOf(in.Path)
		var all convert.Values
		levels := make([]uint32, sampleRows)
		for row := range levels {
			if s.inRow(row) == null {
				continue
			}
			v, err := convert.Parse(s.inRow(row), in.Type)
			if err != nil {
				t.Fatalf("the sample %q: %v", s.inRow(row), err)
			}
			levels[row] = 1
			all.Ints, all.Floats, all.Decimals = append(all.Ints, v.Ints...), append(all.Floats, v.Floats...), append(all.Decimals, v.Decimals...)
			all.Bytes, all.Times = append(all.Bytes, v.Bytes...), append(all.Times, v.Times...)
		}
		p.Input(i).Load(levels, 1, all, nil)
	}
	return p.Run(sampleRows)
}

// plain gives a row in the form that the readers of the test kit do.
func (v *Vector) plain(row int) any {
	switch kind := v.Type.Kind; {
	case v.States[row] != Valid:
		return nil
	case kind == schema.Boolean:
		return v.ints[row] != 0
	case kind == schema.Decimal:
		return string(appendDecimal(nil, v.decimals[row], v.Type.Scale))
	case kind == schema.Date:
		return timeOf(v.ints[row] * microsPerDay).Format(time.DateOnly)
	case kind == schema.Timestamp:
		return timeOf(v.ints[row]).Format(time.DateTime + ".999999")
	case floating(v.Type):
		return v.floats[row]
	case holdsBytes(v.Type):
		return string(v.bytes[row])
	case v.Type.Nested():
		return v.plainNested(row)
	}
	return v.ints[row]
}

func (v *Vector) plainNested(row int) any {
	object, list := map[string]any{}, []any{}
	if v.Type.Kind == schema.Struct {
		for i, f := range v.Type.Fields {
			if f.Name == "" {
				f.Name = strconv.Itoa(i)
			}
			object[f.Name] = v.Parts[i].plain(row)
		}
		return object
	}
	for at := v.Spans[row].Start; at < v.Spans[row].End; at++ {
		if v.Type.Kind == schema.Map {
			object[fmt.Sprint(v.Parts[0].plain(at))] = v.Parts[1].plain(at)
		}
		list = append(list, v.Parts[0].plain(at))
	}
	if v.Type.Kind == schema.Map {
		return object
	}
	return list
}

// show spells a value so that types, and the signs of zeros, differ.
func show(value any) string {
	if f, ok := value.(float64); ok && !math.IsNaN(f) {
		return strconv.FormatFloat(f, 'e', -1, 64)
	}
	return fmt.Sprintf("%#v", value)
}
