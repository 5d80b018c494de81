package erase

import (
	"context"
	"errors"
	"slices"

	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
)

// DeleteUnused deletes the current objects that two searches have both found unused. The data files go before the
// metadata, which is what shows a later search that they were the table's.
func (e *Eraser) DeleteUnused(ctx context.Context, f, earlier *Found) error {
	unused := make(map[versionKey]bool, len(earlier.Unused))
	for _, v := range earlier.Unused {
		unused[keyOf(v.Object)] = true
	}
	var data, metadata []store.Object
	for _, v := range f.Unused {
		switch {
		case !unused[keyOf(v.Object)]:
			return nil
		case f.metadata[v.URL]:
			metadata = append(metadata, v.Object)
		default:
			data = append(data, v.Object)
		}
	}
	for _, objects := range [][]store.Object{data, f.Release.Also, metadata} {
		if err := e.deleteAll(ctx, objects); err != nil {
			return err
		}
	}
	return nil
}

// deleteAll leaves alone an object that has changed since it was listed.
func (e *Eraser) deleteAll(ctx context.Context, objects []store.Object) error {
	return e.Env.Each(ctx, len(objects), func(ctx context.Context, i int) error {
		if err := e.Env.Store.Delete(ctx, objects[i]); !errors.Is(err, store.ErrChanged) {
			return err
		}
		return nil
	})
}

// DeleteEarlier deletes the versions that are not current, for good. It goes on past those that S3 keeps, and names them.
func (e *Eraser) DeleteEarlier(ctx context.Context, f *Found) error {
	denied := make([]string, len(f.Earlier))
	err := e.Env.Each(ctx, len(denied), func(ctx context.Context, i int) error {
		v := f.Earlier[i]
		err := e.Env.Store.DeleteVersion(ctx, v)
		if errors.Is(err, store.ErrDenied) {
			denied[i], err = v.URL+" (version "+v.ID+")", nil
		}
		return err
	})
	denied = slices.DeleteFunc(denied, func(name string) bool { return name == "" })
	if err != nil || len(denied) == 0 {
		return err
	}
	return table.Protected("S3 refused to delete these, which hold an erased column: %s. The role may lack "+
		"s3:DeleteObjectVersion, or Object Lock or MFA delete may protect them. Put that right, or delete them yourself, and "+
		"apply again.", evolution.JoinFirst(denied, table.ProblemsShown))
}

// Tidy removes what interrupted writes have left among the table's backups, which no listing shows.
func (e *Eraser) Tidy(ctx context.Context) error {
	return e.Env.Store.Tidy(ctx, table.BackupFolder(e.Spec.Backup.Location, e.Spec.ID, ""))
}

// Estimate gives the figures for a plan.
func (f *Found) Estimate(format string) *table.ErasureEstimate {
	estimate := &table.ErasureEstimate{TimeTravel: f.Release.TimeTravel}
	for _, v := range f.Unused {
		estimate.Deleted.Add(v.Size)
	}
	for _, o := range f.Release.Also {
		estimate.Deleted.Add(o.Size)
	}
	for _, v := range f.live {
		if format != table.Parquet { // There the new file takes the old one's place.
			estimate.Deleted.Add(v.Size)
		}
	}
	for _, v := range f.Earlier {
		estimate.Versions.Add(v.Size)
	}
	for _, b := range f.backups {
		estimate.Backups = append(estimate.Backups, b.ID)
	}
	for _, h := range f.edited() {
		estimate.Edited.Add(h.Size)
	}
	return estimate
}
