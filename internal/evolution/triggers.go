package evolution

import (
	"slices"
	"strings"

	"terraform.local/sneeze/internal/schema"
)

// Trigger is a setting that acts when its text changes.
type Trigger struct {
	Value    string
	Changed  bool   // Since the last apply that saved its state.
	Previous string // The value in that state.
	// Used has the digests of the values that the state knows to have acted, which a rollback of the table does not undo.
	Used []string
}

func (t Trigger) pending() bool { return t.Changed && t.Value != "" }

// RestoreID is the backup that restore_from names.
func (s Spec) RestoreID() string { return strings.TrimSpace(s.Restore.Value) }

// triggers puts a truncate and a restore before the changes of columns. It asks the table what has been done, since an
// apply can finish and then die before its state is saved, and a revert can bring back an earlier value.
func (p *Plan) triggers(s Spec, o Observed) {
	var triggered []Change
	used := s.Truncate.Value == o.Truncated || slices.Contains(o.History.TokensWith(s.Truncate.Used), Digest(s.Truncate.Value))
	switch {
	case !s.Truncate.pending():
	case used:
		p.notef("truncate = %q has been used on this table before, so it does nothing. To empty the table, give it a "+
			"value that it has never had.", s.Truncate.Value)
	default:
		triggered = append(triggered, Change{Verb: Truncate, Detail: s.Table, Destructive: true})
	}
	switch done := s.RestoreID() == strings.TrimSpace(o.Restored) && !p.ChangesColumns(); {
	case !s.Restore.pending():
	case done:
		p.notef("Backup %s has been restored, and no column has changed since, so there is nothing more to bring back.", s.RestoreID())
	default:
		triggered = append(triggered, Change{Verb: Restore, Detail: s.Restore.Value, Destructive: true})
	}
	p.Changes = slices.Insert(p.Changes, len(p.Of(Resume)), triggered...)
}

// ChangesColumns reports whether any column or field is added, dropped, renamed or retyped.
func (p Plan) ChangesColumns() bool { return p.Has(Add, Drop, Widen, Narrow, Renamed) }

// gateReverts refuses to pass over a change that went ahead though its apply did not report success. Whoever reverts
// the configuration then expects the table as it was, and would get an empty column.
func (p *Plan) gateReverts(s Spec, o Observed) {
	if p.Has(Restore, Truncate) {
		return
	}
	for _, e := range unreported(s, o) {
		for _, c := range p.Of(Widen, Narrow) {
			if slices.ContainsFunc(e.Computed, func(f ComputedField) bool { return f.From != nil && f.Path.Equal(c.Path) }) {
				p.Refusals.Add(RestoreRequired, "restore_from", "An earlier apply did not report success, but it computed %s, and "+
					"%q would not bring back the earlier values. To get them, keep the backup block and set restore_from = %q. To "+
					"do without them, apply that earlier configuration again first.", c.Path, c.String(), e.ID)
			}
		}
		for _, c := range p.Of(Add, Widen) {
			lost := e.Dropped
			if c.Verb == Widen {
				lost = e.Narrowed
			}
			if slices.ContainsFunc(lost, c.Path.Equal) {
				p.Refusals.Add(RestoreRequired, "restore_from", "An earlier apply did not report success, but it went ahead, "+
					"and %q would not bring back what it took from %s. To get the values back, keep the backup block and set "+
					"restore_from = %q. To do without them, apply that earlier configuration again first.", c.String(), c.Path, e.ID)
			}
			if i := slices.IndexFunc(e.Renames, func(r Rename) bool { return r.From.Equal(c.Path) }); i >= 0 && c.Verb == Add {
				p.Refusals.Add(RestoreRequired, "rename", "An earlier apply did not report success, but it renamed %s to %s, "+
					"so %s would be added empty. To undo the rename, add rename { from = %q, to = %q }. To keep it, apply that "+
					"earlier configuration again first.", c.Path, e.Renames[i].To, c.Path, e.Renames[i].To.String(), c.Path.String())
			}
		}
	}
}

// unreported lists the events of applies that are unfinished, or that ended without Terraform's hearing of it.
func unreported(s Spec, o Observed) []Event {
	events := o.History.Events
	from := slices.IndexFunc(events, func(e Event) bool {
		return slices.ContainsFunc(o.Open, func(m OpenMigration) bool { return m.ID == e.ID })
	})
	if from < 0 {
		from = len(events)
	}
	if s.ReportedEvent != nil {
		if i := o.History.index(*s.ReportedEvent); i >= 0 || *s.ReportedEvent == "" {
			from = min(from, i+1)
		}
	}
	return events[from:]
}

// hintRestores points out a column that is added empty though a backup holds its values.
func (p *Plan) hintRestores(o Observed) {
	if p.Has(Restore, Truncate) {
		return
	}
	for _, c := range p.Of(Add) {
		for _, e := range slices.Backward(o.History.Events) {
			if slices.ContainsFunc(e.Dropped, func(dropped schema.Path) bool { return dropped.Equal(c.Path) }) {
				p.notef("%s was dropped earlier, and is added without its old values. To bring them back, set restore_from = %q; "+
					"if it has that value already, take it out for one apply first.", c.Path, e.ID)
				break
			}
		}
	}
}
