package engine

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/layout"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
)

// checkNewFolder refuses to have a table with a log start writing in a folder that a plain table lists, since its files
// would become that table's rows.
func (e Engine) checkNewFolder(ctx context.Context, s table.Spec, p evolution.Plan) error {
	_, repoints := e.Formats[s.Format].(table.Repointer)
	moves := p.Updates(evolution.Location) && !repoints
	if s.Format == table.Parquet || catalog.IsREST(e.Catalog) || !p.Target.Creating && !moves {
		return nil
	}
	place := store.Resolve(s.Location)
	search := neighbourSearch{Engine: e, cache: e.cache, spec: s, places: layout.Folders{place: true}}
	neighbours, err := search.find(ctx)
	if err != nil {
		return err
	}
	i := slices.IndexFunc(neighbours, func(n neighbour) bool {
		return n.format == table.Parquet && !n.listed && n.reach.reads(store.Join(place, "new.parquet"))
	})
	if i < 0 {
		return nil
	}
	if p.Target.Creating { // Registering a table that has its files there already changes nothing for the other.
		if files, err := e.dataFiles(ctx, s, nil); err != nil || len(files) > 0 {
			return err
		}
	}
	return evolution.Refuse(evolution.SharedFiles, "location", "%s is in the folder of %s, which would read the files of %s "+
		"as its own rows. Choose a location outside every other table.", s.Location, neighbours[i].id, s.Table).Err()
}

// checkSecondEntry refuses to create an Iceberg table at the location of another. Each entry has a current version of its
// own, so the two would part, and either's clean-up would delete the other's files.
func (e Engine) checkSecondEntry(ctx context.Context, s table.Spec, p evolution.Plan) error {
	if s.Format != table.Iceberg || !p.Target.Creating || s.Location == "" || s.ChosenLocation {
		return nil
	}
	place := store.Resolve(s.Location)
	search := neighbourSearch{Engine: e, cache: e.cache, spec: s, places: layout.Folders{place: true}}
	neighbours, err := search.find(ctx)
	for _, n := range neighbours {
		if n.format == table.Iceberg && !n.listed && n.reach.folders[place] {
			return evolution.Refuse(evolution.SharedFiles, "location", "%s is at %s too, and the clean-up of either table would "+
				"delete the other's files. Import that table, or choose another location. If both are meant to be there, add %q "+
				"to evolution.shared_with.", n.id, s.Location, n.id.String()).Err()
		}
	}
	return err
}

func (e Engine) dataFiles(ctx context.Context, s table.Spec, entry *catalog.Table) ([]string, error) {
	format, ok := e.Formats[s.Format].(table.FileLister)
	if !ok {
		return nil, fmt.Errorf("the files of a table of format %q cannot be listed", s.Format)
	}
	return format.DataFiles(ctx, s, entry)
}

// Destructive also counts the rows that a new location or projection takes out of the table. They need no backup, since
// their files stay.
func (p Proposal) Destructive() bool {
	return p.Plan.Destructive() || p.Estimate != nil && len(p.Estimate.LeftBehind) > 0
}

// leftBehind lists the table's files that a new location has no namesake of, so that their rows leave the table. It is
// for a table that is wholly at its location; relocation speaks of partitions.
func (e Engine) leftBehind(ctx context.Context, s table.Spec, entry catalog.Table) ([]string, error) {
	_, repoints := e.Formats[s.Format].(table.Repointer)
	folders := reachUnder(locationsOf(entry)).Folders
	if !repoints && (s.Format != table.Parquet || len(s.PartitionKeys) > 0) || len(folders) == 0 {
		return nil, nil
	}
	before := s
	before.Location = folders[0]
	old, err := e.dataFiles(ctx, before, &entry)
	if err != nil { // A location is often changed because the old one can no longer be read.
		return nil, context.Cause(ctx)
	}
	now, err := e.dataFiles(ctx, s, &entry)
	kept := make(map[string]bool, len(now))
	for _, url := range now {
		kept[table.RelativeTo(s.Location, url)] = true
	}
	return slices.DeleteFunc(old, func(url string) bool { return kept[table.RelativeTo(before.Location, url)] }), err
}

// checkNewProjection lists the files that new projection properties take out of a table. It refuses those that would
// bring in files which readers misread, since a repair can reach them only once they are in the table.
func (e Engine) checkNewProjection(ctx context.Context, format table.Format, s table.Spec, entry catalog.Table) (leaving []string, err error) {
	next := entry.Clone()
	if next.Parameters == nil {
		next.Parameters = map[string]string{}
	}
	table.Decorate(&next, s)
	migrating := entry.Parameters[table.MigrationParameter] != ""
	if s.Format != table.Parquet || migrating || maps.Equal(projectionOf(entry), projectionOf(next)) {
		return nil, nil
	}
	before, err := e.dataFiles(ctx, s, &entry)
	if err != nil { // The projection may be changing because the old one cannot be followed.
		before = nil
	}
	after, err := e.dataFiles(ctx, s, &next)
	if err != nil {
		return nil, err
	}
	leaving = missingFrom(after, before)
	entering := missingFrom(before, after)
	if len(entering) == 0 || s.Policy.OnFileDrift != evolution.RepairDrift {
		return leaving, nil
	}
	snapshot, err := e.observeTable(ctx, format, s, next, nil)
	if err != nil || !evolution.FilesDrifted(s.Spec, snapshot.Observed) {
		return leaving, err
	}
	return nil, evolution.Refuse(evolution.InvalidSetting, "parameters", "The new projection brings files into %s, such as %s, "+
		"and not all of its files would then agree with its columns. Convert the new ones first, by declaring another table over "+
		"them with the same columns and rename blocks. Or pause queries, apply with on_file_drift = \"warn\", and apply again "+
		"without it.", s.Table, evolution.JoinFirst(entering, 3)).Err()
}

func projectionOf(entry catalog.Table) map[string]string {
	properties := maps.Clone(entry.Parameters)
	maps.DeleteFunc(properties, func(key, _ string) bool {
		key = strings.ToLower(key)
		return key != projectionTemplate && !strings.HasPrefix(key, "projection.")
	})
	return properties
}

// missingFrom returns those of some URLs that a list lacks.
func missingFrom(list, urls []string) []string {
	listed := make(map[string]bool, len(list))
	for _, url := range list {
		listed[url] = true
	}
	return slices.DeleteFunc(slices.Clone(urls), func(url string) bool { return listed[url] })
}
