package engine

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"terraform.local/sneeze/internal/backup"
	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/layout"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
)

// objections are the reasons not to change a table's files, by what a change must do for each to hold.
type objections struct {
	toCommit  evolution.Refusals // To any new schema in the table's log.
	toRewrite evolution.Refusals // To writing or removing a data file.
	toLoss    evolution.Refusals // To a destructive change.
	// toConversion holds because the new format's clean-up deletes whatever else is under the location.
	toConversion evolution.Refusals
	notes        []string
}

func (o objections) none() bool { return len(o.toCommit)+len(o.toRewrite)+len(o.toLoss) == 0 }

// effect is what a plan does to the stored table.
type effect struct{ commits, rewrites, loses bool }

func effectOf(s table.Spec, p evolution.Plan, f table.Estimate) effect {
	changesSchema := p.TouchesFiles()
	if p.Target.Creating {
		changesSchema = len(f.Changes) > 0
	}
	e := effect{loses: p.Destructive(), rewrites: f.Rewritten.Count > 0 || p.Has(evolution.Truncate, evolution.Restore)}
	e.commits = e.rewrites || changesSchema && s.Format != table.Parquet
	return e
}

func (o objections) against(e effect) error {
	var refusals evolution.Refusals
	for _, r := range slices.Concat(when(e.commits, o.toCommit), when(e.rewrites, o.toRewrite), when(e.loses, o.toLoss)) {
		refusals.Add(r.Code, r.Setting, "%s", r.Message)
	}
	return refusals.Err()
}

func when(applies bool, refusals evolution.Refusals) evolution.Refusals {
	if applies {
		return refusals
	}
	return nil
}

// ownerSearch looks for whatever else has a claim on one table's files. It writes nothing.
type ownerSearch struct {
	Engine
	cache *catalogCache
	spec  table.Spec
	entry *catalog.Table // Nil for a creation.

	files []dataFile
	found objections
}

type dataFile struct {
	url   string
	place string // Where it really is.
}

func (o *ownerSearch) run(ctx context.Context) (objections, error) {
	if o.spec.Location == "" || o.InS3Tables(o.spec.Location) { // The catalog gives the table a place of its own.
		return objections{}, nil
	}
	if o.entry == nil {
		// A creation among no files has nothing to share. If they cannot be listed, the format says why.
		err := o.listFiles(ctx)
		if errors.As(err, new(evolution.Refusals)) {
			return objections{}, nil
		} else if err != nil || len(o.files) == 0 {
			return objections{}, err
		}
	}
	places, err := o.places(ctx)
	if err != nil {
		return objections{}, err
	}
	if err := o.objectToBackups(ctx, places); err != nil {
		return objections{}, err
	}
	var logs []enclosingLog
	if o.spec.Format == table.Parquet {
		var denied []string
		logs, denied, err = o.enclosingLogs(ctx, places)
		if err != nil {
			return objections{}, err
		}
		o.noteUnseenParents(denied)
	}
	if o.backupPlace() != "" {
		places[o.backupPlace()] = true
	}
	if work := o.spec.VisibleWorkFolder(); work != "" {
		places[store.Resolve(work)] = true
	}
	search := neighbourSearch{Engine: o.Engine, cache: o.cache, spec: o.spec, places: places}
	neighbours, err := search.find(ctx)
	if err != nil {
		return objections{}, err
	}
	o.found.notes = append(o.found.notes, search.notes()...)
	if len(logs) == 0 && len(neighbours) == 0 && store.IsS3(o.spec.Location) {
		return o.found, nil
	}
	if err := o.listFiles(ctx); err != nil {
		return objections{}, err
	}
	o.objectToLinks()
	for _, n := range neighbours {
		o.objectToNeighbour(n)
		o.objectToBackupIn(n)
		o.objectToNesting(n)
		o.objectToStagingIn(n)
	}
	for _, log := range logs {
		if !slices.ContainsFunc(neighbours, func(n neighbour) bool { return n.format == log.owner && n.reach.folders[log.folder] }) {
			o.objectToLog(log)
		}
	}
	return o.found, nil
}

// places returns where the table's folders really are, with all that symbolic links in them lead to.
func (o *ownerSearch) places(ctx context.Context) (layout.Folders, error) {
	folders := layout.Folders{o.spec.Location: true}
	if o.entry != nil {
		var partitions []catalog.Partition
		if hasPartitionList(*o.entry) {
			var err error
			partitions, err = o.Catalog.Partitions(ctx, o.entry.ID)
			if err != nil {
				return nil, err
			}
		}
		for _, folder := range o.reachOf(*o.entry, partitions).Folders {
			folders[folder] = true
		}
	} else if format, ok := o.Formats[o.spec.Format].(table.FolderFormat); ok {
		reach, _ := format.Reach(table.NewEntry(o.spec), nil) // The format's own check says what is wrong.
		for _, folder := range reach.Folders {
			folders[folder] = true
		}
	}
	places := layout.Folders{}
	for folder := range folders {
		if parent := store.Dir(folder); parent == folder || !folders.Covers(parent) {
			for _, place := range store.Places(folder) {
				places[place] = true
			}
		}
	}
	return places, nil
}

func (o *ownerSearch) listFiles(ctx context.Context) error {
	if o.files != nil {
		return nil
	}
	urls, err := o.dataFiles(ctx, o.spec, o.entry)
	slices.Sort(urls)
	folders := map[string]string{}
	for _, url := range urls {
		folder := store.Dir(url)
		if folders[folder] == "" {
			folders[folder] = store.Resolve(folder)
		}
		o.files = append(o.files, dataFile{url: url, place: store.Join(folders[folder], store.Base(url))})
	}
	return err
}

// filesWhere names a few of the files whose real place passes a test. It is empty if there are none.
func (o *ownerSearch) filesWhere(test func(place string) bool) string {
	var urls []string
	for _, file := range o.files {
		if test(file.place) {
			urls = append(urls, file.url)
		}
	}
	return evolution.JoinFirst(urls, 3)
}

func (o *ownerSearch) objectToLinks() {
	links := o.filesWhere(store.IsLink)
	if links == "" {
		return
	}
	refusal := evolution.Refuse(evolution.SharedFiles, "location", "Some data files of %s are symbolic links: %s. The change "+
		"would leave the files that they lead to as they are, with all their values. Replace each link with the file itself.",
		o.spec.Table, links)
	o.found.toRewrite = append(o.found.toRewrite, refusal)
	o.found.toLoss = append(o.found.toLoss, refusal)
}

func (o *ownerSearch) objectToNeighbour(n neighbour) {
	const wayOut = "Correct location or, if both tables are meant to change, add %q to evolution.shared_with."
	switch {
	case n.format != table.Parquet && o.spec.Format == table.Parquet:
		if files := o.filesWhere(n.reach.folders.Covers); files != "" {
			o.found.toRewrite.Add(evolution.SharedFiles, "location", "Files of %s belong to %s, a table of format %q: %s. "+
				"Changing them as plain Parquet would corrupt that table. Make the change to %s instead, or give %s files of its own.",
				o.spec.Table, n.id, n.format, files, n.id, o.spec.Table)
		}
	case n.listed:
	case n.format != table.Parquet:
		if n.reach.folders[store.Resolve(o.spec.Location)] {
			o.found.toCommit.Add(evolution.SharedFiles, "evolution.shared_with", "%s is at %s too, and would be affected by this "+
				"change to %s. "+wayOut, n.id, o.spec.Location, o.spec.Table, n.id.String())
		}
	default:
		if files := o.filesWhere(n.reach.reads); files != "" {
			o.found.toRewrite.Add(evolution.SharedFiles, "evolution.shared_with", "%s reads the same files as %s, and this change "+
				"replaces or removes files: %s. "+wayOut, n.id, o.spec.Table, files, n.id.String())
		}
	}
}

func (o *ownerSearch) objectToNesting(n neighbour) {
	location := store.Resolve(o.spec.Location)
	for folder := range n.reach.folders {
		if !n.listed && store.Within(folder, location) {
			o.found.toConversion.Add(evolution.SharedFiles, "location", "%s has a folder in %s. After the conversion, VACUUM or a "+
				"removal of orphan files would delete what is written there. Move or remove that table first.", n.id, o.spec.Location)
		}
	}
}

// objectToBackups keeps a table that was declared over a backup, so as to query it, from changing that backup.
func (o *ownerSearch) objectToBackups(ctx context.Context, places layout.Folders) error {
	for _, folder := range slices.Concat(slices.Sorted(maps.Keys(places)), parentsOf(places)) {
		found, err := backup.IsFolder(ctx, o.Store, folder)
		if err != nil {
			return err
		}
		if found {
			o.found.toCommit.Add(evolution.SharedFiles, "location", "Files of %s belong to the backup at %s, which could not be "+
				"restored after this change. Declare the columns as the backup has them, or copy its files elsewhere first.", o.spec.Table, folder)
		}
	}
	return nil
}

// backupPlace is where the table's backups really go, if it has any.
func (o *ownerSearch) backupPlace() string {
	if o.spec.Backup == nil || o.spec.Backup.Location == "" {
		return ""
	}
	return store.Resolve(store.Join(o.spec.Backup.Location, o.spec.Table))
}

// objectToBackupIn keeps a backup's copies from becoming rows of another table.
func (o *ownerSearch) objectToBackupIn(n neighbour) {
	if !n.listed && o.backupPlace() != "" && n.reach.reads(store.Join(o.backupPlace(), "copy.parquet")) {
		o.found.toLoss.Add(evolution.SharedFiles, "backup.location", "Backups would go to %s, which is in the folder of %s. "+
			"Choose a location outside every table.", o.spec.Backup.Location, n.id)
	}
}

// objectToStagingIn keeps staged files from becoming rows of another table, or orphans that its clean-up deletes.
func (o *ownerSearch) objectToStagingIn(n neighbour) {
	work := o.spec.VisibleWorkFolder()
	if work == "" {
		return
	}
	staged := store.Join(store.Resolve(work), "file.staged")
	if n.reach.reads(staged) || n.format != table.Parquet && n.reach.folders.Covers(staged) {
		o.found.toRewrite.Add(evolution.SharedFiles, "evolution.work_location", "Files would be staged in %s, which is in the "+
			"folder of %s. Choose a work_location outside every other table.", work, n.id)
	}
}

func (o *ownerSearch) objectToLog(log enclosingLog) {
	files := o.filesWhere(func(place string) bool { return store.Within(place, log.folder) })
	if files != "" {
		o.found.toRewrite.Add(evolution.SharedFiles, "location", "Files of %s lie in %s, which is the folder of another table (%s, see %s): %s. "+
			"Changing them as plain Parquet would corrupt that table. Make the change to it instead, or give %s files of its own.",
			o.spec.Table, log.folder, log.owner, log.example, files, o.spec.Table)
	}
}

func (o *ownerSearch) noteUnseenParents(denied []string) {
	if len(denied) > 0 {
		o.found.notes = append(o.found.notes, fmt.Sprintf("This role may not list %s, so sneeze cannot tell whether the files "+
			"belong to an Iceberg, Delta or Hudi table there. Make sure that they do not.", evolution.JoinFirst(denied, 3)))
	}
}
