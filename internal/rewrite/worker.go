package rewrite

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"

	"terraform.local/sneeze/internal/awsconfig"
	"terraform.local/sneeze/internal/footer"
	"terraform.local/sneeze/internal/spark"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
)

// A Spark task has about one core, and these keep it busy while requests are in flight.
const (
	workerFiles    = 4
	workerRequests = 8
)

// errRefused fails the job, since the rest of its work would be thrown away.
var errRefused = errors.New("a file cannot be rewritten, and the provider will say why")

// Worker is what an executor runs.
type Worker struct {
	Release string
	Connect func(spark.S3) store.Store
}

// NewWorker returns a Worker that has the executor's disk, and S3 with the executor's own credentials.
func NewWorker(release string) Worker {
	return Worker{Release: release, Connect: func(s3 spark.S3) store.Store {
		settings := awsconfig.Settings{Region: s3.Region, S3PathStyle: s3.PathStyle, Parallelism: workerRequests,
			UserAgent: "sneeze-worker/" + release}
		settings.Endpoints.S3 = s3.Endpoint
		return store.NewRouter(store.NewDisk(), func(ctx context.Context) (store.Store, error) {
			clients, err := awsconfig.Load(ctx, settings)
			if err != nil {
				return nil, err
			}
			return store.NewS3(clients.S3, workerRequests).WithDefaults(s3.Defaults), nil
		})
	}}
}

// Run makes one attempt at a shard, given an order and the shard's number. Any number of attempts may run at once:
// each writes only new objects, under names of its own, and its receipt last.
func (w Worker) Run(ctx context.Context, args []string) error {
	if len(args) != 2 {
		return errors.New("the worker takes an order and a shard's number, and is started by sneeze's Spark job")
	}
	o, err := parseOrder(args[0], w.Release)
	if err != nil {
		return err
	}
	n, err := strconv.Atoi(args[1])
	if err != nil {
		return errors.New("the second argument is not a shard's number")
	}
	a := attempt{order: o, env: table.NewEnv(nil, w.Connect(o.S3), workerFiles), shard: n, token: newToken()}
	return a.run(ctx)
}

type attempt struct {
	order
	env   *table.Env
	shard int
	token string
}

func (a attempt) run(ctx context.Context) error {
	s, err := a.readShard(ctx)
	if err != nil {
		return err
	}
	if err := a.refusedBefore(ctx); err != nil {
		return err
	}
	claims := make([]claim, len(s.Entries))
	failure := a.env.Each(ctx, len(claims), func(ctx context.Context, i int) (err error) {
		claims[i], err = a.rewrite(ctx, s, s.Entries[i])
		return err
	})
	r := receipt{Version: version, Claims: map[string]claim{}}
	for i, c := range claims {
		if c.Outcome != "" {
			r.Claims[s.Entries[i].Key] = c
		}
	}
	if len(r.Claims) == 0 {
		return failure
	}
	return errors.Join(failure, put(ctx, a.env.Store, a.Folder.receipt(a.Manifest, a.shard, a.token), r))
}

func (a attempt) readShard(ctx context.Context) (s shard, err error) {
	url := a.Folder.shard(a.Manifest, a.shard)
	data, _, err := a.env.Store.Get(ctx, url, maxDocument)
	if err != nil {
		return s, fmt.Errorf("the executors must be able to read and write %s: %w", a.Folder, err)
	}
	if json.Unmarshal(data, &s) != nil || s.Version != version {
		return s, fmt.Errorf("%s is not a shard of a manifest in format %d", url, version)
	}
	return s, nil
}

// refusedBefore spares Spark's retries the work of meeting the same bad value again.
func (a attempt) refusedBefore(ctx context.Context) error {
	earlier, err := a.env.Store.List(ctx, a.Folder.receipts(a.Manifest, a.shard))
	if err != nil {
		return err
	}
	for _, o := range earlier {
		claims, err := readReceipt(ctx, a.env.Store, o.URL)
		if err != nil {
			return err
		}
		for _, c := range claims {
			if c.Outcome == refused {
				return errRefused
			}
		}
	}
	return nil
}

func (a attempt) rewrite(ctx context.Context, s shard, e entry) (claim, error) {
	recipe := s.Recipes[e.Recipe]
	to := store.Target{URL: a.Folder.output(e.Key, a.token), Like: e.Like, Traits: e.Traits, Temporary: true}
	o, result, err := a.env.Files.Rewrite(ctx, e.Source, recipe, e.Stamp, to)
	if errors.Is(err, store.ErrChanged) { // A write whose reply was lost meets its own first attempt.
		if found, missing := a.env.Store.Stat(ctx, to.URL); missing == nil {
			o, err = found, a.env.Files.Verify(ctx, e.Source, recipe, found)
		}
	}
	switch _, refusal := footer.Refusal(e.Source.URL, err); {
	case err == nil:
		return claim{Outcome: written, Version: o.Version, Nulled: result.Nulled}, nil
	case refusal && o.URL == "":
		return claim{Outcome: refused}, errRefused
	case store.Moved(err):
		return claim{Outcome: moved}, nil
	}
	return claim{}, err
}
