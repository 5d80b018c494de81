package restcatalog

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"

	icecatalog "github.com/apache/iceberg-go/catalog"
	"github.com/apache/iceberg-go/catalog/rest"
	icetable "github.com/apache/iceberg-go/table"
	"github.com/google/uuid"

	"terraform.local/sneeze/internal/catalog"
)

// A write that fails with one of package catalog's errors was turned down. After any other it may have been made, or
// may be yet.

var creation = meanings{notFound: catalog.ErrNoDatabase, conflict: catalog.ErrExists}

// CreateIceberg makes an empty table that is defined like m, with ids of the catalog's choosing. If the location is
// empty, the catalog chooses that too. It is one request, since S3 Tables cannot stage a creation.
func (c *Catalog) CreateIceberg(ctx context.Context, id catalog.ID, m icetable.Metadata, location string) (err error) {
	defer describe(&err, "creating", id)
	table, err := c.identifyNew(ctx, id)
	if err != nil {
		return err
	}
	properties := map[string]string{versionParameter: strconv.Itoa(m.Version())}
	maps.Copy(properties, m.Properties())
	_, err = c.callForTable(ctx, &exchange{}, creation, func(ctx context.Context, client *rest.Catalog) error {
		_, err := client.CreateTable(ctx, table, m.CurrentSchema(), icecatalog.WithLocation(location),
			icecatalog.WithPartitionSpec(new(m.PartitionSpec())), icecatalog.WithSortOrder(m.SortOrder()),
			icecatalog.WithProperties(properties))
		return err
	})
	return err
}

// CreateTable implements catalog.Catalog. It registers the entry's metadata file, which must hold all the rest.
func (c *Catalog) CreateTable(ctx context.Context, t catalog.Table, _ []catalog.Index) (err error) {
	defer describe(&err, "registering", t.ID)
	table, err := c.identifyNew(ctx, t.ID)
	if err != nil {
		return err
	}
	_, err = c.callForTable(ctx, &exchange{}, creation, func(ctx context.Context, client *rest.Catalog) error {
		_, err := client.RegisterTable(ctx, table, t.Parameters[pointerParameter])
		return err
	})
	return err
}

// Commit applies the updates if the requirements hold, and otherwise fails with catalog.ErrConflict.
func (c *Catalog) Commit(ctx context.Context, id catalog.ID, requirements icetable.Requirements, updates icetable.Updates) (err error) {
	defer describe(&err, "committing to", id)
	table, err := c.identify(ctx, id)
	if err != nil {
		return err
	}
	m := meanings{notFound: catalog.ErrNotFound, conflict: catalog.ErrConflict}
	_, err = c.callForTable(ctx, &exchange{}, m, func(ctx context.Context, client *rest.Catalog) error {
		_, _, err := client.CommitTable(ctx, table, requirements, updates)
		return err
	})
	return err
}

// UpdateTable implements catalog.Catalog, for parameters alone. It sends those that differ from when the entry was read,
// so it holds whatever else has been committed since.
func (c *Catalog) UpdateTable(ctx context.Context, t catalog.Table, _ bool) error {
	var read metadataHead
	if json.Unmarshal(t.Metadata, &read) != nil {
		return fmt.Errorf("updating %s: the entry was not read from this catalog", t.ID)
	}
	ofEntry := func(key string) bool {
		return key == typeParameter || key == pointerParameter || key == versionParameter
	}
	changed := maps.Clone(t.Parameters)
	maps.DeleteFunc(changed, func(key, value string) bool {
		was, had := read.Properties[key]
		return ofEntry(key) || had && was == value
	})
	removed := slices.DeleteFunc(slices.Sorted(maps.Keys(read.Properties)), func(key string) bool {
		_, stays := t.Parameters[key]
		return stays
	})
	var updates icetable.Updates
	if len(changed) > 0 {
		updates = append(updates, icetable.NewSetPropertiesUpdate(changed))
	}
	if len(removed) > 0 {
		updates = append(updates, icetable.NewRemovePropertiesUpdate(removed))
	}
	if len(updates) == 0 {
		return nil
	}
	requirements := icetable.Requirements{}
	if id, err := uuid.Parse(read.UUID); err == nil { // Version 1 may lack one.
		requirements = append(requirements, icetable.AssertTableUUID(id))
	}
	return c.Commit(ctx, t.ID, requirements, updates)
}

// DeleteTable implements catalog.Catalog. It never asks for a purge.
func (c *Catalog) DeleteTable(ctx context.Context, id catalog.ID) (err error) {
	defer describe(&err, "dropping", id)
	table, err := c.identify(ctx, id)
	if err != nil {
		return err
	}
	err = c.call(ctx, &exchange{}, meanings{notFound: catalog.ErrNotFound}, func(ctx context.Context, client *rest.Catalog) error {
		return client.DropTable(ctx, table)
	})
	switch {
	case errors.Is(err, catalog.ErrRejected):
		return fmt.Errorf("%w. sneeze never asks for a purge; to leave the table in the catalog, use a removed block with "+
			"destroy = false", err)
	case err != nil && !errors.Is(err, catalog.ErrNotFound):
		return err
	}
	c.vended.forget(table)
	return nil
}

// RenameTable implements catalog.REST.
func (c *Catalog) RenameTable(ctx context.Context, from, to catalog.ID) (err error) {
	defer describe(&err, "renaming", from)
	old, err := c.identify(ctx, from)
	if err != nil {
		return err
	}
	table, err := c.identifyNew(ctx, to)
	if err != nil {
		return err
	}
	return c.call(ctx, &exchange{}, meanings{conflict: catalog.ErrExists}, func(ctx context.Context, client *rest.Catalog) error {
		_, err := client.RenameTable(ctx, old, table)
		return err
	})
}
