package catalog

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Databases implements Catalog. A database exists while it has a table.
func (l *Local) Databases(ctx context.Context, catalogID string) ([]Database, error) {
	entries, err := os.ReadDir(l.folder)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("listing databases: %w", denial(err))
	}
	var databases []Database
	for _, e := range entries {
		folder := filepath.Join(l.folder, e.Name())
		name := databaseIn(folder)
		if name != "" && folder == l.databasePath(ID{Catalog: catalogID, Database: name}) {
			databases = append(databases, Database{Name: name})
		}
	}
	slices.SortFunc(databases, func(a, b Database) int { return strings.Compare(a.Name, b.Name) })
	return databases, ctx.Err()
}

// databaseIn takes a database's name from one of its tables, since a folder's name may be shortened. Where none can
// be read it gives the folder's own name, so that listing the database reports why.
func databaseIn(folder string) string {
	entries, err := os.ReadDir(folder)
	name := ""
	if errors.Is(err, fs.ErrPermission) {
		name = filepath.Base(folder)
	}
	for _, e := range entries {
		if filepath.Ext(e.Name()) != tableSuffix {
			continue
		}
		d, err := readDefinition(filepath.Join(folder, e.Name()))
		if err == nil {
			return d.Table.ID.Database
		}
		name = filepath.Base(folder)
	}
	return name
}
