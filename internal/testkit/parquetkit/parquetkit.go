// Package parquetkit writes and reads small Parquet files for tests and the demo. It goes through arrow-go's
// pqarrow and shares no code with the splice, so each can check the other.
//
// Values come out in these plain forms, which compare with reflect.DeepEqual:
//
//	null            nil
//	boolean         bool
//	integers        int64 (uint64 only above the range of int64)
//	float, double   float64; a float is widened exactly, so 1.1 is float64(float32(1.1))
//	decimal         "12.50", with as many places as its scale
//	text, binary    string
//	date            "2024-01-02"
//	timestamp       "2024-01-02 03:04:05.123456" in UTC, with the fraction's trailing zeros cut
//	array           []any
//	struct          map[string]any, by lower-cased field name
//	map             map[string]any, by the text of the key's plain form
//
// They go in as the same forms. Any Go number or numeral also serves for a number ("NaN" and "-Inf" too), a count
// of days for a date, and a count of the timestamp's unit for a timestamp. A value that does not fit its type exactly
// is an error, except that floats round.
package parquetkit

import (
	"fmt"
	"strings"

	"terraform.local/sneeze/internal/schema"
)

const timestampLayout = "2006-01-02 15:04:05.999999999"

// fileOnlyTypes are found in files but cannot be declared, so schema.Parse refuses them.
var fileOnlyTypes = map[string]schema.Type{
	"void":   {Kind: schema.Void},
	"uint8":  {Kind: schema.TinyInt, Unsigned: true},
	"uint16": {Kind: schema.SmallInt, Unsigned: true},
	"uint32": {Kind: schema.Int, Unsigned: true},
	"uint64": {Kind: schema.BigInt, Unsigned: true},
}

// Fields reads a list such as "id bigint, address struct<city:string>". Backticks quote a name. Beside Hive's types,
// a column can be void or uint8 to uint64.
func Fields(columns string) (schema.Fields, error) {
	if strings.TrimSpace(columns) == "" {
		return nil, nil
	}
	var fields schema.Fields
	for _, column := range splitOutside(columns, ",") {
		column = strings.TrimSpace(column)
		name := splitOutside(column, " \t\n")[0]
		text := strings.TrimSpace(column[len(name):])
		t, ok := fileOnlyTypes[text]
		if !ok {
			var err error
			if t, err = schema.ParseDeclared(text); err != nil {
				return nil, fmt.Errorf("column %q: %w", name, err)
			}
		}
		fields = append(fields, schema.Field{Name: unquote(name), Type: t})
	}
	return fields, nil
}

// splitOutside splits text at the separators that are not in brackets or backticks.
func splitOutside(text, separators string) []string {
	var parts []string
	start, depth, quoted := 0, 0, false
	for i, c := range text {
		switch {
		case c == '`':
			quoted = !quoted
		case quoted:
		case c == '<' || c == '(':
			depth++
		case c == '>' || c == ')':
			depth--
		case depth == 0 && strings.ContainsRune(separators, c):
			parts, start = append(parts, text[start:i]), i+1
		}
	}
	return append(parts, text[start:])
}

func unquote(name string) string {
	if len(name) < 2 || name[0] != '`' || name[len(name)-1] != '`' {
		return name
	}
	return strings.ReplaceAll(name[1:len(name)-1], "``", "`")
}
