package glue

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awsglue "github.com/aws/aws-sdk-go-v2/service/glue"
	"github.com/aws/aws-sdk-go-v2/service/glue/types"

	"terraform.local/sneeze/internal/catalog"
)

// indexPatience is how long Glue may take to build or delete an index.
const indexPatience = 30 * time.Minute

// Indexes implements catalog.Catalog. It leaves out those that failed to build or are being deleted.
func (c *Catalog) Indexes(ctx context.Context, id catalog.ID) ([]catalog.Index, error) {
	all, err := c.describeIndexes(ctx, id.Lower())
	if code(err) == codeMissing {
		all, err = c.describeLinkedIndexes(ctx, id.Lower())
	}
	if err != nil {
		return nil, failure("reading the partition indexes of", id, err)
	}
	indexes := convert(slices.DeleteFunc(all, func(d types.PartitionIndexDescriptor) bool {
		return d.IndexStatus == types.PartitionIndexStatusFailed || d.IndexStatus == types.PartitionIndexStatusDeleting
	}), fromIndex)
	slices.SortFunc(indexes, func(a, b catalog.Index) int { return strings.Compare(a.Name, b.Name) })
	return indexes, nil
}

// CreateIndex implements catalog.Catalog. It returns once Glue has built the index.
func (c *Catalog) CreateIndex(ctx context.Context, id catalog.ID, index catalog.Index) error {
	return failure("creating a partition index on", id, c.createIndex(ctx, id.Lower(), index))
}

func (c *Catalog) createIndex(ctx context.Context, id catalog.ID, index catalog.Index) error {
	now, err := c.settledIndex(ctx, id, index.Name)
	if err == nil && now.IndexStatus != types.PartitionIndexStatusActive {
		_, err = c.client.CreatePartitionIndex(ctx, &awsglue.CreatePartitionIndexInput{
			CatalogId: optional(id.Catalog), DatabaseName: &id.Database, TableName: &id.Name,
			PartitionIndex: new(toIndex(index)),
		})
		if err == nil || code(err) == codeExists {
			now, err = c.settledIndex(ctx, id, index.Name)
		}
	}
	switch {
	case err != nil:
		return err
	case now.IndexStatus != types.PartitionIndexStatusActive:
		reasons := convert(now.BackfillErrors, func(e types.BackfillError) types.BackfillErrorCode { return e.Code })
		return fmt.Errorf("index %q failed to build %v: check that every partition's values suit the keys' types", index.Name, reasons)
	case !index.Same(fromIndex(now)):
		return fmt.Errorf("there is already a partition index %q: choose another name", index.Name)
	}
	return nil
}

// DeleteIndex implements catalog.Catalog. It returns once the index no longer restricts the table.
func (c *Catalog) DeleteIndex(ctx context.Context, id catalog.ID, name string) error {
	id = id.Lower()
	now, err := c.settledIndex(ctx, id, name)
	if err == nil && now.IndexStatus == types.PartitionIndexStatusActive {
		_, err = c.client.DeletePartitionIndex(ctx, &awsglue.DeletePartitionIndexInput{
			CatalogId: optional(id.Catalog), DatabaseName: &id.Database, TableName: &id.Name, IndexName: now.IndexName,
		})
		if unlessMissing(err) == nil {
			_, err = c.settledIndex(ctx, id, name)
		}
	}
	return failure("deleting a partition index of", id, unlessMissing(err))
}

// settledIndex waits until the named index is active, failed or absent. An absent one has no status.
func (c *Catalog) settledIndex(ctx context.Context, id catalog.ID, name string) (types.PartitionIndexDescriptor, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, indexPatience,
		fmt.Errorf("index %q is still being built or deleted after %s: apply again later", name, indexPatience))
	defer cancel()
	for pause := 20 * time.Millisecond; ; pause = min(2*pause, 10*time.Second) {
		all, err := c.describeIndexes(ctx, id)
		var found types.PartitionIndexDescriptor
		for _, d := range all {
			// Glue goes on listing failures, beside a later index of the same name.
			if strings.EqualFold(aws.ToString(d.IndexName), name) && (found.IndexName == nil || d.IndexStatus != types.PartitionIndexStatusFailed) {
				found = d
			}
		}
		if found.IndexStatus != types.PartitionIndexStatusCreating && found.IndexStatus != types.PartitionIndexStatusDeleting {
			return found, err
		}
		if err := sleep(ctx, pause); err != nil {
			return found, err
		}
	}
}

func (c *Catalog) describeIndexes(ctx context.Context, id catalog.ID) ([]types.PartitionIndexDescriptor, error) {
	pages := awsglue.NewGetPartitionIndexesPaginator(c.client, &awsglue.GetPartitionIndexesInput{
		CatalogId: optional(id.Catalog), DatabaseName: &id.Database, TableName: &id.Name,
	})
	var all []types.PartitionIndexDescriptor
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, err
		}
		all = append(all, page.PartitionIndexDescriptorList...)
	}
	return all, nil
}

// describeLinkedIndexes asks the catalog that really holds a table. GetTable follows a database's resource link and
// names that catalog in its reply, while GetPartitionIndexes says that there is no such table.
func (c *Catalog) describeLinkedIndexes(ctx context.Context, id catalog.ID) ([]types.PartitionIndexDescriptor, error) {
	found, err := c.getTable(ctx, id)
	if err != nil {
		return nil, err
	}
	owner := catalog.ID{Catalog: aws.ToString(found.CatalogId), Database: aws.ToString(found.DatabaseName), Name: id.Name}
	all, err := c.describeIndexes(ctx, owner)
	if code(err) == codeMissing {
		return nil, fmt.Errorf("the table exists, but Glue does not find it as %s in catalog %s: check the role's grants on "+
			"the target of the resource link", owner, owner.Catalog)
	}
	return all, err
}
