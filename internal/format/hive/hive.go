// Package hive manages Hive-style tables of Parquet files, which have no log of their own to make a change atomic.
// A change to their files is a migration: see migration.go.
package hive

import (
	"time"

	"terraform.local/sneeze/internal/lease"
	"terraform.local/sneeze/internal/table"
)

// Format implements table.Format.
type Format struct {
	env *table.Env
	// Timing is that of a migration's lease. Its Sleep also waits out reader_grace.
	Timing lease.Timing
}

// New returns the format on the real clock.
func New(env *table.Env) *Format {
	return &Format{env: env, Timing: lease.Timing{Term: 15 * time.Second, Sleep: lease.Sleep}}
}
