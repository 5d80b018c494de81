package evolution

import (
	"fmt"
	"maps"
	"slices"

	"terraform.local/sneeze/internal/schema"
)

// Plan is what an apply will do. What is shown, what is checked and what is done all come from it.
type Plan struct {
	Changes  []Change
	Target   Target
	Notes    []string // For the reader of the plan; they change nothing.
	Refusals Refusals
	// Before is the Schema of the Observed that the plan was made from.
	Before string
	// History is that Observed's too.
	History History
	// FilesAt is that Observed's too.
	FilesAt string
	// Reverted are the computed paths to which a restore gives back their earlier values.
	Reverted []schema.Path
	// RestsOnFiles means that a change is harmless only because of what the files held, so Confirm must be shown them.
	RestsOnFiles bool
	// Purge is nil unless the plan is that step of an erase.
	Purge *Purge
}

// PlanCreate plans a table that the catalog lacks. Every column counts as added, and nothing is ever lost.
func PlanCreate(s Spec) Plan {
	p := Plan{Refusals: s.Validate(), Changes: []Change{{Verb: Create, Detail: s.Table}}}
	p.Target, p.Notes = driftTarget(s, Observed{Columns: s.Columns, PartitionKeys: s.PartitionKeys})
	p.Target.Creating, p.Target.Drops = true, PathSet{}
	for _, c := range s.Columns {
		p.add(Change{Verb: Add, Path: schema.Path{c.Name}, To: c.Type, Detail: c.Type.Declaration()})
	}
	p.computesAtCreation()
	p.checkKeysExist(s)
	p.hintIdleDrops(s, Observed{})
	p.noteFieldNames(s)
	if len(s.Policy.Erase) > 0 {
		p.Notes = append(p.Notes, "evolution.erase does nothing at creation. The next plan shows whether there is anything to erase.")
	}
	if s.Truncate.Value != "" || s.Restore.Value != "" {
		p.Notes = append(p.Notes, "truncate and restore_from act when they change, and do nothing at creation.")
	}
	return p
}

// PlanUpdate plans the way from an observed table to its configuration.
func PlanUpdate(s Spec, o Observed) Plan {
	switch {
	case s.ConvertsFrom(o.Format):
		return planConversion(s, o)
	case s.Format == parquetFormat && o.Converted != nil:
		return planReturn(s, o)
	}
	p := Plan{Refusals: slices.Concat(s.Validate(), o.Blockers), Before: o.Schema(), History: o.History, FilesAt: o.FilesAt}
	p.Target = newTarget(s, resolveRenames(s.Renames, &Refusals{}))
	p.resume(o)
	p.columns(s, o)
	p.triggers(s, o)
	p.reverts(s)
	p.partitionKeys(s, o)
	p.definition(s, o)
	p.formatSettings(s, o)
	p.drift(s, o)
	p.lateFiles(s, o)
	p.gate(s, o)
	p.gateReverts(s, o)
	p.erasures(s, o)
	p.noteFieldNames(s)
	p.hint(s)
	p.hintIdleDrops(s, o)
	p.hintRestores(o)
	return p
}

func (p *Plan) add(c Change) {
	if !slices.ContainsFunc(p.Changes, c.Same) {
		p.Changes = append(p.Changes, c)
	}
	if len(c.Path) > 0 && !slices.Contains([]Verb{Update, Repair, Require, Relax}, c.Verb) {
		p.Target.record(c)
	}
}

func (p *Plan) resume(o Observed) {
	for _, m := range o.Open {
		p.add(Change{Verb: Resume, Subject: m.Subject, Detail: m.ID, Destructive: m.Committed && m.Destructive})
		switch {
		case m.Subject == Entry:
			p.notef("The table or its entry was changed outside Terraform, or by an apply that failed, and the two differ: %s.",
				JoinFirst(m.Changes, 10))
		case m.Subject == Conversion:
			p.notef("Conversion %s is unfinished. The table is whole, and apply first removes what is left of the other format.", m.ID)
		case m.Committed && len(m.Changes) > 0:
			p.notef("Migration %s is past its point of no return, and apply finishes it first: %s.", m.ID, JoinFirst(m.Changes, 10))
		case m.Committed:
			p.notef("Migration %s is unfinished, and apply finishes it first.", m.ID)
		default:
			p.notef("Migration %s stopped before anything visible changed. Apply goes on from its staged files if the "+
				"configuration is the same, and otherwise removes them.", m.ID)
		}
	}
}

func (p *Plan) columns(s Spec, o Observed) {
	d := differ{policy: s.Policy, drops: SetOf(s.Policy.Drop...), keys: p.Target.Keys, renames: p.Target.Renames}
	if keepsCase(o.Format) {
		d.respelt = p.Target.Respelt
	}
	if s.Restore.pending() {
		d.restored = o.History.narrowedSince(s.RestoreID(), p.Target.Renames)
	}
	p.Target.Columns = d.fields(nil, o.Columns, s.Columns)
	for _, c := range p.computes(s, o, d.changes) {
		if p.revertsEntryAlone(s, o, c) {
			p.addRevert(c)
		} else {
			p.add(c)
		}
	}
	if note := p.outsideEdits(s); note != "" {
		p.Notes = append(p.Notes, note)
	}
	if d.reordered {
		p.add(Change{Verb: Update, Detail: "order"})
	}
}

func (p *Plan) partitionKeys(s Spec, o Observed) {
	becomes := func(have, want string) bool {
		old, _ := p.Target.OldName(o.PartitionKeys, schema.Path{want})
		return old == have
	}
	if !slices.EqualFunc(o.PartitionKeys.Names(), s.PartitionKeys.Names(), becomes) {
		p.Refusals.Add(PartitionKeys, "partition_keys", "The table is partitioned by %v and the configuration says %v. "+
			"The number and order of partition keys cannot change, and a new name needs a rename block. Restore them, or "+
			"write the data to a new table.", o.PartitionKeys.Names(), s.PartitionKeys.Names())
		return
	}
	p.Target.PartitionKeys = slices.Clone(s.PartitionKeys)
	for i, want := range s.PartitionKeys {
		have := o.PartitionKeys[i]
		p.Target.PartitionKeys[i].Comment = have.Comment
		p.renameKey(have.Name, want.Name, o)
		if want.Type.Matches(have.Type) {
			continue
		}
		p.add(Change{Verb: Update, Path: schema.Path{want.Name}, From: have.Type, To: want.Type, Detail: retyping(have.Type, want.Type)})
		if index, ok := o.IndexedKeys[fold(want.Name)]; ok {
			p.Refusals.Add(PinnedColumn, "partition_keys", "Partition key %s is in partition index %q, so the catalog will "+
				"not change its type. Delete the index first, and create it again afterwards.", want.Name, index)
		}
	}
}

// renameKey plans a partition key's new name, if it has one.
func (p *Plan) renameKey(have, want string, o Observed) {
	at := schema.Path{want}
	if have == want || schema.SameName(have, want) && (!keepsCase(o.Format) || !p.Target.Respelt.Has(at)) {
		return
	}
	p.add(Change{Verb: Renamed, Subject: PartitionKey, Path: at, Old: schema.Path{have}})
	if o.Columns.Has(at) {
		p.Refusals.Add(AmbiguousName, "rename", "Partition key %s cannot be called %s, since the table has a column of that "+
			"name. Rename or drop that column first, in an apply of its own.", have, want)
	}
	if indexes := slices.Sorted(maps.Values(o.IndexedKeys)); len(indexes) > 0 {
		p.Refusals.Add(PinnedColumn, "partition_keys", "The table has the partition index %q, so the catalog will not rename "+
			"any of its keys. Delete the index first, and create it again afterwards.", indexes[0])
	}
}

func (p *Plan) definition(s Spec, o Observed) {
	for _, fields := range []schema.Fields{p.Target.Columns, p.Target.PartitionKeys} {
		for i, f := range fields {
			comment, managed := s.Comments[fold(f.Name)]
			if !managed || comment == f.Comment {
				continue
			}
			fields[i].Comment = comment
			if at := (schema.Path{f.Name}); !p.Target.Added.Has(at) {
				p.add(Change{Verb: Update, Path: at, Detail: "comment"})
			}
		}
	}
	if s.Description != nil && *s.Description != o.Description {
		p.add(Change{Verb: Update, Subject: Description, Detail: "description"})
	}
	p.parameters(s, o)
	if s.moves(o) {
		p.add(Change{Verb: Update, Subject: Location, Detail: "location"})
		p.notef("The table is repointed from %s to %s. No data moves.", o.Location, s.Location)
	}
}

func (p *Plan) parameters(s Spec, o Observed) {
	for _, key := range slices.Sorted(maps.Keys(s.Parameters)) {
		have, present := o.Parameters[key]
		if want := s.Parameters[key]; want == nil && present || want != nil && have != Digest(*want) {
			p.add(Change{Verb: Update, Detail: "parameter " + key})
		}
	}
}

// hint explains retained columns, and points out a pair that looks like a rename.
func (p *Plan) hint(s Spec) {
	retained := p.Retained()
	if len(retained) == 0 {
		return
	}
	p.notef("Retained, though not in columns: %s. They stay in the catalog and the files. To remove one, name it in "+
		"evolution.drop and set a backup block.", JoinFirst(retained, 10))
	if p.UndeclaredDrift(s) {
		p.notef("With on_undeclared_column = %q, the table is out of sync until each is declared, dropped or listed in "+
			"evolution.protect. An apply does not change that.", ReportColumn)
	}
	for _, old := range p.Of(Retain) {
		for _, added := range p.Of(Add) {
			if added.Subject != Computed && old.Path.Parent().Equal(added.Path.Parent()) &&
				schema.Classify(old.To, added.To) <= schema.Widening {
				p.notef("%s is added empty while %s is retained. If it is the same column under a new name, add "+
					"rename { from = %q, to = %q }; a rename is never guessed.", added.Path, old.Path, old.Path.String(), added.Path.String())
				return
			}
		}
	}
}

func (p *Plan) notef(format string, args ...any) {
	p.Notes = append(p.Notes, fmt.Sprintf(format, args...))
}

// Of returns the changes that have one of the verbs.
func (p Plan) Of(verbs ...Verb) []Change {
	return slices.DeleteFunc(slices.Clone(p.Changes), func(c Change) bool { return !slices.Contains(verbs, c.Verb) })
}

// Has reports whether any change has one of the verbs.
func (p Plan) Has(verbs ...Verb) bool { return len(p.Of(verbs...)) > 0 }

// Updates reports whether the plan has an Update of something.
func (p Plan) Updates(subject Subject) bool {
	return slices.ContainsFunc(p.Of(Update), func(c Change) bool { return c.Subject == subject })
}

// Repairs reports whether the plan has a Repair of a path.
func (p Plan) Repairs(path schema.Path) bool {
	return slices.ContainsFunc(p.Of(Repair), func(c Change) bool { return c.Path.Equal(path) })
}

// Own lists the changes without those that an earlier apply began.
func (p Plan) Own() []Change {
	return slices.DeleteFunc(slices.Clone(p.Changes), func(c Change) bool { return c.Verb == Resume })
}

// Retained lists the paths that stay though they are not declared.
func (p Plan) Retained() []string {
	paths := []string{}
	for _, c := range p.Of(Retain) {
		paths = append(paths, c.Path.String())
	}
	return paths
}

// Vanishing lists the paths that queries can name now and cannot afterwards.
func (p Plan) Vanishing() (paths []string) {
	for _, c := range p.Of(Drop, Renamed) {
		path := c.Path
		if c.Verb == Renamed {
			path = c.Old
		}
		if !p.Target.Columns.Has(path) {
			paths = append(paths, path.String())
		}
	}
	return paths
}

// Empty reports whether apply would have nothing to do.
func (p Plan) Empty() bool { return len(p.Of(Retain)) == len(p.Changes) }

// Destructive reports whether values may be lost.
func (p Plan) Destructive() bool {
	return slices.ContainsFunc(p.Changes, func(c Change) bool { return c.Destructive })
}

// BacksUpAll reports whether the whole table is copied first. A repair copies only the files that it replaces.
func (p Plan) BacksUpAll() bool { return p.Has(Drop, Narrow, Truncate, Restore) }

// TouchesFiles reports whether apply has to look at the files.
func (p Plan) TouchesFiles() bool { return slices.ContainsFunc(p.Changes, Change.TouchesFiles) }

// RenamedKeys lists the renames of partition keys.
func (p Plan) RenamedKeys() []Change {
	return slices.DeleteFunc(p.Of(Renamed), func(c Change) bool { return c.Subject != PartitionKey })
}

// After is the Schema that the table will have.
func (p Plan) After() string { return schemaDigest(p.Target.Columns, p.Target.PartitionKeys) }
