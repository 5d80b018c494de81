package convert

import (
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"terraform.local/sneeze/internal/schema"
)

// typeOf also reads the types that only files have.
func typeOf(text string) schema.Type {
	if kind, ok := map[string]schema.Kind{"uint8": schema.TinyInt, "uint16": schema.SmallInt, "uint32": schema.Int, "uint64": schema.BigInt}[text]; ok {
		return schema.Type{Kind: kind, Unsigned: true}
	}
	return schema.ParseStored(text)
}

func caster(t testing.TB, from, to schema.Type) *Caster {
	t.Helper()
	c, err := New(from, to)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

// outcomes gives, for a value as text, the result as text or the reason that there is none.
type outcomes map[string]string

var spelledOut = []struct {
	from, to string
	outcomes
}{
	{"string", "int", outcomes{
		"010": "10", " +7\t": "7", "-0": "0", "7.000": "7", "7.": "7", "7E3": "7000", "1200e-2": "12", "-2147483648": "-2147483648",
		"2147483648": outOfRange, "1e40": outOfRange, "7.5": notWhole, "": blank, " ": blank, "1,000": hasComma, "1.000,5": hasComma,
		"0x10": notNumber, "1_000": notNumber, "1 000": notNumber, "--1": notNumber, ".": notNumber, "1e": notNumber, "1,": notNumber,
		"NaN": notNumber, "٣": notNumber, "1e10000": numberTooLong, strings.Repeat("0", 1101): numberTooLong,
	}},
	{"string", "decimal(5,2)", outcomes{".5": "0.50", "-15e-1": "-1.50", "999.990": "999.99", "1000": outOfRange, "0.005": tooManyPlaces}},
	{"string", "double", outcomes{
		"0.1": "0.1", "2": "2.0", "-0": "-0.0", "1E20": "1e+20", "5e-324": "5e-324", "0.10000000000000001": "0.1", "nan": "NaN", "-inf": "-Infinity",
		"9007199254740993": tooManyDigits, "0.10000000000000002000001": tooManyDigits, "1e309": outOfRange, "1e-400": outOfRange, "0x1p2": notNumber,
	}},
	{"string", "float", outcomes{"0.1": "0.1", "16777217": tooManyDigits, "0.123456789": tooManyDigits, "1e39": outOfRange}},
	{"string", "boolean", outcomes{" TRUE ": "true", "y": "true", "F": "false", "0": "false", "2": notBoolean, "": blank}},
	{"string", "date", outcomes{
		"2024-02-29": "2024-02-29", " 2024/3/4 ": "2024-03-04", "2024.03.04": "2024-03-04", "20240304": "2024-03-04",
		"1969-12-31T00:00:00Z": "1969-12-31", "2024-03-04 00:00:01": notMidnight, "2024-03-04T00:00:00+01:00": notMidnight,
		"03/04/2024": ambiguousDate, "24-03-04": ambiguousDate, "2023-02-29": noSuchTime, "0000-00-00": noSuchTime, "03042024": noSuchTime,
		"2024-03": notTime, "2024-03/04": notTime, "4 March 2024": notTime, "1709528767": notTime, "+9999999-01-01": outOfRange,
	}},
	{"string", "timestamp", outcomes{
		"2024-03-04": "2024-03-04 00:00:00", "2024-03-04T05:06": "2024-03-04 05:06:00", "20240304T050607Z": "2024-03-04 05:06:07",
		"2024-03-04 5:06:07,890": "2024-03-04 05:06:07.89", "1969-12-31 23:59:59.999999000": "1969-12-31 23:59:59.999999",
		"2024-03-04 05:06:07+05:30": "2024-03-03 23:36:07", "2024-03-04 05:06:07-08": "2024-03-04 13:06:07", "2024-03-04 05:06:07 UTC": "2024-03-04 05:06:07",
		"2024-03-04 05:06:07 +0100 CET": "2024-03-04 04:06:07", "2024-03-04T05:06:07+01:00[Europe/Paris]": "2024-03-04 04:06:07",
		"2024-03-04 05:06:07 CST": ambiguousZone, "2024-03-04 05:06:07.1234567": finerThanMicro, "2024-03-04 05:06 PM": notTime,
		"2024-03-04 05:06 +01:00 PM": notTime, "2024-03-04T": notTime, "2024-03-04 05:06:07.": notTime,
		"2024-03-04 24:00:00": noSuchTime, "2016-12-31 23:59:60": noSuchTime, "2024-03-04 05:06+19:00": noSuchTime,
		"+294247-01-10 04:00:54.775807": "+294247-01-10 04:00:54.775807", "+294247-01-10 04:00:54.775808": outOfRange,
	}},
	{"string", "varchar(3)", outcomes{"äöü": "äöü", "": "", " a ": " a ", "abcd": tooLong, "abc ": tooLong}},
	{"char(5)", "char(2)", outcomes{"äb   ": "äb", "abc  ": tooLong}},
	{"binary", "string", outcomes{"é": "é", "\xff": notUTF8}},
	{"int", "decimal(10,2)", outcomes{"5": "5.00", "-99999999": "-99999999.00", "2147483647": outOfRange}},
	{"int", "varchar(2)", outcomes{"-1": "-1", "-10": tooLong}},
	{"int", "boolean", outcomes{"0": "false", "1": "true", "-1": notZeroOrOne}},
	{"int", "float", outcomes{"16777216": "1.6777216e+07", "16777217": tooManyDigits}},
	{"bigint", "double", outcomes{"-9223372036854775808": "-9.223372036854776e+18", "9223372036854775807": tooManyDigits}},
	{"uint64", "bigint", outcomes{"9223372036854775807": "9223372036854775807", "18446744073709551615": outOfRange}},
	{"boolean", "decimal(2,2)", outcomes{"false": "0.00", "true": outOfRange}},
	{"decimal(4,0)", "string", outcomes{"-12": "-12"}},
	{"decimal(10,3)", "decimal(28,6)", outcomes{"1234567.891": "1234567.891000", "-0.001": "-0.001000"}},
	{"decimal(10,3)", "decimal(4,1)", outcomes{"-1.500": "-1.5", "1.550": tooManyPlaces, "1000": outOfRange}},
	{"decimal(38,30)", "double", outcomes{
		"0.1": "0.1", "0.000000000931322574615478515625": "9.313225746154785e-10", "0.10000000000000001": tooManyDigits,
	}},
	{"double", "float", outcomes{"0.5": "0.5", "NaN": "NaN", "Infinity": "Infinity", "0.1": tooManyDigits, "1e300": outOfRange, "1e-300": outOfRange}},
	{"float", "double", outcomes{"0.1": "0.10000000149011612"}},
	{"double", "bigint", outcomes{"-0.0": "0", "1e18": "1000000000000000000", "9223372036854775808": outOfRange, "0.5": notWhole, "NaN": notFinite}},
	{"double", "decimal(38,2)", outcomes{"0.1": "0.10", "1e23": "99999999999999991611392.00", "0.30000000000000004": tooManyPlaces, "-Infinity": notFinite}},
	{"date", "timestamp", outcomes{"0001-01-01": "0001-01-01 00:00:00", "+300000-01-01": outOfRange}},
	{"timestamp", "date", outcomes{"1960-01-02 00:00:00": "1960-01-02", "1960-01-02 00:00:00.000001": notMidnight}},
}

func TestSpelledOutValues(t *testing.T) {
	for _, tc := range spelledOut {
		for text, want := range tc.outcomes {
			got, err := Text(text, typeOf(tc.from), typeOf(tc.to))
			if err != nil {
				got = strings.TrimPrefix(err.Error(), "as "+tc.to+", the value ")
			}
			if got != want {
				t.Errorf("%s %.50q to %s: got %q, want %q", tc.from, text, tc.to, got, want)
			}
		}
	}
}

func TestStoredForms(t *testing.T) {
	date, _ := Parse("1969-12-30", typeOf("date"))
	narrow, _ := Parse("-1.5", typeOf("decimal(18,2)"))
	broad, _ := Parse("-1.5", typeOf("decimal(19,2)"))
	instant, _ := Parse("1969-12-31 23:59:59.25", typeOf("timestamp"))
	if !slices.Equal(date.Ints, []int64{-2}) || !slices.Equal(narrow.Ints, []int64{-150}) ||
		!slices.Equal(broad.Decimals, []int128{decimal128.FromI64(-150)}) || !slices.Equal(instant.Times, []Time{{-1, 250_000_000}}) {
		t.Errorf("got %v, %v, %v and %v", date, narrow, broad, instant)
	}
}

func TestFailuresLeaveZerosAndKeepTheirNeighbours(t *testing.T) {
	// The second value is beyond its own column's precision, as a careless writer can leave it.
	c := caster(t, typeOf("decimal(3,0)"), typeOf("decimal(5,2)"))
	out := Values{Ints: []int64{9, 9, 9, 9, 9}}
	failures := c.Cast(Values{Ints: []int64{1, math.MaxInt64, -999}}, &out)
	if !slices.Equal(out.Ints, []int64{100, 0, -99900}) || !slices.Equal(failures, []Failure{{Index: 1, Reason: outOfRange}}) {
		t.Errorf("got %v and %v", out.Ints, failures)
	}
}

func TestAColumnOfNullsMustHoldNoValue(t *testing.T) {
	var out Values
	c := caster(t, typeOf("void"), typeOf("string"))
	if failures := c.Cast(Values{Ints: []int64{1}}, &out); !slices.Equal(failures, []Failure{{Reason: notNull}}) || len(out.Bytes) != 1 {
		t.Errorf("got %v and %v", out, failures)
	}
}

func TestNewRefuses(t *testing.T) {
	for _, from := range []schema.Type{typeOf("date"), typeOf("array<int>"), {Kind: schema.Decimal, Precision: 76}, {Kind: schema.Decimal, Precision: 5, Scale: -1}} {
		if _, err := New(from, typeOf("int")); err == nil {
			t.Errorf("%s to int was accepted", from)
		}
	}
}

// FuzzText checks that any text that is accepted has a canonical spelling that means the same.
func FuzzText(f *testing.F) {
	for _, tc := range spelledOut {
		for text := range tc.outcomes {
			f.Add(text)
		}
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, to := range scalars {
			if once, err := Text(text, to, to); err == nil {
				if twice, err := Text(once, to, to); err != nil || twice != once {
					t.Errorf("%s %q is spelt %q, and then %q, %v", to, text, once, twice, err)
				}
			}
		}
	})
}

func BenchmarkWidenDecimal(b *testing.B) {
	in := Values{Ints: make([]int64, 8192)}
	for i := range in.Ints {
		in.Ints[i] = int64(i-4096) * 1_000_003
	}
	c := caster(b, typeOf("decimal(10,3)"), typeOf("decimal(28,6)"))
	var out Values
	b.ReportAllocs()
	for b.Loop() {
		c.Cast(in, &out)
	}
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*len(in.Ints)), "ns/value")
}
