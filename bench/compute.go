package main

import (
	"context"
	"fmt"

	"terraform.local/sneeze/internal/schema"
)

// The computed changes, which peers.py makes too.
const (
	domain = "domain"
	money  = "money"
)

// derivations each add one column that is computed from one other.
var derivations = map[string]struct{ source, declared, using string }{
	domain: {"email", "string", "lower(split_part(email, '@', 2))"},
	money:  {"price", "decimal(12,2)", "CAST(price AS decimal(12,2))"},
}

func deriveStep(change string, fields schema.Fields) schema.Step {
	d := derivations[change]
	i, t := fields.Index(d.source), schema.ParseStored(d.declared)
	return schema.Step{Name: change, Source: schema.New, Type: t, Compute: &schema.Compute{
		Using: d.using, Type: t, Inputs: []schema.Input{{Path: schema.Path{d.source}, Type: fields[i].Type, Source: []int{i}}},
	}}
}

func runCompute(ctx context.Context, b *bench) error {
	t, err := b.table(ctx)
	if err != nil {
		return err
	}
	programs := []string{sneeze, cp, "polars", "DuckDB"}
	ratios := [][]string{{"Expression", "Times as fast as the fastest peer", "By processor time", "Peak memory"}}
	details := [][]string{append([]string{"Expression"}, programs...)}
	for _, change := range []string{domain, money} {
		costs, err := b.race(ctx, t, change, programs)
		if err != nil {
			return err
		}
		ours, polars, duckDB := costs[sneeze], costs["polars"], costs["DuckDB"]
		row := []string{derivations[change].using}
		ratios = append(ratios, []string{
			row[0], fmt.Sprintf("%.1f", min(polars.seconds, duckDB.seconds)/ours.seconds),
			fmt.Sprintf("%.1f", min(polars.cpu, duckDB.cpu)/ours.cpu), fmt.Sprintf("%.0f MiB", ours.peakMiB),
		})
		for _, program := range programs {
			c := costs[program]
			row = append(row, fmt.Sprintf("%.2f s, %.2f s, %.0f MiB", c.seconds, c.cpu, c.peakMiB))
		}
		details = append(details, row)
	}
	printTable(fmt.Sprintf("Deriving a column from one of 20, in %s. Each figure is the median of %d runs, and DuckDB "+
		"checked each program's result.", t, b.runs), ratios)
	printTable("Elapsed time, processor time and peak memory. Only the processor time includes starting the program.", details)
	return nil
}
