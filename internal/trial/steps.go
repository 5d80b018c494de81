package main

import "slices"

// noColumn stands for the answer to a query that must fail, since the table has no such column.
const noColumn = "an error, for a column that is not there"

// query has its answer before a change and its answer after it. No other answer is ever right.
type query struct {
	sql           string // A format of the table's name.
	before, after string
}

// effect is what a step does to a table's files, which decides the errors that the manual allows meanwhile.
type effect int

const (
	addsOrDrops effect = iota
	retypes
	renames
	changesRows
)

// step is one apply. Its first query reads no column that changes.
type step struct {
	name    string
	effect  effect
	edit    func(*variables) // Nil for the creation.
	queries []query
	// restoredLater marks the step whose backup the restore reads.
	restoredLater bool
}

const (
	allIDs = "1, 2, 3, 4"
	notes  = "1 a, 2 b, 3 c, 4 d"
	emails = "1 a@example.com, 2 b@example.com, 3 c@example.com, 4 null"
)

func scan(columns, before, after string) query {
	return query{"SELECT " + columns + " FROM %s ORDER BY id", before, after}
}

// filter is answered with the help of the files' statistics, where some faults show that a scan does not meet.
func filter(condition, before, after string) query {
	return query{"SELECT id FROM %s WHERE " + condition + " ORDER BY id", before, after}
}

var unchanged = filter("id > 1", "2, 3, 4", "2, 3, 4")

var steps = []step{
	{
		name: "create",
		queries: []query{
			filter("id > 1", "", "2, 3, 4"),
			scan("id, amount, qty", "", "1 1.125 10.00, 2 2.250 20.00, 3 3.375 30.00, 4 4.500 40.00"),
		},
	},
	{
		name: "add", effect: addsOrDrops,
		edit: func(v *variables) { v.Columns = append(v.Columns, column{"extra", "string"}) },
		queries: []query{
			unchanged,
			scan("id, extra", noColumn, "1 null, 2 null, 3 null, 4 null"),
			filter("extra IS NULL", noColumn, allIDs),
		},
	},
	{
		name: "fill", effect: addsOrDrops,
		edit: func(v *variables) {
			v.Columns = append(v.Columns, column{"score", "int"})
			v.Fills = map[string]string{"score": "7"}
		},
		queries: []query{
			unchanged,
			scan("id, score", noColumn, "1 7, 2 7, 3 7, 4 7"),
			filter("score = 7", noColumn, allIDs),
		},
	},
	{
		name: "widen", effect: retypes,
		edit: func(v *variables) { v.column("amount").Type = "decimal(28,6)" },
		queries: []query{
			unchanged,
			scan("id, amount", "1 1.125, 2 2.250, 3 3.375, 4 4.500", "1 1.125000, 2 2.250000, 3 3.375000, 4 4.500000"),
			filter("amount BETWEEN 2 AND 4", "2, 3", "2, 3"),
		},
	},
	{
		name: "narrow", effect: retypes,
		edit: func(v *variables) { v.column("qty").Type = "int" },
		queries: []query{
			unchanged,
			scan("id, qty", "1 10.00, 2 20.00, 3 30.00, 4 40.00", "1 10, 2 20, 3 30, 4 40"),
			filter("qty BETWEEN 15 AND 35", "2, 3", "2, 3"),
		},
	},
	{
		name: "rename", effect: renames,
		edit: func(v *variables) {
			v.column("note").Name = "remark"
			v.Renames = map[string]string{"note": "remark"}
		},
		queries: []query{
			unchanged,
			scan("id, note", notes, noColumn),
			scan("id, remark", noColumn, notes),
			filter("remark <> 'b'", noColumn, "1, 3, 4"),
		},
	},
	{
		name: "drop", effect: addsOrDrops, restoredLater: true,
		edit: func(v *variables) {
			v.Columns = slices.DeleteFunc(v.Columns, func(c column) bool { return c.Name == "email" })
			v.Drop = []string{"email"}
		},
		queries: []query{
			unchanged,
			scan("id, email", emails, noColumn),
			filter("email IS NULL", "4", noColumn),
		},
	},
	{
		name: "truncate", effect: changesRows,
		edit: func(v *variables) { v.Truncate = new("trial") },
		queries: []query{
			filter("id > 1", "2, 3, 4", ""),
			scan("id, remark", notes, ""),
		},
	},
	{
		name: "restore", effect: changesRows,
		edit: func(v *variables) {
			v.Columns = append(v.Columns, column{"email", "string"})
			v.Drop = nil
			v.RestoreFrom = v.backups
		},
		queries: []query{
			filter("id > 1", "", "2, 3, 4"),
			scan("id, amount, qty, remark, score", "",
				"1 1.125000 10 a 7, 2 2.250000 20 b 7, 3 3.375000 30 c 7, 4 4.500000 40 d 7"),
			scan("id, email", noColumn, emails),
		},
	},
}
