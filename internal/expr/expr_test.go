package expr

import (
	"errors"
	"math"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"

	"terraform.local/sneeze/internal/schema"
)

func compileFor(text, declared string) (*Program, error) {
	e, err := Parse(text)
	if err != nil {
		return nil, err
	}
	return e.Compile(sampleScope, schema.ParseStored(declared))
}

func TestValues(t *testing.T) {
	for _, c := range []struct{ text, declared, want string }{
		{"7 / 2 + -7 % 3", "int", "2"},
		{"0.1 + 0.2", "decimal(3,2)", `"0.30"`},
		{"1 + 2 * 3 - 4", "bigint", "3"},
		{"CAST(NULL AS integer) + 1", "int", "<nil>"},
		{"2147483647 + 1", "bigint", outOfRange.Reason()},
		{"FALSE AND 1 / 0 = 1", "boolean", "false"},
		{"try(1 / 0)", "int", "<nil>"},
		{"CASE WHEN 1 = 1 THEN 5 ELSE 1 / 0 END", "int", "5"},
		{"CAST(round(2.675e0, 2) AS decimal(5,2))", "decimal(5,2)", `"2.68"`},
		{"1.25", "decimal(3,1)", doesNotFit.Reason()},
		{"300", "tinyint", doesNotFit.Reason()},
		{"'héé'", "varchar(3)", `"héé"`},
		{"'four'", "varchar(3)", doesNotFit.Reason()},
		{"LOWER ( Split_Part('Ada@Example.COM', '@', 2) ) -- a comment", "string", `"example.com"`},
		{"from_unixtime(1700000000)", "timestamp", `"2023-11-14 22:13:20"`},
		{"from_iso8601_timestamp('2024-03-04T00:30+01:00') AT TIME ZONE 'UTC'", "timestamp", `"2024-03-03 23:30:00"`},
		{"to_hex(md5(to_utf8('abc')))", "char(32)", `"900150983CD24FB0D6963F7D28E17F72"`},
		{`CAST(json_parse('{"A": 1, "l": [2, null]}') AS ROW(a integer, l array(bigint)))`, "struct<a:bigint,l:array<int>>",
			`map[string]interface {}{"a":1, "l":[]interface {}{2, interface {}(nil)}}`},
	} {
		got := ""
		p, err := compileFor(c.text, c.declared)
		if err != nil {
			got = err.Error()
		} else if result := p.Run(1); result.States[0].Failed() {
			got = result.States[0].Reason()
		} else {
			got = show(result.plain(0))
		}
		if got != c.want {
			t.Errorf("%s gives %s, want %s", c.text, got, c.want)
		}
	}
}

func TestRefusals(t *testing.T) {
	for text, want := range map[string]string{
		"":                    "at character 1: the expression ends too early",
		"lower(s":             "ends too early",
		"s 'secret' 'secret'": "a text is not expected here",
		"'secret":             "a quote is never closed",
		"`s`":                 "double quotes",
		"s ||\n  soundex(s)":  "at line 2, character 3: the function soundex is not supported",
		"CAST(FALSE OR FALSE AND 1 / 0 = 1 AS varchar)": "may or may not evaluate",
		"now()":                         "now varies between runs",
		"current_date":                  "current_date varies between runs",
		"(SELECT 1)":                    "SELECT is not supported",
		"s || nope":                     "at character 6: the table has no nope",
		"lower(i)":                      "lower(integer) is not supported; the form is lower(text)",
		"s + 1":                         "at character 3: varchar + integer is not supported",
		"i":                             "gives integer, and the declared type is string: write CAST(... AS varchar)",
		"sha256(to_utf8(s))":            "to_hex",
		"CAST(i AS string)":             "the type string is written varchar",
		"CAST(ts AS varchar)":           "use date_format",
		"CAST(j AS ROW(a integer))":     "json_parse",
		"regexp_extract(s, '(?=a)')":    "look-around",
		"regexp_extract(s, s)":          "the pattern must be a literal",
		"regexp_replace(s, 'a*')":       "can match nothing",
		"date_format(ts, 'yyyy-MM')":    "no specifier",
		"from_iso8601_timestamp(dt)":    "AT TIME ZONE 'UTC'",
		"ts AT TIME ZONE 'Europe/Oslo'": "the only zone is 'UTC'",
		"1x":                            "not written like",

		strings.Repeat("(", MaxNesting+1) + "s" + strings.Repeat(")", MaxNesting+1): "nested more than 40",
		"CAST(s AS " + strings.Repeat("array<", 100):                                "nested more than 40",
		"s" + strings.Repeat(" ", MaxLength):                                        "the limit is 16384",
		"s" + strings.Repeat("||s", MaxOperations):                                  "more than 1000 operations",
	} {
		_, err := compileFor(text, "string")
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%.60q gives %v, want an error that says %q", text, err, want)
		}
	}
}

func TestCanonicalKeepsOnlyTheCaseOfTexts(t *testing.T) {
	canonical := func(text string) string {
		e, err := Parse(text)
		if err != nil {
			t.Fatal(err)
		}
		return e.Canonical
	}
	if want := canonical("lower(s) || 'a'"); canonical("LOWER( S )||'a' -- why\n") != want || canonical("lower(s) || 'A'") == want {
		t.Error("spacing and the case of words must not count, and the case of a text must")
	}
}

// FuzzParse also checks and runs whatever parses.
func FuzzParse(f *testing.F) {
	for _, text := range generate(2, 300) {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		p, err := compileAsIs(text)
		if err != nil {
			if !errors.As(err, new(*Error)) {
				t.Fatalf("the error has no place: %v", err)
			}
			return
		}
		result := runOnSamples(t, p)
		for row, state := range result.States {
			if state.Failed() && state.Reason() == "" {
				t.Fatalf("row %d fails with no reason", row)
			}
			result.plain(row)
		}
	})
}

func TestADoubleRoundsAsItsSpellingDoes(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	for range 50_000 {
		to := decimalOf(schema.MaxPrecision, random.IntN(25))
		nearHalf := float64(random.Int64N(int64(math.Pow10(random.IntN(14))))) + 0.5 + (random.Float64()-0.5)/math.Pow10(random.IntN(18))
		f := nearHalf / math.Pow10(to.Scale)
		want, _ := textToDecimal(strconv.AppendFloat(nil, f, 'e', -1, 64), to)
		if got, state := floatToDecimal(f, &doubleType, &to); state != Valid || got != want {
			t.Fatalf("%v as %s is %v (%d), want %v", f, to, got, state, want)
		}
	}
}
