package engine

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
)

// LostWithEntry lists what a table had whose entry someone has deleted, and what creating it again does not bring back.
// The state is nil if nothing was saved.
func LostWithEntry(s table.Spec, saved *State) []string {
	lost := []string{"its grants, owner and column statistics"}
	switch s.Format {
	case table.Parquet:
		if len(s.PartitionKeys) > 0 {
			lost = append(lost, "its partition indexes, and any partition that is not a key=value folder under location")
		}
	case table.Iceberg:
		lost = append(lost, "the record of which metadata file was current, so check the one that the plan names")
	}
	if saved == nil || s.Format == table.Iceberg { // Iceberg keeps the rest in its own metadata.
		return lost
	}
	o := saved.Observed
	others := slices.DeleteFunc(slices.Sorted(maps.Keys(o.Parameters)), func(key string) bool {
		_, declared := s.Parameters[key]
		return declared || setAtCreation(key)
	})
	if len(others) > 0 {
		lost = append(lost, "the parameters that are not declared: "+evolution.JoinFirst(others, 10))
	}
	if s.Format == table.Delta {
		return lost
	}
	if retained := evolution.PlanUpdate(s.Spec, o).Retained(); len(retained) > 0 && s.Format == table.Parquet {
		lost = append(lost, "the retained columns, whose values stay in the files: "+evolution.JoinFirst(retained, 10))
	}
	if len(o.History.Events) > 0 {
		lost = append(lost, "its history of renames, backups and truncates, which a restore relies on")
	}
	return append(lost, "any description or comment that is not declared")
}

func setAtCreation(key string) bool {
	return slices.Contains([]string{"EXTERNAL", "classification", "table_type"}, key) ||
		strings.HasPrefix(key, "spark.sql.") || strings.HasPrefix(key, "delta.")
}

// presence is what a refresh can tell cheaply of whether a table still has its data files.
type presence struct {
	// known is false if the files were not looked at.
	known, empty bool
	// missing is a file that the table's metadata names, and that is not in storage.
	missing string
}

// findPresence asks for the oldest file that no listing has shown, since expiry and a wholesale deletion both take that one.
func (e Engine) findPresence(ctx context.Context, s table.Spec, snapshot table.Snapshot) presence {
	o := snapshot.Observed
	if snapshot.SomeFiles == nil || s.Policy.OnFileDrift == evolution.IgnoreDrift || len(o.Open)+len(o.FileProblems) > 0 {
		return presence{}
	}
	files, err := snapshot.SomeFiles(ctx)
	if err != nil { // Any change that needs the files reports it.
		return presence{}
	}
	found := presence{known: true, empty: len(files) == 0}
	unseen := slices.DeleteFunc(slices.Clone(files), func(f *table.File) bool { return f.Version != "" })
	if len(unseen) == 0 {
		return found
	}
	oldest := slices.MinFunc(unseen, func(a, b *table.File) int { return a.Modified.Compare(b.Modified) })
	if _, err := e.Store.Stat(ctx, oldest.URL); errors.Is(err, store.ErrNotFound) {
		found.missing = oldest.URL
	}
	return found
}

// loss says which files have disappeared, or is empty. Earlier is the state of the last apply, or nil.
func (p presence) loss(snapshot table.Snapshot, earlier *State) string {
	const wayOut = " No apply brings the rows back: recover the files from the bucket's versions or another copy."
	o := snapshot.Observed
	switch {
	case p.missing != "":
		return fmt.Sprintf("The table's metadata names %s, which is not in storage. Others may be missing too, and queries "+
			"that read them fail.", p.missing) + wayOut
	case !p.empty:
		return ""
	case earlier != nil && earlier.HadFiles && earlier.Reported == o.History.Latest():
		return fmt.Sprintf("The table had data files at the last apply, and now has none in %s.", o.Location) + wayOut
	case snapshot.Partitions > 0 && o.Truncated == "":
		return fmt.Sprintf("The table has partitions (%d), and no data file in any of them.", snapshot.Partitions) + wayOut
	}
	return ""
}

// accept records the files as they are at an apply or an import, so that only a later loss is drift.
func (s *State) accept(p presence, snapshot table.Snapshot) {
	s.HadFiles = p.known && !p.empty
	s.LossAccepted = p.loss(snapshot, nil) != ""
}
