package splice

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"slices"

	"terraform.local/sneeze/internal/schema"
	"terraform.local/sneeze/internal/splice/thrift"
)

// ErrUnrelated means that two files cannot be joined, since they are not rewrites of one original.
var ErrUnrelated = errors.New("the files do not have the same rows")

// Absent is the position of a field that a file lacks.
const Absent = -1

// Pick chooses one field of a joined file.
type Pick struct {
	Name string `json:"name"` // It is ignored for the parts of arrays and maps.
	// Backup and Live are the field's positions among its siblings in each file, or Absent. Where both have a scalar,
	// it is taken from the live file.
	Backup int `json:"backup"`
	Live   int `json:"live"`
	// Parts chooses every part of a nested field. Without it the field is taken whole.
	Parts []Pick `json:"parts,omitempty"`
}

// Join returns a file that has some fields of a backup's copy and some of the live file, which may be nil. Nothing is
// written. The two must be rewrites of one original, so that each row has the same position in both.
//
// The ranges that a rewrite of the result gives its Sink count through the backup's bytes and then, from Size on,
// through the live file's. Any fill that it makes is ordered after clock.
func Join(backup, live *File, picks []Pick, clock int64) (*File, error) {
	j := joiner{backup: backup, live: live, provenance: provenances{Clock: max(clock, backup.provenance.Clock), Fields: map[string]Provenance{}}}
	if live != nil {
		j.provenance.Clock = max(j.provenance.Clock, live.provenance.Clock)
	}
	both, liveRoot, err := j.sideBySide()
	if err != nil {
		return nil, err
	}
	root, step, err := j.pick(Pick{Parts: picks}, side{field: backup.root}, side{field: liveRoot}, nil)
	if err != nil {
		return nil, err
	}
	both.tree = &tree{root: root, leaves: both.leaves}
	l, err := both.layOut(step.Fields)
	if err != nil {
		return nil, err
	}
	return j.assemble(both, l, picks)
}

type joiner struct {
	backup, live *File
	provenance   provenances
}

// side is a field of one of the two files, with its path there. The field is nil where that file has none.
type side struct {
	*field
	path schema.Path
}

func (s side) part(i int) (side, error) {
	switch {
	case i == Absent:
		return side{}, nil
	case s.field == nil || i < 0 || i >= len(s.parts):
		return side{}, misfit(s.path, "there is no such field")
	}
	return side{field: s.parts[i], path: s.path.Child(s.typ.Fields[i].Name)}, nil
}

// sideBySide gives a file that has the chunks of both in each row group, and the root of the live file's fields in it.
func (j *joiner) sideBySide() (*File, *field, error) {
	both := *j.backup
	if j.live == nil {
		return &both, nil, nil
	}
	sameRows := slices.EqualFunc(j.backup.groups, j.live.groups, func(a, b rowGroup) bool { return a.rows == b.rows })
	if !sameRows || j.backup.calendar != j.live.calendar {
		return nil, nil, ErrUnrelated
	}
	live, err := parseTree(j.live.footer.Get(fileSchema, thrift.List)) // Its own copy, since the leaves are renumbered.
	if err != nil {
		return nil, nil, err
	}
	for _, leaf := range live.leaves {
		leaf.index += len(j.backup.leaves)
	}
	base := j.backup.Size
	both.tree = &tree{root: j.backup.root, leaves: slices.Concat(j.backup.leaves, live.leaves)}
	both.r, both.dataEnd = concatenated{j.backup.r, j.live.r, base}, base+j.live.dataEnd
	both.groups, both.spans = slices.Clone(both.groups), slices.Clone(both.spans)
	for g, group := range j.live.groups {
		chunks := slices.Clone(both.groups[g].chunks)
		for _, c := range group.chunks {
			chunks = append(chunks, c.movedBy(base))
		}
		both.groups[g].chunks = chunks
	}
	for _, s := range j.live.spans {
		both.spans = append(both.spans, span{s.start + base, s.length})
	}
	both.footer = slices.Clone(both.footer)
	replace(&both.footer, fileColumnOrders, thrift.List, j.columnOrders())
	return &both, live.root, nil
}

func (j *joiner) columnOrders() thrift.Value {
	var orders []thrift.Value
	for _, f := range []*File{j.backup, j.live} {
		for _, order := range f.footer.Get(fileColumnOrders, thrift.List).Items() {
			orders = append(orders, order.Struct().Encode())
		}
	}
	return listIfAny(orders)
}

// pick gives the field that a Pick makes of the two sides, and the step that copies it under its new names.
func (j *joiner) pick(p Pick, backup, live side, at schema.Path) (*field, schema.Step, error) {
	step := schema.Step{Name: p.Name}
	from, file := live, j.live
	if live.field == nil {
		from, file = backup, j.backup
	}
	if from.field == nil {
		return nil, step, misfit(at, "neither file has it")
	}
	if len(p.Parts) == 0 {
		j.record(file, from.typ, from.path, at)
		return from.field, step, nil
	}
	j.record(file, schema.Type{}, from.path, at)
	// The leaves of one field must agree on where it is null, which they can only if its levels are the same in both.
	if backup.field != nil && (backup.typ.Kind != from.typ.Kind || backup.within != from.within || backup.present != from.present) {
		return nil, step, fmt.Errorf("%w: %s is stored differently in each", ErrUnrelated, at)
	}
	if !from.typ.Nested() || from.typ.Kind != schema.Struct && len(p.Parts) != len(from.parts) {
		return nil, step, misfit(at, "it has no such parts")
	}
	joined := *from.field
	joined.parts, joined.typ.Fields = nil, nil
	for i, part := range p.Parts {
		if from.typ.Kind != schema.Struct {
			part.Name = from.typ.Fields[i].Name
		}
		inBackup, backupErr := backup.part(part.Backup)
		inLive, liveErr := live.part(part.Live)
		if err := errors.Join(backupErr, liveErr); err != nil {
			return nil, step, err
		}
		chosen, inner, err := j.pick(part, inBackup, inLive, at.Child(part.Name))
		if err != nil {
			return nil, step, err
		}
		inner.Source = i
		step.Fields = append(step.Fields, inner)
		joined.parts = append(joined.parts, chosen)
		joined.typ.Fields = append(joined.typ.Fields, schema.Field{Name: part.Name, Type: chosen.typ})
	}
	return &joined, step, nil
}

// record carries over the provenance of a field, and of the parts that its type has.
func (j *joiner) record(from *File, t schema.Type, was, at schema.Path) {
	p := from.Provenance(was)
	if from == j.backup && j.live != nil {
		p.Restored = true
	}
	if len(at) > 0 && !p.zero() {
		j.provenance.Fields[at.String()] = p
	}
	for _, part := range t.Fields {
		j.record(from, part.Type, was.Child(part.Name), at.Child(part.Name))
	}
}

// assemble makes the file that has just the leaves of a layout, all of which are copied.
func (j *joiner) assemble(both *File, l *layout, picks []Pick) (*File, error) {
	joined := *both
	var err error
	if joined.tree, err = parseTree(l.elements); err != nil {
		return nil, err
	}
	joined.Summary = joined.summary(sha256.Sum256(l.elements.Raw))
	joined.Rows, joined.Stamp = j.backup.Rows, j.backup.Stamp
	joined.noteCalendar(j.backup.calendar)
	joined.provenance = j.provenance
	joined.noteComputed(j.provenance)
	w := rewriter{layout: l, file: both}
	joined.groups = make([]rowGroup, len(both.groups))
	for g, group := range both.groups {
		stored := group.stored.Struct()
		replace(&stored, groupSorting, thrift.List, w.sorting(stored.Get(groupSorting, thrift.List)))
		joined.groups[g] = rowGroup{stored: stored.Encode(), rows: group.rows, calendar: group.calendar}
		for _, leaf := range l.leaves {
			if leaf.node.levels != leaf.source[0].levels {
				return nil, fmt.Errorf("%w: a field is nested differently in each", ErrUnrelated)
			}
			joined.groups[g].chunks = append(joined.groups[g].chunks, group.chunks[leaf.source[0].index])
		}
	}
	joined.footer = slices.Clone(both.footer)
	joined.footer.Set(fileSchema, l.elements)
	joined.footer.Set(fileKeyValues, listIfAny(j.backup.keyValues(describe(j.backup.Fields, joined.Fields, picks))))
	replace(&joined.footer, fileColumnOrders, thrift.List, w.columnOrders())
	return &joined, nil
}

// describe gives the joined fields as a recipe for the backup's, by which the schemas that writers embed are updated.
// It is nil, so that those are left out, if the backup's cannot tell whether a timestamp has a time zone.
func describe(backup, joined schema.Fields, picks []Pick) schema.Recipe {
	recipe := make(schema.Recipe, len(picks))
	for i, p := range picks {
		t := joined[i].Type
		recipe[i] = schema.Step{Name: joined[i].Name, Source: p.Backup}
		switch {
		case p.Backup != Absent && len(p.Parts) > 0:
			recipe[i].Fields = describe(backup[p.Backup].Type.Fields, t.Fields, p.Parts)
			if recipe[i].Fields == nil {
				return nil
			}
		case p.Backup != Absent && sameType(backup[p.Backup].Type, t):
		case hasTimestamp(t):
			return nil
		case p.Backup != Absent:
			recipe[i].Type, recipe[i].Cast = t, &schema.Cast{NullOnError: true}
		default:
			recipe[i].Source, recipe[i].Type = schema.New, t
		}
	}
	return recipe
}

func hasTimestamp(t schema.Type) bool {
	return t.Kind == schema.Timestamp || slices.ContainsFunc(t.Fields, func(f schema.Field) bool { return hasTimestamp(f.Type) })
}

// movedBy gives the chunk as it is when its file starts at an offset.
func (c chunk) movedBy(offset int64) chunk {
	move := func(s *thrift.Struct, ids ...int16) {
		for _, id := range ids {
			if at := s.Int64(id, 0); at > 0 {
				s.Set(id, thrift.NewI64(at+offset))
			}
		}
	}
	stored, meta := c.stored.Struct(), c.meta()
	move(&meta, metaDataPage, metaDictionaryPage, metaIndexPage, metaBloom)
	move(&stored, chunkOffsetIndex, chunkColumnIndex)
	stored.Set(chunkMeta, meta.Encode())
	c.stored, c.start, c.fileStart = stored.Encode(), c.start+offset, offset
	return c
}

// concatenated reads one file and then, from secondStart on, another.
type concatenated struct {
	first, second io.ReaderAt
	secondStart   int64
}

func (c concatenated) ReadAt(p []byte, offset int64) (int, error) {
	if offset >= c.secondStart {
		return c.second.ReadAt(p, offset-c.secondStart)
	}
	n, err := c.first.ReadAt(p[:min(int64(len(p)), c.secondStart-offset)], offset)
	if n == len(p) || offset+int64(n) < c.secondStart {
		return n, err
	}
	rest, err := c.second.ReadAt(p[n:], 0)
	return n + rest, err
}
