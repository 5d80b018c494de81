package deltalog

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"terraform.local/sneeze/internal/store"
)

// The ways in which a commit fails. After any error but ErrUnknown it has certainly not been made.
var (
	ErrTaken   = errors.New("another writer committed first")
	ErrExpired = errors.New("the log has been cleaned up past the version that was read")
	ErrUnknown = errors.New("whether the commit was made is not known")
)

const (
	// putAttempts is for two writers whose requests meet in S3, which may then turn both away.
	putAttempts     = 3
	readBackTimeout = time.Minute
)

// Commit writes the next version, on condition that it is not there, and takes it in. Info's TxnID must be unique, so
// that a commit whose reply was lost can be told from another writer's.
func (l *Log) Commit(ctx context.Context, info CommitInfo, actions []Action) error {
	if err := l.checkExpiry(ctx); err != nil {
		return err
	}
	if l.Version >= 0 && l.Enabled("inCommitTimestamp", "delta.enableInCommitTimestamps") {
		last, err := l.lastTimestamp(ctx)
		if err != nil {
			return err
		}
		info.InCommitTimestamp = max(info.Timestamp, last+1)
	}
	var data bytes.Buffer
	out := json.NewEncoder(&data)
	out.SetEscapeHTML(false)
	actions = append([]Action{{CommitInfo: &info}}, actions...)
	for _, a := range actions {
		if err := out.Encode(complete(a)); err != nil {
			return err
		}
	}
	if data.Len() > MaxCommitBytes {
		return fmt.Errorf("the commit would take %d bytes, and the limit is %d: compact the table's files first", data.Len(), MaxCommitBytes)
	}
	if err := l.put(ctx, l.commitURL(l.Version+1), data.Bytes()); err != nil {
		return err
	}
	l.applyCommit(actions)
	l.writtenSize, l.writtenSum = int64(data.Len()), sha256.Sum256(data.Bytes())
	return nil
}

// Overwritten reports whether another writer has replaced the commit that Commit has just made.
func (l *Log) Overwritten(ctx context.Context) (bool, error) {
	found, _, err := l.store.Get(ctx, l.commitURL(l.Version), l.writtenSize)
	if err != nil && !errors.Is(err, store.ErrTooLarge) {
		return false, err
	}
	return sha256.Sum256(found) != l.writtenSum, nil
}

// checkExpiry keeps a commit from taking the place of one that has been cleaned up, where no reader would see it.
func (l *Log) checkExpiry(ctx context.Context) error {
	if !l.endsInCommit {
		return nil
	}
	_, err := l.store.Stat(ctx, l.commitURL(l.Version))
	if errors.Is(err, store.ErrNotFound) {
		return ErrExpired
	}
	return err
}

func (l *Log) put(ctx context.Context, url string, data []byte) (err error) {
	if err := ctx.Err(); err != nil {
		return err
	}
	for range putAttempts {
		if _, err = store.Put(ctx, l.store, store.Target{URL: url}, data); err == nil {
			return nil
		}
		found, readErr := l.readBack(ctx, url, len(data))
		switch {
		case readErr == nil && bytes.Equal(found, data):
			return nil
		case readErr == nil || errors.Is(readErr, store.ErrTooLarge):
			return ErrTaken
		case errors.Is(readErr, store.ErrNotFound) && errors.Is(err, store.ErrDenied):
			return err
		case !errors.Is(readErr, store.ErrNotFound) || !errors.Is(err, store.ErrChanged):
			return fmt.Errorf("%w: %w", ErrUnknown, err) // The request may still be on its way.
		}
	}
	return fmt.Errorf("%w: %w", ErrUnknown, err)
}

// readBack goes ahead even if the apply has been interrupted.
func (l *Log) readBack(ctx context.Context, url string, size int) ([]byte, error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), readBackTimeout)
	defer cancel()
	data, _, err := l.store.Get(ctx, url, int64(size))
	return data, err
}

// Enabled reports whether the protocol supports a feature and its table property turns it on.
func (l *Log) Enabled(feature, property string) bool {
	return l.Protocol.Supports(feature) && strings.EqualFold(l.Metadata.Configuration[property], "true")
}

func (l *Log) lastTimestamp(ctx context.Context) (int64, error) {
	url := l.commitURL(l.Version)
	data, _, err := l.store.Get(ctx, url, MaxCommitBytes)
	if err != nil {
		return 0, err
	}
	var first struct {
		CommitInfo struct{ InCommitTimestamp int64 }
	}
	if json.NewDecoder(bytes.NewReader(data)).Decode(&first) != nil || first.CommitInfo.InCommitTimestamp == 0 {
		return 0, damaged(url, "does not start with its in-commit timestamp")
	}
	return first.CommitInfo.InCommitTimestamp, nil
}

// complete gives an action the empty maps and lists that readers insist on.
func complete(a Action) Action {
	switch {
	case a.Metadata != nil:
		m := *a.Metadata
		m.Configuration, m.Format.Options = orEmpty(m.Configuration), orEmpty(m.Format.Options)
		m.PartitionColumns = append([]string{}, m.PartitionColumns...)
		a.Metadata = &m
	case a.Add != nil:
		add := *a.Add
		add.PartitionValues = orEmpty(add.PartitionValues)
		a.Add = &add
	case a.Remove != nil:
		remove := *a.Remove
		remove.PartitionValues = orEmpty(remove.PartitionValues)
		a.Remove = &remove
	case a.CommitInfo != nil:
		a.CommitInfo.Parameters = orEmpty(a.CommitInfo.Parameters)
	}
	return a
}

func orEmpty[V any](m map[string]V) map[string]V {
	if m == nil {
		return map[string]V{}
	}
	return m
}
