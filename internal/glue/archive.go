package glue

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/aws"
	awsglue "github.com/aws/aws-sdk-go-v2/service/glue"

	"terraform.local/sneeze/internal/catalog"
)

// DeleteArchived implements catalog.Archive.
func (c *Catalog) DeleteArchived(ctx context.Context, id catalog.ID, picks func(catalog.Table) bool) error {
	const action = "deleting earlier versions of"
	id = id.Lower()
	pages := awsglue.NewGetTableVersionsPaginator(c.client, &awsglue.GetTableVersionsInput{
		CatalogId: optional(id.Catalog), DatabaseName: &id.Database, TableName: &id.Name, MaxResults: aws.Int32(100),
	})
	var picked []*string
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return failure(action, id, err)
		}
		for _, v := range page.TableVersions {
			if v.Table != nil && picks(fromTable(id, v.Table)) {
				picked = append(picked, v.VersionId)
			}
		}
	}
	return failure(action, id, each(ctx, picked, func(version *string) error {
		_, err := c.client.DeleteTableVersion(ctx, &awsglue.DeleteTableVersionInput{
			CatalogId: optional(id.Catalog), DatabaseName: &id.Database, TableName: &id.Name, VersionId: version,
		})
		return unlessMissing(err)
	}))
}
