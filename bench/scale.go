package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"terraform.local/sneeze/internal/catalog"
	tables "terraform.local/sneeze/internal/table"
	"terraform.local/sneeze/internal/testkit/gluefake"
	"terraform.local/sneeze/internal/testkit/parquetkit"
)

const manyLocation = "s3://lake/orders"

func runScale(ctx context.Context, b *bench) error {
	rows := [][]string{{"Format", "Files", "Plan and apply", "Times that of a tenth as many", "Requests a file",
		"Provider's peak memory", "State"}}
	for format := range strings.SplitSeq(b.formats, ",") {
		if writers[format] == nil {
			return fmt.Errorf("-formats has %q: choose among parquet, iceberg and delta", format)
		}
		// The smaller table goes both first and last, since a shared machine's speed drifts over the minutes between.
		var runs [3]retyping
		for i, files := range []int{b.files / 10, b.files, b.files / 10} {
			var err error
			if runs[i], err = b.retypeMany(ctx, format, files); err != nil {
				return fmt.Errorf("%s: %w", format, err)
			}
		}
		small, large := runs[0], runs[1]
		small.seconds = (small.seconds + runs[2].seconds) / 2
		rows = append(rows, small.row(format, b.files/10, ""), large.row(format, b.files, fmt.Sprintf("%.1f", large.seconds/small.seconds)))
	}
	printTable(fmt.Sprintf("A retype of small files on S3, %d in each partition, from the start of the plan to the end of the apply. "+
		"It loses nothing, so no backup is taken. The requests are all those to S3 and Glue.", filesAPartition), rows)
	return nil
}

// retyping is what one retype took.
type retyping struct {
	cost
	requests int
	state    int64 // In bytes.
}

func (r retyping) row(format string, files int, growth string) []string {
	return []string{format, fmt.Sprint(files), seconds(r.seconds), growth, fmt.Sprintf("%.2f", float64(r.requests)/float64(files)),
		mebibytes(r.peakMiB), fmt.Sprintf("%.0f kB", float64(r.state)/1e3)}
}

func (b *bench) retypeMany(ctx context.Context, format string, files int) (r retyping, err error) {
	c, err := b.cloud(ctx)
	if err != nil {
		return r, err
	}
	defer c.close()
	retyped, err := c.createMany(ctx, format, files)
	if err != nil {
		return r, err
	}
	before := c.s3.Keys(manyLocation)
	c.restart(0)
	if r.cost, err = c.apply(ctx, retyped); err != nil {
		return r, err
	}
	state, err := os.Stat(filepath.Join(c.Dir, "terraform.tfstate"))
	if err != nil {
		return r, err
	}
	r.requests, r.state = c.requests(), state.Size()
	made := c.s3.Keys(manyLocation)
	if format != tables.Parquet { // These leave the old files, and add metadata.
		made = slices.DeleteFunc(made, func(url string) bool {
			_, old := slices.BinarySearch(before, url)
			return old || !strings.HasSuffix(url, ".parquet") || strings.Contains(url, "/_delta_log/")
		})
	}
	return r, c.checkWidened(made, files)
}

// createMany makes the table, and returns the configuration that widens it.
func (c *cloud) createMany(ctx context.Context, format string, files int) (string, error) {
	fields, err := parquetkit.Fields(smallColumns)
	if err != nil {
		return "", err
	}
	declare := func(change string) string {
		return strings.NewReplacer(
			"columns = [", fmt.Sprintf("format = %q\n%s\ncolumns = [", format, partitionKey),
			"evolution {", "evolution {\n"+pausedWriters[format],
		).Replace(changed(change, "orders", manyLocation, fields))
	}
	if _, err := c.apply(ctx, declare(unchanged)); err != nil {
		return "", err
	}
	entry, err := c.glue.Catalog().Table(ctx, catalog.ID{Database: "bench", Name: "orders"})
	if err != nil {
		return "", err
	}
	return declare(widen), writers[format](c, ctx, entry, files)
}

var pausedWriters = map[string]string{tables.Iceberg: `writers_paused_for = ["amount"]`}

// checkWidened counts the files, and has arrow-go read one in a hundred.
func (c *cloud) checkWidened(urls []string, files int) error {
	if len(urls) != files {
		return fmt.Errorf("%d objects stand for %d files", len(urls), files)
	}
	for i := 0; i < files; i += 100 {
		if _, rows, err := parquetkit.Decode(c.s3.Get(urls[i])); err != nil || rows[0]["amount"] != "1234567.891000" {
			return fmt.Errorf("%s was not widened: %w", urls[i], err)
		}
	}
	return nil
}

// runSwitch times the fence, behind which the partitions are moved to the staged files.
func runSwitch(ctx context.Context, b *bench) error {
	const partitions = 10_000
	c, err := b.cloud(ctx)
	if err != nil {
		return err
	}
	defer c.close()
	retyped, err := c.createMany(ctx, tables.Parquet, partitions*filesAPartition)
	if err != nil {
		return err
	}
	for _, url := range c.s3.Keys(manyLocation) {
		if !strings.HasSuffix(url, "/part-0.parquet") {
			c.s3.Remove(url)
		}
	}
	var mu sync.Mutex
	var updates, batches []time.Time
	c.glue.SetDelay(delay)
	c.glue.SetFault(func(call gluefake.Call) gluefake.Fault {
		mu.Lock()
		defer mu.Unlock()
		switch call.Operation {
		case "UpdateTable":
			updates = append(updates, time.Now())
		case "BatchUpdatePartition":
			batches = append(batches, time.Now())
		}
		return gluefake.None
	})
	if _, err := c.apply(ctx, retyped); err != nil {
		return err
	}
	// The first batch only tries the role's rights. The updates around the second raise the fence and lift it.
	lifted := slices.IndexFunc(updates, batches[1].Before)
	printTable(fmt.Sprintf("The switch of a partitioned table, with %s added to each request to Glue, and no reader_grace.", delay),
		[][]string{{"Partitions", "Time behind the fence"}, {fmt.Sprint(partitions), seconds(updates[lifted].Sub(updates[lifted-1]).Seconds())}})
	return c.checkWidened(c.s3.Keys(manyLocation), partitions)
}
