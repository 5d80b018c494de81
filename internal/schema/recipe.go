package schema

import "slices"

// New is the Source of a Step whose field the old file lacks.
const New = -1

// NoID, as the ID of a column's Step, leaves the new file with no field id at all.
const NoID = -1

// Recipe says how to make the fields of a new file, or of one nested type in it, from the old file's.
// It has one Step for each field of the result, in order. An old field that no Step names is dropped.
// The Recipe of an array has one Step and that of a map has two, in their own order.
type Recipe []Step

// RemovesIDs reports whether any step has NoID.
func (r Recipe) RemovesIDs() bool {
	return slices.ContainsFunc(r, func(s Step) bool { return s.ID == NoID })
}

// Step makes one field.
type Step struct {
	Name   string // The field's name in the new file. It is ignored for the parts of arrays and maps.
	Source int    // The field's position among its siblings in the old file, or New.
	ID     int32  // The field id to store, for formats that match by id. Zero keeps the old field's, or stores none.

	// Type is the type of a New field, or the type that Cast converts to.
	Type Type
	// UTC marks the timestamps in Type as instants, for formats whose readers tell those from times with no zone.
	UTC bool
	// Fill is the value of a New scalar, as text; nil gives null. It is written wherever the parent is not null.
	Fill *string
	// Cast converts an old scalar. Without it, and without Fields, the old field is copied whole.
	Cast *Cast
	// Compute gives the values of a New field. Fields then only gives ids to its parts, and has all of them or none.
	Compute *Compute `json:",omitempty"`

	// Fields edits the inside of an old nested field. A New struct with Fields is present rather than null, and each
	// of its Steps is New too.
	Fields Recipe
}

// Cast converts every value of a scalar exactly.
type Cast struct {
	// From is how to read the stored values. It is the file's own type, except that bytes with no annotation may be
	// read as String. Void means that the field must hold only nulls; the Step's Type may then be nested.
	From Type
	// Via is a wider number type that readers see the values in, and that they are converted from. A float 0.1 is
	// another text, and another decimal, once it has been read as a double.
	Via *Type `json:",omitempty"`
	// NullOnError makes a value that does not convert null, where it would otherwise stop the rewrite.
	NullOnError bool
}
