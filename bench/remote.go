package main

import (
	"context"
	_ "embed"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/testkit/tools"
)

//go:embed remote.py
var remoteScript string

// bandwidth is that of the runner's link to S3, in bytes a second in each direction.
const bandwidth = 100e6

const remoteLocation = "s3://lake/orders"

func runRemote(ctx context.Context, b *bench) error {
	t, err := b.table(ctx)
	if err != nil {
		return err
	}
	fields, err := t.fields(ctx)
	if err != nil {
		return err
	}
	var requests int
	ours, err := b.addOnS3(ctx, t, func(c *cloud) (cost, error) {
		if _, err := c.apply(ctx, changed(unchanged, "orders", remoteLocation, fields)); err != nil {
			return cost{}, err
		}
		c.restart(delay)
		defer func() { requests = c.requests() }()
		return c.apply(ctx, changed(add, "orders", remoteLocation, fields))
	})
	if err != nil {
		return err
	}
	script, err := b.addOnS3(ctx, t, func(c *cloud) (cost, error) {
		c.restart(delay)
		python := filepath.Join(b.tools, "python", "bin", "python")
		cmd := exec.CommandContext(ctx, python, "-c", remoteScript, c.s3.URL, "lake", "orders/")
		cmd.Env = tools.Env()
		return measure(cmd)
	})
	if err != nil {
		return err
	}
	printTable(fmt.Sprintf("Adding a filled column to %s on S3, with %s added to each request and %s a second each way. The apply "+
		"is whole, with no reader_grace; the script downloads, rewrites with polars and uploads. The server's own copies take no time.",
		t, delay, byteSize(bandwidth)), [][]string{
		{"Times as fast", "terraform apply", "Script", "Apply's requests", "Provider's peak memory"},
		{fmt.Sprintf("%.1f", script.seconds/ours.seconds), seconds(ours.seconds), seconds(script.seconds), fmt.Sprint(requests),
			mebibytes(ours.peakMiB)},
	})
	return nil
}

// addOnS3 gives a program a fresh copy of the table in each run, and checks what the first run leaves.
func (b *bench) addOnS3(ctx context.Context, t *table, program func(*cloud) (cost, error)) (cost, error) {
	runs := make([]cost, b.runs)
	for i := range runs {
		c, err := b.cloud(ctx)
		if err != nil {
			return cost{}, err
		}
		if err = c.upload(t); err == nil {
			runs[i], err = program(c)
		}
		if err == nil && i == 0 {
			err = b.checkOnS3(ctx, c, t)
		}
		c.close()
		if err != nil {
			return cost{}, err
		}
	}
	return typical(runs), nil
}

func (c *cloud) upload(t *table) error {
	for _, o := range t.files {
		data, err := os.ReadFile(o.URL)
		if err != nil {
			return err
		}
		c.s3.Put(store.Join(remoteLocation, store.Base(o.URL)), data)
	}
	c.s3.SetBandwidth(bandwidth)
	return nil
}

func (b *bench) checkOnS3(ctx context.Context, c *cloud, t *table) error {
	defer func() { _ = os.RemoveAll(c.Dir) }()
	for _, url := range c.s3.Keys(remoteLocation + "/") {
		if err := os.WriteFile(filepath.Join(c.Dir, store.Base(url)), c.s3.Get(url), 0o600); err != nil {
			return err
		}
	}
	return b.check(ctx, t, add, c.Dir)
}
