package delta

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/format/delta/deltalog"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
)

// On S3, some writers do not commit with If-None-Match. Spark's default log store and Trino can overwrite sneeze's
// commit, which loses no row. The DynamoDB log store takes sneeze's commit for its own and reports success, which
// loses that writer's rows.

// checkLogStore refuses a commit that could take the place of one by the DynamoDB log store.
func (d *draft) checkLogStore(ctx context.Context, c *table.Changeset) error {
	if !store.IsS3(d.log.Location) || !d.needsCommit(c) {
		return nil
	}
	temps, err := d.log.TempCommits(ctx)
	if err != nil || len(temps) == 0 {
		return err
	}
	if paths := d.unpausedPaths(); len(paths) > 0 {
		return evolution.Refuse(evolution.UnsafeWriters, "evolution.writers_paused_for", "%s has writers that commit through "+
			"DynamoDB, as the files in %s show. sneeze does not, and a write at the same moment could report success and "+
			"lose its rows. Stop every writer for the apply, and add writers_paused_for = [%s] to the evolution block.",
			d.spec.Table, store.Dir(temps[0].URL), strings.Join(paths, ", ")).Err()
	}
	if unfinished := temps.Of(d.log.Version + 1); len(unfinished) > 0 {
		return evolution.Refuse(evolution.UnsafeWriters, "evolution.writers_paused_for", "A writer has begun a commit to %s "+
			"through DynamoDB, and may have reported success: %s. Stop the writers, and read the table once with that log "+
			"store, which finishes the commit. If the table stays at version %d, delete that file.",
			d.spec.Table, evolution.JoinFirst(unfinished, table.ProblemsShown), d.log.Version).Err()
	}
	return nil
}

// unpausedPaths gives, in quotes, what writers_paused_for lacks to cover the plan.
func (d *draft) unpausedPaths() []string {
	changes := slices.DeleteFunc(slices.Clone(d.plan.Changes), func(change evolution.Change) bool {
		return change.Verb == evolution.Retain || change.Verb == evolution.Resume
	})
	paths := map[string]bool{}
	for _, change := range changes {
		switch {
		case d.spec.Policy.WritersPausedFor.Covers(change.Path):
		case len(change.Path) == 0:
			return []string{`"*"`}
		default:
			paths[strconv.Quote(change.Path.String())] = true
		}
	}
	return slices.Sorted(maps.Keys(paths))
}

// verify waits for writers that looked at the log before the commit was there, and checks that the commit still stands.
// If it was overwritten and nothing depends on it, the error is deltalog.ErrTaken.
// After any other error the table may name the new files, so they must stay.
func (d *draft) verify(ctx context.Context, c *table.Changeset) error {
	if !store.IsS3(d.log.Location) {
		return nil
	}
	version := d.log.Version
	if version > 0 { // A table that did not exist has no running writers.
		if err := d.Sleep(ctx, d.spec.Policy.ReaderGrace); err != nil {
			return unverified(err)
		}
	}
	overwritten, err := d.log.Overwritten(ctx)
	if err != nil {
		return unverified(err)
	}
	if overwritten {
		return d.checkOverwritten(ctx, c)
	}
	temps, err := d.log.TempCommits(ctx)
	if err != nil {
		return unverified(err)
	}
	if displaced := temps.Of(version); len(displaced) > 0 {
		return evolution.Refuse(evolution.WriterConflict, "", "The change to %s is committed as version %d, but a writer was "+
			"committing that version through DynamoDB, and may have reported success for rows that are not in the table. "+
			"Its actions are in %s. Check that job's write and repeat it if it is missing, then apply again.",
			d.spec.Table, version, evolution.JoinFirst(displaced, table.ProblemsShown)).Err()
	}
	return nil
}

// checkOverwritten lets an overwritten commit be made again, unless a later writer has built on it.
func (d *draft) checkOverwritten(ctx context.Context, c *table.Changeset) error {
	version := d.log.Version
	log, err := deltalog.ReadForCheckpoint(ctx, d.env.Store, d.log.Location)
	if err != nil {
		return unverified(err)
	}
	named := log.NamedFiles()
	namesNewFile := slices.ContainsFunc(c.Rewrites, func(r *table.Rewrite) bool { return named[r.Out.URL] }) ||
		slices.ContainsFunc(c.Load.Files(), func(n *table.NewFile) bool { return named[n.Out.URL] })
	redefined := log.Metadata.Schema != d.before.metadata.Schema || !maps.Equal(log.Metadata.Configuration, d.before.metadata.Configuration)
	if namesNewFile || redefined && (log.Version > version || log.Checkpoint.Version == version) {
		return evolution.Refuse(evolution.WriterConflict, "", "Another writer overwrote sneeze's commit, version %d of %s, and "+
			"the log after it may rest on the lost commit, so the table may be partly changed. No file was deleted. Stop the "+
			"writers, run RESTORE TABLE ... TO VERSION AS OF %[1]d, repeat the later writes, and apply again.", version, d.spec.Table).Err()
	}
	d.logIsStale, c.Committed = true, false
	return deltalog.ErrTaken
}

func unverified(err error) error {
	return fmt.Errorf("%w: %w", deltalog.ErrUnknown, err)
}
