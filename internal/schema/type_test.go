package schema_test

import (
	"testing"

	"terraform.local/sneeze/internal/schema"
)

// typeOf also reads the types that only files have.
func typeOf(text string) schema.Type {
	if kind, ok := map[string]schema.Kind{"uint8": schema.TinyInt, "uint16": schema.SmallInt, "uint32": schema.Int, "uint64": schema.BigInt}[text]; ok {
		return schema.Type{Kind: kind, Unsigned: true}
	}
	return schema.ParseStored(text)
}

func TestFind(t *testing.T) {
	fields := typeOf("struct<Items:array<struct<sku:string>>,attrs:map<int,struct<x:date>>>").Fields
	for _, tc := range []struct {
		path schema.Path
		want string
	}{
		{schema.Path{"items", "ELEMENT", "sku"}, "string"},
		{schema.Path{"attrs", "key"}, "int"},
		{schema.Path{"attrs", "value", "x"}, "date"},
		{schema.Path{"items", "sku"}, ""},
		{schema.Path{"attrs", "key", "x"}, ""},
		{nil, ""},
	} {
		if f, ok := fields.Find(tc.path); ok != (tc.want != "") || ok && f.Type.String() != tc.want {
			t.Errorf("Find(%s) = %s, %t; want %q", tc.path, f.Type, ok, tc.want)
		}
	}
}

func TestPaths(t *testing.T) {
	parent := append(make(schema.Path, 0, 4), "a")
	b, c := parent.Child("b"), parent.Child("c.d")
	if b.String() != "a.b" || c.String() != "a.`c.d`" {
		t.Errorf("two children of one path are %s and %s", b, c)
	}
	if !b.Within(schema.Path{"A"}) || !b.Within(b) || b.Within(c) || parent.Within(b) {
		t.Error("a path is within itself and its ancestors, in any case, and nothing else")
	}
}

func TestClassify(t *testing.T) {
	for want, pairs := range map[schema.Conversion][][2]string{
		schema.Same: {{"int", "integer"}, {"struct<A:int>", "struct<a:int>"}, {"time", "time"}},
		schema.Widening: {
			{"tinyint", "bigint"}, {"uint8", "smallint"}, {"uint32", "bigint"}, {"uint64", "decimal(20,0)"},
			{"int", "decimal(12,2)"}, {"bigint", "decimal(19,0)"}, {"smallint", "float"}, {"int", "double"}, {"float", "double"},
			{"decimal(10,3)", "decimal(28,6)"}, {"date", "timestamp"}, {"time", "string"}, {"boolean", "string"}, {"timestamp", "string"},
			{"varchar(3)", "varchar(4)"}, {"char(3)", "varchar(3)"}, {"varchar(3)", "string"}, {"string", "binary"},
			{"void", "date"}, {"void", "array<int>"},
		},
		schema.Narrowing: {
			{"bigint", "int"}, {"uint32", "int"}, {"uint64", "decimal(19,0)"}, {"int", "decimal(11,2)"}, {"int", "float"}, {"bigint", "double"},
			{"double", "float"}, {"decimal(10,3)", "decimal(10,4)"}, {"decimal(10,3)", "decimal(20,2)"}, {"decimal(3,0)", "int"},
			{"timestamp", "date"}, {"string", "int"}, {"binary", "string"}, {"string", "varchar(65535)"}, {"varchar(3)", "char(3)"},
			{"int", "boolean"}, {"boolean", "int"}, {"int", "varchar(20)"},
		},
		schema.Impossible: {
			{"int", "date"}, {"timestamp", "bigint"}, {"int", "binary"}, {"binary", "int"}, {"array<int>", "string"}, {"string", "array<string>"},
			{"array<int>", "array<bigint>"}, {"time", "bigint"}, {"interval", "string"}, {"string", "time"}, {"int", "void"},
		},
	} {
		for _, pair := range pairs {
			if got := schema.Classify(typeOf(pair[0]), typeOf(pair[1])); got != want {
				t.Errorf("%s to %s is conversion %d; want %d", pair[0], pair[1], got, want)
			}
		}
	}
}

func TestJoin(t *testing.T) {
	for _, tc := range [][3]string{
		{"int", "int", "int"}, {"void", "date", "date"}, {"int", "bigint", "bigint"}, {"uint32", "int", "bigint"},
		{"uint64", "bigint", "decimal(20,0)"}, {"uint8", "decimal(3,0)", "decimal(3,0)"}, {"uint16", "float", "float"}, {"uint32", "double", "double"},
		{"uint32", "decimal(4,2)", "decimal(12,2)"}, {"uint8", "uint16", "int"},
		{"int", "decimal(4,2)", "decimal(12,2)"}, {"decimal(10,3)", "decimal(9,6)", "decimal(13,6)"},
		{"smallint", "float", "float"}, {"int", "float", "double"}, {"date", "timestamp", "timestamp"},
		{"char(5)", "varchar(3)", "varchar(5)"}, {"int", "string", "string"}, {"int", "varchar(3)", "string"}, {"string", "binary", "binary"},
		{"bigint", "double", ""}, {"decimal(38,0)", "decimal(2,1)", ""}, {"int", "date", ""}, {"boolean", "int", ""}, {"time", "int", ""},
	} {
		for _, pair := range [][2]string{{tc[0], tc[1]}, {tc[1], tc[0]}} {
			if got, ok := schema.Join(typeOf(pair[0]), typeOf(pair[1])); ok != (tc[2] != "") || ok && got.String() != tc[2] {
				t.Errorf("Join(%s, %s) = %s, %t; want %q", pair[0], pair[1], got, ok, tc[2])
			}
		}
	}
}

func TestDeclarable(t *testing.T) {
	for from, want := range map[string]string{"void": "string", "uint8": "smallint", "uint32": "bigint", "uint64": "decimal(20,0)", "date": "date"} {
		if got := schema.Declarable(typeOf(from)); got.String() != want {
			t.Errorf("Declarable(%s) = %s; want %s", from, got, want)
		}
	}
}
