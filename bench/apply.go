package main

import (
	"context"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"terraform.local/sneeze/internal/footer"
	"terraform.local/sneeze/internal/schema"
	"terraform.local/sneeze/internal/store"
)

func runApply(ctx context.Context, b *bench) error {
	t, err := b.table(ctx)
	if err != nil {
		return err
	}
	rows := [][]string{{"Change", "Times as fast as the fastest peer", "terraform apply", "Fastest peer",
		"An apply that changes only the description", "Provider's peak memory"}}
	for _, change := range []string{add, widen} {
		var runs, floors []cost
		for range b.runs {
			c, floor, err := b.applyOnDisk(ctx, t, change)
			if err != nil {
				return err
			}
			runs, floors = append(runs, c), append(floors, floor)
		}
		costs, err := b.race(ctx, t, change, peers)
		if err != nil {
			return err
		}
		ours, fastest := typical(runs), math.Inf(1)
		for _, c := range costs {
			fastest = min(fastest, c.seconds)
		}
		rows = append(rows, []string{
			change, fmt.Sprintf("%.1f", fastest/ours.seconds), seconds(ours.seconds), seconds(fastest),
			seconds(typical(floors).seconds), mebibytes(ours.peakMiB),
		})
	}
	printTable(fmt.Sprintf("A whole terraform apply on %s, with its start, plan, journal, checks and syncs, beside a peer's rewrite alone.", t), rows)
	return nil
}

// applyOnDisk changes a table of second names for the files, which sneeze replaces and never writes into.
// The floor is what Terraform and the provider take for an apply that touches no file.
func (b *bench) applyOnDisk(ctx context.Context, t *table, change string) (c, floor cost, err error) {
	lake := filepath.Join(b.dir, "lake")
	if err := os.Mkdir(lake, 0o700); err != nil {
		return c, floor, err
	}
	defer func() { _ = os.RemoveAll(lake) }()
	linked, err := t.repeated(ctx, filepath.Join(lake, "orders"), 1)
	if err != nil {
		return c, floor, err
	}
	fields, err := t.fields(ctx)
	if err != nil {
		return c, floor, err
	}
	w, err := b.workspace(ctx, fmt.Sprintf("local_catalog = %q", filepath.Join(lake, "catalog")))
	if err != nil {
		return c, floor, err
	}
	if _, err := w.apply(ctx, changed(unchanged, "orders", linked.dir, fields)); err != nil {
		return c, floor, err
	}
	syscall.Sync()
	declared := changed(change, "orders", linked.dir, fields)
	if c, err = w.apply(ctx, declared); err != nil {
		return c, floor, err
	}
	if floor, err = w.apply(ctx, strings.Replace(declared, "{\n", "{\ndescription = \"changed\"\n", 1)); err != nil {
		return c, floor, err
	}
	return c, floor, b.check(ctx, t, change, linked.dir)
}

func (t *table) fields(ctx context.Context) (schema.Fields, error) {
	summary, err := footer.NewReader(store.NewDisk()).Summary(ctx, t.files[0])
	return summary.Fields, err
}
