package engine

import (
	"context"
	"encoding/json"
	"errors"
	"maps"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
)

const (
	keptRecordVersion  = 1
	maxKeptRecordBytes = 1 << 20
)

// keptRecord is a destroyed Parquet table's history. Only its entry held that, so it waits in a hidden file at the table's
// location for a creation of the same name, which is the second half of a -replace.
type keptRecord struct {
	Version    int               `json:"version"`
	Parameters map[string]string `json:"parameters"`
}

// keptRecordURL is not ok for a table that keeps its history in its own metadata, or whose location is out of reach.
func keptRecordURL(entry catalog.Table) (url string, ok bool) {
	format, refusals := table.FormatOf(entry)
	location, err := store.Clean(entry.Storage.Location)
	return store.Join(location, "_sneeze-history-"+table.TableTag(entry.ID)+".json"),
		format == table.Parquet && len(refusals) == 0 && err == nil
}

// keepRecord is called just before a destroy, and can be repeated. A role that may not write there can still destroy.
func (e Engine) keepRecord(ctx context.Context, entry catalog.Table) error {
	e.destroyed.Store(entry.ID, entry)
	url, ok := keptRecordURL(entry)
	if !ok || entry.Parameters[table.HistoryParameter] == "" {
		return nil
	}
	kept := keptRecord{Version: keptRecordVersion, Parameters: maps.Clone(entry.Parameters)}
	maps.DeleteFunc(kept.Parameters, func(key, _ string) bool { return !table.IsRecord(key) })
	old, err := e.Store.Stat(ctx, url)
	if err == nil || errors.Is(err, store.ErrNotFound) {
		_, err = store.PutOnce(ctx, e.Store, store.Target{URL: url, Replace: old.Version}, []byte(toJSON(kept)))
	}
	return unlessOutOfReach(err)
}

// finishCreation takes the mark off a new entry, and gives a Parquet table the history of the one that it replaces. The
// file goes last, so after any failure the next creation finds it.
func (e Engine) finishCreation(ctx context.Context, id catalog.ID) error {
	var file store.Object
	err := e.Edit(ctx, id, table.SkipArchive, func(entry *catalog.Table) (err error) {
		delete(entry.Parameters, table.CreatingParameter)
		if file, err = e.inheritKeptRecord(ctx, entry); err == nil {
			e.inheritHistory(entry)
		}
		return err
	})
	if err == nil && file.URL != "" {
		_ = e.Store.Delete(ctx, file) // The table is whole. No reader sees the file, and the next destroy replaces it.
	}
	return err
}

// inheritKeptRecord gives the file that it has read, if any. It takes no former name from it, since whoever can write data
// could then point expiry at another table's backups.
func (e Engine) inheritKeptRecord(ctx context.Context, entry *catalog.Table) (store.Object, error) {
	url, ok := keptRecordURL(*entry)
	if !ok {
		return store.Object{}, nil
	}
	data, file, err := e.Store.Get(ctx, url, maxKeptRecordBytes)
	if errors.Is(err, store.ErrNotFound) || errors.Is(err, store.ErrTooLarge) || errors.Is(err, store.ErrArchived) {
		return store.Object{}, nil
	}
	if err != nil {
		return store.Object{}, unlessOutOfReach(err)
	}
	var kept keptRecord
	decoded := json.Unmarshal(data, &kept)
	_, parsed := evolution.ParseHistory(kept.Parameters[table.HistoryParameter])
	if errors.Join(decoded, parsed) != nil || kept.Version != keptRecordVersion {
		return store.Object{}, nil
	}
	for key, value := range kept.Parameters {
		if table.IsRecord(key) && key != table.ConvertedParameter {
			entry.Parameters[key] = value
		}
	}
	return file, nil
}

func unlessOutOfReach(err error) error {
	if errors.Is(err, store.ErrDenied) || errors.Is(err, store.ErrNoBucket) {
		return nil
	}
	return err
}
