package evolution

import (
	"fmt"
	"slices"

	"terraform.local/sneeze/internal/schema"
)

// undoesOutsideEdit reports whether a change gives a field the type that the last apply left it with.
func (s Spec) undoesOutsideEdit(c Change) bool {
	applied, found := s.Applied.Find(c.Path)
	return found && (c.Verb == Add || c.Verb == Widen || c.Verb == Narrow) && c.To.Matches(applied.Type)
}

// revertsEntryAlone reports whether a narrowing only undoes someone else's edit, which no file has followed, so that it
// loses nothing. The plan then gives no consent to narrow, and apply refuses any file that needs it.
func (p *Plan) revertsEntryAlone(s Spec, o Observed, c Change) bool {
	if c.Verb != Narrow || c.Subject == Computed || !s.undoesOutsideEdit(c) {
		return false
	}
	if !o.AllFiles || len(o.FileProblems) > 0 || s.Location != o.Location {
		return false
	}
	if c.From.Text() && c.To.Text() && p.Target.NullOnError.Covers(c.Path) {
		return false // Text that is too long is to become null, and the files' schemas do not show whether there is any.
	}
	after := o
	after.Columns = p.Target.Columns
	target := DriftTarget(s, after)
	return !slices.ContainsFunc(target.findings(o), func(f sighting) bool {
		return f.Path.Equal(c.Path) && (f.Kind == NeedsNarrowing || f.Kind >= CannotConvert)
	})
}

// addRevert plans a narrowing that revertsEntryAlone has accepted.
func (p *Plan) addRevert(c Change) {
	c.Verb, c.Destructive = Widen, false
	p.add(c)
	p.RestsOnFiles = true
	if c.From.Text() && c.To.Text() {
		delete(p.Target.Was, keyOf(c.Path)) // The lengths of the values are then checked, and no file is rewritten.
	}
}

// outsideEdits says which columns someone else has changed, or is empty if the plan undoes no such change.
func (p *Plan) outsideEdits(s Spec) string {
	var edits []string
	for _, c := range p.Changes {
		switch {
		case !s.undoesOutsideEdit(c):
		case c.Verb == Add:
			edits = append(edits, fmt.Sprintf("%s was removed", c.Path))
		default:
			edits = append(edits, fmt.Sprintf("%s became %s", c.Path, c.From))
		}
	}
	if len(edits) == 0 {
		return ""
	}
	return fmt.Sprintf("The table was changed outside Terraform, or by an apply that failed: %s. This plan undoes that. To "+
		"accept it instead, make the same change in columns.", JoinFirst(edits, 10))
}

// Undeclared lists the retained paths that no setting accounts for.
func (p Plan) Undeclared(s Spec) (paths []schema.Path) {
	for _, c := range p.Of(Retain) {
		if !s.Policy.protects(c.Path, c.To) && !p.Target.Keys.Touches(c.Path) {
			paths = append(paths, c.Path)
		}
	}
	return paths
}

// UndeclaredDrift reports whether the table has columns that the policy counts as drift, which no apply repairs.
func (p Plan) UndeclaredDrift(s Spec) bool {
	return s.Policy.OnUndeclaredColumn == ReportColumn && len(p.Undeclared(s)) > 0
}

// Declarations gives the columns that are retained or hold a retained field, as columns would have to declare them.
func (p Plan) Declarations(s Spec) (columns schema.Fields) {
	undeclared := SetOf(p.Undeclared(s)...)
	for _, column := range p.Target.Columns {
		if !undeclared.Touches(schema.Path{column.Name}) {
			continue
		}
		if _, err := schema.Parse(column.Type.String()); err == nil {
			columns = append(columns, column)
		}
	}
	return columns
}

// FilesDrifted reports whether repairing the files would add anything to a plan, or have it refused.
func FilesDrifted(s Spec, o Observed) bool {
	s.Policy.OnFileDrift = RepairDrift
	repairing := PlanUpdate(s, o)
	s.Policy.OnFileDrift = WarnDrift
	warning := PlanUpdate(s, o)
	return len(repairing.Changes) > len(warning.Changes) || len(repairing.Refusals) > len(warning.Refusals)
}
