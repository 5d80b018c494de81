package evolution

import (
	"fmt"

	"terraform.local/sneeze/internal/schema"
)

// Verb is the first word of a line of the plan.
type Verb string

// The verbs.
const (
	Create   Verb = "create"
	Add      Verb = "add"
	Retain   Verb = "retain"
	Drop     Verb = "drop"
	Widen    Verb = "widen"
	Narrow   Verb = "narrow"
	Renamed  Verb = "rename"
	Truncate Verb = "truncate"
	Repair   Verb = "repair"
	Resume   Verb = "resume"
	Restore  Verb = "restore"
	Update   Verb = "update"
	Convert  Verb = "convert"
	Require  Verb = "require"
	Relax    Verb = "relax"
	Sort     Verb = "sort"
	Upgrade  Verb = "upgrade"
	Erase    Verb = "erase"
	Expire   Verb = "expire"
)

// Subject is what a change is about, where its verb and its path do not say.
type Subject int

// The subjects.
const (
	Location     Subject = iota + 1 // Of an Update.
	Description                     // Of an Update.
	Partitions                      // Of a Repair: their entries in the catalog.
	DroppedField                    // Of a Repair: a field that files still hold.
	Entry                           // Of a Resume: the catalog's entry is behind the table's own metadata.
	PartitionKey                    // Of a Renamed.
	// Computed is of an Add, a Narrow or a Repair whose values an expression gives. The first two read "compute", and are
	// otherwise gated, backed up and committed like any addition or narrowing.
	Computed
	Conversion // Of a Resume: a conversion, in either direction.
	LateFiles  // Of a Repair: files that a job has written by path since a conversion.
	LiveFiles  // Of an Erase: its Purge.
)

// Change is one line of the plan.
type Change struct {
	Verb Verb
	// Path is the column or field as it is named afterwards. It is empty for a change to the whole table.
	Path     schema.Path
	Old      schema.Path // What a rename is from.
	From, To schema.Type // As far as the verb has them.
	Subject  Subject
	// Detail ends the line. It is for people, and nothing is decided by it.
	Detail string
	// Destructive means that stored values may be lost.
	Destructive bool
}

// String gives the line. Its grammar is a promise to policy tools.
func (c Change) String() string {
	switch {
	case c.Verb == Renamed:
		return fmt.Sprintf("rename %s -> %s%s", c.Old, c.Path, c.Detail)
	case c.Verb == Erase:
		return fmt.Sprintf("erase %s", c.Path)
	case len(c.Path) == 0:
		return fmt.Sprintf("%s %s", c.Verb, c.Detail)
	}
	return fmt.Sprintf("%s %s: %s", c.word(), c.Path, c.Detail)
}

// word starts the line. A Widen is any new type that loses nothing, and one that is not wider is called a retype: it goes
// ahead only where the files hold that type already, or nothing but nulls.
func (c Change) word() string {
	if c.Subject == Computed && c.Verb != Repair {
		return "compute"
	}
	if c.Verb == Widen && c.From.Kind == schema.Timestamp && c.To.Iceberg == schema.Timestamptz {
		return "zone"
	}
	if c.Verb == Widen && schema.Classify(c.From, c.To) > schema.Widening {
		return "retype"
	}
	return string(c.Verb)
}

// TouchesFiles reports whether the change can ask anything of the data files.
func (c Change) TouchesFiles() bool {
	switch c.Verb {
	case Create, Add, Drop, Widen, Narrow, Renamed, Truncate, Restore:
		return true
	}
	return c.Verb == Repair && len(c.Path) > 0 || c.Subject == LiveFiles
}

// Lines gives the line of each change.
func Lines(changes []Change) []string {
	lines := make([]string, len(changes))
	for i, c := range changes {
		lines[i] = c.String()
	}
	return lines
}

// retyping ends the line of a new type.
func retyping(from, to schema.Type) string { return from.Declaration() + " -> " + to.Declaration() }

func arrow(from, to fmt.Stringer) string { return fmt.Sprintf("%s -> %s", from, to) }

// Same reports whether two changes are one line of a plan.
func (c Change) Same(o Change) bool {
	return o.Verb == c.Verb && (o.Subject == Computed) == (c.Subject == Computed) && o.Detail == c.Detail &&
		o.Path.Equal(c.Path) && o.Old.Equal(c.Old)
}
