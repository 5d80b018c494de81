package restcatalog

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/apache/iceberg-go/catalog/rest"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/evolution"
)

// A database is a namespace with dots between its levels. sneeze's names are in lower case, and a REST catalog's may be
// in any, so each name is looked for in a listing. One that is there in two spellings is refused.

const (
	pageSize = 250
	// maxDepth bounds the levels of namespaces that are listed.
	maxDepth = 16
)

type identifier = []string

// identifierOf refuses a name that would not stay one segment of a URL. With no name it gives the namespace.
func identifierOf(id catalog.ID) (identifier, error) {
	if id.Catalog != "" {
		return nil, evolution.Refuse(evolution.InvalidSetting, "catalog_id", "catalog_id is a setting of Glue's, and the "+
			"provider has an iceberg_rest block, whose warehouse names the catalog. Take catalog_id out; if the state has it, "+
			"run terraform state rm and import the table.").Err()
	}
	path := strings.Split(strings.ToLower(id.Database+"."+id.Name), ".")
	if id.Name == "" {
		path = path[:len(path)-1]
	}
	if slices.ContainsFunc(path, unusable) {
		return nil, evolution.Refuse(evolution.InvalidSetting, "", "%q cannot be a name in a REST catalog. Leave no part "+
			"between dots empty, and use none of / \\ %% + and control characters.", strings.Join(path, ".")).Err()
	}
	return path, nil
}

func unusable(name string) bool {
	return name == "" || strings.ContainsAny(name, `./\%+`) || strings.ContainsFunc(name, unicode.IsControl)
}

func namespaceOf(table identifier) identifier { return slices.Clip(table[:len(table)-1]) }

func lastOf(path identifier) string { return path[len(path)-1] }

// lookup is what the listings say of a namespace or a table.
type lookup struct {
	// path has each level that was found as the catalog spells it, and the others in lower case.
	path identifier
	// absentFrom is the first level that its listing lacks, or -1.
	absentFrom int
}

func (l lookup) absent() bool { return l.absentFrom >= 0 }

// identify gives the spelling under which a table was last found, or else looks for it.
func (c *Catalog) identify(ctx context.Context, id catalog.ID) (identifier, error) {
	if known, ok := c.spellings.Load(id.Lower()); ok {
		path, _ := known.(identifier)
		return path, nil
	}
	found, err := c.lookUpTable(ctx, id)
	return found.path, err
}

// identifyNew spells the namespace of a table that is to be made as the catalog does.
func (c *Catalog) identifyNew(ctx context.Context, id catalog.ID) (identifier, error) {
	path, err := identifierOf(id)
	if err != nil {
		return nil, err
	}
	c.spellings.Delete(id.Lower())
	namespace, err := c.lookUpNamespace(ctx, namespaceOf(path))
	return append(namespace.path, lastOf(path)), err
}

// Spelling implements catalog.REST.
func (c *Catalog) Spelling(ctx context.Context, written catalog.ID) (catalog.ID, error) {
	path, err := c.identify(ctx, written)
	if err != nil || strings.Join(path, ".") == written.String() {
		return written, err
	}
	found, err := c.lookUpTable(ctx, written)
	if err != nil {
		return written, err
	}
	namespace := slices.Clone(namespaceOf(found.path))
	if found.absent() { // The same apply may create those levels, in any case.
		copy(namespace[found.absentFrom:], strings.Split(written.String(), ".")[found.absentFrom:])
	}
	return catalog.ID{Database: strings.Join(namespace, "."), Name: lastOf(found.path)}, nil
}

func (c *Catalog) lookUpTable(ctx context.Context, id catalog.ID) (lookup, error) {
	if id.Name == "" {
		return lookup{}, catalog.ErrNotFound
	}
	path, err := identifierOf(id)
	if err != nil {
		return lookup{}, err
	}
	namespace, err := c.lookUpNamespace(ctx, namespaceOf(path))
	if err != nil {
		return lookup{}, err
	}
	table := lookup{path: append(slices.Clip(namespace.path), lastOf(path)), absentFrom: namespace.absentFrom}
	tables, err := c.listTables(ctx, namespace.path)
	if err != nil {
		return table, unlessHidden(err)
	}
	found, err := matching(tables, lastOf(path))
	switch {
	case found != nil:
		return lookup{path: found, absentFrom: -1}, nil
	case !table.absent():
		table.absentFrom = len(namespace.path)
	}
	return table, err
}

func (c *Catalog) lookUpNamespace(ctx context.Context, path identifier) (lookup, error) {
	namespace := lookup{path: slices.Clone(path), absentFrom: -1}
	for level, name := range path {
		children, err := c.listNamespaces(ctx, namespace.path[:level])
		if err != nil {
			return namespace, unlessHidden(err)
		}
		found, err := matching(children, name)
		if found == nil {
			namespace.absentFrom = level
			return namespace, err
		}
		namespace.path[level] = lastOf(found)
	}
	return namespace, nil
}

// unlessHidden is nil for a listing that the catalog does not give.
func unlessHidden(err error) error {
	hidden := errors.Is(err, catalog.ErrDenied) || errors.Is(err, catalog.ErrNoDatabase) || errors.Is(err, catalog.ErrRejected)
	if hidden && !errors.Is(err, errNotTheCatalog) {
		return nil
	}
	return err
}

// matching gives nil if a name is listed in no spelling.
func matching(listed []identifier, name string) (found identifier, err error) {
	for _, path := range listed {
		if strings.ToLower(lastOf(path)) != name || slices.Equal(path, found) {
			continue
		}
		if found != nil {
			return nil, evolution.Refuse(evolution.UnsupportedTable, "", "The catalog has both %s and %s, and sneeze does not tell "+
				"names apart by case. Use the catalog's own tools to rename one.", strings.Join(found, "."), strings.Join(path, ".")).Err()
		}
		found = path
	}
	return found, nil
}

// listNamespaces gives a namespace's own children. A catalog without nested namespaces may answer with others.
func (c *Catalog) listNamespaces(ctx context.Context, parent identifier) (children []identifier, err error) {
	err = c.call(ctx, &exchange{}, meanings{notFound: catalog.ErrNoDatabase}, func(ctx context.Context, client *rest.Catalog) (err error) {
		children, err = client.ListNamespaces(client.SetPageSize(ctx, pageSize), parent)
		return err
	})
	return slices.DeleteFunc(children, func(child identifier) bool {
		return len(child) != len(parent)+1 || !slices.Equal(namespaceOf(child), parent) || unusable(lastOf(child))
	}), err
}

func (c *Catalog) listTables(ctx context.Context, namespace identifier) (tables []identifier, err error) {
	err = c.call(ctx, &exchange{}, meanings{notFound: catalog.ErrNoDatabase}, func(ctx context.Context, client *rest.Catalog) error {
		for table, err := range client.ListTables(client.SetPageSize(ctx, pageSize), namespace) {
			if err != nil {
				return err
			}
			if !unusable(lastOf(table)) {
				tables = append(tables, append(slices.Clip(namespace), lastOf(table)))
			}
		}
		return nil
	})
	return tables, err
}

// Databases implements catalog.Catalog. It gives the namespaces of every level.
func (c *Catalog) Databases(ctx context.Context, _ string) ([]catalog.Database, error) {
	namespaces, err := c.listNamespaces(ctx, nil)
	var databases []catalog.Database
	for i := 0; i < len(namespaces) && err == nil; i++ {
		databases = append(databases, catalog.Database{Name: strings.ToLower(strings.Join(namespaces[i], "."))})
		if len(namespaces[i]) < maxDepth {
			children, failure := c.listNamespaces(ctx, namespaces[i])
			namespaces, err = append(namespaces, children...), unlessHidden(failure)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("listing the namespaces: %w", err)
	}
	slices.SortFunc(databases, func(a, b catalog.Database) int { return strings.Compare(a.Name, b.Name) })
	return slices.Compact(databases), nil
}
