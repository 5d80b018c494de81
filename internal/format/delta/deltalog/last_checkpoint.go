package deltalog

import (
	"context"
	"encoding/json"
	"errors"

	"terraform.local/sneeze/internal/store"
)

// maxLastCheckpointBytes leaves room for the actions that Spark copies into the file.
const maxLastCheckpointBytes = 64 << 20

// lastCheckpoint is the content of _last_checkpoint. Trino finds a checkpoint by it alone.
type lastCheckpoint struct {
	Version int64 `json:"version"`
	Size    int64 `json:"size"`
}

func (l *Log) lastCheckpointURL() string { return store.Join(folder(l.Location), "_last_checkpoint") }

// readLastCheckpoint gives version -1 for a file that is missing or malformed.
func (l *Log) readLastCheckpoint(ctx context.Context) (int64, store.Object, error) {
	data, object, err := l.store.Get(ctx, l.lastCheckpointURL(), maxLastCheckpointBytes)
	if errors.Is(err, store.ErrNotFound) {
		return -1, store.Object{}, nil
	} else if err != nil {
		return 0, store.Object{}, err
	}
	var last lastCheckpoint
	if json.Unmarshal(data, &last) != nil {
		last.Version = -1
	}
	return last.Version, object, nil
}

// LastCheckpointBehind reports whether the log was read from a checkpoint of sneeze's that _last_checkpoint has not reached.
func (l *Log) LastCheckpointBehind(ctx context.Context) (bool, error) {
	if !l.Checkpoint.Own {
		return false, nil
	}
	version, _, err := l.readLastCheckpoint(ctx)
	return version < l.Checkpoint.Version, err
}

// UpdateLastCheckpoint makes _last_checkpoint name the checkpoint that the log was read from, unless it names a later
// one. If another writer changes it meanwhile, that writer's stays, and the error is store.ErrChanged.
func (l *Log) UpdateLastCheckpoint(ctx context.Context) error {
	version, object, err := l.readLastCheckpoint(ctx)
	if err != nil || version >= l.Checkpoint.Version {
		return err
	}
	data, err := json.Marshal(lastCheckpoint{Version: l.Checkpoint.Version, Size: l.Checkpoint.actions})
	if err != nil {
		return err
	}
	_, err = store.Put(ctx, l.store, store.Target{URL: l.lastCheckpointURL(), Replace: object.Version}, data)
	return err
}
