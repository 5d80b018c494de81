package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"golang.org/x/sync/errgroup"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/store"
)

const cleanUpLimit = 10 * time.Minute

// cleanUp runs after Terraform and the queries have ended, and does not depend on Terraform's state, which lacks a
// table whose creation was cut short. It goes on after a failure, and its error names all that is left.
func (t *trial) cleanUp(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanUpLimit)
	defer cancel()
	t.printf("\nRemoving what the trial made.\n")
	var left []error
	for _, each := range t.tables {
		if err := t.removeTable(ctx, each); err != nil {
			left = append(left, fmt.Errorf("  the table %s: %w", each.id, err))
		}
	}
	for _, prefix := range t.prefixes {
		if err := t.removePrefix(ctx, prefix); err != nil {
			left = append(left, fmt.Errorf("  files under %s/: %w", prefix, err))
		}
	}
	left = append(left, t.removeResults(ctx)...)
	if len(left) > 0 {
		return fmt.Errorf("these may be left, for you to remove:\n%w", errors.Join(left...))
	}
	t.printf("All is removed. A versioned bucket keeps the files as old versions, and Athena keeps its query history.\n")
	return nil
}

// removeTable goes by the location as well as the name.
func (t *trial) removeTable(ctx context.Context, own trialTable) error {
	entry, err := t.catalog.Table(ctx, own.id)
	switch {
	case errors.Is(err, catalog.ErrNotFound):
		return nil
	case err != nil:
		return err
	case !store.Within(entry.Storage.Location, own.location):
		return fmt.Errorf("its location is not under %s, so it may be someone else's", own.location)
	}
	return t.catalog.DeleteTable(ctx, own.id)
}

func (t *trial) removePrefix(ctx context.Context, prefix string) error {
	objects, err := t.store.List(ctx, prefix)
	if err != nil {
		return err
	}
	var group errgroup.Group
	group.SetLimit(parallelism)
	for _, o := range objects {
		group.Go(func() error { return t.store.Delete(ctx, o) })
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return t.store.Tidy(ctx, prefix)
}

// removeResults removes what the queries wrote to a workgroup's own location, which other people's results share.
func (t *trial) removeResults(ctx context.Context) (left []error) {
	byFolder := map[string][]string{}
	for _, e := range t.athena.executions {
		inOwnPrefix := slices.ContainsFunc(t.prefixes, func(prefix string) bool { return store.Within(e.output, prefix) })
		switch {
		case !e.ended:
			left = append(left, fmt.Errorf("  the Athena query %s and its results: it was not seen to end", e.id))
		case e.output == "" || inOwnPrefix:
		case e.id == "" || !store.IsS3(e.output) || !strings.HasPrefix(store.Base(e.output), e.id):
			left = append(left, fmt.Errorf("  %s: it is not named after its query, so it may be someone else's", e.output))
		default:
			byFolder[store.Dir(e.output)] = append(byFolder[store.Dir(e.output)], e.id)
		}
	}
	for folder, ids := range byFolder {
		var group errgroup.Group
		group.SetLimit(parallelism)
		for _, id := range ids {
			group.Go(func() error { return t.removeResult(ctx, store.Join(folder, id)) })
		}
		if err := group.Wait(); err != nil {
			left = append(left, fmt.Errorf("  results of the trial's %d queries, among others in %s/: %w", len(ids), folder, err))
		}
	}
	return left
}

// removeResult takes a URL that ends in a query's id. Athena adds endings such as .csv, .csv.metadata and -manifest.csv.
func (t *trial) removeResult(ctx context.Context, url string) error {
	bucket, key, _ := strings.Cut(strings.TrimPrefix(url, "s3://"), "/")
	found, err := t.s3.ListObjectsV2(ctx, &s3.ListObjectsV2Input{Bucket: &bucket, Prefix: &key})
	if err != nil {
		return err
	}
	for _, o := range found.Contents {
		if _, err := t.s3.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: &bucket, Key: o.Key}); err != nil {
			return fmt.Errorf("deleting %s: %w", aws.ToString(o.Key), err)
		}
	}
	return nil
}
