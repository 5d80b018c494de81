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
// in any, so a name that the catalog lacks is looked for in its other spellings.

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

// identify gives the spelling under which a table was last found.
func (c *Catalog) identify(id catalog.ID) (identifier, error) {
	if known, ok := c.spellings.Load(id.Lower()); ok {
		path, _ := known.(identifier)
		return path, nil
	}
	if id.Name == "" {
		return nil, catalog.ErrNotFound
	}
	return identifierOf(id)
}

// identifyNew spells the namespace of a table that is to be made as the catalog does.
func (c *Catalog) identifyNew(ctx context.Context, id catalog.ID) (identifier, error) {
	path, err := identifierOf(id)
	if err != nil {
		return nil, err
	}
	c.spellings.Delete(id.Lower())
	namespace, err := c.respellNamespace(ctx, namespaceOf(path))
	path = append(namespace, lastOf(path))
	if err == nil {
		c.spellings.Store(id.Lower(), path)
	}
	return path, err
}

// respellTable gives nil if the catalog has no other spelling of a table that it lacks.
func (c *Catalog) respellTable(ctx context.Context, table identifier) (identifier, error) {
	namespace, err := c.respellNamespace(ctx, namespaceOf(table))
	if err != nil {
		return nil, err
	}
	tables, err := c.listTables(ctx, namespace)
	if err != nil {
		return nil, unlessHidden(err)
	}
	found, err := matching(tables, lastOf(table))
	if slices.Equal(found, table) {
		return nil, err
	}
	return found, err
}

// respellNamespace leaves the levels that it does not find as they are.
func (c *Catalog) respellNamespace(ctx context.Context, namespace identifier) (identifier, error) {
	namespace = slices.Clone(namespace)
	for level := range namespace {
		children, err := c.listNamespaces(ctx, namespace[:level])
		if err != nil {
			return namespace, unlessHidden(err)
		}
		found, err := matching(children, namespace[level])
		if found == nil {
			return namespace, err
		}
		namespace[level] = lastOf(found)
	}
	return namespace, nil
}

// unlessHidden is nil for a listing that the catalog does not give.
func unlessHidden(err error) error {
	if errors.Is(err, catalog.ErrDenied) || errors.Is(err, catalog.ErrNoDatabase) || errors.Is(err, catalog.ErrRejected) {
		return nil
	}
	return err
}

// matching prefers the name's own spelling.
func matching(listed []identifier, name string) (identifier, error) {
	var found []identifier
	for _, path := range listed {
		if lastOf(path) == name {
			return path, nil
		}
		if strings.EqualFold(lastOf(path), name) {
			found = append(found, path)
		}
	}
	switch len(found) {
	case 0:
		return nil, nil
	case 1:
		return found[0], nil
	}
	return nil, fmt.Errorf("the catalog has both %s and %s, and names match without regard to case here: rename one",
		strings.Join(found[0], "."), strings.Join(found[1], "."))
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
