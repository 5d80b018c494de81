// Package resources turns Terraform's values into calls on the packages that decide and act, and their answers into
// state, plans and diagnostics.
package resources

import (
	"context"
	"time"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/engine"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/table"
)

// Session is what a configured provider hands to its resources. They get none while its configuration is unknown.
type Session struct {
	engine.Engine
	// Region is Glue's. It is empty with a local catalog.
	Region string
}

func sessionOf(providerData any) *Session {
	session, _ := providerData.(*Session)
	return session
}

func (s *Session) readerGrace() time.Duration {
	if s != nil && !s.RemoteCatalog {
		return 0
	}
	return time.Minute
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
