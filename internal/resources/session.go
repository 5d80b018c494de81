// Package resources turns Terraform's values into calls on the packages that decide and act, and their answers into
// state, plans and diagnostics.
package resources

import (
	"context"
	"sync"
	"time"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/engine"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
)

// Session is what a configured provider hands to its resources. They get none while its configuration is unknown.
type Session struct {
	engine.Engine
	// Local is set if the catalog is a folder.
	Local bool

	refreshed sync.Map // From catalog.ID to the evolution.Observed that a refresh in this process found.
}

func sessionOf(providerData any) *Session {
	session, _ := providerData.(*Session)
	return session
}

func (s *Session) readerGrace() time.Duration {
	if s != nil && s.Local {
		return 0
	}
	return time.Minute
}

// nameBefore is the name that an update takes a table from. It is to if the two are the same entry.
func (s *Session) nameBefore(ctx context.Context, from, to catalog.ID) catalog.ID {
	if from != to && s.SameEntry(ctx, from, to) {
		return to
	}
	return from
}

// checkPlace refuses a location that readers of the catalog could not reach.
func (s *Session) checkPlace(setting, location string, refusals *evolution.Refusals) {
	if location != "" && !s.Local && !store.IsS3(location) {
		refusals.Add(evolution.InvalidSetting, setting, "%s is a local path, and the catalog is Glue. Write "+
			"s3://bucket/folder, or set local_catalog in the provider block.", location)
	}
}

func (s *Session) checkPlaces(spec table.Spec) evolution.Refusals {
	var refusals evolution.Refusals
	s.checkPlace("location", spec.Location, &refusals)
	s.checkPlace("evolution.work_location", spec.Policy.WorkLocation, &refusals)
	if spec.Backup != nil {
		s.checkPlace("backup.location", spec.Backup.Location, &refusals)
	}
	return refusals
}

// outline observes a table that no configuration describes, and reads none of its data files.
func (s *Session) outline(ctx context.Context, id catalog.ID) (table.Snapshot, error) {
	entry, err := s.Catalog.Table(ctx, id)
	if err != nil {
		return table.Snapshot{}, err
	}
	format, _ := table.FormatOf(entry)
	m := identified(id)
	m.adopt(table.Describe(entry, format))
	spec := m.spec(s)
	spec.Policy.OnFileDrift = evolution.IgnoreDrift
	return s.Read(ctx, spec, nil)
}
