package schema_test

import (
	"reflect"
	"slices"
	"strings"
	"testing"

	"terraform.local/sneeze/internal/schema"
)

var spellings = map[string]string{
	"INTEGER": "int", " long ": "bigint", "Double \t Precision": "double", "REAL": "float", "bool": "boolean",
	"decimal": "decimal(10,0)", "NUMERIC(7)": "decimal(7,0)", "decimal ( 38 , 38 )": "decimal(38,38)",
	"varchar": "string", "VarChar(65535)": "varchar(65535)", "char(1)": "char(1)", "varbinary": "binary",
	"ARRAY < Map < STRING , array<short> > >":     "array<map<string,array<smallint>>>",
	"struct< City : STRING ,\n zip:decimal(5) >":  "struct<City:string,zip:decimal(5,0)>",
	"struct<first name:int,a.b:int,größe:int>":    "struct<`first name`:int,a.b:int,größe:int>",
	"struct<`a:b`:int,`tick``s`:int,`plain`:int>": "struct<`a:b`:int,`tick``s`:int,plain:int>",
	"struct<`\u00a0a`:int,`b\v`:int>":             "struct<`\u00a0a`:int,`b\v`:int>",
	"struct<int:int,struct:struct<date:date>>":    "struct<int:int,struct:struct<date:date>>",
}

func nest(depth int) string {
	return strings.Repeat("array<", depth) + "int" + strings.Repeat(">", depth)
}

func TestParse(t *testing.T) {
	for text, want := range spellings {
		if got, err := schema.Parse(text); err != nil || got.String() != want {
			t.Errorf("Parse(%q) = %q, %v; want %q", text, got, err, want)
		}
	}
	if got, err := schema.Parse(nest(schema.MaxDepth)); err != nil || got.String() != nest(schema.MaxDepth) {
		t.Errorf("a type at the limit of nesting gave %v", err)
	}
}

func TestParseRefuses(t *testing.T) {
	for text, want := range map[string]string{
		"": "expected a type", "text": "not a Hive type", "void": "not a Hive type", "int(11)": "the end of the type",
		"decimal(0)": "precision is 1 to 38", "decimal(39,0)": "precision is 1 to 38", "decimal(3,4)": "its scale",
		"decimal(5,-1)": "a whole number", "decimal(1,1,1)": `")"`, "decimal(99999999999999999999)": "a whole number",
		"varchar(0)": "1 to 65535", "char": "1 to 255", "char(256)": "1 to 255",
		"array": `"<"`, "array<int": `">"`, "array<int,int>": "one type", "map<int>": "a value type", "map<array<int>,int>": "not nested",
		"struct<>": "a name", "struct<a int>": `":"`, "struct<a:int,>": "a name", "struct<`a:int>": "never closed",
		"struct<a:int,A:int>": "twice", "struct<σ:int,ς:int>": "twice", "struct<é:é>": "not a Hive type", "struct<é:int": "character 13",
		nest(schema.MaxDepth + 1): "100 levels", strings.Repeat(" ", schema.MaxTypeLength) + "int": "the limit is 131072",
	} {
		if _, err := schema.Parse(text); err == nil || !strings.Contains(err.Error(), want) || len(err.Error()) > 400 {
			t.Errorf("Parse(%.40q) gave %v; want a short error with %q", text, err, want)
		}
	}
}

func TestParseStored(t *testing.T) {
	for text, want := range map[string]schema.Type{
		"INT":                   {Kind: schema.Int},
		" Void ":                {Kind: schema.Void},
		"uniontype<int,string>": {Kind: schema.Opaque, Raw: "uniontype<int,string>"},
	} {
		if got := schema.ParseStored(text); !reflect.DeepEqual(got, want) {
			t.Errorf("ParseStored(%q) = %#v", text, got)
		}
	}
}

var paths = map[string]schema.Path{
	"a": {"a"}, " items . element.SKU ": {"items", "element", "SKU"}, "`a.b`.c": {"a.b", "c"},
	"`a``b`": {"a`b"}, "first name.x": {"first name", "x"}, "` a`": {" a"},
}

func TestParsePath(t *testing.T) {
	for text, want := range paths {
		if got, err := schema.ParsePath(text); err != nil || !slices.Equal(got, want) {
			t.Errorf("ParsePath(%q) = %q, %v; want %q", text, got, err, want)
		}
	}
	for text, want := range map[string]string{
		"": "a name", "a.": "a name", "a..b": "a name", "``": "a name", "`a": "never closed", "`a`b": "a dot",
		strings.Repeat("a.", schema.MaxDepth+1) + "a": "100 levels",
	} {
		if _, err := schema.ParsePath(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("ParsePath(%.40q) gave %v; want %q", text, err, want)
		}
	}
}

// FuzzParse checks that whatever parses, as a type or as a path, is printed so that it reads back identically.
func FuzzParse(f *testing.F) {
	for text := range spellings {
		f.Add(text)
	}
	for text := range paths {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		// Quoting can take a type that was near the limit of length past it.
		if typ, err := schema.Parse(text); err == nil && len(typ.String()) <= schema.MaxTypeLength {
			if again, err := schema.Parse(typ.String()); err != nil || !reflect.DeepEqual(again, typ) {
				t.Errorf("the type %q prints as %q, which reads as %q, %v", text, typ, again, err)
			}
		}
		if path, err := schema.ParsePath(text); err == nil {
			if again, err := schema.ParsePath(path.String()); err != nil || !slices.Equal(again, path) {
				t.Errorf("the path %q prints as %q, which reads as %q, %v", text, path, again, err)
			}
		}
	})
}

func TestIcebergsTypesAreDeclaredInEachOfTheirSpellings(t *testing.T) {
	for text, want := range map[string]string{
		"Timestamp  WITH time zone": "timestamptz", "timestamp (6) with time zone": "timestamptz", "timestamp": "timestamp",
		"fixed[3]": "fixed(3)", "struct<time: FIXED [ 3 ],uuid:array<timestamp(6) with time zone>>": "struct<time:fixed(3),uuid:array<timestamptz>>",
	} {
		if got, err := schema.ParseDeclared(text); err != nil || got.Declaration() != want {
			t.Errorf("ParseDeclared(%q) = %q, %v; want %q", text, got.Declaration(), err, want)
		}
	}
	for text, want := range map[string]string{
		"guid": "timestamptz, time, uuid, fixed(16)", "timestamp(3) with time zone": "microseconds", "fixed[3)": "needs a length",
		"fixed[0]": "needs a length", "fixed": "needs a length", "time with time zone": "the end of the type",
	} {
		if _, err := schema.ParseDeclared(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("ParseDeclared(%q) gave %v, want %q", text, err, want)
		}
	}
}
