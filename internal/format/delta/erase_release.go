package delta

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"

	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/format/delta/deltalog"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
)

// longestWrite is how long a write is taken to run at most. A writer commits the version after the one that it read, on
// condition that the log lacks it. If that version has been deleted, the commit succeeds, and no reader ever sees it.
const longestWrite = 24 * time.Hour

// Release implements table.Storage. The log's objects that hold erased columns leave as they would at its own clean-up:
// with all the commits before them, and once a later checkpoint stands in for them.
func (s *storage) Release(ctx context.Context, holders []store.Object) (r table.Release, err error) {
	log, held, firstWhole := s.table.log, map[string]bool{}, int64(0)
	for _, o := range holders {
		held[o.URL], firstWhole = true, max(firstWhole, s.named[o.URL])
		if s.live[o.URL] {
			firstWhole = log.Version + 1
		}
	}
	cleanup := log.PlanCleanup(s.objects, func(url string) bool {
		return held[url] || slices.ContainsFunc(s.sidecars[url], func(name string) bool {
			return held[store.Join(store.Dir(url), "_sidecars", name)]
		})
	})
	if first := max(firstWhole, cleanup.Start); first > 0 {
		r.TimeTravel = fmt.Sprintf("Time travel, RESTORE and change data feeds are lost for the versions before %d. The table "+
			"is at version %d.", first, log.Version)
	}
	if why := readOnlyReason(log); why != nil && len(holders) > 0 {
		return r, why.Err()
	}
	if cleanup.Start == 0 {
		return r, nil
	}
	for _, p := range cleanup.Obsolete {
		if !held[p.URL] {
			r.Also = append(r.Also, p.Object)
		}
	}
	behind, err := log.LastCheckpointBefore(ctx, cleanup.Start)
	if !cleanup.HasCheckpoint || behind {
		r.Commit = func(ctx context.Context) error { return s.checkpoint(ctx, cleanup) }
	}
	return r, table.JoinRefusals(err, s.checkCleanup(ctx, cleanup))
}

func (s *storage) checkCleanup(ctx context.Context, cleanup deltalog.Cleanup) error {
	t := s.table
	if t.log.Protocol.Supports("checkpointProtection") {
		return table.Protected("The log of %s holds an erased column, and its feature checkpointProtection forbids removing "+
			"part of it. Drop that feature first (ALTER TABLE ... DROP FEATURE checkpointProtection TRUNCATE HISTORY).", t.spec.Table)
	}
	var unpaused []string
	for _, path := range s.erased.Paths() {
		if !t.spec.Policy.WritersPausedFor.Covers(path) {
			unpaused = append(unpaused, strconv.Quote(path.String()))
		}
	}
	temps, err := t.log.TempCommits(ctx)
	wayOut := "writers_paused_for = [" + strings.Join(unpaused, ", ") + "] to the evolution block."
	switch safeFrom := cleanup.LastCommitted.Add(longestWrite); {
	case err != nil || len(unpaused) == 0:
		return err
	case len(temps) > 0:
		return evolution.Refuse(evolution.UnsafeWriters, "evolution.writers_paused_for", "%s has writers that commit through "+
			"DynamoDB, and the erase changes its log. Stop every writer for the apply, and add %s", t.spec.Table, wayOut).Err()
	case t.env.Now().Before(safeFrom):
		return evolution.Refuse(evolution.UnsafeWriters, "evolution.writers_paused_for", "The erase deletes recent commits of %s. "+
			"A write that began before them and is still running would report success and lose its rows. Apply after %s, or "+
			"make sure that no such write is running, and add %s", t.spec.Table, safeFrom.UTC().Format(time.RFC3339), wayOut).Err()
	}
	return nil
}

// checkpoint gives the log a start that holds no erased column. If its newest version holds one, it only commits another.
func (s *storage) checkpoint(ctx context.Context, cleanup deltalog.Cleanup) error {
	t := s.table
	var err error
	switch {
	case cleanup.Start > t.log.Version:
		err = t.log.Commit(ctx, deltalog.CommitInfo{Timestamp: t.env.Now().UnixMilli(), Operation: "ERASE",
			Engine: deltalog.Engine, TxnID: uuid.NewString()}, nil)
	case cleanup.HasCheckpoint:
		err = s.nameNewestCheckpoint(ctx)
	default:
		err = s.writeCheckpoint(ctx, cleanup.Start)
	}
	if errors.Is(err, deltalog.ErrTaken) || errors.Is(err, deltalog.ErrExpired) || errors.Is(err, store.ErrChanged) {
		return table.ErrConflict
	}
	return err
}

func (s *storage) writeCheckpoint(ctx context.Context, version int64) error {
	t := s.table
	// A checkpoint would hide the rows of a writer that overwrites its commit.
	if version == t.log.Version && store.IsS3(t.log.Location) {
		if err := t.Sleep(ctx, t.spec.Policy.ReaderGrace); err != nil {
			return err
		}
	}
	if err := t.log.WriteCheckpointAt(ctx, version, func(add *deltalog.Add) { s.eraseStatistics(add, nil) }); err != nil {
		return err
	}
	return s.nameNewestCheckpoint(ctx)
}

// nameNewestCheckpoint reads the log afresh, so that a checkpoint is named only once it has been read back.
func (s *storage) nameNewestCheckpoint(ctx context.Context) error {
	log, err := deltalog.Read(ctx, s.table.env.Store, s.table.log.Location)
	if err != nil {
		return err
	}
	return log.UpdateLastCheckpoint(ctx)
}
