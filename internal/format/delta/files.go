package delta

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/format/delta/deltalog"
	"terraform.local/sneeze/internal/schema"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
)

// stampPrefix starts the stamp of a file that sneeze wrote. The 1 is the version of its form.
const stampPrefix = "delta 1 "

// record is the Ref of a table.File.
type record struct {
	*deltalog.Add
	// unreachable says why the path in the log leads to nothing that sneeze can read.
	unreachable error
	opened      bool
	// vectorCopy is the URL of the copy of a backed-up file's deletion vector.
	vectorCopy string
}

func recordOf(f *table.File) *record { return as[*record](f.Ref) }

// Files implements table.Table. A file from which more rows have been deleted counts as another file.
func (t *deltaTable) Files(context.Context) ([]*table.File, error) {
	adds := t.log.Files()
	files := make([]*table.File, len(adds))
	for i, add := range adds {
		key := fileKey(add)
		if t.files[key] == nil {
			t.files[key] = newFile(t.log.Location, add)
		}
		files[i] = t.files[key]
	}
	t.finder.Expect(files)
	return files, nil
}

func fileKey(add *deltalog.Add) string {
	if add.Deletions == nil {
		return add.Path
	}
	return add.Path + "\x00" + add.Deletions.ID()
}

func newFile(location string, add *deltalog.Add) *table.File {
	url, err := deltalog.Resolve(location, add.Path)
	f := &table.File{Ref: &record{Add: add, unreachable: err}, Relative: table.RelativeTo(location, url)}
	f.Object = store.Object{URL: cmp.Or(url, add.Path), Size: add.Size, Modified: time.UnixMilli(add.ModificationTime)}
	if add.Deletions != nil {
		f.PurgedBy = "REORG TABLE ... APPLY (PURGE)"
	}
	return f
}

// Open implements table.Table.
func (t *deltaTable) Open(ctx context.Context, f *table.File) error {
	r := recordOf(f)
	if r.opened {
		return nil
	}
	if r.unreachable != nil {
		return outOfReach(t.log.Location, r.unreachable)
	}
	object, err := t.finder.Stat(ctx, t.env, f.URL)
	if err != nil {
		return explainMissing(f.URL, err)
	}
	f.Object, f.Origin = object, evolution.Digest(f.Relative)
	summary, err := t.env.Files.Summary(ctx, object)
	if err != nil {
		return err
	}
	if origin, stamped := strings.CutPrefix(summary.Stamp, stampPrefix); stamped {
		f.Origin = origin
	}
	f.Rows, r.opened = summary.Rows, true
	return nil
}

func (f *Format) stat(ctx context.Context, url string) (store.Object, error) {
	o, err := f.env.Store.Stat(ctx, url)
	return o, explainMissing(url, err)
}

func explainMissing(url string, err error) error {
	if errors.Is(err, store.ErrNotFound) {
		return evolution.Refuse(evolution.UnreadableFile, "location", "The Delta log names %s, which is missing. Put it back, "+
			"or take it out of the log with another writer (FSCK REPAIR TABLE, or deltalake's repair).", url).Err()
	}
	return err
}

func outOfReach(location string, err error) error {
	return evolution.Refuse(evolution.UnreadableFile, "location", "The Delta log at %s names a file that sneeze cannot "+
		"reach: %v. Have another writer copy it into the table.", location, err).Err()
}

func (t *deltaTable) examiner(tr *translator) table.Examiner {
	return &table.NameExaminer{Files: t.env.Files, Target: tr.target, Open: t.Open, View: tr.view, Translate: tr.translate,
		Partition: tr.from.partitionOf}
}

// partitionOf reads a file's partition from the log, where an empty text is null too.
func (d *definition) partitionOf(f *table.File) schema.Partition {
	partition := schema.Partition{}
	for _, key := range d.keys {
		partition[key.Name] = nil
		if value := recordOf(f).PartitionValues[d.root.part(key.Name).physical]; value != nil && *value != "" {
			partition[key.Name] = value
		}
	}
	return partition
}
