package restcatalog

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/iceberg-go/catalog/rest"
	"golang.org/x/sync/errgroup"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/store"
)

// The parameters that an entry has beside the table's properties, as in Glue, and the property that is its description.
const (
	typeParameter    = "table_type"
	pointerParameter = "metadata_location"
	versionParameter = "format-version"
	commentProperty  = "comment"
)

// loadsAtOnce is how many tables of a listing are loaded together.
const loadsAtOnce = 8

// loaded is the reply to a load, a creation or a commit.
type loaded struct {
	Pointer     string                   `json:"metadata-location"`
	Metadata    json.RawMessage          `json:"metadata"`
	Config      map[string]string        `json:"config"`
	Credentials []rest.StorageCredential `json:"storage-credentials"`

	head metadataHead
}

// metadataHead is as much of a table's metadata as this package reads.
type metadataHead struct {
	Version    int               `json:"format-version"`
	UUID       string            `json:"table-uuid"`
	Location   string            `json:"location"`
	Properties map[string]string `json:"properties"`
}

// callForTable is call for one request whose reply is a table. The client's opinion of that table does not count, since
// it rejects metadata on which a refresh or a destroy must still work.
func (c *Catalog) callForTable(ctx context.Context, x *exchange, m meanings, send func(context.Context, *rest.Catalog) error) (*loaded, error) {
	err := c.call(ctx, x, m, send)
	if x.status != http.StatusOK {
		return nil, cmp.Or(err, errors.New("the catalog sent no table"))
	}
	var t loaded
	if json.Unmarshal(x.body, &t) != nil || json.Unmarshal(t.Metadata, &t.head) != nil || t.head.Location == "" {
		return nil, errors.New("the catalog's reply is not an Iceberg table")
	}
	return &t, nil
}

func (c *Catalog) load(ctx context.Context, table identifier, x *exchange) (*loaded, error) {
	return c.callForTable(ctx, x, meanings{notFound: catalog.ErrNotFound}, func(ctx context.Context, client *rest.Catalog) error {
		_, err := client.LoadTable(ctx, table)
		return err
	})
}

// Table implements catalog.Catalog. The entry lists no columns, which are in its Metadata. From then on the table's
// folders are reached with the credentials that came with it.
func (c *Catalog) Table(ctx context.Context, id catalog.ID) (_ catalog.Table, err error) {
	defer describe(&err, "reading", id)
	table, t, err := c.find(ctx, id, &exchange{wantsCredentials: c.settings.OpenVended != nil})
	if err != nil {
		return catalog.Table{}, err
	}
	c.noteVended(table, t)
	entry := t.entry(id.Lower())
	entry.Metadata = t.Metadata
	return entry, nil
}

// find loads a table under the spelling that it last had, and otherwise under the one that the listings give.
func (c *Catalog) find(ctx context.Context, id catalog.ID, x *exchange) (identifier, *loaded, error) {
	if known, ok := c.spellings.Load(id.Lower()); ok {
		table, _ := known.(identifier)
		t, err := c.load(ctx, table, x)
		if x.status != http.StatusNotFound {
			return table, t, err
		}
		c.spellings.Delete(id.Lower())
	}
	found, err := c.lookUpTable(ctx, id)
	if err != nil {
		return nil, nil, err
	}
	t, err := c.load(ctx, found.path, x)
	switch {
	case err == nil:
		c.spellings.Store(id.Lower(), found.path)
	case found.confirms(x, err):
		err = catalog.ErrNotFound
	}
	return found.path, t, err
}

// confirms reports whether the listings bear out a 404 of a catalog that has types of error of its own.
func (l lookup) confirms(x *exchange, err error) bool {
	return l.absent() && x.status == http.StatusNotFound && errors.Is(err, catalog.ErrRejected) && !errors.Is(err, errNotTheCatalog)
}

func (t *loaded) entry(id catalog.ID) catalog.Table {
	parameters := map[string]string{}
	maps.Copy(parameters, t.head.Properties)
	parameters[typeParameter], parameters[pointerParameter] = "ICEBERG", t.Pointer
	parameters[versionParameter] = strconv.Itoa(t.head.Version)
	return catalog.Table{
		ID: id, Version: strings.TrimSuffix(store.Base(t.Pointer), ".metadata.json"), Type: "EXTERNAL_TABLE",
		Description: t.head.Properties[commentProperty], Parameters: parameters, Storage: catalog.Storage{Location: t.head.Location},
	}
}

// Tables implements catalog.Catalog. A listing has only names, so each table is loaded. One that the caller may not load
// is left out.
func (c *Catalog) Tables(ctx context.Context, database catalog.ID) (_ []catalog.Table, err error) {
	database.Name = ""
	defer describe(&err, "listing", database)
	namespace, err := identifierOf(database)
	if err != nil {
		return nil, err
	}
	found, err := c.lookUpNamespace(ctx, namespace)
	if err != nil {
		return nil, err
	}
	tables, err := c.listTables(ctx, found.path)
	if found.absent() && errors.Is(err, catalog.ErrRejected) && !errors.Is(err, errNotTheCatalog) {
		return nil, fmt.Errorf("%w: %w", catalog.ErrNoDatabase, err)
	}
	if err != nil {
		return nil, err
	}
	entries := make([]catalog.Table, len(tables))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(loadsAtOnce)
	for i, table := range tables {
		group.Go(func() error {
			t, err := c.load(ctx, table, &exchange{})
			if err == nil {
				entries[i] = t.entry(catalog.ID{Database: database.Database, Name: lastOf(table)}.Lower())
			}
			if errors.Is(err, catalog.ErrNotFound) {
				return nil
			}
			return unlessHidden(err)
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	entries = slices.DeleteFunc(entries, func(entry catalog.Table) bool { return entry.ID.Name == "" })
	slices.SortFunc(entries, func(a, b catalog.Table) int { return strings.Compare(a.ID.Name, b.ID.Name) })
	return entries, nil
}
