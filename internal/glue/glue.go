// Package glue is the AWS Glue Data Catalog as a catalog.Catalog. The SDK's types stop here.
package glue

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	awsglue "github.com/aws/aws-sdk-go-v2/service/glue"
	"github.com/aws/aws-sdk-go-v2/service/glue/types"

	"terraform.local/sneeze/internal/catalog"
)

// Catalog is safe for concurrent use.
type Catalog struct {
	client *awsglue.Client
	// updater leaves ConcurrentModificationException alone, which from UpdateTable mostly means a stale version.
	updater *awsglue.Client
	retryer aws.Retryer
}

var _ catalog.Catalog = (*Catalog)(nil)

// New returns the catalog that a client reaches. The client's retryer sets the number and spacing of all retries.
func New(client *awsglue.Client) *Catalog {
	retrying := func(client *awsglue.Client, codes ...string) *awsglue.Client {
		return awsglue.New(client.Options(), func(o *awsglue.Options) { o.Retryer = retry.AddWithErrorCodes(o.Retryer, codes...) })
	}
	client = awsglue.New(client.Options(), func(o *awsglue.Options) {
		if retryer, ok := o.Retryer.(aws.RetryerV2); ok { // All of the SDK's are, and the adaptive one needs it to slow down.
			o.Retryer = cutOffRetryer{retryer}
		}
	})
	updater := retrying(client, passingCodes...)
	client = retrying(updater, codeConcurrent)
	return &Catalog{client: client, updater: updater, retryer: client.Options().Retryer}
}

// Table implements catalog.Catalog.
func (c *Catalog) Table(ctx context.Context, id catalog.ID) (catalog.Table, error) {
	id = id.Lower()
	found, err := c.getTable(ctx, id)
	if err != nil {
		return catalog.Table{}, failure("reading table", id, err)
	}
	return fromTable(id, found), nil
}

func (c *Catalog) getTable(ctx context.Context, id catalog.ID) (*types.Table, error) {
	out, err := c.client.GetTable(ctx, &awsglue.GetTableInput{
		CatalogId: optional(id.Catalog), DatabaseName: &id.Database, Name: &id.Name,
	})
	if err != nil {
		return nil, err
	}
	if out.Table == nil {
		return nil, errors.New("the reply holds no table: check that the endpoint is Glue's")
	}
	return out.Table, nil
}

// Tables implements catalog.Catalog. A missing database is catalog.ErrNoDatabase.
func (c *Catalog) Tables(ctx context.Context, database catalog.ID) ([]catalog.Table, error) {
	id := database.Lower()
	pages := awsglue.NewGetTablesPaginator(c.client, &awsglue.GetTablesInput{
		CatalogId: optional(id.Catalog), DatabaseName: new(id.Database), MaxResults: aws.Int32(100),
	})
	var tables []catalog.Table
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, fmt.Errorf("listing database %s: %w", id.Database, classify(missingDatabase(err)))
		}
		for _, t := range page.TableList {
			id.Name = strings.ToLower(aws.ToString(t.Name))
			tables = append(tables, fromTable(id, &t))
		}
	}
	slices.SortFunc(tables, func(a, b catalog.Table) int { return strings.Compare(a.ID.Name, b.ID.Name) })
	return tables, nil
}

// CreateTable implements catalog.Catalog.
func (c *Catalog) CreateTable(ctx context.Context, t catalog.Table, indexes []catalog.Index) error {
	id := t.ID.Lower()
	if err := catalog.Writable(t, indexes...); err != nil {
		return failure("creating table", id, err)
	}
	_, err := c.client.CreateTable(ctx, &awsglue.CreateTableInput{
		CatalogId: optional(id.Catalog), DatabaseName: &id.Database,
		TableInput: toTable(t), PartitionIndexes: convert(indexes, toIndex),
	})
	if code(err) == codeExists {
		err = catalog.ErrExists
	}
	return failure("creating table", id, missingDatabase(err))
}

// UpdateTable implements catalog.Catalog.
func (c *Catalog) UpdateTable(ctx context.Context, t catalog.Table, archive bool) error {
	id := t.ID.Lower()
	if err := catalog.Writable(t); err != nil {
		return failure("updating table", id, err)
	}
	if t.Version == "" {
		return failure("updating table", id, errors.New("the definition has no version, so it could overwrite another's change"))
	}
	return failure("updating table", id, c.update(ctx, id, &awsglue.UpdateTableInput{
		CatalogId: optional(id.Catalog), DatabaseName: &id.Database,
		TableInput: toTable(t), VersionId: &t.Version, SkipArchive: new(!archive),
	}))
}

// unreachableVersion is one that no table has. Even at ten updates a second, it would take six years.
const unreachableVersion = "2000000000"

// CheckUpdateAllowed implements catalog.Authorizer. Glue checks the caller's rights before the version, so an update
// from a version that the table does not have is either denied or in conflict. Any answer but a denial passes.
func (c *Catalog) CheckUpdateAllowed(ctx context.Context, id catalog.ID) error {
	t, err := c.Table(ctx, id)
	if err != nil || catalog.Writable(t) != nil {
		return err
	}
	t.Version = unreachableVersion
	if err := c.UpdateTable(ctx, t, false); errors.Is(err, catalog.ErrDenied) {
		return err
	}
	return context.Cause(ctx)
}

// update tells a stale version from a table that was only busy, for which Glue has the same error.
func (c *Catalog) update(ctx context.Context, id catalog.ID, in *awsglue.UpdateTableInput) error {
	for attempt := 1; ; attempt++ {
		_, err := c.updater.UpdateTable(ctx, in)
		if code(err) != codeConcurrent {
			return err
		}
		if now, err := c.Table(ctx, id); err != nil {
			return err
		} else if now.Version != *in.VersionId {
			return catalog.ErrConflict
		}
		if err := c.backOff(ctx, attempt, err); err != nil {
			return err
		}
	}
}

// DeleteTable implements catalog.Catalog.
func (c *Catalog) DeleteTable(ctx context.Context, id catalog.ID) error {
	id = id.Lower()
	_, err := c.client.DeleteTable(ctx, &awsglue.DeleteTableInput{
		CatalogId: optional(id.Catalog), DatabaseName: &id.Database, Name: &id.Name,
	})
	return failure("deleting table", id, unlessMissing(err))
}
