package evolution

import (
	"errors"

	"terraform.local/sneeze/internal/schema"
)

// Target is what every file must come to, and what may be lost on the way. A journal stores it, so that a later
// apply finishes the same work.
type Target struct {
	Columns       schema.Fields `json:"columns"` // Declared and retained.
	PartitionKeys schema.Fields `json:"partition_keys,omitempty"`
	Renames       []Rename      `json:"renames,omitempty"`
	// Respelt are the paths that are to be spelt exactly as they are declared, in the files and wherever else case is kept.
	Respelt  PathSet `json:"respelt,omitempty"`
	Drops    PathSet `json:"drops,omitempty"`
	Retained PathSet `json:"retained,omitempty"`
	Keys     PathSet `json:"keys,omitempty"`

	// Changed are the paths that change in the catalog. Unless Repair is set, files are repaired there only.
	Changed PathSet                `json:"changed,omitempty"`
	Repair  bool                   `json:"repair,omitempty"`
	Added   PathSet                `json:"added,omitempty"`
	Was     map[string]schema.Type `json:"was,omitempty"` // The catalog's old type of each retyped path.
	// SpeltFrom has, in a restore, the number type that each column of text had last.
	SpeltFrom map[string]schema.Type `json:"spelt_from,omitempty"`

	Backfill    string            `json:"backfill"`
	Fills       map[string]string `json:"fills,omitempty"`
	NullOnError PathSet           `json:"null_on_error,omitempty"`
	// Microseconds and AnnotateStrings have files converted that hold the declared type in a form which some readers miss.
	Microseconds    bool `json:"microseconds,omitempty"`
	AnnotateStrings bool `json:"annotate_strings,omitempty"`

	Computations []Computation `json:"computations,omitempty"`

	// Spellings is how files are to spell the last name of each path. Without ChooseSpellings, any case will do.
	Spellings map[string]string `json:"spellings,omitempty"`

	// MayNarrow and MayDrop are the losses that the plan showed. A file that needs any other is refused.
	MayNarrow PathSet `json:"may_narrow,omitempty"`
	MayDrop   PathSet `json:"may_drop,omitempty"`
	// Erases means that what files lose goes into no backup. ErasedIDs are the fields that go from an Iceberg table's.
	Erases    bool         `json:"erases,omitempty"`
	ErasedIDs map[int]bool `json:"-"`
	Creating  bool         `json:"creating,omitempty"`

	// ForIceberg means that the files are about to be an Iceberg table's. Its readers ignore the name mapping in a file that
	// has any field id, and tell text from bytes by the file's annotation. Trino fails on an instant that is not in
	// microseconds, and Spark's filters miss such rows.
	ForIceberg bool `json:"for_iceberg,omitempty"`

	// FindsDrift marks the target of a refresh, which reads the lengths of all text that has a limit.
	FindsDrift bool `json:"finds_drift,omitempty"`
}

func newTarget(s Spec, renames []Rename) Target {
	t := Target{
		PartitionKeys: s.PartitionKeys, Renames: renames, Drops: SetOf(s.Policy.Drop...), Keys: SetOf(s.KeyColumns...),
		Repair: s.Policy.OnFileDrift == RepairDrift, Backfill: s.Policy.Backfill, NullOnError: SetOf(s.Policy.NullOnCastError...),
		Retained: PathSet{}, Changed: PathSet{}, Added: PathSet{}, MayNarrow: PathSet{}, MayDrop: PathSet{},
		Was: map[string]schema.Type{}, Fills: map[string]string{}, ForIceberg: s.ConvertsTo == icebergFormat,
	}
	t.Respelt = s.respelt()
	t.Microseconds, t.AnnotateStrings = s.Policy.TimestampUnit == Microseconds, s.Policy.AnnotateStrings
	s.Fill.resolve(s.Columns, nil, t.Fills)
	return t
}

// DriftTarget is the target of a table whose catalog does not change: whatever work a file needs under it is drift.
func DriftTarget(s Spec, o Observed) Target {
	t, _ := driftTarget(s, o)
	return t
}

func driftTarget(s Spec, o Observed) (_ Target, notes []string) {
	t := newTarget(s, resolveRenames(s.Renames, &Refusals{}))
	t.Columns, t.Repair, t.FindsDrift = o.Columns, true, true
	notes = t.computeLateFiles(s, newBinder(&t, o))
	return t, notes
}

// record notes what a change of the catalog asks of the files.
func (t *Target) record(c Change) {
	switch c.Verb {
	case Retain:
		t.Retained.Add(c.Path)
		return
	case Add:
		t.Added.Add(c.Path)
	case Drop:
		t.Drops.Add(c.Path)
		t.MayDrop.Add(c.Path)
	case Narrow:
		t.MayNarrow.Add(c.Path)
		t.Was[keyOf(c.Path)] = c.From
	case Widen:
		t.Was[keyOf(c.Path)] = c.From
	}
	t.Changed.Add(c.Path)
}

// OldName gives the name that a field has in old, a schema from before the renames.
func (t *Target) OldName(old schema.Fields, p schema.Path) (name string, found bool) {
	level := old
	for depth := range p {
		i := level.Index(p[depth])
		for _, r := range t.Renames {
			if i < 0 && r.Files == "" && r.To.Equal(p[:depth+1]) {
				i = level.Index(r.From.Name())
			}
		}
		if i < 0 {
			return "", false
		}
		name, level = level[i].Name, level[i].Type.Fields
	}
	return name, true
}

// Check refuses a stored Target that no plan could have made.
func (t *Target) Check() error {
	for _, r := range t.Renames {
		if len(r.From) == 0 || len(r.From) != len(r.To) {
			return errors.New("it has a malformed rename")
		}
	}
	for _, c := range t.Computations {
		if c.malformed() || c.Was != nil && len(c.Was) != len(c.Path) {
			return errors.New("it has a malformed computation")
		}
	}
	return nil
}
