package glue

import (
	"context"
	"maps"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws"
	awsglue "github.com/aws/aws-sdk-go-v2/service/glue"
	"github.com/aws/aws-sdk-go-v2/service/glue/types"

	"terraform.local/sneeze/internal/catalog"
)

const (
	// largeTable is how many partitions are read in sequence before starting again in segments.
	largeTable = 1000
	// Every partition in a reply repeats its columns, so pages are sized by columns, to bound their memory.
	firstPage, minPage, maxPage = 200, 20, 1000
	columnsPerPage              = 20000
)

// Partitions implements catalog.Catalog.
func (c *Catalog) Partitions(ctx context.Context, id catalog.ID) ([]catalog.Partition, error) {
	id = id.Lower()
	var found collector
	complete, err := c.scan(ctx, id, nil, &found)
	if err == nil && !complete {
		found.partitions = nil
		segments := make([]*types.Segment, inFlight)
		for i := range int32(inFlight) {
			segments[i] = &types.Segment{SegmentNumber: i, TotalSegments: aws.Int32(inFlight)}
		}
		err = each(ctx, segments, func(segment *types.Segment) error {
			_, err := c.scan(ctx, id, segment, &found)
			return err
		})
	}
	if err != nil {
		return nil, failure("reading the partitions of", id, err)
	}
	return catalog.SortPartitions(found.partitions), nil
}

// scan reads one segment to its end or, given none, the table until it proves large.
func (c *Catalog) scan(ctx context.Context, id catalog.ID, segment *types.Segment, found *collector) (complete bool, err error) {
	var token *string
	for count := 0; segment != nil || count <= largeTable; {
		page, err := c.client.GetPartitions(ctx, &awsglue.GetPartitionsInput{
			CatalogId: optional(id.Catalog), DatabaseName: &id.Database, TableName: &id.Name,
			Segment: segment, NextToken: token, MaxResults: new(int32(found.pageSize())),
		})
		if err != nil {
			return false, err
		}
		found.add(page.Partitions)
		count += len(page.Partitions)
		// Only the token tells the end: a page can be short or empty.
		if token = page.NextToken; aws.ToString(token) == "" {
			return true, nil
		}
	}
	return false, nil
}

// PartitionsAt implements catalog.Catalog.
func (c *Catalog) PartitionsAt(ctx context.Context, id catalog.ID, values [][]string) ([]catalog.Partition, error) {
	id = id.Lower()
	var found collector
	get := batcher[[]string]{values: itself, send: func(batch [][]string) ([]types.PartitionError, error) {
		out, err := c.client.BatchGetPartition(ctx, &awsglue.BatchGetPartitionInput{
			CatalogId: optional(id.Catalog), DatabaseName: &id.Database, TableName: &id.Name,
			PartitionsToGet: convert(batch, toValueList),
		})
		if err != nil {
			return nil, err
		}
		found.add(out.Partitions)
		return convert(out.UnprocessedKeys, unprocessed), nil
	}}
	// The first batch goes alone, to learn how wide the table is.
	values = distinct(values, itself)
	first := min(len(values), firstPage)
	for _, some := range [][][]string{values[:first], values[first:]} {
		get.size = found.pageSize()
		if err := get.run(ctx, c, some); err != nil {
			return nil, failure("reading the partitions of", id, err)
		}
	}
	return catalog.SortPartitions(found.partitions), nil
}

func unprocessed(key types.PartitionValueList) types.PartitionError {
	return types.PartitionError{PartitionValues: key.Values, ErrorDetail: &types.ErrorDetail{
		ErrorCode: new(codeInternal), ErrorMessage: new("Glue left it unprocessed"),
	}}
}

// collector gathers partitions from several requests, with one copy of what they have in common.
type collector struct {
	mu         sync.Mutex
	partitions []catalog.Partition
	pool       catalog.ColumnPool
	scratch    []catalog.Column
	width      int // The most columns seen.
}

func (c *collector) add(page []types.Partition) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, p := range page {
		partition := fromPartition(p)
		if sd := p.StorageDescriptor; sd != nil && len(sd.Columns) > 0 {
			c.scratch = c.scratch[:0]
			for _, column := range sd.Columns {
				c.scratch = append(c.scratch, fromColumn(column))
			}
			partition.Storage.Columns = c.pool.Share(c.scratch)
		}
		if n := len(c.partitions); n > 0 {
			shareFormats(&partition.Storage, c.partitions[n-1].Storage)
		}
		c.width = max(c.width, len(partition.Storage.Columns), 1)
		c.partitions = append(c.partitions, partition)
	}
}

func (c *collector) pageSize() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.width == 0 {
		return firstPage
	}
	return min(max(columnsPerPage/c.width, minPage), maxPage)
}

func shareFormats(s *catalog.Storage, with catalog.Storage) {
	if s.InputFormat == with.InputFormat && s.OutputFormat == with.OutputFormat && s.Serde.Library == with.Serde.Library {
		s.InputFormat, s.OutputFormat, s.Serde.Library = with.InputFormat, with.OutputFormat, with.Serde.Library
	}
	if maps.Equal(s.Serde.Parameters, with.Serde.Parameters) { // Whoever changes a partition's clones them first.
		s.Serde.Parameters = with.Serde.Parameters
	}
}
