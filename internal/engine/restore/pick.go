package restore

import (
	"slices"

	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/schema"
	"terraform.local/sneeze/internal/splice"
)

// picker chooses, field by field, between a live file and its copy in a backup.
type picker struct {
	// unrecorded means that the live file may have lost values without its provenance saying so.
	unrecorded bool
	reverted   evolution.PathSet // The computed fields that get their earlier values back.
	fromBackup bool              // Some field is taken from the backup.
	conflicts  []schema.Path     // Each file has values of these that the other has lost.
	// displaced are the filled fields of live structs that the backup's structs, which lack them, take the place of.
	displaced []schema.Path
}

// column is a field of one of the two files. Its Name and the names of its parts are those after the plan.
type column struct {
	schema.Field
	file     *splice.File
	stored   schema.Field // By the file's own names.
	path     schema.Path  // The same.
	position int
}

var absent = column{position: splice.Absent}

func rootOf(file *splice.File, named schema.Fields) column {
	return column{Field: schema.Field{Type: schema.StructOf(named...)}, file: file, stored: schema.Field{Type: schema.StructOf(file.Fields...)}}
}

func (c column) exists() bool { return c.position != splice.Absent }

func (c column) part(i int) column {
	if i < 0 {
		return absent
	}
	stored := c.stored.Type.Fields[i]
	return column{Field: c.Type.Fields[i], file: c.file, stored: stored, path: c.path.Child(stored.Name), position: i}
}

func (c column) provenance() splice.Provenance { return c.file.Provenance(c.path) }

// worth ranks where a column's values come from.
type worth int

const (
	noValues worth = iota
	fillValues
	writersValues
)

func (c column) worth() worth {
	if !c.exists() {
		return noValues
	}
	switch p := c.provenance(); {
	case !p.Added:
		return writersValues
	case p.FilledAt != 0:
		return fillValues
	}
	return noValues
}

// pick chooses one field. Declared is its type in the table.
func (p *picker) pick(backup, live column, declared schema.Type, at schema.Path) splice.Pick {
	switch {
	case p.hasLost(backup, live, declared, at):
		p.fromBackup = true
		p.noteDisplaced(backup, live, at)
		return whole(backup, splice.Pick{Backup: backup.position, Live: splice.Absent})
	case !sameValues(backup, live) || !live.Type.Nested() || backup.Type.Kind != live.Type.Kind || declared.Kind != live.Type.Kind:
		chosen := splice.Pick{Backup: splice.Absent, Live: live.position}
		if !live.Type.Nested() {
			chosen.Backup = backup.position // What the backup's writer said of the field still describes it.
		}
		return whole(live, chosen)
	}
	return splice.Pick{Name: live.Name, Backup: backup.position, Live: live.position, Parts: p.parts(backup, live, declared, at)}
}

func (p *picker) noteDisplaced(backup, live column, at schema.Path) {
	for i, part := range live.Type.Fields {
		if part.Name == "" || live.part(i).worth() != fillValues {
			continue
		}
		copied := backup.part(backup.Type.Fields.Index(part.Name))
		if !copied.exists() && !part.Type.Nested() {
			p.displaced = append(p.displaced, at.Child(part.Name))
		}
		p.noteDisplaced(copied, live.part(i), at.Child(part.Name))
	}
}

// parts chooses among the parts of a nested field that is null in the same rows of both files. They keep the live
// file's order, and one that comes back goes behind its old neighbour.
func (p *picker) parts(backup, live column, declared schema.Type, at schema.Path) (picks []splice.Pick) {
	for i, part := range live.Type.Fields {
		if part.Name == "" {
			continue
		}
		if j := declared.Fields.Index(part.Name); j >= 0 {
			copied := backup.part(backup.Type.Fields.Index(part.Name))
			if !copied.exists() && p.reverts(copied, live.part(i), at.Child(part.Name)) {
				p.fromBackup = true // The file lacked the field before it was computed.
				continue
			}
			picks = append(picks, p.pick(copied, live.part(i), declared.Fields[j].Type, at.Child(part.Name)))
		} else {
			picks = append(picks, whole(live.part(i), splice.Pick{Backup: splice.Absent, Live: i}))
		}
	}
	next := 0
	for i, part := range backup.Type.Fields {
		j := declared.Fields.Index(part.Name)
		if kept := slices.IndexFunc(picks, func(o splice.Pick) bool { return schema.SameName(o.Name, part.Name) }); kept >= 0 {
			next = kept + 1
		} else if j >= 0 && backup.part(i).worth() > noValues {
			picks = slices.Insert(picks, next, p.pick(backup.part(i), absent, declared.Fields[j].Type, at.Child(part.Name)))
			next++
		}
	}
	if len(picks) == 0 {
		return []splice.Pick{{Name: evolution.Placeholder, Backup: splice.Absent, Live: 0}}
	}
	return picks
}

// sameValues reports whether two columns go back to the same write: the writer's, or one fill.
func sameValues(backup, live column) bool {
	return backup.worth() > noValues && backup.worth() == live.worth() && backup.provenance().FilledAt == live.provenance().FilledAt
}

// computedSince reports whether an expression has replaced the live column's values after the backup's were taken.
func computedSince(backup, live column) bool {
	before := 0
	if backup.exists() {
		before = len(backup.provenance().Computed)
	}
	return live.exists() && len(live.provenance().Computed) > before
}

func (p *picker) reverts(backup, live column, at schema.Path) bool {
	return p.reverted.Has(at) && computedSince(backup, live)
}

// hasLost reports whether the backup's column has values that the live one lacks, and that the declared type can hold.
func (p *picker) hasLost(backup, live column, declared schema.Type, at schema.Path) bool {
	switch {
	case p.reverts(backup, live, at):
		return true
	case backup.worth() == noValues || !live.exists():
		return backup.worth() > noValues
	case backup.worth() != live.worth():
		return backup.worth() > live.worth()
	case !sameValues(backup, live): // Of two fills, the later one stands in for the earlier.
		return backup.provenance().FilledAt < live.provenance().FilledAt
	case computedSince(backup, live), !backup.Type.Nested() && schema.Classify(backup.Type, declared) == schema.Impossible:
		return false
	case p.unrecorded && !live.provenance().Restored:
		return !backup.file.OnlyNulls(backup.path)
	}
	lostLive := narrowedOnly(live, backup, declared)
	if lostLive && narrowedOnly(backup, live, declared) {
		p.conflicts = append(p.conflicts, at)
	}
	return lostLive
}

// narrowedOnly reports whether a column has been through a narrowing that another has not, and that lost more than the
// declared type will.
func narrowedOnly(c, other column, declared schema.Type) bool {
	return slices.ContainsFunc(c.provenance().NarrowedTo, func(to schema.Type) bool {
		shared := slices.ContainsFunc(other.provenance().NarrowedTo, func(o schema.Type) bool { return losesAsMuch(o, to) })
		coarsened := to.Kind == schema.Timestamp && other.Type.Kind == schema.Timestamp // It lost its nanoseconds.
		return !shared && (coarsened || schema.Classify(declared, to) > schema.Widening)
	})
}

// losesAsMuch reports whether a narrowing to one type loses every value that a narrowing to another does.
func losesAsMuch(one, another schema.Type) bool {
	exact := func(t schema.Type) bool { return t.Integer() || t.Kind == schema.Decimal }
	return one.Equal(another) || exact(one) && exact(another) && schema.Classify(one, another) == schema.Widening
}

// whole takes a column from the one file that the pick names, without the parts that are dropped.
func whole(c column, pick splice.Pick) splice.Pick {
	pick.Name = c.Name
	inner := func(i int) splice.Pick {
		if pick.Live != splice.Absent {
			return splice.Pick{Backup: splice.Absent, Live: i}
		}
		return splice.Pick{Backup: i, Live: splice.Absent}
	}
	for i, part := range c.Type.Fields {
		if part.Name != "" {
			pick.Parts = append(pick.Parts, whole(c.part(i), inner(i)))
		}
	}
	if c.Type.Kind == schema.Struct && len(pick.Parts) == 0 {
		pick.Parts = []splice.Pick{inner(0)}
		pick.Parts[0].Name = evolution.Placeholder
	}
	return pick
}
