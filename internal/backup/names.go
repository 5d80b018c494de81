package backup

import (
	"context"
	"net/url"
	"slices"
	"strings"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
)

// FiledUnder finds the names under which some backups of a table lie. It is for former names that the entry has lost, as it
// does when it is destroyed and created in two runs. An id has the tag of the name, and the manifest must have the
// table's location.
func FiledUnder(ctx context.Context, env *table.Env, root string, entry catalog.Table, ids []string) (names []catalog.ID, err error) {
	folders, err := env.Store.Folders(ctx, root)
	if err != nil {
		return nil, err
	}
	location, _ := store.Clean(entry.Storage.Location) // One that is no location matches none.
	for _, folder := range folders {
		base, _ := url.PathUnescape(store.Base(folder)) // One that is malformed is no table's.
		dot := strings.LastIndexByte(base, '.')
		name := catalog.ID{Catalog: entry.ID.Catalog, Database: base[:max(dot, 0)], Name: base[dot+1:]}
		for _, id := range ids {
			if slices.Contains(names, name) || !HasTag(id, name) {
				continue
			}
			b, err := Begin(ctx, env, store.Join(folder, id))
			if err != nil {
				return nil, err
			}
			if then, err := store.Clean(b.Table.Storage.Location); err == nil && then == location {
				names = append(names, name)
			}
		}
	}
	return names, nil
}

// HasTag reports whether a backup's id was made under a name.
func HasTag(id string, name catalog.ID) bool { return strings.Contains(id, "-"+table.TableTag(name)) }
