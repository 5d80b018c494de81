package catalog

import "context"

// Archive is a Catalog that keeps earlier versions of its entries.
type Archive interface {
	// DeleteArchived removes the earlier versions of an entry that a test picks. After an error some may be left.
	DeleteArchived(ctx context.Context, id ID, picks func(Table) bool) error
}
