package engine

import (
	"context"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/table"
)

// driven runs a Loader behind the interface that formats which have not moved yet implement.
type driven struct {
	e      Engine
	loader table.Loader
}

func (d driven) Observe(ctx context.Context, s table.Spec, entry catalog.Table, seen []byte) (table.Snapshot, error) {
	return d.e.observeTable(ctx, d.loader, s, entry, seen)
}

func (d driven) Check(ctx context.Context, s table.Spec, entry *catalog.Table, p evolution.Plan) (table.Estimate, error) {
	return d.e.estimate(ctx, d.loader, s, entry, p)
}

func (d driven) Create(ctx context.Context, s table.Spec, p evolution.Plan) (table.Outcome, error) {
	return d.e.apply(ctx, d.loader, s, nil, p)
}

func (d driven) Update(ctx context.Context, s table.Spec, p evolution.Plan) (table.Outcome, error) {
	entry, err := d.e.Catalog.Table(ctx, s.ID)
	if err != nil {
		return table.Outcome{}, err
	}
	return d.e.apply(ctx, d.loader, s, &entry, p)
}
