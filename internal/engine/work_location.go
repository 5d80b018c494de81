package engine

import (
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
)

// checkWorkLocation refuses a work_location that a listing of the table would reach under a second name, since a
// migration would take its own files there for another writer's.
func checkWorkLocation(s table.Spec, p evolution.Plan) error {
	work := s.Policy.WorkLocation
	if work == "" || !p.TouchesFiles() || store.Within(work, s.Location) {
		return nil
	}
	for _, place := range store.Places(s.Location) {
		if store.Within(store.Resolve(work), place) {
			return evolution.Refuse(evolution.InvalidSetting, "evolution.work_location", "%s and the table's own folder %s are "+
				"joined by a symbolic link, so staged files would be found twice. Choose a folder that the table does not "+
				"reach, or leave work_location out.", work, s.Location).Err()
		}
	}
	return nil
}
