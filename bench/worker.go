package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/footer"
	"terraform.local/sneeze/internal/schema"
	"terraform.local/sneeze/internal/store"
)

const (
	workerCommand = "worker"
	// filesAtOnce is the provider's default parallelism.
	filesAtOnce = 32
)

// The changes, which peers.py makes too.
const (
	unchanged = "copy"
	add       = "add"
	drop      = "drop"
	rename    = "rename"
	widen     = "widen"
)

func recipeFor(change string, fields schema.Fields) schema.Recipe {
	recipe := evolution.Unchanged(fields)
	switch change {
	case add:
		return append(recipe, schema.Step{Name: "priority", Source: schema.New, Type: schema.Type{Kind: schema.Int}, Fill: new("1")})
	case domain, money:
		return append(recipe, deriveStep(change, fields))
	case drop:
		i := fields.Index("email")
		return slices.Delete(recipe, i, i+1)
	case rename:
		recipe[fields.Index("city")].Name = "town"
	case widen:
		i := fields.Index("amount")
		recipe[i].Type, recipe[i].Cast = schema.Type{Kind: schema.Decimal, Precision: 28, Scale: 6}, &schema.Cast{From: fields[i].Type}
	}
	return recipe
}

// runWorker takes a change and two folders. It splices, or for no change runs cp, and prints the seconds that took.
func runWorker(ctx context.Context, args []string) error {
	if len(args) != 3 {
		return usage()
	}
	change, to, start := args[0], args[2], time.Now()
	from, err := openTable(ctx, args[1])
	if err != nil {
		return err
	}
	reader := footer.NewReader(store.NewDisk())
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(filesAtOnce)
	for _, o := range from.files {
		group.Go(func() error {
			target := store.Join(to, store.Base(o.URL))
			if change == unchanged {
				return copyDurably(ctx, o.URL, target)
			}
			summary, err := reader.Summary(ctx, o)
			if err == nil {
				_, _, err = reader.Rewrite(ctx, footer.Whole(o), recipeFor(change, summary.Fields), "bench", store.Target{URL: target})
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	fmt.Println(time.Since(start).Seconds())
	return nil
}

func copyDurably(ctx context.Context, from, to string) error {
	if _, err := output(exec.CommandContext(ctx, "cp", from, to)); err != nil {
		return err
	}
	for _, path := range []string{to, store.Dir(to)} {
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		if err := errors.Join(file.Sync(), file.Close()); err != nil {
			return err
		}
	}
	return nil
}
