package hive

import (
	"fmt"
	"maps"
	"slices"
	"sync"

	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/layout"
	"terraform.local/sneeze/internal/table"
)

// incident is something that another writer did during a migration, and that the user should hear of.
type incident uint8

const (
	liveFileChanged incident = iota
	stagedFileDeleted
	unknownFile
	unknownRoot
	stillOpen
	possibleDuplicate
	rewrittenOnBothSides
)

// incidents is safe for concurrent use.
type incidents struct {
	mu   sync.Mutex
	urls [rewrittenOnBothSides + 1]folderSet
}

func (in *incidents) add(kind incident, url string) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.urls[kind].add(url)
}

func (in *incidents) joinFirst(kind incident) string {
	return evolution.JoinFirst(slices.Sorted(maps.Keys(in.urls[kind])), table.ProblemsShown)
}

func (in *incidents) notes() (notes []string) {
	for kind, format := range []string{
		liveFileChanged: "Another writer replaced or removed files during the migration, and its work was kept: %s.",
		stagedFileDeleted: "Another writer removed staged files, so the same rows were taken out of the table's own folder. " +
			"Copies are kept, to delete once you have checked the table: %s.",
		unknownFile: "Files that another writer left in the work folder could not be put into the table, and are kept here: %s.",
		unknownRoot: "These work folders are in places that are no longer the table's, and were left for you to check and delete: %s.",
		stillOpen: "A writer had not finished these files in the work folder, so they were moved into the table's own, where " +
			"their rows arrive when it closes them. If that writer has died, delete them: %s.",
	} {
		if urls := in.joinFirst(incident(kind)); urls != "" {
			notes = append(notes, fmt.Sprintf(format, urls))
		}
	}
	return notes
}

func (in *incidents) refusals(s table.Spec) (refusals evolution.Refusals) {
	if folders := in.joinFirst(rewrittenOnBothSides); folders != "" {
		refusals.Add(evolution.WriterConflict, "", "The migration of %s is finished, but other writers rewrote the same files "+
			"both in the work folder and in %s. What they wrote there is in the table, and what was only in the work folder "+
			"is under %s. Check those folders for missing or doubled rows, and pause such jobs during an apply.",
			s.Table, folders, layout.AsideFolder)
	}
	if files := in.joinFirst(possibleDuplicate); files != "" {
		refusals.Add(evolution.WriterConflict, "", "The migration of %s is finished, but it had stopped while copying these files "+
			"into the table, and another writer has since rewritten their folder or the journal was lost: %s. Delete any whose "+
			"rows are now doubled. Pause jobs that compact until a stopped apply is finished.", s.Table, files)
	}
	return refusals
}
