// Package dataset describes folders of Parquet files by their footers, with no catalog.
package dataset

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"
	"strings"

	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/footer"
	"terraform.local/sneeze/internal/layout"
	"terraform.local/sneeze/internal/schema"
	"terraform.local/sneeze/internal/splice"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
)

// Dataset is what some folders hold. Its Columns and PartitionKeys can be declared as they are.
type Dataset struct {
	Columns, PartitionKeys schema.Fields
	Lacking                map[string]int // How many files lack each column, by its name in Columns.
	Conflicts              []string       // Where the files disagree, and what was made of it.
	Files                  table.Amount
	Rows                   int64
	EmptyLocations         []string
}

type file struct {
	store.Object
	relative string // To the outermost location that holds it.
	splice.Summary
}

// Read reads the footer of every data file under the locations, which have been through store.Clean. Columns come in
// order of first appearance: by location, and then by file name.
func Read(ctx context.Context, env *table.Env, locations []string) (Dataset, error) {
	files, empty, err := find(ctx, env.Store, locations)
	if err != nil {
		return Dataset{}, err
	}
	if len(files) == 0 {
		return Dataset{}, evolution.Refuse(evolution.InvalidSetting, "locations", "There are no data files under %s. Name "+
			"the folders that hold them; names that start with _ or a dot are skipped.", evolution.JoinFirst(locations, 10)).Err()
	}
	if err := readFooters(ctx, env, files); err != nil {
		return Dataset{}, err
	}
	d := describe(files)
	d.EmptyLocations = empty
	return d, nil
}

func find(ctx context.Context, s store.Store, locations []string) (files []file, empty []string, err error) {
	seen := map[string]int{}
	for _, location := range locations {
		found, err := list(ctx, s, location)
		if err != nil {
			return nil, nil, err
		}
		if len(found) == 0 {
			empty = append(empty, location)
		}
		resolved := resolve(location)
		for _, f := range found {
			key := store.Join(resolved, f.relative)
			if i, twice := seen[key]; !twice {
				seen[key], files = len(files), append(files, f)
			} else if len(f.relative) > len(files[i].relative) {
				files[i] = f
			}
		}
	}
	return files, empty, nil
}

// resolve gives one name to a local folder that can be reached through symbolic links.
func resolve(location string) string {
	if !store.IsS3(location) {
		if target, err := filepath.EvalSymlinks(location); err == nil {
			return filepath.ToSlash(target)
		}
	}
	return location
}

func list(ctx context.Context, s store.Store, location string) ([]file, error) {
	objects, err := s.List(ctx, location)
	if err != nil {
		return nil, err
	}
	var files []file
	for _, o := range objects {
		relative, _ := store.Rel(location, o.URL)
		if owner, _ := layout.Owner(relative); slices.Contains([]string{table.Iceberg, table.Delta, table.Hudi}, owner) {
			return nil, evolution.Refuse(evolution.FormatMismatch, "locations", "%s holds a table of format %q, whose files "+
				"include old columns and removed rows. Read it with the sneeze_table data source.", location, owner).Err()
		}
		if layout.Data(location, o) {
			files = append(files, file{Object: o, relative: relative})
		}
	}
	return files, nil
}

// readFooters names every file that cannot be read, and not only the first.
func readFooters(ctx context.Context, env *table.Env, files []file) error {
	problems := make(evolution.Refusals, len(files))
	err := env.Each(ctx, len(files), func(ctx context.Context, i int) (err error) {
		files[i].Summary, err = env.Files.Summary(ctx, files[i].Object)
		if refusal, ok := footer.Refusal(files[i].URL, err); ok {
			refusal.Setting = "locations"
			problems[i], err = refusal, nil
		}
		return err
	})
	return cmp.Or(err, slices.DeleteFunc(problems, func(r evolution.Refusal) bool { return r.Code == "" }).Err())
}

func (f file) keys() []string {
	var keys []string
	for _, pair := range layout.Pairs(f.relative) {
		keys = append(keys, strings.ToLower(pair.Key))
	}
	return keys
}
