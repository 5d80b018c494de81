package delta

import (
	"context"
	"errors"
	"strings"

	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/splice"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table/delta/deltalog"
	"terraform.local/sneeze/internal/table/footer"
)

// stampPrefix starts the stamp of a file that sneeze wrote. The 1 is the version of its form.
const stampPrefix = "delta 1 "

// dataFile is a file of the table, or of a backup of it.
type dataFile struct {
	deltalog.Add
	object   store.Object
	join     *footer.Join // Set if the object is a backup's copy.
	relative string       // To the table's location, or the whole URL of a file that lies elsewhere.
	summary  splice.Summary

	restoredOrigin string // As the backup records it.
}

func (f dataFile) source() footer.Source { return footer.Source{Object: f.object, Join: f.join} }

func (f *Format) locate(ctx context.Context, location string, add deltalog.Add) (dataFile, error) {
	url, err := deltalog.Resolve(location, add.Path)
	if err != nil {
		return dataFile{}, outOfReach(location, err)
	}
	file := dataFile{Add: add, relative: relativeTo(location, url)}
	file.object, err = f.stat(ctx, url)
	return file, err
}

func (f *Format) stat(ctx context.Context, url string) (store.Object, error) {
	o, err := f.lake.Store.Stat(ctx, url)
	if errors.Is(err, store.ErrNotFound) {
		err = evolution.Refuse(evolution.UnreadableFile, "location", "The Delta log names %s, which is missing. Put it back, "+
			"or take it out of the log with another writer (FSCK REPAIR TABLE, or deltalake's repair).", url).Err()
	}
	return o, err
}

func relativeTo(location, url string) string {
	if relative, inside := store.Rel(location, url); inside {
		return relative
	}
	return url
}

func outOfReach(location string, err error) error {
	return evolution.Refuse(evolution.UnreadableFile, "location", "The Delta log at %s names a file that sneeze cannot "+
		"reach: %v. Have another writer copy it into the table.", location, err).Err()
}

// origin identifies the first original of a file, through any number of sneeze's own rewrites.
func (f dataFile) origin() string {
	if f.restoredOrigin != "" {
		return f.restoredOrigin
	}
	if origin, ok := strings.CutPrefix(f.summary.Stamp, stampPrefix); ok {
		return origin
	}
	return evolution.Digest(f.relative)
}

// refuseFile turns an error that is about a file's content into a refusal, and returns any other as it is.
func refuseFile(f dataFile, err error) error {
	refusal, ok := footer.Refusal(f.object.URL, err)
	switch {
	case !ok:
		return err
	case errors.Is(err, splice.ErrNotParquet):
		refusal = evolution.Refuse(refusal.Code, refusal.Setting, "Failed %v. Put a sound copy in its place, or take it out "+
			"of the Delta log with another writer.", err)
	case refusal.Code == evolution.ValueDoesNotFit && f.Deletions != nil:
		refusal.Message += " Rows that a deletion vector hides count too; REORG TABLE ... APPLY (PURGE) removes them."
	}
	return refusal.Err()
}

// problemsShown is how many refusals about files are spelt out.
const problemsShown = 5

// each visits n files, and reports the refusals of all of them together, in their order. Any other error stops it.
func (f *Format) each(ctx context.Context, n int, visit func(ctx context.Context, i int) error) error {
	found := make([]evolution.Refusals, n)
	err := f.lake.Each(ctx, n, func(ctx context.Context, i int) error {
		if err := visit(ctx, i); !errors.As(err, &found[i]) {
			return err
		}
		return nil
	})
	if err != nil {
		return err
	}
	var all evolution.Refusals
	more := 0
	for _, refusals := range found {
		if len(all) >= problemsShown && len(refusals) > 0 {
			more++
			continue
		}
		for _, r := range refusals {
			all.Add(r.Code, r.Setting, "%s", r.Message)
		}
	}
	if last := len(all) - 1; more > 0 {
		all[last] = evolution.Refuse(all[last].Code, all[last].Setting, "%s %d more files are refused.", all[last].Message, more)
	}
	return all.Err()
}
