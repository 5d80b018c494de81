package deltalog

import (
	"bufio"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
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
	actions = slices.Concat([]Action{{CommitInfo: &info}}, actions)
	write := func(w io.Writer) error { return encodeActions(w, actions) }
	content, err := digestOf(write)
	if err != nil {
		return err
	}
	if content.size > MaxCommitBytes {
		return fmt.Errorf("the commit would take %d bytes, and the limit is %d: compact the table's files first", content.size, MaxCommitBytes)
	}
	if err := l.put(ctx, l.commitURL(l.Version+1), write, content); err != nil {
		return err
	}
	l.applyCommit(actions)
	l.written = content
	return nil
}

// encodeActions writes the same bytes each time.
func encodeActions(w io.Writer, actions []Action) error {
	buffered := bufio.NewWriterSize(w, 64<<10)
	out := json.NewEncoder(buffered)
	out.SetEscapeHTML(false)
	for _, a := range actions {
		if err := out.Encode(complete(a)); err != nil {
			return err
		}
	}
	return buffered.Flush()
}

// digest stands for the content of a commit, which may be too large to hold.
type digest struct {
	size int64
	sum  [sha256.Size]byte
}

func digestOf(write func(io.Writer) error) (digest, error) {
	var size byteCount
	hash := sha256.New()
	err := write(io.MultiWriter(hash, &size))
	return digest{int64(size), [sha256.Size]byte(hash.Sum(nil))}, err
}

type byteCount int64

func (n *byteCount) Write(p []byte) (int, error) {
	*n += byteCount(len(p))
	return len(p), nil
}

// holds reports whether a stored commit has that content.
func (l *Log) holds(ctx context.Context, url string, content digest) (bool, error) {
	var found digest
	err := store.Scan(ctx, l.store, url, content.size, func(r io.Reader) (err error) {
		found, err = digestOf(func(w io.Writer) error {
			_, err := io.Copy(w, r)
			return err
		})
		return err
	})
	if errors.Is(err, store.ErrTooLarge) {
		return false, nil
	}
	return found == content, err
}

// Overwritten reports whether another writer has replaced the commit that Commit has just made.
func (l *Log) Overwritten(ctx context.Context) (bool, error) {
	stands, err := l.holds(ctx, l.commitURL(l.Version), l.written)
	return err == nil && !stands, err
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

func (l *Log) put(ctx context.Context, url string, write func(io.Writer) error, content digest) (err error) {
	if err := ctx.Err(); err != nil {
		return err
	}
	for range putAttempts {
		if _, err = l.store.Write(ctx, store.Target{URL: url}, func(w store.Sink) error { return write(w) }); err == nil {
			return nil
		}
		ours, readErr := l.readBack(ctx, url, content)
		switch {
		case readErr == nil && ours:
			return nil
		case readErr == nil:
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
func (l *Log) readBack(ctx context.Context, url string, content digest) (bool, error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), readBackTimeout)
	defer cancel()
	return l.holds(ctx, url, content)
}

// Enabled reports whether the protocol supports a feature and its table property turns it on.
func (l *Log) Enabled(feature, property string) bool {
	return l.Protocol.Supports(feature) && strings.EqualFold(l.Metadata.Configuration[property], "true")
}

func (l *Log) lastTimestamp(ctx context.Context) (int64, error) {
	url := l.commitURL(l.Version)
	var first struct {
		CommitInfo struct{ InCommitTimestamp int64 }
	}
	err := store.Scan(ctx, l.store, url, MaxCommitBytes, func(r io.Reader) error {
		if json.NewDecoder(r).Decode(&first) != nil || first.CommitInfo.InCommitTimestamp == 0 {
			return damaged(url, "does not start with its in-commit timestamp")
		}
		return nil
	})
	return first.CommitInfo.InCommitTimestamp, err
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
