package scenarios

import (
	"slices"

	"terraform.local/sneeze/internal/evolution"
)

var changes = slices.Concat(additions, removals, retypes, nestedRetypes, renames, together, otherSettings,
	computedRetypes, computedOthers, computedRefusals)

const (
	order = "id int, items array<struct<sku:string,tags:map<string,struct<n:int,note:string>>>>"
	// Every level is null once, empty once, and full once.
	orders = `[[1, null], [2, []], [3, [null, {"sku": "a", "tags": null}, {"sku": null, "tags": {}}]],
		[4, [{"sku": "b", "tags": {"x": null, "y": {"n": 7, "note": "classified"}, "z": {"n": null, "note": null}}}]]]`
)

var additions = []change{
	{name: "add a column", from: "id int, z string", to: "id int, at timestamp, z string", with: with(noBackup), rows: `[[1, "a"], [2, null]]`,
		lines: []string{"add at: timestamp"}, want: `[[1, null, "a"], [2, null, null]]`},
	{name: "add nested columns", from: "id int", to: "id int, l array<int>, m map<string,date>, s struct<a:int>", rows: `[[1], [2]]`,
		lines: []string{"add l: array<int>", "add m: map<string,date>", "add s: struct<a:int>"}, want: `[[1, null, null, null], [2, null, null, null]]`},
	{name: "add without backfill", from: "id int", to: "id int, n int", with: with(backfill(evolution.Never), maxRewrite(0)), rows: `[[1], [2]]`,
		lines: []string{"add n: int"}, want: `[[1, null], [2, null]]`, untouched: true},
	{name: "add with fills in their order", from: "id int", to: "id int, a bigint, b bigint, c decimal(5,2), d date, e timestamp, f boolean, g array<int>",
		with: with(fill("a", "1"), fillType("long", "-1"), autoFill, defaultFill("2024-02-29")), rows: `[[1], [2]]`,
		lines: []string{"add a: bigint", "add b: bigint", "add c: decimal(5,2)", "add d: date", "add e: timestamp", "add f: boolean", "add g: array<int>"},
		want: `[[1, 1, -1, "0.00", "2024-02-29", "2024-02-29 00:00:00", false, null],
			[2, 1, -1, "0.00", "2024-02-29", "2024-02-29 00:00:00", false, null]]`},
	{name: "a fill leaves stored nulls", from: "id int, a string", to: "id int, a string, b string, c int", with: with(defaultFill("N/A")),
		rows: `[[1, null], [2, "x"]]`, lines: []string{"add b: string", "add c: int"}, want: `[[1, null, "N/A", null], [2, "x", "N/A", null]]`},
	{name: "add a struct, filled leaf by leaf", from: "id int", to: "id int, s struct<a:int,t:struct<b:string>,u:struct<c:int>>",
		with: with(fill("s.t.b", "x")), rows: `[[1], [2]]`, lines: []string{"add s: struct<a:int,t:struct<b:string>,u:struct<c:int>>"},
		want: `[[1, {"a": null, "t": {"b": "x"}, "u": null}], [2, {"a": null, "t": {"b": "x"}, "u": null}]]`},
	{name: "add a field deep inside, with a fill", from: order, with: with(fill("items.element.tags.value.ok", "true")), rows: orders,
		to:    "id int, items array<struct<sku:string,tags:map<string,struct<n:int,ok:boolean,note:string>>>>",
		lines: []string{"add items.element.tags.value.ok: boolean"},
		want: `[[1, null], [2, []], [3, [null, {"sku": "a", "tags": null}, {"sku": null, "tags": {}}]], [4, [{"sku": "b", "tags":
			{"x": null, "y": {"n": 7, "ok": true, "note": "classified"}, "z": {"n": null, "ok": true, "note": null}}}]]]`},
	{name: "add a field in a map", from: "m map<string,struct<a:int>>", to: "m map<string,struct<a:int,b:date>>",
		rows: `[[{"k": {"a": 1}}], [{}]]`, lines: []string{"add m.value.b: date"}, want: `[[{"k": {"a": 1, "b": null}}], [{}]]`},
	{name: "add a field to a required struct", from: "s struct<a:int>", to: "s struct<b:array<int>,a:int>", required: []string{"s", "s.a"},
		rows: `[[{"a": 1}], [{"a": 2}]]`, lines: []string{"add s.b: array<int>"}, want: `[[{"a": 1, "b": null}], [{"a": 2, "b": null}]]`},
	{name: "add without auto_expand", from: "id int", to: "id int, n int", with: with(noExpand), rows: `[[1], [2]]`, refused: evolution.ExpandDisabled},
	{name: "add a key without a fill", from: "id int", to: "id int, k int", with: with(keys("k")), rows: `[[1], [2]]`, refused: evolution.KeyColumn},
	{name: "add beyond max_rewrite_bytes", from: "id int", to: "id int, n int", with: with(fill("n", "1"), maxRewrite(100)), rows: `[[1], [2]]`,
		refused: evolution.RewriteTooLarge, says: []string{"2 files", "backfill", "truncate"}},
}

var removals = []change{
	{name: "retain", from: "id int, note string, s struct<a:int,b:int>", to: "id int, s struct<b:int>", with: with(describe("Orders")),
		rows:  `[[1, "kept", {"a": 1, "b": 2}], [2, null, null]]`,
		lines: []string{"retain s.a: int", "retain note: string", "update description"}, untouched: true},
	{name: "drop by name", from: "id int, email string, z int", to: "id int, z int", with: with(drop("email")),
		rows: `[[1, "ann@example.com", 5], [2, "bob@example.com", null], [3, null, 7]]`, lines: []string{"drop email: string"}, destructive: true,
		want: `[[1, 5], [2, null], [3, 7]]`, erased: []string{"ann@example.com", "bob@example.com", "email"}},
	{name: "auto_shrink spares what is protected", from: "id int, _META_hash string, x int", to: "id int", with: with(autoShrink),
		rows: `[[1, "h1", 5], [2, "h2", 6]]`, lines: []string{"retain _meta_hash: string", "drop x: int"}, destructive: true, want: `[[1, "h1"], [2, "h2"]]`},
	{name: "drop a field deep inside", from: order, to: "id int, items array<struct<sku:string,tags:map<string,struct<n:int>>>>",
		with: with(drop("items.element.tags.value.note")), rows: orders, lines: []string{"drop items.element.tags.value.note: string"}, destructive: true,
		want: `[[1, null], [2, []], [3, [null, {"sku": "a", "tags": null}, {"sku": null, "tags": {}}]],
			[4, [{"sku": "b", "tags": {"x": null, "y": {"n": 7}, "z": {"n": null}}}]]]`, erased: []string{"classified"}},
	{name: "replace every field of a struct", from: "l array<struct<a:string>>", to: "l array<struct<b:int>>", with: with(autoShrink),
		rows: `[[[{"a": "classified"}, null]], [[]], [null]]`, lines: []string{"add l.element.b: int", "drop l.element.a: string"}, destructive: true,
		want: `[[[{"b": null}, null]], [[]], [null]]`, erased: []string{"classified"}},
	{name: "replace every column", from: "a int", to: "b int", with: with(autoShrink, backfill(evolution.Never)), rows: `[[1], [2], [3]]`,
		lines: []string{"add b: int", "drop a: int"}, destructive: true, want: `[[null], [null], [null]]`},
	{name: "truncate", from: "id int, note string", to: "id int, note date", with: with(truncate, maxRewrite(0)), rows: `[[1, "classified"], [2, null]]`,
		lines: []string{"truncate sales.orders", "narrow note: string -> date"}, destructive: true, want: `[]`, erased: []string{"classified"}},
	{name: "drop without a backup", from: "id int, x int", to: "id int", with: with(drop("x"), noBackup), rows: `[[1, 1], [2, 2]]`, refused: evolution.BackupRequired},
	{name: "drop a key", from: "id int, x int", to: "x int", with: with(drop("id"), keys("id")), rows: `[[1, 1], [2, 2]]`, refused: evolution.KeyColumn},
}

var retypes = []change{
	{name: "widen numbers", from: "a tinyint, b int, c float, d int, e decimal(10,3)", to: "a bigint, b double, c double, d decimal(12,2), e decimal(28,6)",
		with: with(noBackup), rows: `[[-128, 2147483647, 1.5, -2147483648, "1234567.891"], [null, null, null, null, null]]`,
		lines: []string{"widen a: tinyint -> bigint", "widen b: int -> double", "widen c: float -> double", "widen d: int -> decimal(12,2)", "widen e: decimal(10,3) -> decimal(28,6)"},
		want:  `[[-128, 2147483647, 1.5, "-2147483648.00", "1234567.891000"], [null, null, null, null, null]]`},
	{name: "widen to text, bytes and times", from: "a boolean, b timestamp, c string, d date", to: "a string, b string, c binary, d timestamp",
		rows:  `[[true, "2024-01-02 03:04:05.5", "é", "1969-12-31"], [null, null, null, null]]`,
		lines: []string{"widen a: boolean -> string", "widen b: timestamp -> string", "widen c: string -> binary", "widen d: date -> timestamp"},
		want:  `[["true", "2024-01-02 03:04:05.5", "é", "1969-12-31 00:00:00"], [null, null, null, null]]`},
	{name: "scenario 13, decimal to string", from: "n decimal(4,0)", to: "n string", rows: `[["-12"], [null]]`, lines: []string{"widen n: decimal(4,0) -> string"}},
	{name: "scenario 12, int to a decimal that holds it", from: "n int", to: "n decimal(10,2)", rows: `[[5], [null]]`,
		lines: []string{"narrow n: int -> decimal(10,2)"}, destructive: true, want: `[["5.00"], [null]]`},
	{name: "scenario 12, int to a decimal that does not", from: "n int", to: "n decimal(10,2)", rows: `[[5], [2147483647]]`,
		refused: evolution.ValueDoesNotFit, secret: "2147483647"},
	{name: "narrow text in its ordinary spellings", from: "a string, b string, c string", to: "a int, b decimal(5,2), c timestamp",
		rows:  `[[" +010 ", "-1.5", "2024-01-02T03:04:05+01:00"], ["0", "3", "2024-01-02 03:04:05"]]`,
		lines: []string{"narrow a: string -> int", "narrow b: string -> decimal(5,2)", "narrow c: string -> timestamp"}, destructive: true,
		want: `[[10, "-1.50", "2024-01-02 02:04:05"], [0, "3.00", "2024-01-02 03:04:05"]]`},
	{name: "narrow bytes to text", from: "b binary", to: "b string", rows: `[["é"], [null]]`, lines: []string{"narrow b: binary -> string"}, destructive: true},
	{name: "an ambiguous date", from: "d string", to: "d date", rows: `[["2024-04-03"], ["03/04/2024"]]`, refused: evolution.ValueDoesNotFit, secret: "03/04/2024"},
	{name: "nothing is rounded", from: "x double", to: "x bigint", rows: `[[1], [2.5]]`, refused: evolution.ValueDoesNotFit},
	{name: "narrow without a backup", from: "n bigint", to: "n int", with: with(noBackup), rows: `[[1], [2]]`, refused: evolution.BackupRequired},
	{name: "null what does not convert", from: "a string, b bigint", to: "a int, b tinyint", with: with(nulling("a", "b")), required: []string{"b"},
		rows:  `[["classified", 1], ["2", 128], [null, -128], ["classified", 0], ["", 127]]`,
		lines: []string{"narrow a: string -> int", "narrow b: bigint -> tinyint"}, destructive: true,
		want: `[[null, 1], [2, null], [null, -128], [null, 0], [null, 127]]`, nulled: map[string]int64{"a": 3, "b": 1}, erased: []string{"classified"}},
	{name: "nulling one column excuses no other", from: "a string, b string", to: "a int, b int", with: with(nulling("a")),
		rows: `[["x", "1"], ["1", "classified"]]`, refused: evolution.ValueDoesNotFit, secret: "classified"},
	{name: "no conversion", from: "d date", to: "d int", rows: `[[null], ["2024-01-02"]]`, refused: evolution.IncompatibleType, says: []string{"date"}},
	{name: "a column of nulls becomes anything", from: "id int, a date, b struct<x:int>", to: "id int, a array<struct<x:int>>, b boolean", with: with(noBackup),
		rows: `[[1, null, null], [2, null, null]]`, lines: []string{"retype a: date -> array<struct<x:int>>", "retype b: struct<x:int> -> boolean"}},
	{name: "a struct of nulls is not a null", from: "s struct<x:int>", to: "s int", rows: `[[null], [{"x": null}]]`, refused: evolution.IncompatibleType},
	{name: "an empty array is not a null", from: "l array<int>", to: "l int", rows: `[[null], [[]]]`, refused: evolution.IncompatibleType},
	{name: "a longer varchar", from: "a varchar(3), b varchar(3)", to: "a varchar(9), b string", with: with(noBackup, maxRewrite(0)), rows: `[["abc", "é"], [null, ""]]`,
		lines: []string{"widen a: varchar(3) -> varchar(9)", "widen b: varchar(3) -> string"}, untouched: true},
	{name: "a shorter varchar counts characters", from: "a string", to: "a varchar(3)", rows: `[["ééé"], [null]]`,
		lines: []string{"narrow a: string -> varchar(3)"}, destructive: true},
	{name: "a varchar that is too short", from: "a varchar(20)", to: "a varchar(3)", rows: `[["abc"], ["classified"]]`, refused: evolution.ValueDoesNotFit, secret: "classified"},
	{name: "widen beyond max_rewrite_bytes", from: "n int", to: "n string", with: with(maxRewrite(100)), rows: `[[1], [2]]`, refused: evolution.RewriteTooLarge},
}

var nestedRetypes = []change{
	{name: "widen deep inside", from: order, to: "id int, items array<struct<sku:string,tags:map<string,struct<n:decimal(12,1),note:string>>>>",
		rows: orders, lines: []string{"widen items.element.tags.value.n: int -> decimal(12,1)"},
		want: `[[1, null], [2, []], [3, [null, {"sku": "a", "tags": null}, {"sku": null, "tags": {}}]],
			[4, [{"sku": "b", "tags": {"x": null, "y": {"n": "7.0", "note": "classified"}, "z": {"n": null, "note": null}}}]]]`},
	{name: "widen a map's keys and values", from: "m map<int,int>", to: "m map<string,bigint>", rows: `[[{"1": 2, "3": null}], [{}], [null]]`,
		lines: []string{"widen m.key: int -> string", "widen m.value: int -> bigint"}},
	{name: "null inside arrays of arrays", from: "l array<array<string>>", to: "l array<array<int>>", with: with(nulling("l")),
		rows: `[[[["1", "x"], [], null]], [[["y", null, "2"]]]]`, lines: []string{"narrow l.element.element: string -> int"}, destructive: true,
		want: `[[[[1, null], [], null]], [[[null, null, 2]]]]`, nulled: map[string]int64{"l.element.element": 2}},
	{name: "a value deep inside that does not convert", from: order, to: "id int, items array<struct<sku:string,tags:map<string,struct<n:int,note:date>>>>",
		rows: orders, refused: evolution.ValueDoesNotFit, says: []string{"items.element.tags.value.note"}, secret: "classified"},
	{name: "keys that could merge", from: "m map<string,int>", to: "m map<int,int>", rows: `[[{"1": 1, "01": 2}], [null]]`, refused: evolution.IncompatibleType},
	{name: "a field of nulls becomes a struct", from: "l array<struct<a:int,b:date>>", to: "l array<struct<a:int,b:struct<c:int>>>",
		rows: `[[[{"a": 1, "b": null}, null]], [[]]]`, lines: []string{"retype l.element.b: date -> struct<c:int>"}},
}

var renames = []change{
	{name: "rename", from: "id int, zip string", to: "id int, postcode string", with: with(rename("ZIP", "postcode"), noBackup, autoShrink),
		rows: `[[1, "0150"], [2, null]]`, lines: []string{"rename ZIP -> postcode"}},
	{name: "rename to an awkward name", from: "a int", to: "`net.total é` int", with: with(rename("a", "`net.total é`")), rows: `[[1], [2]]`,
		lines: []string{"rename a -> `net.total é`"}},
	{name: "rename at every depth", from: order, to: "id int, lines array<struct<sku:string,labels:map<string,struct<count:int,note:string>>>>",
		with: with(rename("items", "lines"), rename("items.element.tags", "items.element.labels"), rename("items.element.tags.value.n", "lines.element.labels.value.count")),
		rows: orders, lines: []string{"rename items -> lines", "rename lines.element.tags -> lines.element.labels", "rename lines.element.labels.value.n -> lines.element.labels.value.count"},
		want: `[[1, null], [2, []], [3, [null, {"sku": "a", "labels": null}, {"sku": null, "labels": {}}]],
			[4, [{"sku": "b", "labels": {"x": null, "y": {"count": 7, "note": "classified"}, "z": {"count": null, "note": null}}}]]]`},
	{name: "rename, narrow and null", from: "a string", to: "b int", with: with(rename("a", "b"), nulling("b")), rows: `[["1"], ["x"]]`,
		lines: []string{"rename a -> b", "narrow b: string -> int"}, destructive: true, want: `[[1], [null]]`, nulled: map[string]int64{"b": 1}},
	{name: "rename onto a column of nulls", from: "a int, b int", to: "b int", with: with(rename("a", "b")), rows: `[[1, null], [null, 2]]`,
		lines: []string{"rename a -> b"}, want: `[[1], [2]]`},
	{name: "rename onto a column with values", from: "a int, b int", to: "b int", with: with(rename("a", "b")), rows: `[[1, null], [2, 3]]`, refused: evolution.RenameConflict},
	{name: "rename what is still declared", from: "a int", to: "a int, b int", with: with(rename("a", "b")), rows: `[[1], [2]]`, refused: evolution.RenameConflict},
}

var together = []change{
	{name: "order", from: "a int, s struct<x:int,y:int>", to: "s struct<y:int,x:int>, a int", rows: `[[1, {"x": 2, "y": 3}], [4, null]]`,
		lines: []string{"update order"}, want: `[[{"x": 2, "y": 3}, 1], [null, 4]]`, untouched: true},
	{name: "order in a map", from: "m map<string,struct<x:int,y:int>>", to: "m map<string,struct<y:int,x:int>>",
		rows: `[[{"k": {"x": 2, "y": 3}}], [{}]]`, lines: []string{"update order"}, untouched: true},
	{name: "scenario 18, a new name with no rename block", from: "id int, data string", to: "id int, newdata string", rows: `[[1, "a"], [2, "b"]]`,
		lines: []string{"add newdata: string", "retain data: string"}, want: `[[1, "a", null], [2, "b", null]]`},
	{name: "one bad value stops everything else", from: "a int, b string, c int", to: "x bigint, b int, d int", with: with(rename("a", "x"), drop("c")),
		rows: `[[1, "1", 1], [2, "two", 2]]`, refused: evolution.ValueDoesNotFit},
}

// otherSettings are those that no case above needs.
var otherSettings = []change{
	{name: "backfill always, with no fill", from: "id int", to: "id int, n int", with: with(backfill(evolution.Always)),
		rows: `[[1], [2]]`, lines: []string{"add n: int"}, want: `[[1, null], [2, null]]`},
	{name: "a backup table", from: "id int, x int", to: "id int", with: with(drop("x"), backupTable("Sales.Before")),
		rows: `[[1, 5], [2, 6]]`, lines: []string{"drop x: int"}, destructive: true, want: `[[1], [2]]`, registers: "before"},
	{name: "a backup table that is taken", from: "id int, x int", to: "id int", with: with(drop("x"), backupTable("orders")),
		rows: `[[1, 5], [2, 6]]`, refused: evolution.TableExists},
}
