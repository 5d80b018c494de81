package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"terraform.local/sneeze/internal/footer"
	"terraform.local/sneeze/internal/schema"
	"terraform.local/sneeze/internal/store"
)

func runTraffic(ctx context.Context, b *bench) error {
	t, err := b.generate(ctx, "file", 500e6)
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(t.dir) }()
	fields, err := t.fields(ctx)
	if err != nil {
		return err
	}
	rows := [][]string{{"Change", "Bytes through the runner, both ways", "Requests to S3", "Provider's peak memory"}}
	for _, change := range []string{rename, add, drop, widen} {
		row, err := b.traffic(ctx, t, fields, change)
		if err != nil {
			return err
		}
		rows = append(rows, row)
	}
	file, err := footer.NewReader(store.NewDisk()).Open(ctx, t.files[0])
	if err != nil {
		return err
	}
	printTable(fmt.Sprintf("A whole terraform apply on S3, backup included, on %s with row groups of 128 MB. The widened column is %s of the table.",
		t, share(file.CastBytes(narrowing(fields)), t)), rows)
	return nil
}

// narrowing is a recipe whose check reads all of the column that the benchmarks widen.
func narrowing(fields schema.Fields) schema.Recipe {
	recipe := recipeFor(widen, fields)
	recipe[fields.Index("amount")].Type = schema.Type{Kind: schema.Float}
	return recipe
}

func share(bytes int64, t *table) string {
	return fmt.Sprintf("%.2f%%", 100*float64(bytes)/float64(t.files[0].Size))
}

func (b *bench) traffic(ctx context.Context, t *table, fields schema.Fields, change string) ([]string, error) {
	const location, url = "s3://lake/orders", "s3://lake/orders/large.parquet"
	c, err := b.cloud(ctx)
	if err != nil {
		return nil, err
	}
	defer c.close()
	data, err := os.ReadFile(t.files[0].URL)
	if err != nil {
		return nil, err
	}
	c.s3.Put(url, data)
	if _, err := c.apply(ctx, changed(unchanged, "orders", location, fields)); err != nil {
		return nil, err
	}
	c.restart(0)
	cost, err := c.apply(ctx, changed(change, "orders", location, fields))
	if err != nil {
		return nil, err
	}
	var bytes int64
	for _, call := range c.s3.Calls() {
		bytes += call.BytesIn + call.BytesOut
	}
	if err := os.WriteFile(filepath.Join(c.Dir, "result.parquet"), c.s3.Get(url), 0o600); err != nil {
		return nil, err
	}
	defer func() { _ = os.RemoveAll(c.Dir) }()
	return []string{change, share(bytes, t), fmt.Sprint(len(c.s3.Calls())), mebibytes(cost.peakMiB)}, b.check(ctx, t, change, c.Dir)
}
