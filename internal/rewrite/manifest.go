package rewrite

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strconv"

	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/footer"
	"terraform.local/sneeze/internal/schema"
	"terraform.local/sneeze/internal/spark"
	"terraform.local/sneeze/internal/store"
)

// version is the format of orders, shards and receipts.
const version = 1

const (
	// A shard is what one Spark task does, and what is done again if that fails.
	shardBytes = 4 << 30
	shardFiles = 200
	// fewestShards spreads a small batch over the executors too.
	fewestShards = 64
	// maxDocument bounds a stored shard or receipt.
	maxDocument = 64 << 20
)

// order is a job's one argument: where its manifest is, and how to get there.
type order struct {
	Version  int      `json:"version"`
	Release  string   `json:"release"`
	Folder   folder   `json:"folder"`
	Manifest string   `json:"manifest"`
	S3       spark.S3 `json:"s3"`
}

// String gives text that no launcher, shell or parser of arguments can take for anything else.
func (o order) String() string {
	data, _ := json.Marshal(o) // Plain values always encode.
	return base64.RawURLEncoding.EncodeToString(data)
}

func parseOrder(text, release string) (o order, err error) {
	data, err := base64.RawURLEncoding.DecodeString(text)
	if err != nil || json.Unmarshal(data, &o) != nil {
		return o, errors.New("the first argument is not an order from the provider")
	}
	if o.Version != version || o.Release != release {
		return o, fmt.Errorf("the provider is release %q and this worker is %q: set spark.worker_path to a binary of the "+
			"provider's own release", o.Release, release)
	}
	return o, nil
}

// shard is one part of a manifest, stored on its own so that a worker reads no more than it needs.
type shard struct {
	Version int                      `json:"version"`
	Recipes map[string]schema.Recipe `json:"recipes"`
	Entries []entry                  `json:"entries"`
}

// entry is a Task as it is stored.
type entry struct {
	// Key is the same for the same work in any manifest, so that a receipt outlasts the run that left it.
	Key    string        `json:"key"`
	Source footer.Source `json:"source"`
	Recipe string        `json:"recipe"`
	Stamp  string        `json:"stamp,omitempty"`
	Like   *store.Object `json:"like,omitempty"`
	Traits *store.Traits `json:"traits,omitempty"`
}

// receipt is what one attempt at a shard says that it did.
type receipt struct {
	Version int              `json:"version"`
	Claims  map[string]claim `json:"claims"` // By key.
}

// outcome is how the work on one file ended.
type outcome string

const (
	written outcome = "written"
	moved   outcome = "moved"   // The source was replaced or removed.
	refused outcome = "refused" // Its content does not allow the rewrite.
)

// claim names no place: that follows from the key and the attempt, so a receipt cannot send the provider elsewhere.
type claim struct {
	Outcome outcome          `json:"outcome"`
	Version string           `json:"version,omitempty"` // Of the new file.
	Nulled  map[string]int64 `json:"nulled,omitempty"`

	attempt string
}

// folder is a batch's own. Its objects are named like staged files, which no engine takes for data.
type folder string

func (f folder) object(kind, name, token string) string {
	return store.Join(string(f), kind, name+"."+token+".staged")
}

func (f folder) shard(manifest string, n int) string {
	return f.object("manifest", strconv.Itoa(n), manifest)
}

func (f folder) output(key, attempt string) string { return f.object("files", key, attempt) }

// receipts is the folder of every attempt at one shard.
func (f folder) receipts(manifest string, n int) string {
	return store.Join(string(f), "receipts", manifest+"-"+strconv.Itoa(n))
}

func (f folder) receipt(manifest string, n int, attempt string) string {
	return store.Join(f.receipts(manifest, n), "attempt."+attempt+".staged")
}

var receiptName = regexp.MustCompile(`/receipts/[^/]+/attempt\.([0-9a-f]{16})\.staged$`)

// jobID depends on the folder alone, so a job is found again even if files have arrived since it began.
func (f folder) jobID() string { return "rewrite-" + evolution.Digest(string(f)) }

func newToken() string { return evolution.Digest(rand.Text()) }

func keyOf(source footer.Source, recipe, stamp string) string {
	if source.Join != nil {
		recipe += evolution.Digest(source.Join)
	}
	return evolution.Digest([]string{source.URL, source.Version}) + evolution.Digest([]string{recipe, stamp})
}

// split deals tasks into shards, in order.
func split(tasks []*task) (shards []shard) {
	limit, size := min(shardBytes, bytesOf(tasks)/fewestShards), int64(0)
	for _, t := range tasks {
		if len(shards) == 0 || size >= limit || len(shards[len(shards)-1].Entries) == shardFiles {
			shards, size = append(shards, shard{Version: version, Recipes: map[string]schema.Recipe{}}), 0
		}
		s := &shards[len(shards)-1]
		s.Recipes[t.recipe] = t.Recipe
		s.Entries = append(s.Entries, entry{
			Key: t.key, Source: t.Source, Recipe: t.recipe, Stamp: t.Stamp, Like: t.Like, Traits: t.Traits,
		})
		size += t.Source.Size
	}
	return shards
}

func put(ctx context.Context, s store.Store, url string, document any) error {
	data, err := json.Marshal(document)
	if err == nil {
		_, err = store.PutOnce(ctx, s, store.Target{URL: url}, data)
	}
	return err
}

// readReceipt gives no claims for one that is gone, damaged or of another format. Its work is then done again.
func readReceipt(ctx context.Context, s store.Store, url string) (map[string]claim, error) {
	data, _, err := s.Get(ctx, url, maxDocument)
	if err != nil && !store.Moved(err) && !errors.Is(err, store.ErrTooLarge) {
		return nil, err
	}
	var r receipt
	if usable := json.Unmarshal(data, &r) == nil && r.Version == version; !usable {
		return nil, nil
	}
	return r.Claims, nil
}
