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

// Databases implements catalog.Catalog. It leaves out federated ones, whose tables another system defines.
func (c *Catalog) Databases(ctx context.Context, catalogID string) ([]catalog.Database, error) {
	pages := awsglue.NewGetDatabasesPaginator(c.client, &awsglue.GetDatabasesInput{CatalogId: optional(catalogID), MaxResults: aws.Int32(100)})
	var databases []catalog.Database
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, fmt.Errorf("listing databases: %w", classify(err))
		}
		for _, d := range page.DatabaseList {
			if d.FederatedDatabase == nil {
				databases = append(databases, fromDatabase(d))
			}
		}
	}
	slices.SortFunc(databases, func(a, b catalog.Database) int { return strings.Compare(a.Name, b.Name) })
	return databases, nil
}

func fromDatabase(d types.Database) catalog.Database {
	database := catalog.Database{Name: strings.ToLower(aws.ToString(d.Name))}
	if link := d.TargetDatabase; link != nil {
		database.Target.Database = strings.ToLower(aws.ToString(link.DatabaseName))
		if aws.ToString(link.CatalogId) != aws.ToString(d.CatalogId) || link.Region != nil {
			database.Target.Catalog = aws.ToString(link.CatalogId)
		}
	}
	return database
}
