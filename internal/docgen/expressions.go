package main

import (
	"fmt"

	"terraform.local/sneeze/internal/expr"
)

var _ = register(page{
	name: "expressions", title: "Expressions",
	description: "The operators, casts and functions of a compute block.",
	write:       writeExpressions,
})

func writeExpressions(m *markdown) {
	m.block("This is all that the `using` of a [`compute` block](computed-values.md) may hold. Each part means what it does in\n" +
		"Trino 434, with UTC as the zone. Anything else is refused at plan.")
	m.block("## Syntax")
	m.table([]string{"What", "Written"}, [][]string{
		{"Scalar columns, struct fields and partition keys", code("email", "address.zip", `"order date"`)},
		{"Literals", code("1", "1.50", "1.5e0", "'it''s'", "TRUE", "NULL", "DATE '2024-03-04'", "TIMESTAMP '2024-03-04 05:06:07'") +
			". `1.50` is a decimal, and `1.5e0` a double"},
		{"Arithmetic", code("+", "-", "*", "/", "%") + ". Integers divide to an integer, and an overflow fails"},
		{"Text", code("||", "LIKE ... ESCAPE ...")},
		{"Comparisons", code("=", "<>", "<", "<=", ">", ">=", "BETWEEN", "IN (...)", "IS NULL", "IS DISTINCT FROM")},
		{"Logic", code("AND", "OR", "NOT", "CASE ... WHEN ... THEN ... ELSE ... END")},
		{"Times", code("+ INTERVAL '1' DAY", "EXTRACT(YEAR FROM ...)", "AT TIME ZONE 'UTC'")},
		{"Nested values", code("ROW(a, b)", "ARRAY[a, b]", "split(...)[1]", "CAST(... AS ROW(a bigint)).a")},
	})
	m.block(fmt.Sprintf("An expression has at most %d KiB, %d levels of brackets and %d operations. A function lengthens a text to at\n"+
		"most %d MiB.", expr.MaxLength>>10, expr.MaxNesting, expr.MaxOperations, expr.MaxText>>20))
	m.block("## Casts",
		"`CAST` and `TRY_CAST` take Trino's names: `varchar` for `string`, `real` for `float`, `varbinary` for `binary`, and\n"+
			"`ROW(a bigint)`, `array(bigint)` and `map(varchar, bigint)`. They round halves away from zero. `timestamp` means\n"+
			"`timestamp(3)`, and a timestamp column is read as `timestamp(6)`.")
	m.table([]string{"From", "To"}, [][]string{
		{"A number or a boolean", "Any number, `boolean`, `varchar`"},
		{"`varchar`", "Any number, `boolean`, `date`, `timestamp`, `varbinary`; `varchar(n)`, which cuts it short"},
		{"`date`", "`timestamp`, `varchar`"},
		{"`timestamp`", "`date`, `timestamp(p)`. For text, use `date_format`"},
		{"`json`", "Any number, `boolean`, `varchar`, and rows, arrays and maps of these. A row's fields match keys in any case"},
		{"A row, an array or a map", "Another of its kind, part by part. A map's keys are `varchar`"},
	})
	for _, group := range expr.Groups() {
		m.block("## " + group.Title)
		m.table([]string{"Function", "Gives"}, functionRows(group.Functions))
	}
	m.block("## Patterns, units and formats",
		"These are literals. A pattern may have classes, groups, alternatives, quantifiers, `^`, `$`, `\\d`, `\\s`, `\\w`, `\\b` and\n"+
			"a leading `(?i)`. With `\\w`, `\\b` or `(?i)`, a text that is not ASCII is refused; write a class such as `[a-z]`.",
		"The units are `millisecond`, `second`, `minute`, `hour`, `day`, `week`, `month`, `quarter` and `year`. A format has\n"+
			"`%T` for `%H:%i:%s`, `%%` for a percent sign, and:")
	var rows [][]string
	for _, s := range expr.Specifiers {
		rows = append(rows, []string{code("%" + string(s.Letter)), s.Meaning})
	}
	m.table([]string{"Specifier", "Meaning"}, rows)
}

func functionRows(functions []expr.Function) (rows [][]string) {
	for _, f := range functions {
		names := code(f.Name + "(" + f.Arguments + ")")
		if f.Alias != "" {
			names += ", " + code(f.Alias)
		}
		rows = append(rows, []string{names, f.Gives})
	}
	return rows
}
