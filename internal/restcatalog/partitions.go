package restcatalog

import (
	"context"
	"errors"

	"terraform.local/sneeze/internal/catalog"
)

// An Iceberg table keeps its partitions and statistics in its own metadata, so a REST catalog has none.
var errNoPartitions = errors.New("a REST catalog keeps no partitions")

// Partitions implements catalog.Catalog.
func (*Catalog) Partitions(context.Context, catalog.ID) ([]catalog.Partition, error) { return nil, nil }

// PartitionsAt implements catalog.Catalog.
func (*Catalog) PartitionsAt(context.Context, catalog.ID, [][]string) ([]catalog.Partition, error) {
	return nil, nil
}

// CreatePartitions implements catalog.Catalog.
func (*Catalog) CreatePartitions(context.Context, catalog.ID, []catalog.Partition) error {
	return errNoPartitions
}

// UpdatePartitions implements catalog.Catalog.
func (*Catalog) UpdatePartitions(context.Context, catalog.ID, []catalog.Partition) error {
	return errNoPartitions
}

// DeletePartitions implements catalog.Catalog.
func (*Catalog) DeletePartitions(context.Context, catalog.ID, [][]string) error {
	return errNoPartitions
}

// Indexes implements catalog.Catalog.
func (*Catalog) Indexes(context.Context, catalog.ID) ([]catalog.Index, error) { return nil, nil }

// DeleteStatistics implements catalog.Catalog.
func (*Catalog) DeleteStatistics(context.Context, catalog.ID, []string, [][]string) error { return nil }
