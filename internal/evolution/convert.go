package evolution

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"terraform.local/sneeze/internal/schema"
)

const (
	parquetFormat = "parquet"
	icebergFormat = "iceberg"
	deltaFormat   = "delta"
)

// Converted is what a refresh found of a table that was a Parquet table until sneeze converted it.
type Converted struct {
	// Reversible means that nothing has been committed since the conversion.
	Reversible bool `json:"reversible,omitempty"`
	// Adoptable means that a job has written files by path since, and that they can be added to the table as they are.
	Adoptable bool `json:"adoptable,omitempty"`
	// Notes name the files that were written, replaced or removed by path.
	Notes []string `json:"notes,omitempty"`
}

// ConvertsFrom reports whether the configuration asks for a table of that format to be converted to Iceberg or Delta.
func (s Spec) ConvertsFrom(format string) bool {
	return format == parquetFormat && (s.Format == icebergFormat || s.Format == deltaFormat)
}

// BeforeConversion is the configuration of the Parquet table that is then converted. It leaves the parameters to the
// switch, since they are the new format's, and a projection must last until then.
func (s Spec) BeforeConversion() Spec {
	s.ConvertsTo, s.Format = s.Format, parquetFormat
	s.Parameters, s.Partitioning, s.SortOrder, s.Required = nil, nil, nil, nil
	s.Columns = schema.StructOf(s.Columns...).AsHive().Fields
	s.PartitionKeys = schema.StructOf(s.PartitionKeys...).AsHive().Fields
	s.Policy.TimestampUnit = Microseconds // Neither format has nanoseconds.
	s.Policy.AnnotateStrings = s.Policy.AnnotateStrings || s.ConvertsTo == icebergFormat
	return s
}

// planConversion plans the changes to the Parquet table, and then the conversion.
func planConversion(s Spec, o Observed) Plan {
	p := PlanUpdate(s.BeforeConversion(), o)
	p.parameters(s, o)
	p.sortOrder(s, o)
	p.add(ConversionOf(s, o.Format))
	p.gateConversion(s, o)
	p.gateConvertedSettings(s)
	p.gateConvertedFiles(o)
	p.gateConvertedErase()
	return p
}

// ConversionOf is the line for converting a table from a format to the configuration's.
func ConversionOf(s Spec, from string) Change {
	return Change{Verb: Convert, Detail: fmt.Sprintf("%s: %s -> %s", s.Table, from, s.Format)}
}

func (p *Plan) gateConversion(s Spec, o Observed) {
	if !s.Policy.WritersMoved {
		p.Refusals.Add(UnsafeWriters, "evolution.writers_moved", "Once %s is of format %q, a file that a job writes to its "+
			"folders by path is not in the table, and the format's clean-up deletes it. Stop every such job, and add "+
			"writers_moved = true to the evolution block.", s.Table, s.Format)
	}
	if s.Backup == nil {
		p.Refusals.Add(BackupRequired, "backup", "Converting %s replaces its entry and deletes its partitions in the catalog, "+
			"and no backup is set to keep them. Add backup { location = \"...\" } with a folder outside the table.", s.Table)
	}
	if s.Policy.OnFileDrift != RepairDrift {
		p.Refusals.Add(InvalidSetting, "evolution.on_file_drift", "A conversion repairs the files first, and on_file_drift = %q "+
			"leaves them. Take it out for this apply.", s.Policy.OnFileDrift)
	}
	if p.Updates(Location) {
		p.Refusals.Add(InvalidSetting, "location", "A conversion keeps the table's location. Change location and format in "+
			"separate applies.")
	}
	if len(s.Partitioning) > 0 {
		p.Refusals.Add(InvalidSetting, "partitioning", "The files are partitioned by partition_keys alone. Convert the table "+
			"first, and set partitioning in the next apply.")
	}
	if o.StreamingSink {
		p.Refusals.Add(UnsupportedTable, "format", "A Spark streaming job's log says which files of %s were committed, and a "+
			"conversion would take them all. Stop that job, delete the files that its log lacks, and remove _spark_metadata.", s.Table)
	}
	if o.ReadOnlyReason != nil {
		p.Refusals.Add(o.ReadOnlyReason.Code, o.ReadOnlyReason.Setting, "%s", o.ReadOnlyReason.Message)
	}
	for _, name := range slices.Sorted(maps.Keys(o.Pinned)) {
		p.Refusals.Add(UnsupportedTable, "format", "%s %s, and a table of format %q cannot keep that. Take the buckets and the "+
			"skew out of the catalog's entry first; the files can stay as they are.", name, o.Pinned[name], s.Format)
	}
	if s.Format == icebergFormat && len(o.IndexedKeys) > 0 {
		indexes := slices.Compact(slices.Sorted(maps.Values(o.IndexedKeys)))
		p.Refusals.Add(PinnedColumn, "format", "An Iceberg table has no partition keys in the catalog, and the catalog keeps "+
			"them while %s has a partition index. Delete these first: %s.", s.Table, strings.Join(indexes, ", "))
	}
}

// gateConvertedFiles refuses fields that only the files hold, since the first compaction would lose them.
func (p *Plan) gateConvertedFiles(o Observed) {
	if p.Has(Truncate) {
		return
	}
	for _, f := range p.Target.findings(o) {
		if f.Kind == Undeclared {
			p.Refusals.Add(UnknownPath, "columns", "%s (%s) is in files such as %s, and not in the catalog, so the first compaction "+
				"after the conversion would lose it. Declare it, or name it in evolution.drop.", f.Path, f.From, f.example)
		}
	}
}

// planReturn plans the way back to the Parquet table that a conversion started from.
func planReturn(s Spec, o Observed) Plan {
	same := s
	same.Format = o.Format
	p := PlanUpdate(same, o)
	p.Changes = slices.DeleteFunc(p.Changes, func(c Change) bool { return c.Verb == Repair })
	p.Notes = nil
	if !o.Converted.Reversible {
		p.Refusals = Refusals{Refuse(FormatMismatch, "format", "%s has had a commit since it was converted, so its folders may "+
			"hold old and new files of the same rows, and it cannot go back. Keep format = %q, or write the data to a new table.",
			s.Table, o.Format)}
		return p
	}
	// A file that a job has replaced by path is unreadable in this format, and sound in a Parquet table.
	p.Refusals = slices.DeleteFunc(p.Refusals, func(r Refusal) bool { return slices.Contains(o.FileProblems, r) })
	if p.Before != p.After() || p.Has(Truncate, Restore) || p.Updates(Location) {
		p.Refusals.Add(InvalidSetting, "format", "Going back to format %q cannot be combined with %s. Go back with the table "+
			"declared as it is now, and make those changes in the next apply.", s.Format, JoinFirst(Lines(p.Own()), 10))
	}
	p.add(ConversionOf(s, o.Format))
	p.gateConvertedErase()
	return p
}

// lateFiles plans what to do about the files that a job has written by path since a conversion.
func (p *Plan) lateFiles(s Spec, o Observed) {
	if o.Converted == nil {
		return
	}
	p.Notes = append(p.Notes, o.Converted.Notes...)
	if o.Converted.Adoptable && s.Policy.OnFileDrift == RepairDrift {
		p.add(Change{Verb: Repair, Subject: LateFiles, Detail: "late files"})
	}
}

// About reports whether any change is about a subject.
func (p Plan) About(subject Subject) bool {
	return slices.ContainsFunc(p.Changes, func(c Change) bool { return c.Subject == subject })
}

// Without is the plan once its changes about a subject have been made.
func (p Plan) Without(subject Subject) Plan {
	p.Changes = slices.DeleteFunc(slices.Clone(p.Changes), func(c Change) bool { return c.Subject == subject })
	return p
}

// RewrittenPaths are those at which the plan changes or repairs files.
func (p Plan) RewrittenPaths() PathSet {
	paths := PathSet{}
	for _, c := range p.Of(Add, Drop, Widen, Narrow, Renamed, Repair) {
		for _, path := range []schema.Path{c.Path, c.Old} {
			if len(path) > 0 {
				paths.Add(path)
			}
		}
	}
	return paths
}
