package delta

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/format/delta/deltalog"
	"terraform.local/sneeze/internal/schema"
	"terraform.local/sneeze/internal/store"
)

// checkpointSteps allows for the checkpoint, _last_checkpoint, a second try at each, and a last look.
const checkpointSteps = 5

// checkpointStep is what a plan resumes when an apply died between a retype and its checkpoint.
var checkpointStep = evolution.OpenMigration{ID: "checkpoint", Committed: true,
	Changes: []string{"a checkpoint is written, without which Trino cannot read the retyped table"}}

// staleCheckpoint reports whether sneeze has retyped a field since a checkpoint that holds typed statistics. Trino
// reads those with the types of the newest schema, and fails.
func staleCheckpoint(log *deltalog.Log) bool {
	if !log.Checkpoint.TypedStats || !log.Checkpoint.Redefined || readOnlyReason(log) != nil {
		return false
	}
	then, thenErr := define(log.Checkpoint.Protocol, log.Checkpoint.Metadata)
	now, nowErr := define(log.Protocol, log.Metadata)
	return thenErr != nil || nowErr != nil || retyped(then.root, now.root)
}

// retyped reports whether any field that two definitions store under one name differs in type.
func retyped(then, now *node) bool {
	if !then.Type.Nested() || then.Type.Kind != now.Type.Kind {
		return !then.Type.Equal(now.Type) || then.zoneless != now.zoneless
	}
	return slices.ContainsFunc(then.parts, func(old *node) bool {
		return slices.ContainsFunc(now.parts, func(n *node) bool {
			return schema.SameName(old.physical, n.physical) && retyped(old, n)
		})
	})
}

// needsCheckpoint reports whether checkpoint has anything to write.
func needsCheckpoint(ctx context.Context, log *deltalog.Log) (bool, error) {
	if staleCheckpoint(log) {
		return true, nil
	}
	return log.LastCheckpointBehind(ctx)
}

// checkpoint replaces a stale checkpoint by a new one, and then makes _last_checkpoint name that. After an error the
// next plan resumes it. Each step reads the log afresh, so a checkpoint is named only once it has been read back.
func (d *draft) checkpoint(ctx context.Context, committed bool) error {
	needed, err := needsCheckpoint(ctx, d.log)
	if err == nil && !needed && committed && retyped(d.before.root, d.after.root) {
		needed, err = d.log.HasOtherCheckpoint(ctx) // Another writer may have made one in the old types while the retype ran.
	}
	if err != nil || !needed {
		return err
	}
	// A checkpoint would hide the rows of a writer that overwrites its commit, and a resumed commit was never verified.
	if !committed && store.IsS3(d.log.Location) {
		if err := d.Sleep(ctx, d.spec.Policy.ReaderGrace); err != nil {
			return err
		}
	}
	var log *deltalog.Log
	for range checkpointSteps {
		if log, err = deltalog.ReadForCheckpoint(ctx, d.env.Store, d.log.Location); err != nil {
			return err
		}
		if needed, err = needsCheckpoint(ctx, log); err != nil || !needed {
			return err
		}
		if staleCheckpoint(log) {
			err = log.WriteCheckpoint(ctx)
		} else {
			err = log.UpdateLastCheckpoint(ctx)
		}
		if err != nil && !errors.Is(err, store.ErrChanged) {
			return err
		}
	}
	return fmt.Errorf("the checkpoint %s is not readable, or other writers keep replacing it: if it is damaged, delete it", log.CheckpointURL())
}
