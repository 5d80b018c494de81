package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/athena"
	awsglue "github.com/aws/aws-sdk-go-v2/service/glue"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go/logging"
	"golang.org/x/sync/errgroup"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/glue"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/testkit/tfcli"
)

const (
	parallelism = 16
	// For the estimate: how often all the steps wait reader_grace, and what each takes besides.
	graceWaits  = 20
	timePerStep = 20 * time.Second
)

// trial is one run. Every name that it makes holds the same random id.
type trial struct {
	options
	out    io.Writer
	region string
	// prefixes are those that only this run writes to. The first holds the tables and their backups.
	prefixes []string
	tables   []trialTable
	steps    []step

	s3        *s3.Client
	store     store.Store
	catalog   catalog.Catalog
	athena    *athenaClient
	workspace tfcli.Workspace
	variables variables
	report    report
}

// newTrial sends no request.
func newTrial(ctx context.Context, o options, out io.Writer) (*trial, error) {
	cfg, err := config.LoadDefaultConfig(ctx, config.WithRetryMaxAttempts(10), config.WithLogger(logging.Nop{}))
	if err != nil {
		return nil, fmt.Errorf("loading the AWS configuration: %w", err)
	}
	if cfg.Region == "" {
		return nil, errors.New("no AWS region is set: set AWS_REGION, or region in the AWS profile")
	}
	id := strings.ToLower(rand.Text()[:16])
	t := &trial{options: o, out: out, region: cfg.Region, steps: steps, s3: s3.NewFromConfig(cfg)}
	t.store = store.NewS3(t.s3, parallelism)
	t.catalog = glue.New(awsglue.NewFromConfig(cfg))
	t.athena = &athenaClient{api: athena.NewFromConfig(cfg), database: o.database, workgroup: o.workgroup}
	t.prefixes = []string{store.Join(o.location, "sneeze-trial-"+id)}
	if o.results != "" {
		t.prefixes = append(t.prefixes, store.Join(o.results, "sneeze-trial-"+id+"-results"))
		t.athena.results = t.prefixes[1] + "/"
	}
	for _, k := range kinds {
		t.tables = append(t.tables, trialTable{
			kind:     k,
			id:       catalog.ID{Database: o.database, Name: "sneeze_trial_" + id + "_" + k.name},
			location: store.Join(t.prefixes[0], k.name),
		})
	}
	return t, nil
}

// printf ignores a failure, since the clean-up must go on when nobody is reading.
func (t *trial) printf(format string, args ...any) { _, _ = fmt.Fprintf(t.out, format, args...) }

func (t *trial) announce() {
	t.printf("With your AWS credentials, in %s, this trial makes tables of four rows:\n", t.region)
	for _, table := range t.tables {
		t.printf("  %s\n", table.id)
	}
	t.printf("and files under:\n")
	for _, prefix := range t.prefixes {
		t.printf("  %s/\n", prefix)
	}
	estimate := graceWaits*t.grace + time.Duration(len(t.steps))*timePerStep
	t.printf("It changes the tables while it runs %d Athena queries at a time, without pause. AWS bills each query,\n"+
		"and the workgroup may keep the results in a location of its own.\n"+
		"It takes about %.0f minutes. Then it removes the tables, files and results, also after an error or Ctrl-C.\n\n",
		len(t.tables), estimate.Minutes())
}

func (t *trial) run(ctx context.Context) error {
	if err := t.checkUnused(ctx); err != nil {
		return fmt.Errorf("nothing was made: %w", err)
	}
	dir, err := os.MkdirTemp("", "sneeze-trial-")
	if err != nil {
		return err
	}
	t.workspace = tfcli.Workspace{Program: t.terraform, Dir: dir, Adjust: asUser}
	err = t.runSteps(ctx)
	if ctx.Err() != nil {
		err = errors.New("interrupted")
	}
	t.printf("%s", t.report.format(t.grace))
	if err == nil {
		err = t.report.verdict()
	}
	return errors.Join(err, t.cleanUp(ctx), os.RemoveAll(dir))
}

// checkUnused must succeed before anything is made or removed: it is why the clean-up may take all that lies under
// the prefixes for this run's.
func (t *trial) checkUnused(ctx context.Context) error {
	others, err := t.catalog.Tables(ctx, catalog.ID{Database: t.database})
	if err != nil {
		return err
	}
	for _, other := range others {
		for _, table := range t.tables {
			if other.ID.Name == table.id.Name {
				return fmt.Errorf("%s exists: run the trial again, for other names", other.ID)
			}
		}
		for _, prefix := range t.prefixes {
			if location, err := store.Clean(other.Storage.Location); err == nil && store.Within(prefix, location) {
				return fmt.Errorf("%s would read the files under %s: name a location outside every table", other.ID, prefix)
			}
		}
	}
	for _, prefix := range t.prefixes {
		objects, err := t.store.List(ctx, prefix)
		if err != nil {
			return err
		}
		if len(objects) > 0 {
			return fmt.Errorf("%s is not empty: run the trial again, for another prefix", prefix)
		}
	}
	return nil
}

// runSteps goes on after a broken promise, and stops at any other failure.
func (t *trial) runSteps(ctx context.Context) error {
	if err := t.athena.execute(ctx, "SELECT 1"); err != nil {
		return fmt.Errorf("trying Athena: %w", err)
	}
	if err := t.initWorkspace(ctx); err != nil {
		return err
	}
	for i, s := range t.steps {
		t.printf("%d of %d: %s\n", i+1, len(t.steps), s.name)
		if err := t.runStep(ctx, s); err != nil {
			return fmt.Errorf("%s: %w", s.name, err)
		}
	}
	if err := t.runTerraform(ctx, "plan", "-detailed-exitcode"); err != nil {
		return fmt.Errorf("the plan after the last apply should be empty: %w", err)
	}
	return nil
}

func (t *trial) runStep(ctx context.Context, s step) error {
	results := make([]*result, len(t.tables))
	for i, table := range t.tables {
		results[i] = t.report.begin(s, table)
	}
	var err error
	if s.edit == nil {
		err = t.createTables(ctx)
	} else {
		s.edit(&t.variables)
		err = t.applyWhileQuerying(ctx, results)
	}
	if err != nil {
		return err
	}
	group, queryCtx := errgroup.WithContext(ctx)
	for _, r := range results {
		group.Go(func() error { return t.queryAfterApply(queryCtx, r) })
	}
	if err := group.Wait(); err != nil || !s.restoredLater {
		return err
	}
	return t.rememberBackups(ctx)
}

func (t *trial) applyWhileQuerying(ctx context.Context, results []*result) error {
	applied := make(chan struct{})
	group, ctx := errgroup.WithContext(ctx)
	for _, r := range results {
		group.Go(func() error { return t.queryUntil(ctx, applied, r) })
	}
	group.Go(func() error {
		defer close(applied)
		return t.apply(ctx)
	})
	return group.Wait()
}
