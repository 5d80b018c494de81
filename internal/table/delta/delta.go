// Package delta manages Delta Lake tables. The log is the truth about a table: each change is one commit to it, and
// the catalog's entry is a copy that is brought into step afterwards. No file is changed in place.
package delta

import (
	"context"
	"errors"
	"time"

	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/table"
	"terraform.local/sneeze/internal/table/delta/deltalog"
	"terraform.local/sneeze/internal/table/lease"
)

// Format implements table.Format.
type Format struct {
	lake *table.Lake
	// Sleep waits out reader_grace.
	Sleep func(context.Context, time.Duration) error
}

// New returns the format.
func New(lake *table.Lake) *Format { return &Format{lake: lake, Sleep: lease.Sleep} }

// read gives the newest version of the table at a location, if sneeze can understand it.
func (f *Format) read(ctx context.Context, location string) (*deltalog.Log, *definition, error) {
	log, err := deltalog.Read(ctx, f.lake.Store, location)
	if errors.Is(err, deltalog.ErrDamaged) {
		err = evolution.Refuse(evolution.UnreadableFile, "location", "Failed to open the table: %v. Put the log right, or "+
			"point location at a sound copy.", err).Err()
	}
	if err != nil {
		return nil, nil, err
	}
	if err := checkReadable(log); err != nil {
		return nil, nil, err
	}
	d, err := define(log.Protocol, log.Metadata)
	if err != nil {
		return nil, nil, evolution.Refuse(evolution.UnsupportedTable, "location", "The Delta table at %s has a definition "+
			"that sneeze cannot follow: %v. Change it with the program that wrote it.", location, err).Err()
	}
	return log, d, nil
}

func noLog(location string) evolution.Refusal {
	return evolution.Refuse(evolution.UnreadableFile, "location", "There is no Delta log at %s. If the table has moved, "+
		"point location at it; if it is gone, remove it from the catalog.", location)
}
