package evolution

import (
	"fmt"
	"slices"

	"terraform.local/sneeze/internal/schema"
)

// FindingKind is one way in which a file differs from its Target.
type FindingKind uint8

// The kinds. Those from CannotConvert on have no remedy in a rewrite.
const (
	Undeclared FindingKind = iota // In the file and not in the catalog. It is reported and kept.
	Lacks
	NeedsWidening
	HoldsOldName
	NeedsNarrowing
	HoldsDropped
	SpeltOtherwise  // In another case than Target.Spellings says.
	NeedsConverting // It has the declared type, in a form that Target.Microseconds or AnnotateStrings rules out.
	HoldsID         // A field id, which Target.ForIceberg rules out.
	CannotConvert
	KeysMayMerge
	HoldsBothNames
	HoldsTwice
	LacksKey
	RenamedTwice
	CannotCompute
)

// Finding is one difference, at one path.
type Finding struct {
	Kind      FindingKind
	Path, Old schema.Path
	From, To  schema.Type
	// Computed means that an expression gives the values of a field that Lacks, or that NeedsNarrowing.
	Computed bool `json:",omitempty"`
	// Erased means that a field which HoldsDropped is to be in no backup.
	Erased bool   `json:",omitempty"`
	Why    string `json:",omitempty"` // Of CannotCompute: the cause and the way out.
}

// Lossy reports whether the rewrite may lose values, so that the file must be in a backup first.
func (w Work) Lossy() bool {
	return slices.ContainsFunc(w.Findings, func(f Finding) bool {
		return f.Kind == NeedsNarrowing || f.Kind == HoldsDropped && !f.Erased
	})
}

// MayFail reports whether some value may not convert, or an expression may fail.
func (w Work) MayFail() bool {
	return slices.ContainsFunc(w.Findings, func(f Finding) bool {
		return f.Kind == NeedsNarrowing || f.Kind == NeedsConverting || f.Computed
	})
}

// Misleads is false of a finding that changes nothing in what Trino reads from the file.
func (f Finding) Misleads() bool {
	widensInteger := f.Kind == NeedsWidening && f.From.Integer() && !f.From.Unsigned && f.To.Integer()
	return f.Kind != Undeclared && f.Kind != Lacks && f.Kind != SpeltOtherwise && f.Kind != HoldsID && !widensInteger
}

// Misreads reports whether the file gives wrong answers under one of the old and new columns, before or after its
// rewrite. Readers must then be moved to new files and new columns in one step.
func (t *Target) Misreads(w Work) bool {
	return !t.Creating && slices.ContainsFunc(w.Findings, func(f Finding) bool {
		if f.Computed && f.Kind == Lacks {
			return t.Recomputes(f.Path)
		}
		if f.Kind == HoldsOldName && t.Added.Covers(f.Path) {
			return t.Columns.Has(f.Old) // The values leave a column that stays in the catalog.
		}
		return f.Kind >= NeedsWidening && f.Kind <= NeedsNarrowing && t.Changed.Covers(f.Path) && !t.Added.Covers(f.Path)
	})
}

// Refusal says why the files with this finding cannot be rewritten, if they cannot. Where names them.
func (t *Target) Refusal(f Finding, where string) (Refusal, bool) {
	switch {
	case f.Kind == CannotCompute:
		return Refuse(ComputeFailed, computeSetting, "%s cannot be computed in %s: %s.", f.Path, where, f.Why), true
	case f.Kind == CannotConvert:
		return Refuse(IncompatibleType, "columns", "%s is stored as %s in %s, and that has no conversion to %s. Declare "+
			"a type that it converts to, or drop it and add a new column.", f.Path, f.From, where, f.To.Declaration()), true
	case f.Kind == KeysMayMerge:
		return Refuse(IncompatibleType, "columns", "%s is a map's key, stored as %s in %s. As %s, two keys of one map "+
			"could become the same. Keep the key's type.", f.Path, f.From, where, f.To.Declaration()), true
	case f.Kind == HoldsBothNames:
		return Refuse(RenameConflict, "rename", "Both %s and %s hold values in %s, so one cannot be renamed to the "+
			"other. Limit the rename with files, or drop one of them first.", f.Old, f.Path, where), true
	case f.Kind == RenamedTwice:
		return Refuse(RenameConflict, "rename", "Two renames of %s, to %s and to another name, both match %s. Give them "+
			"files that do not overlap.", f.Old, f.Path, where), true
	case f.Kind == HoldsTwice:
		return Refuse(AmbiguousName, "columns", "%s appears twice in %s (names match without regard to case). Have its "+
			"writer store it once.", f.Path, where), true
	case f.Kind == LacksKey:
		return Refuse(KeyColumn, "key_columns", "Key column %s is missing from %s, and keys are never nulled. Give it "+
			"a fill, or take it out of key_columns.", f.Path, where), true
	case f.tooLong() && t.Creating:
		return Refuse(CreateWouldNarrow, "columns", "%s holds text that is too long for %s in %s, and creating a table never "+
			"narrows. Declare a greater length, or string.", f.Path, f.To, where), true
	case f.tooLong() && t.Changed.Covers(f.Path) && !t.MayNarrow.Covers(f.Path):
		return Refuse(ValueDoesNotFit, "columns", "%s already holds text that is too long for %s in %s. Declare a greater "+
			"length, or string.", f.Path, f.To, where), true
	case f.Kind == NeedsNarrowing && t.Creating:
		return Refuse(CreateWouldNarrow, "columns", "%s is stored as %s in %s, and creating a table never narrows. "+
			"Declare it as %s first, then change it to %s with a backup.", f.Path, f.From, where, holding(f.From, f.To), f.To), true
	case f.Kind == NeedsNarrowing && !t.MayNarrow.Covers(f.Path), f.Kind == HoldsDropped && !t.MayDrop.Covers(f.Path):
		return Refuse(StalePlan, "", "Repairing %s would %s, which may lose values and which the plan does not show. Plan "+
			"again, with a refresh and with on_file_drift not set to \"ignore\".", where, f.action()), true
	}
	return Refusal{}, false
}

// holding names a type that can be declared and takes both without loss.
func holding(stored, declared schema.Type) schema.Type {
	if joined, ok := schema.Join(stored, declared); ok {
		return joined
	}
	return schema.Declarable(stored.ReadAs())
}

func (f Finding) tooLong() bool {
	return f.Kind == NeedsNarrowing && !f.Computed && f.From.Text() && f.To.Text() && !f.To.Restricted()
}

func (f Finding) action() string { return fmt.Sprintf("%s (%s)", f.remedy(), f.Path) }

// remedy is what a repair line says after the path.
func (f Finding) remedy() string {
	switch {
	case f.Computed && f.Kind == NeedsNarrowing:
		return "compute " + retyping(f.From, f.To)
	case f.Computed:
		return "compute"
	}
	switch f.Kind {
	case Lacks, LacksKey:
		return "add"
	case NeedsWidening:
		return "widen " + retyping(f.From, f.To)
	case HoldsOldName, SpeltOtherwise, HoldsBothNames, HoldsTwice, RenamedTwice:
		return "rename " + arrow(f.Old, f.Path)
	case NeedsConverting:
		return "convert " + retyping(f.From, f.To)
	case HoldsDropped:
		return "drop"
	case HoldsID:
		return "remove field id"
	}
	return "narrow " + retyping(f.From, f.To)
}

// String says what is the matter with a file, for a report.
func (f Finding) String() string {
	switch f.Kind {
	case Undeclared:
		return fmt.Sprintf("%s (%s) is not in the catalog", f.Path, f.From)
	case CannotCompute:
		return fmt.Sprintf("%s cannot be computed", f.Path)
	case Lacks, LacksKey:
		return fmt.Sprintf("%s is missing", f.Path)
	case HoldsOldName, HoldsBothNames, RenamedTwice:
		return fmt.Sprintf("%s is still called %s", f.Path, f.Old)
	case HoldsTwice:
		return fmt.Sprintf("%s appears twice", f.Path)
	case HoldsDropped:
		return fmt.Sprintf("%s is still stored", f.Path)
	case HoldsID:
		return fmt.Sprintf("%s has a field id", f.Path)
	case SpeltOtherwise:
		return fmt.Sprintf("%s is spelt %s", f.Path, f.Old)
	}
	if f.tooLong() {
		return fmt.Sprintf("%s holds text that is too long for %s", f.Path, f.To)
	}
	return fmt.Sprintf("%s is stored as %s, not %s", f.Path, f.From, f.To.Declaration())
}
