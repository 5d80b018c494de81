package scenarios

import (
	"maps"

	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/table"
)

func compute(column, using string) setting {
	return func(s *table.Spec) {
		s.Computes = append(s.Computes, evolution.Compute{Path: path(column), Using: using})
	}
}

const (
	addresses = `[[1, "Ada@example.com"], [2, null], [3, "bob@example.org"]]`
	hashOf    = "lower(to_hex(sha256(to_utf8(lower(email)))))"
	// The hashes are sha256sum's.
	hashes = `[[1, "b5fc85e55755f9e0d030a10ab4429b6b2944855f9a0d60077fe832becbc41d72"], [2, null],
		[3, "686b5e4cf4f963adf8f51468a48028ef8d15bd02fa335f821279a3d1678c9615"]]`
)

// computedRetypes replace values, so a restore must be able to undo each.
var computedRetypes = []change{
	{name: "compute a timestamp from epoch seconds", from: "id int, created bigint", to: "id int, created timestamp",
		with: with(compute("created", "from_unixtime(created)")), rows: `[[1, 1700000000], [2, null], [3, -1], [4, 86400]]`,
		lines: []string{"compute created: bigint -> timestamp"}, destructive: true,
		want: `[[1, "2023-11-14 22:13:20"], [2, null], [3, "1969-12-31 23:59:59"], [4, "1970-01-02 00:00:00"]]`},
	{name: "compute money from doubles", from: "id int, amount double", to: "id int, amount decimal(12,2)",
		with: with(compute("amount", "CAST(amount AS decimal(12,2))")), rows: `[[1, 0.30000000000000004], [2, -2.675], [3, null], [4, 1000.5]]`,
		lines: []string{"compute amount: double -> decimal(12,2)"}, destructive: true,
		want: `[[1, "0.30"], [2, "-2.68"], [3, null], [4, "1000.50"]]`},
	{name: "compute a struct from JSON", from: "id int, doc string",
		to:   "id int, doc struct<n:bigint,who:struct<name:string>,tags:array<string>,scores:map<string,int>>",
		with: with(compute("doc", "CAST(json_parse(doc) AS ROW(n bigint, who ROW(name varchar), tags array(varchar), scores map(varchar, integer)))")),
		rows: `[[1, "{\"n\": 7, \"who\": {\"Name\": \"Ada\"}, \"tags\": [\"a\", null], \"scores\": {\"x\": 1, \"y\": null}}"],
			[2, null], [3, "{\"tags\": [], \"scores\": {}, \"who\": {}}"], [4, "{\"n\": \"9\"}"]]`,
		lines:       []string{"compute doc: string -> struct<n:bigint,who:struct<name:string>,tags:array<string>,scores:map<string,int>>"},
		destructive: true,
		want: `[[1, {"n": 7, "who": {"name": "Ada"}, "tags": ["a", null], "scores": {"x": 1, "y": null}}], [2, null],
			[3, {"n": null, "who": {"name": null}, "tags": [], "scores": {}}], [4, {"n": 9, "who": null, "tags": null, "scores": null}]]`},
	{name: "compute a hash as bytes", from: "id int, email string", to: "id int, email binary", rows: addresses, want: hashes,
		with:  with(compute("email", "to_utf8("+hashOf+")")),
		lines: []string{"compute email: string -> binary"}, destructive: true, erased: []string{"bob@example.org"}},
	{name: "compute a hash that is stored like the address", from: "id int, email string", to: "id int, email varchar(64)",
		with: with(compute("email", hashOf)), rows: addresses, want: hashes,
		lines: []string{"compute email: string -> varchar(64)"}, destructive: true, erased: []string{"bob@example.org"}},
	{name: "compute in place of a promotion", from: "id int, n int", to: "id int, n bigint", with: with(compute("n", "n * 100")),
		rows: `[[1, 1], [2, 2]]`, lines: []string{"compute n: int -> bigint"}, destructive: true, want: `[[1, 100], [2, 200]]`},
	{name: "compute a struct's field anew", from: "s struct<l:array<int>,n:string>", to: "s struct<l:array<int>,n:int>",
		with: with(compute("s.n", "coalesce(length(s.n), -1)")), rows: `[[{"l": [1, 2], "n": "abc"}], [null], [{"l": [], "n": null}]]`,
		lines: []string{"compute s.n: string -> int"}, destructive: true, want: `[[{"l": [1, 2], "n": 3}], [null], [{"l": [], "n": -1}]]`},
}

var computedOthers = []change{
	{name: "compute a new column, before any fill", from: "id int, email string", to: "id int, email string, domain string",
		with: with(noBackup, defaultFill("none"), compute("domain", "split_part(email, '@', 2)")), rows: addresses,
		lines: []string{"compute domain: string"},
		want:  `[[1, "Ada@example.com", "example.com"], [2, null, null], [3, "bob@example.org", "example.org"]]`},
	{name: "compute whatever backfill says", from: "id int", to: "id int, n int", with: with(backfill(evolution.Never), compute("n", "-id")),
		rows: `[[1], [2]]`, lines: []string{"compute n: int"}, want: `[[1, -1], [2, -2]]`},
	{name: "compute a hash and drop its source", from: "id int, email string", to: "id int, hash string", rows: addresses, want: hashes,
		with:  with(drop("email"), compute("hash", hashOf)),
		lines: []string{"compute hash: string", "drop email: string"}, destructive: true, erased: []string{"bob@example.org"}},
	{name: "compute from the row as it was", from: "a int, b int", to: "x bigint, b string, total int", rows: `[[1, 10], [2, 20]]`,
		with:  with(rename("a", "x"), compute("x", "a + b"), compute("b", "CAST(a AS varchar)"), compute("total", "a * b")),
		lines: []string{"rename a -> x", "compute x: int -> bigint", "compute b: int -> string", "compute total: int"}, destructive: true,
		want: `[[11, "1", 10], [22, "2", 40]]`},
	{name: "compute fields of old and new structs", from: "id int, s struct<a:int>", to: "id int, s struct<a:int,b:int>, t struct<c:int,d:int>",
		with: with(compute("s.b", "10 / s.a + 1 / (id - 2)"), compute("t.d", "id")), rows: `[[1, {"a": 5}], [2, null], [3, {"a": null}]]`,
		lines: []string{"compute s.b: int", "add t: struct<c:int,d:int>", "compute t.d: int"},
		want:  `[[1, {"a": 5, "b": 1}, {"c": null, "d": 1}], [2, null, {"c": null, "d": 2}], [3, {"a": null, "b": null}, {"c": null, "d": 3}]]`},
	{name: "compute and null what fails", from: "s string", to: "s string, n int", with: with(nulling("n"), compute("n", "CAST(s AS integer)")),
		rows: `[["1"], ["x"], ["y"]]`, lines: []string{"compute n: int"}, nulled: map[string]int64{"n": 2}, want: `[["1", 1], ["x", null], ["y", null]]`},
	{name: "compute fails on a row", from: "s string", to: "s string, n int", with: with(compute("n", "CAST(s AS integer)")),
		rows: `[["1"], ["2"], ["classified"], ["y"]]`, refused: evolution.ComputeFailed, secret: "classified",
		says: []string{"expression for n", "row 2", "rows that fail: 2", "try("}},
	{name: "compute where Trino's value is not certain", from: "s string", to: "s string, n int", rows: `[["1"], [" 2"]]`,
		with: with(nulling("n"), compute("n", "try(CAST(s AS integer))")), refused: evolution.ComputeFailed, says: []string{"spaces"}},
	{name: "compute a key that is null", from: "id int", to: "id int, k int", with: with(keys("k"), compute("k", "nullif(id, 2)")),
		rows: `[[1], [2]]`, refused: evolution.ComputeFailed, says: []string{"is a key"}},
}

// computedRefusals are made before any format is asked.
var computedRefusals = []change{
	{name: "compute from an unknown column", from: "id int", to: "id int, n int, m int", with: with(compute("n", "id + m")),
		rows: `[[1], [2]]`, refused: evolution.InvalidExpression, says: []string{"at character 6", "no m before this apply"}},
	{name: "compute a retype without a backup", from: "n int", to: "n bigint", with: with(noBackup, compute("n", "n * 2")),
		rows: `[[1], [2]]`, refused: evolution.BackupRequired, says: []string{"compute n: int -> bigint"}},
	{name: "compute inside an array", from: "l array<int>", to: "l array<bigint>", with: with(compute("l.element", "1")),
		rows: `[[[1]], [[2]]]`, refused: evolution.InvalidSetting, says: []string{"inside an array"}},
	{name: "compute a struct that stays one", from: "s struct<a:int>", to: "s struct<a:bigint>", with: with(compute("s", "ROW(s.a * 2)")),
		rows: `[[{"a": 1}], [{"a": 2}]]`, refused: evolution.InvalidSetting, says: []string{"a compute block of its own"}},
}

// refusingComputes is for a format that computes nothing.
func refusingComputes(differs map[string]func(*change)) map[string]func(*change) {
	differs = maps.Clone(differs)
	for _, cases := range [][]change{computedRetypes, computedOthers} {
		for _, c := range cases {
			differs[c.name] = refusing(evolution.UnsupportedTable, "does not compute")
		}
	}
	return differs
}
