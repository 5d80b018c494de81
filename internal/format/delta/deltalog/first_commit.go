package deltalog

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"

	"terraform.local/sneeze/internal/store"
)

// HasLaterVersions reports whether the log at a location has any version after 0.
func HasLaterVersions(ctx context.Context, s store.Store, location string) (bool, error) {
	objects, err := s.List(ctx, folder(location))
	return scan(folder(location), objects).newest > 0, err
}

// RemoveFirstCommit deletes a log whose only commit has the given TxnID, with whatever readers have put beside it. It
// leaves another commit's log alone, and can be repeated. If there is a later version, the error is ErrTaken.
func RemoveFirstCommit(ctx context.Context, s store.Store, location, txnID string) error {
	url := New(s, location).commitURL(0)
	data, first, err := s.Get(ctx, url, MaxCommitBytes)
	if errors.Is(err, store.ErrNotFound) {
		return nil
	}
	if err != nil {
		return err
	}
	var head Action
	if json.NewDecoder(bytes.NewReader(data)).Decode(&head) != nil || head.CommitInfo == nil || head.CommitInfo.TxnID != txnID {
		return nil
	}
	objects, err := s.List(ctx, folder(location))
	if err != nil {
		return err
	}
	if scan(folder(location), objects).newest > 0 {
		return ErrTaken
	}
	for _, o := range objects { // The commit goes last, since it shows whose the rest is.
		if o.URL != url && !commitName.MatchString(store.Base(o.URL)) {
			err = errors.Join(err, s.Delete(ctx, o))
		}
	}
	if err != nil {
		return err
	}
	if err := s.Delete(ctx, first); err != nil {
		return err
	}
	continued, err := HasLaterVersions(ctx, s, location)
	if err != nil {
		return err
	}
	if !continued {
		return s.Tidy(ctx, folder(location))
	}
	if _, err := store.PutOnce(ctx, s, store.Target{URL: url}, data); err != nil {
		return err
	}
	return ErrTaken
}

// FirstCommitURL is where version 0 of the table at a location lies.
func FirstCommitURL(location string) string { return store.Join(folder(location), commitFile(0)) }
