package main

import (
	"context"
	"fmt"
	"strings"
	"time"

	"terraform.local/sneeze/internal/schema"
	"terraform.local/sneeze/internal/testkit/parquetkit"
)

// delay stands for the distance to AWS.
const delay = 20 * time.Millisecond

const (
	smallColumns = "id bigint, amount decimal(10,3), city string, email string"
	partitionKey = `partition_keys = [{ name = "dt", type = "int" }]`
	// filesAPartition is that of 100,000 files in 20,000 partitions.
	filesAPartition = 5
)

// seed writes a partitioned table of small files, and returns its columns and location.
func (c *cloud) seed(name string, files int) (schema.Fields, string, error) {
	location := "s3://lake/" + name
	if _, err := c.putFiles(location, files); err != nil {
		return nil, "", err
	}
	fields, err := parquetkit.Fields(smallColumns)
	return fields, location, err
}

func runPlan(ctx context.Context, b *bench) error {
	rows := [][]string{{"Tables", "First plan", "Footers read", "Later plan", "Footers read", "Provider's peak memory"}}
	for _, size := range [][2]int{{1, 10_000}, {300, 100}} {
		row, err := b.plans(ctx, size[0], size[1])
		if err != nil {
			return err
		}
		rows = append(rows, row)
	}
	printTable(fmt.Sprintf("terraform plan, with %s added to each request. The first plan imports the tables, and the later one "+
		"follows an apply.", delay), rows)
	return nil
}

func (b *bench) plans(ctx context.Context, tables, files int) ([]string, error) {
	c, err := b.cloud(ctx)
	if err != nil {
		return nil, err
	}
	defer c.close()
	var resources, imports strings.Builder
	for i := range tables {
		name := fmt.Sprint("table_", i)
		fields, location, err := c.seed(name, files)
		if err != nil {
			return nil, err
		}
		resources.WriteString(resource(name, location, fields, partitionKey))
		fmt.Fprintf(&imports, "import {\nto = sneeze_table.%s\nid = \"bench.%[1]s\"\n}\n", name)
	}
	if _, err := c.apply(ctx, resources.String()); err != nil {
		return nil, err
	}
	c.restart(delay)
	later, err := c.time(ctx, 0, "plan", "-detailed-exitcode")
	laterReads := c.footerReads()
	if err != nil {
		return nil, err
	}
	if err := c.configure(resources.String() + imports.String()); err != nil {
		return nil, err
	}
	c.restart(delay)
	first, err := c.time(ctx, 0, "plan", "-state=none.tfstate")
	return []string{fmt.Sprintf("%d of %d files", tables, files), seconds(first.seconds), fmt.Sprint(c.footerReads()),
		seconds(later.seconds), fmt.Sprint(laterReads), mebibytes(max(first.peakMiB, later.peakMiB))}, err
}

func (c *cloud) footerReads() (n int) {
	for _, call := range c.s3.Calls() {
		if call.Operation == "GetObject" {
			n++
		}
	}
	return n
}
