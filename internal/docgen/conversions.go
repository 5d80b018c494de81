package main

import (
	"slices"
	"strings"

	"terraform.local/sneeze/internal/convert"
	"terraform.local/sneeze/internal/schema"
	"terraform.local/sneeze/internal/sqltype"
)

var _ = register(page{
	name:        "conversions",
	title:       "Type conversions",
	description: "Which types convert to which, which values convert, and how database types map to lake types.",
	write: func(m *markdown) {
		writeGrid(m)
		writeRules(m)
		writeStoredTypes(m)
		writeOldCalendar(m)
		writeSpellings(m)
		writeSQLTypes(m)
	},
})

// samples holds every scalar kind, with parameters that between them reach each conversion that the kind can have.
var samples = [][]string{
	{"boolean"}, {"tinyint"}, {"smallint"}, {"int"}, {"bigint"}, {"float"}, {"double"},
	{"decimal(2,1)", "decimal(38,6)"}, {"string"}, {"varchar(2)", "varchar(9)"}, {"char(2)", "char(9)"},
	{"binary"}, {"date"}, {"timestamp"},
}

func kindOf(sample []string) string { return schema.ParseStored(sample[0]).Kind.String() }

// eachPair visits the pairs of different types that two samples give.
func eachPair(froms, tos []string, visit func(from, to schema.Type)) {
	for _, from := range froms {
		for _, to := range tos {
			if from != to {
				visit(schema.ParseStored(from), schema.ParseStored(to))
			}
		}
	}
}

func writeGrid(m *markdown) {
	m.block(`A value converts exactly or not at all: nothing is rounded, cut short or wrapped around.

- **W**, a widening: every value fits and can be got back. It needs no consent.
- **N**, a narrowing: it needs a ` + "`backup`" + ` block. One value that does not convert stops the change, unless its path is in
  ` + "`null_on_cast_error`" + `, which makes such values null.
- **W/N**: it depends on the precision or the length.
- An empty cell is refused.`)
	marks := map[schema.Conversion]string{schema.Widening: "W", schema.Narrowing: "N"}
	header := []string{"From (down), to (across)"}
	var rows [][]string
	for i, from := range samples {
		header = append(header, kindOf(from))
		row := []string{"**" + kindOf(from) + "**"}
		for j, to := range samples {
			var found []string
			eachPair(from, to, func(from, to schema.Type) { found = append(found, marks[schema.Classify(from, to)]) })
			if i == j && found == nil {
				found = []string{"="}
			}
			slices.Sort(found)
			slices.Reverse(found)
			row = append(row, strings.Join(slices.Compact(found), "/"))
		}
		rows = append(rows, row)
	}
	m.table(header, rows)
	m.block("An integer or a decimal widens to a decimal with no fewer digits on either side of the point. `tinyint` has 3 digits,\n"+
		"`smallint` 5, `int` 10 and `bigint` 19. A `varchar` or a `char` widens to one that is no shorter.",
		"Nulls stay null, and a column that holds only nulls widens to any type. An unsigned integer in a file widens to the next\n"+
			"larger integer, and a 64-bit one to `decimal(20,0)`. Arrays, maps and structs convert part by part, and never to or from a\nscalar.")
}

// writeRules gives a row to each rule for a target, naming the sources that share it.
func writeRules(m *markdown) {
	m.block("## Which values convert")
	var rows [][]string
	for _, to := range samples {
		var rules []string
		sources := map[string][]string{}
		for _, from := range samples {
			if rule := ruleOf(from, to); rule != "" {
				if sources[rule] == nil {
					rules = append(rules, rule)
				}
				sources[rule] = append(sources[rule], kindOf(from))
			}
		}
		for _, rule := range rules {
			rows = append(rows, []string{kindOf(to), strings.Join(sources[rule], ", "), rule})
		}
	}
	m.table([]string{"To", "From", "Rule"}, mergeTargets(rows))
}

// ruleOf gives the narrowing's rule where the parameters decide, since that covers the widening too.
func ruleOf(froms, tos []string) (rule string) {
	eachPair(froms, tos, func(from, to schema.Type) {
		if c := schema.Classify(from, to); c == schema.Narrowing || c == schema.Widening && rule == "" {
			rule = convert.Rule(from, to)
		}
	})
	return rule
}

// mergeTargets joins the rows that differ only in their target.
func mergeTargets(rows [][]string) (merged [][]string) {
	for _, row := range rows {
		if i := slices.IndexFunc(merged, func(earlier []string) bool { return slices.Equal(earlier[1:], row[1:]) }); i >= 0 {
			merged[i][0] += ", " + row[0]
		} else {
			merged = append(merged, row)
		}
	}
	return merged
}

var spellings = []struct {
	to    string
	texts []string
}{
	{"int", []string{"+007", "7.0", "7e3", "7.5", "1,000", "0x10", ""}},
	{"decimal(5,2)", []string{".5", "-15e-1", "0.005"}},
	{"double", []string{"0.1", "0.10000000000000001", "-inf", "9007199254740993"}},
	{"boolean", []string{"TRUE", "n", "2"}},
	{"date", []string{"2024/3/4", "20240304", "2024-03-04T00:00:00Z", "2024-03-04 05:06:07", "03/04/2024", "0000-00-00"}},
	{"timestamp", []string{
		"2024-03-04", "2024-03-04T05:06", "20240304T050607Z", "2024-03-04 05:06:07.890 UTC", "2024-03-04 05:06:07+05:30",
		"2024-03-04 05:06:07 +0100 CET", "2024-03-04 05:06:07 CST", "2024-03-04 05:06:07.1234567", "1709528767",
	}},
}

func writeStoredTypes(m *markdown) {
	m.block("## Stored types that cannot be declared",
		"Files can hold types that Hive has no name for. Under a declared type they are converted as [drift](drift.md), or\n"+
			"refused with `incompatible_type`. A column that is not in the catalog is left as it is.")
	m.table([]string{"Stored", "Widens to", "Narrows to", "Notes"}, [][]string{
		{"UUID", "`string`", "", "Written as `123e4567-e89b-12d3-a456-426614174000`. Under `binary` it stays as it is."},
		{"Time of day", "`string`", "", "Written as `05:06:07.89`."},
		{"Decimal of more than 38 digits", "`string`", "any number", "Written with all its decimal places."},
		{"float16", "`float`, `double`, `string`", "as `float` does", ""},
		{"Interval, geometry, geography", "", "", "Under `binary` they stay as they are."},
	})
	m.block("What widens to `string` also converts to a `varchar` or a `char` that it fits. Enum and JSON count as `string`, and\n" +
		"BSON as `binary`. Other types, such as variant, can only be kept, renamed or dropped.")
}

func writeOldCalendar(m *markdown) {
	m.block("## Spark's old calendar",
		"Spark 2, and later versions with a rebase mode of `LEGACY`, store early dates in the Julian calendar. So does Spark 3.0\n"+
			"for INT96 timestamps. Spark shifts those values as it reads them, and many other engines do not.",
		"In such a file, a date before 1582-10-15 or a timestamp before 1900 does not convert, in either direction, and cannot\n"+
			"be a fill. The change is refused with `value_does_not_convert`. Write the file again with Spark 3.1 or later, with\n"+
			"`spark.sql.parquet.datetimeRebaseModeInWrite` and `spark.sql.parquet.int96RebaseModeInWrite` set to `CORRECTED`.\n"+
			"Columns that do not change keep their bytes and their calendar.")
}

func writeSpellings(m *markdown) {
	m.block("## Text spellings", "Strings and fills are read by the same rules. Spaces around a number, a boolean, a date or a time are ignored. A time\n"+
		"with a zone is converted to UTC, and one without is kept as written.")
	var rows [][]string
	for _, s := range spellings {
		for _, text := range s.texts {
			result, err := convert.Text(text, schema.Type{Kind: schema.String}, schema.ParseStored(s.to))
			if result = code(result); err != nil {
				result = "Refused. The value" + strings.TrimPrefix(err.Error(), "as "+s.to+", the value") + "."
			}
			rows = append(rows, []string{code(`"` + text + `"`), s.to, result})
		}
	}
	m.table([]string{"Text", "To", "Result"}, rows)
}

func writeSQLTypes(m *markdown) {
	m.block("## Database types", "`provider::sneeze::sql_type(dialect, type)` takes a type as a table's definition or `information_schema` spells it, in any\n"+
		"case and spacing. It ignores what follows the type, such as `NOT NULL` or a collation. Integers become `bigint` and text\n"+
		"becomes `string`, so widening such a column at the source rewrites nothing.",
		"`information_schema.columns.data_type` leaves out precision and `unsigned`. Prefer MySQL's `column_type`, and PostgreSQL's\n"+
			"`format_type(atttypid, atttypmod)`. A PostgreSQL array, spelt `integer[]`, `integer ARRAY` or `_int4`, gives an `array` of\nits element's type.")
	for _, dialect := range sqltype.Mappings {
		m.block("### "+dialect.Title, "Dialect: "+strings.ReplaceAll(code(dialect.Names...), ", ", " or ")+".")
		var rows [][]string
		for _, mapping := range dialect.Mappings {
			lake, note := code(mapping.Lake), mapping.Note
			if mapping.Lake == "" {
				lake, note = "Refused", "Declare the type that your export writes."
			}
			rows = append(rows, []string{code(mapping.Names...), lake, note})
		}
		m.table([]string{"Type", "Lake type", "Notes"}, rows)
	}
}
