package evolution

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"terraform.local/sneeze/internal/schema"
)

// EraseSetting is the attribute that lists the paths to erase.
const EraseSetting = "evolution.erase"

const (
	erasuresVersion = 1
	// maxErasuresBytes keeps the records well inside the catalog's limit on a parameter. The oldest go first.
	maxErasuresBytes = 100_000
)

// Erasure is the record of one erase of one path.
type Erasure struct {
	Path  schema.Path `json:"path"`
	Begun time.Time   `json:"begun"`
	// Replicated means that S3 had copied some of the objects to another bucket, which the erase did not reach.
	Replicated bool `json:"replicated,omitempty"`
	// OutsideDrops are the other tools' drops that it follows.
	OutsideDrops []OutsideDrop `json:"outside_drops,omitempty"`

	// The rest is set once a search has found nothing left.
	Finished time.Time `json:"finished,omitzero"`
	// After is the id of the table's latest event at that time.
	After   string   `json:"after,omitempty"`
	Folders []string `json:"folders,omitempty"`
	Backups []string `json:"backups,omitempty"`
	Objects int      `json:"objects,omitempty"` // Each version counts as one.
}

// Erasures are a table's records, oldest first.
type Erasures []Erasure

type storedErasures struct {
	Version  int      `json:"version"`
	Erasures Erasures `json:"erasures"`
}

// ParseErasures reads what String wrote. An empty text has none.
func ParseErasures(text string) (Erasures, error) {
	if text == "" {
		return nil, nil
	}
	var stored storedErasures
	pathless := func(e Erasure) bool { return len(e.Path) == 0 }
	if json.Unmarshal([]byte(text), &stored) != nil || slices.ContainsFunc(stored.Erasures, pathless) {
		return nil, errors.New("it is not what sneeze wrote")
	}
	if stored.Version > erasuresVersion {
		return nil, fmt.Errorf("it is in format %d, from a newer release", stored.Version)
	}
	return stored.Erasures, nil
}

func (all Erasures) String() string {
	data, _ := json.Marshal(storedErasures{Version: erasuresVersion, Erasures: all}) // Plain values always encode.
	return string(data)
}

// Unfinished gives the record of a path's erase that has begun and not ended, if there is one.
func (all Erasures) Unfinished(path schema.Path) (Erasure, bool) {
	for _, e := range all {
		if e.Path.Equal(path) && e.Finished.IsZero() {
			return e, true
		}
	}
	return Erasure{}, false
}

// With puts a record in the place of its path's unfinished one. Adding the same record again changes nothing.
func (all Erasures) With(record Erasure) Erasures {
	all = slices.DeleteFunc(slices.Clone(all), func(e Erasure) bool {
		return e.Path.Equal(record.Path) && (e.Finished.IsZero() || e.Begun.Equal(record.Begun))
	})
	all = append(all, record)
	for len(all) > 1 && len(all.String()) > maxErasuresBytes {
		all = all[1:]
	}
	return all
}

// Erasing is what a refresh found of the paths to erase.
type Erasing struct {
	Records      Erasures      `json:"records,omitempty"`
	OutsideDrops []OutsideDrop `json:"outside_drops,omitempty"`
	// Stored are the paths of which a search has found something.
	Stored   PathSet  `json:"stored,omitempty"`
	Problems Refusals `json:"problems,omitempty"`
}

// erasures plans the erase of each listed path that has not had one since its drop, or that is stored again.
func (p *Plan) erasures(s Spec, o Observed) {
	if len(s.Policy.Erase) == 0 || o.Erasing == nil {
		return
	}
	p.Refusals = append(p.Refusals, o.Erasing.Problems...)
	for _, c := range ErasedColumnsOf(s, o, s.Policy.Erase) {
		stored := o.Erasing.Stored.Has(c.Path)
		switch {
		case p.refusesErase(c, o):
		case stored && c.Settled() && s.Policy.OnFileDrift != RepairDrift:
			p.notef("%s was erased and is stored again, and on_file_drift = %q leaves it. To have an apply erase it, set "+
				"that to \"repair\".", c.Path, s.Policy.OnFileDrift)
		case stored || c.Pending():
			p.addErase(c.Path)
		case c.Settled() || len(o.Erasing.Problems) > 0:
		case p.Target.Columns.Has(c.Path):
			p.Refusals.Add(InvalidSetting, EraseSetting, "%s is in the table, and an erase only follows a drop. To erase "+
				"this column, take it out of erase, drop it, and list it in erase in a later apply. If you mean an earlier column "+
				"of that name, do not drop this one: nothing that is left of the table's history tells the two apart. Take the "+
				"path out of erase, and overwrite or delete the old rows, with their versions and backups, yourself.", c.Path)
		default:
			p.notef("evolution.erase names %s, which the table is not known to have had and no file holds, so it erases "+
				"nothing. Check its spelling. A column that was renamed goes by its last name.", c.Path)
		}
	}
	if p.Has(Erase) {
		p.gateErase(s, o)
	}
}

func (p *Plan) refusesErase(c *ErasedColumn, o Observed) bool {
	drops := func(drop Change) bool {
		return c.Path.Equal(drop.Path) || c.Path.Within(drop.Path) && o.Columns.Has(c.Path)
	}
	switch {
	case o.PartitionKeys.Has(c.Path[:1]):
		p.Refusals.Add(KeyColumn, EraseSetting, "%s is a partition key, so its values are in the names of folders and in the "+
			"catalog. Take it out of erase, and write the data to a new table without it.", c.Path[0])
	case slices.ContainsFunc(p.Of(Drop), drops):
		p.Refusals.Add(InvalidSetting, EraseSetting, "%s is dropped by this plan, and an erase has no way back, so it is an "+
			"apply of its own. Take it out of erase, apply, and then list it again.", c.Path)
	default:
		return false
	}
	return true
}

// addErase takes the place of a repair that would first copy the values into a new backup.
func (p *Plan) addErase(path schema.Path) {
	p.Changes = slices.DeleteFunc(p.Changes, func(c Change) bool { return c.Subject == DroppedField && c.Path.Within(path) })
	p.Changes = append(p.Changes, Change{Verb: Erase, Path: path, Destructive: true})
	if p.Target.Columns.Has(path) {
		p.notef("The table's present %s is another column than the one that was dropped, and keeps its values.", path)
	}
}

func (p *Plan) gateErase(s Spec, o Observed) {
	if s.Backup == nil {
		p.Refusals.Add(BackupRequired, "backup", "An erase takes the values out of the table's backups too, and no backup block "+
			"says where those are. Add backup { location = \"...\" } as it was when they were taken.")
	}
	others := slices.DeleteFunc(slices.Clone(p.Changes), func(c Change) bool {
		return c.Subject != Location && (!c.TouchesFiles() || c.Verb == Repair)
	})
	if len(others) > 0 {
		p.Refusals.Add(InvalidSetting, EraseSetting, "An erase is an apply of its own, and this plan also has: %s. Apply one of "+
			"the two at a time.", JoinFirst(Lines(others), 10))
	}
	begun := slices.ContainsFunc(o.Erasing.Records, func(e Erasure) bool { return e.Finished.IsZero() })
	if o.Migrating() && !begun {
		p.Refusals.Add(MigrationOpen, EraseSetting, "An earlier change to %s is unfinished. Take the paths out of erase, apply, "+
			"and then list them again.", s.Table)
	}
}

func (p *Plan) gateConvertedErase() {
	if p.Has(Erase) {
		p.Refusals.Add(InvalidSetting, EraseSetting, "An erase is an apply of its own, and this plan also changes format. Apply "+
			"one of the two at a time.")
	}
}

// Migrating reports whether an unfinished change may still write or remove files.
func (o Observed) Migrating() bool {
	return slices.ContainsFunc(o.Open, func(m OpenMigration) bool { return m.Subject != Entry })
}

// Erased lists the paths that the plan erases.
func (p Plan) Erased() (paths []schema.Path) {
	for _, c := range p.Of(Erase) {
		paths = append(paths, c.Path)
	}
	return paths
}

// WithoutErase is the rest of the plan.
func (p Plan) WithoutErase() Plan {
	p.Changes = slices.DeleteFunc(slices.Clone(p.Changes), func(c Change) bool { return c.Verb == Erase })
	return p
}

// Purge is the step of an erase that rewrites the live files. It takes no backup.
type Purge struct {
	Erased []schema.Path
	// IDs and seen are the fields that go, for the examiners that know them by id and by name.
	IDs  map[int]bool
	seen []schema.Path
}

// AddIDs takes in the fields of any file. An id means the same in all.
func (purge *Purge) AddIDs(matches []Match) {
	for _, m := range matches {
		if m.ID != 0 {
			purge.IDs[m.ID] = true
		}
	}
}

// AddLive takes in the fields of a live file. The id 0 stands for those that no id reaches.
func (purge *Purge) AddLive(matches []Match) {
	for _, m := range matches {
		purge.IDs[m.ID] = true
		if m.Seen != nil && !slices.ContainsFunc(purge.seen, m.Seen.Equal) {
			purge.seen = append(purge.seen, m.Seen)
		}
	}
}

// ForPurge is the configuration under which nothing but the erased fields leaves the files.
func (s Spec) ForPurge() Spec {
	s.Policy.Erase, s.Policy.Drop, s.Policy.OnFileDrift = nil, nil, IgnoreDrift
	return s
}

// Plan plans the purge, given the configuration that ForPurge gives.
func (purge *Purge) Plan(s Spec, o Observed) Plan {
	p := PlanUpdate(s, o)
	if p.TouchesFiles() {
		p.Refusals.Add(StalePlan, "", "The schema of %s has changed since this plan was made. Plan again.", s.Table)
	}
	p.Purge, p.Target.Erases, p.Target.ErasedIDs = purge, true, purge.IDs
	paths := slices.Clone(purge.seen)
	for _, path := range purge.Erased {
		p.Changes = append(p.Changes, Change{Verb: Erase, Subject: LiveFiles, Path: path, Destructive: true})
		paths = append(paths, path)
	}
	for _, path := range paths {
		if !o.Columns.Has(path) {
			p.Target.record(Change{Verb: Drop, Path: path})
		}
	}
	return p
}

// confirmPurge refuses if any column may have changed its name since the files were searched.
func (p Plan) confirmPurge(s Spec, now Observed) (Plan, error) {
	if now.Schema() != p.Before || now.History.Latest() != p.History.Latest() {
		return Plan{}, Refuse(StalePlan, "", "%s has changed since the erase began. Plan again.", s.Table).Err()
	}
	fresh := p.Purge.Plan(s, now)
	return fresh, fresh.Refusals.Err()
}
