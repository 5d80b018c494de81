package hive

import (
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
)

// checkWorkLocation refuses to send readers to a place that Lake Formation gives them no access to.
func (a *assessment) checkWorkLocation(s table.Spec) error {
	work := s.Policy.WorkLocation
	if !a.entry.LakeFormation || work == "" || store.Within(work, a.location) {
		return nil
	}
	for folder := range a.switched {
		if store.Root(folder) == store.Root(work) { // Files in another bucket are staged beside their originals.
			return evolution.Refuse(evolution.LakeFormation, "evolution.work_location", "%s is registered with Lake Formation, "+
				"which lets readers reach only what is under %s, and this change would send them to staged files in %s. "+
				"Remove work_location.", s.Table, a.location, work).Err()
		}
	}
	return nil
}
