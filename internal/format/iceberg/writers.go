package iceberg

import (
	"maps"
	"slices"
	"strconv"

	icetable "github.com/apache/iceberg-go/table"

	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/schema"
)

// retype is a field that gets a new id, by its paths before and after the change.
type retype struct{ from, to schema.Path }

// retypes lists the fields to which the draft gives a new id.
func (d *draft) retypes() (all []retype) {
	d.base.schema.Fields.walk(nil, func(f field, p schema.Path) {
		now, lives := successor(d.history.Successors, f.ID, d.schema)
		if lives && now != f.ID {
			all = append(all, retype{from: p, to: d.schema.byID[now].Path})
		}
	})
	return all
}

func (d *draft) addsZone(r retype) bool {
	was, _ := d.base.schema.Fields.find(r.from)
	now, _ := d.schema.Fields.find(r.to)
	return gainsZone(was, now)
}

// checkWriters refuses a retype unless the configuration says that writers are paused, and none has committed since the
// apply began. Iceberg accepts files under the old id from a writer that loaded the table earlier, and has nothing that
// would stop every such writer.
func (d *draft) checkWriters() error {
	var refusals evolution.Refusals
	paused := d.spec.Policy.WritersPausedFor
	for _, r := range d.retypes() {
		if paused.Covers(r.to) || paused.Covers(r.from) {
			continue
		}
		refusals.Add(evolution.UnsafeWriters, "evolution.writers_paused_for", "Retyping %s gives it a new Iceberg field id. "+
			"Values that a running job commits under the old id would read as null, and be lost at the next compaction. Stop "+
			"the jobs that write to %s, add %q to evolution.writers_paused_for, and start each job afresh after the apply, "+
			"not from a checkpoint that holds uncommitted files.", r.to, d.spec.Table, r.to.String())
	}
	retypes := d.retypes()
	if len(refusals) > 0 || len(retypes) == 0 || d.base.path == d.firstPath {
		return refusals.Err()
	}
	return evolution.Refuse(evolution.UnsafeWriters, "evolution.writers_paused_for", "Another writer committed to %s while "+
		"%s was being retyped, so its writers are not paused. Nothing was changed. Stop that job, and apply again.",
		d.spec.Table, retypes[0].to).Err()
}

// checkOtherSnapshots refuses a change that holds only for the files of the main branch, if there are others that are
// or can be read under the new schema.
func (d *draft) checkOtherSnapshots() error {
	var refusals evolution.Refusals
	var effects []string
	for _, r := range d.retypes() {
		effects = append(effects, "Retyping "+r.from.String()+" rewrites the files of the main branch only, and it would read as null")
	}
	for _, id := range d.examiner.newlyRequired {
		p, what := d.schema.byID[id].Path, " required"
		if d.schema.leadsToKey(p) {
			what = " a key"
		}
		effects = append(effects, "Making "+p.String()+what+" checks the files of the main branch only, and it may be null")
	}
	branches, staged := d.base.branches(), d.base.staged()
	for _, effect := range effects {
		if len(branches) > 0 {
			refusals.Add(evolution.UnsupportedTable, "columns", "%s on the others: %s. Merge or remove them first.",
				effect, evolution.JoinFirst(branches, 10))
		}
		if len(staged) > 0 {
			refusals.Add(evolution.UnsafeWriters, "columns", "%s in the rows of these staged snapshots: %s. Publish or "+
				"expire them first (in Spark: cherrypick_snapshot, or expire_snapshots with snapshot_ids).", effect, evolution.JoinFirst(staged, 10))
		}
	}
	return refusals.Err()
}

// leadsToKey reports whether a path is that of an identifier field, or of a struct around one.
func (s *tableSchema) leadsToKey(p schema.Path) bool {
	return slices.ContainsFunc(s.Identifiers, func(id int) bool { return s.byID[id].Path.Within(p) })
}

// newlyRequired lists the ids of the columns, identifier fields and structs around those that were not required before.
func newlyRequired(from *tableSchema, m matcher) (ids []int) {
	to, required := m.schema, map[int]bool{}
	for id, f := range from.byID {
		now, _ := successor(m.successors, id, to)
		required[now] = f.Required
	}
	to.Fields.walk(nil, func(f field, p schema.Path) {
		if f.Required && !required[f.ID] && (len(p) == 1 || to.leadsToKey(p)) {
			ids = append(ids, f.ID)
		}
	})
	return ids
}

// branches lists those beside the main one. Unlike tags, they are read under the table's current schema.
func (m *metadata) branches() (names []string) {
	for _, name := range slices.Sorted(maps.Keys(m.Refs)) {
		if name != icetable.MainBranch && m.Refs[name].Type == "branch" {
			names = append(names, name)
		}
	}
	return names
}

// staged lists the snapshots that were written for the main branch and have never been published to it.
func (m *metadata) staged() (ids []string) {
	onMain, published := m.ancestors(), map[string]bool{}
	for _, e := range m.SnapshotLog {
		published[strconv.FormatInt(e.ID, 10)] = true
	}
	for _, s := range m.Snapshots {
		published[s.Summary["source-snapshot-id"]] = true
	}
	for _, s := range m.Snapshots {
		id := strconv.FormatInt(s.ID, 10)
		forMain := s.Summary["wap.id"] != "" || s.Parent != nil && onMain[*s.Parent] || m.SnapshotID == nil
		if forMain && !onMain[s.ID] && !published[id] {
			ids = append(ids, id)
		}
	}
	return ids
}

// ancestors gives the ids of the current snapshot and of those that it descends from, as far as they are kept.
func (m *metadata) ancestors() map[int64]bool {
	parents, found := map[int64]*int64{}, map[int64]bool{}
	for _, s := range m.Snapshots {
		parents[s.ID] = s.Parent
	}
	for id := m.SnapshotID; id != nil && !found[*id]; id = parents[*id] {
		found[*id] = true
	}
	return found
}
