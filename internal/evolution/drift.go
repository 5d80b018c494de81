package evolution

import (
	"cmp"
	"slices"
	"strings"

	"terraform.local/sneeze/internal/schema"
)

// drift plans the repairs of what a refresh found in partitions and files.
func (p *Plan) drift(s Spec, o Observed) {
	for _, name := range o.RepeatedKeys {
		p.add(Change{Verb: Repair, Subject: Partitions, Detail: "duplicate column " + schema.Path{name}.String()})
	}
	if o.StalePartitions {
		p.add(Change{Verb: Repair, Subject: Partitions, Detail: "partition columns"})
	}
	if o.NewFolders && s.Discovery == Always {
		p.add(Change{Verb: Repair, Subject: Partitions, Detail: "unregistered partitions"})
	}
	if s.Location != "" && s.Location != cmp.Or(o.FilesAt, o.Location) || o.ReadOnlyReason != nil {
		p.Target.Repair = false // What is known of the files is about other files.
		return
	}
	if s.Policy.OnFileDrift == IgnoreDrift || p.Has(Truncate) {
		return
	}
	p.fileProblems(s, o)
	if o.StreamingSink && !slices.ContainsFunc(p.Target.findings(o), sighting.Misleads) {
		p.Target.Repair = false // No repair could be made, and engines need none.
	}
	var repairs []Change
	for _, f := range p.Target.findings(o) {
		if f.Kind != Undeclared && !p.explains(f.Finding) {
			repairs = append(repairs, p.repair(f.Finding))
		}
	}
	slices.SortFunc(repairs, func(a, b Change) int { return strings.Compare(a.String(), b.String()) })
	for _, c := range repairs {
		p.add(c)
	}
	p.report(s, o)
	p.Notes = append(p.Notes, p.Target.UnconvertedNotes(o)...)
}

// fileProblems refuses the plan, since the files cannot be said to agree. A role that cannot read them has no warning
// to give either.
func (p *Plan) fileProblems(s Spec, o Observed) {
	for _, r := range o.FileProblems {
		unfinished := o.StreamingSink && r.Code == UnreadableFile // A failed task's file, which the sink's log leaves out.
		relaxed := r.Code == RequiredIsNull && p.Has(Relax, Drop) // The next refresh says whether it was that column.
		if s.Policy.OnFileDrift == RepairDrift && !unfinished && !relaxed || r.Code == AccessDenied {
			p.Refusals = append(p.Refusals, r)
		} else {
			p.Notes = append(p.Notes, r.Message)
		}
	}
}

func (p *Plan) repair(f Finding) Change {
	c := Change{Verb: Repair, Path: f.Path, Old: f.Old, From: f.From, To: f.To, Detail: f.remedy(),
		Destructive: f.Kind == NeedsNarrowing || f.Kind == HoldsDropped}
	if f.Kind == HoldsDropped {
		c.Subject = DroppedField
	}
	if f.Computed {
		c.Subject = Computed
	}
	return c
}

// explains reports whether a line about the catalog already says that files like this one are rewritten.
func (p *Plan) explains(f Finding) bool {
	if f.Computed && (f.Kind == NeedsNarrowing || p.Target.Recomputes(f.Path)) {
		return p.Target.Recomputes(f.Path)
	}
	switch f.Kind {
	case Lacks, LacksKey:
		return p.Target.Added.Touches(f.Path)
	case NeedsNarrowing:
		return p.Target.MayNarrow.Covers(f.Path)
	case HoldsDropped:
		return p.Target.MayDrop.Covers(f.Path)
	case HoldsOldName:
		return slices.ContainsFunc(p.Changes, func(c Change) bool { return c.Verb == Renamed && c.Old.Equal(f.Old) })
	}
	return p.Target.Changed.Covers(f.Path)
}

// consent lets files lose what the repair lines show.
func (p *Plan) consent() {
	for _, c := range p.Of(Repair) {
		switch {
		case c.Subject == DroppedField:
			p.Target.MayDrop.Add(c.Path)
		case c.Destructive:
			p.Target.MayNarrow.Add(c.Path)
		}
	}
}

// report notes what is seen in the files and left as it is.
func (p *Plan) report(s Spec, o Observed) {
	everything := p.Target
	everything.Repair = true
	var extra, drifted []string
	for _, f := range everything.findings(o) {
		if f.Kind == Undeclared {
			extra = append(extra, f.Path.String())
		} else if !p.Target.Repair && !p.Target.Changed.Touches(f.Path) {
			drifted = append(drifted, f.String()+" in "+f.example)
		}
	}
	slices.Sort(extra)
	if extra = slices.Compact(extra); len(extra) > 0 {
		p.notef("In files but not in the catalog, and kept: %s. Declare one to query it, or name it in evolution.drop.", JoinFirst(extra, 10))
	}
	switch {
	case len(drifted) == 0:
	case s.Policy.OnFileDrift == RepairDrift:
		p.notef("Files have drifted, and stay so because a Spark streaming job's log lists them: %s.", JoinFirst(drifted, 10))
	default:
		p.notef("Files have drifted, and on_file_drift = \"warn\" leaves them: %s. To have an apply repair them, set it "+
			"to \"repair\".", JoinFirst(drifted, 10))
	}
}

type sighting struct {
	Finding
	example string
}

// findings lists each finding of the observed files once. A glob that the refresh did not know of may match any file
// or none, so both are tried.
func (t *Target) findings(o Observed) []sighting {
	unknown := slices.DeleteFunc(t.Globs(), func(g string) bool { return slices.Contains(o.Globs, g) })
	t = t.withSpellings(o)
	var all []sighting
	seen := map[string]bool{}
	for _, v := range o.Files {
		tries := [][]string{v.Globs}
		for _, glob := range unknown {
			tries = append(tries, append(slices.Clip(v.Globs), glob))
		}
		for i, globs := range tries {
			for _, f := range t.Work(File{Fields: v.Fields, Globs: globs, Identified: v.Identified, OnlyNulls: v.Nulls.Has}).Findings {
				key := fold(f.String())
				if f.Kind == SpeltOtherwise {
					key = f.String()
				}
				if !seen[key] && (i == 0 || f.Kind < CannotConvert) {
					seen[key] = true
					all = append(all, sighting{f, v.Example})
				}
			}
		}
	}
	return all
}
