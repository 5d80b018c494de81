package evolution

import (
	"slices"
	"time"

	"terraform.local/sneeze/internal/schema"
)

// clockMargin is how far an object's time may lie from that of the event that it is ordered against. It allows for two
// clocks, and for the time that an apply takes.
const clockMargin = 24 * time.Hour

// ErasedColumn stands for every column that was dropped while it had a path, and has not been restored. It follows the
// table's history to tell their fields from those of other columns that have had the same names.
type ErasedColumn struct {
	Path schema.Path
	// Thorough counts as the column's whatever may be, in the places that no query of the table reads. A search for drift
	// leaves it unset, so that it finds only what is certain.
	Thorough bool
	// Confirmed means that a plan has found the column to be dropped. The erase itself may delete what showed that.
	Confirmed bool
	// OutsideDrops are the other tools' drops that no erase has followed. The column's history has an event for each.
	OutsideDrops []OutsideDrop

	columns schema.Fields // The table's now, with its partition keys.
	history History
	uses    []nameUse
	records Erasures // Of this path.
	// firstEvent is the first one after the last finished erase. What is older has been searched.
	firstEvent int
}

// nameUse says that a column had a name at some time, and what has become of that column.
type nameUse struct {
	name  schema.Path // Its parents have their latest names.
	files string      // The glob of the rename that it comes from.
	// drop is the index of the event that dropped the column under this name, or -1.
	drop int
	fate
}

// fate is where a field ends up.
type fate struct {
	at      schema.Path // By the latest names.
	dropped bool
}

// ErasedColumns are the paths of one erase.
type ErasedColumns []*ErasedColumn

// ErasedColumnsOf gives each path once. The observation must have its Erasing.
func ErasedColumnsOf(s Spec, o Observed, paths []schema.Path) (all ErasedColumns) {
	shared := ErasedColumn{columns: slices.Concat(o.Columns, o.PartitionKeys), history: o.History}
	blocks := resolveRenames(s.Renames, &Refusals{})
	for _, path := range paths {
		if slices.ContainsFunc(all, func(c *ErasedColumn) bool { return c.Path.Equal(path) }) {
			continue
		}
		c := shared
		c.Path = path
		c.records = slices.DeleteFunc(slices.Clone(o.Erasing.Records), func(e Erasure) bool { return !e.Path.Equal(path) })
		for _, e := range c.records {
			c.firstEvent = max(c.firstEvent, o.History.index(e.After)+1)
		}
		c.addOutsideDrops(o.Erasing.OutsideDrops)
		c.noteUses(blocks)
		all = append(all, &c)
	}
	return all
}

// noteUses ends with the configuration's rename blocks, which also cover the renames that the history lacks.
func (c *ErasedColumn) noteUses(blocks []Rename) {
	for i, e := range c.history.Events {
		note := func(path schema.Path, name string, use nameUse) {
			var parent schema.Path
			parent, use.fate = c.follow(path, i)
			use.name = parent.Child(name)
			c.uses = append(c.uses, use)
		}
		for _, r := range e.Renames {
			note(r.To, r.From.Name(), nameUse{files: r.Files, drop: -1})
			note(r.To, r.To.Name(), nameUse{drop: -1})
		}
		for _, r := range e.FileRenames {
			note(r.To, r.From.Name(), nameUse{files: r.Files, drop: -1})
		}
		for _, path := range e.Dropped {
			note(path, path.Name(), nameUse{drop: i})
		}
		for _, r := range e.Restored {
			note(r.Path.Parent().Child(r.Name), r.Name, nameUse{drop: -1})
		}
	}
	for _, r := range blocks {
		end, _ := c.fateOfName(r.To, "")
		c.uses = append(c.uses, nameUse{name: r.From, files: r.Files, drop: -1, fate: end})
	}
}

// follow takes a field, named as it is after an event's renames, through the rest of the history.
func (c *ErasedColumn) follow(path schema.Path, event int) (parent schema.Path, end fate) {
	var fields schema.Fields
	for _, name := range slices.Backward(path) {
		fields = schema.Fields{{Name: name, Type: schema.StructOf(fields...)}}
	}
	events := slices.Clone(c.history.Events[event:])
	events[0].Renames, events[0].FileRenames = nil, nil
	field := newLineageField(schema.Field{Type: schema.StructOf(fields...)}, nil)
	for _, e := range events {
		field.replay(e, func(r Rename) bool { return r.Files == "" })
	}
	for range path {
		field = field.parts[0]
		end = fate{at: end.at.Child(field.name), dropped: end.dropped || field.droppedBy != ""}
	}
	return end.at.Parent(), end
}

// fateOfName is that of a field which a file holds under a name: the table's column if it has one of that name, and
// otherwise the column that had the name last. It also reports whether that rests on which file it is.
func (c *ErasedColumn) fateOfName(name schema.Path, relative string) (_ fate, byGlob bool) {
	if c.columns.Has(name) {
		return fate{at: name}, false
	}
	for _, use := range slices.Backward(c.uses) {
		if use.name.Equal(name) && appliesTo(use.files, relative) {
			return use.fate, use.files != ""
		}
	}
	return fate{at: name}, false
}

func appliesTo(glob, relative string) bool {
	return glob == "" || len(Matching([]string{glob}, relative)) > 0
}

// gone also holds of a column that another tool has dropped, which the history does not show.
func (c *ErasedColumn) gone(f fate) bool { return f.dropped || !c.columns.Has(f.at) }

func (c *ErasedColumn) is(f fate) bool { return f.at.Equal(c.Path) && c.gone(f) }

// lastDrop gives the index of the latest event that dropped the column, or -1.
func (c *ErasedColumn) lastDrop() int {
	last := -1
	for _, use := range c.uses {
		if c.is(use.fate) {
			last = max(last, use.drop)
		}
	}
	return last
}

// Pending reports whether an erase is unfinished, or has not followed the column's last drop.
func (c *ErasedColumn) Pending() bool {
	_, unfinished := c.records.Unfinished(c.Path)
	return unfinished || c.lastDrop() >= c.firstEvent
}

// Settled reports whether the column has been erased, so that anything found of it is drift.
func (c *ErasedColumn) Settled() bool { return len(c.records) > 0 && !c.Pending() }

// Thorough reports whether the columns are.
func (all ErasedColumns) Thorough() bool {
	return slices.ContainsFunc(all, func(c *ErasedColumn) bool { return c.Thorough })
}

// Paths lists them.
func (all ErasedColumns) Paths() (paths []schema.Path) {
	for _, c := range all {
		paths = append(paths, c.Path)
	}
	return paths
}

// Names gives every path that the columns have had.
func (all ErasedColumns) Names() PathSet {
	names := SetOf(all.Paths()...)
	for _, c := range all {
		for _, use := range c.uses {
			if c.is(use.fate) {
				names.Add(use.name)
			}
		}
	}
	return names
}

// MayMean reports whether a word in a statement that was run at some time may have stood for one of the columns.
func (all ErasedColumns) MayMean(word string, at time.Time) bool {
	return slices.ContainsFunc(all, func(c *ErasedColumn) bool {
		named := schema.SameName(word, c.Path.Name()) || slices.ContainsFunc(c.uses, func(use nameUse) bool {
			return schema.SameName(word, use.name.Name()) && c.is(use.fate)
		})
		if !named || !hasName(c.columns, word) {
			return named
		}
		last := c.lastDrop()
		return last >= c.firstEvent && at.Before(c.history.Events[last].Time.Add(clockMargin))
	})
}

// MayBeRenamedIn reports whether a file that was staged at some time, for a change which never went ahead, may hold one of
// the columns under a name that the history lacks.
func (all ErasedColumns) MayBeRenamedIn(fields schema.Fields, staged time.Time) bool {
	return slices.ContainsFunc(all, func(c *ErasedColumn) bool {
		if last := c.lastDrop(); last >= 0 {
			return last >= c.firstEvent && !staged.After(c.history.Events[last].Time)
		}
		return hasOthers(fields, c.columns)
	})
}

func hasOthers(fields, columns schema.Fields) bool {
	return slices.ContainsFunc(fields, func(f schema.Field) bool {
		i := columns.Index(f.Name)
		return i < 0 || hasOthers(f.Type.Fields, columns[i].Type.Fields)
	})
}

func hasName(fields schema.Fields, name string) bool {
	return slices.ContainsFunc(fields, func(f schema.Field) bool {
		return schema.SameName(f.Name, name) || hasName(f.Type.Fields, name)
	})
}
