package glue

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	awsglue "github.com/aws/aws-sdk-go-v2/service/glue"
	"github.com/aws/aws-sdk-go-v2/service/glue/types"

	"terraform.local/sneeze/internal/catalog"
)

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
