package delta

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/google/uuid"

	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/schema"
	"terraform.local/sneeze/internal/splice"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table/delta/deltalog"
	"terraform.local/sneeze/internal/table/remote"
)

const discardTimeout = 2 * time.Minute

// staging lists every file that a change may have written. No reader sees one until the commit names it.
type staging struct {
	sync.Mutex
	urls []string
}

func (s *staging) add(url string) string {
	s.Lock()
	defer s.Unlock()
	s.urls = append(s.urls, url)
	return url
}

// rewritten is what staging made of a job.
type rewritten struct {
	object    store.Object
	stats     statistics
	nulled    map[string]int64
	deletions *deltalog.DeletionVector // In their copy at vectorURL, if the job has a vector to bring back.
	vectorURL string
}

// stage writes the new files that an earlier round has not. After a refusal it starts no more.
func (c *change) stage(ctx context.Context, jobs []*job) error {
	jobs = slices.DeleteFunc(slices.Clone(jobs), func(j *job) bool { return j.result != nil })
	batch, err := c.offload(ctx, jobs)
	if err != nil {
		return err
	}
	progress := c.lake.Progress("Rewriting", c.spec.ID, len(jobs), amount(jobs).Bytes)
	return c.lake.EachWrite(ctx, len(jobs), func(i int) (err error) {
		j := jobs[i]
		if j.result, err = c.rewrite(ctx, batch, j); err != nil {
			return c.refuse(j, err)
		}
		progress(ctx, j.object.Size)
		return nil
	})
}

func (c *change) rewrite(ctx context.Context, batch *remote.Batch, j *job) (*rewritten, error) {
	to := store.Target{URL: c.staged.add(store.Join(c.folderFor(j), "part-"+uuid.NewString()+".sneeze.parquet")), Like: j.like()}
	object, result, err := batch.Rewrite(ctx, j.source(), j.recipe, j.task().Stamp, to)
	if errors.Is(err, store.ErrChanged) { // Nobody else knows the name, so a write that is there met its own first attempt.
		if found, statErr := c.lake.Store.Stat(ctx, to.URL); statErr == nil {
			object, err = found, c.lake.Files.Verify(ctx, j.source(), j.recipe, found)
		}
	}
	if err != nil {
		return nil, err
	}
	file, err := c.lake.Files.Open(ctx, object)
	if err != nil {
		return nil, err
	}
	r := &rewritten{object: object, nulled: result.Nulled, stats: c.after.measure(j.Stats, file, j.leaves)}
	if j.vector != nil {
		err = c.restoreVector(ctx, j, r)
	}
	return r, err
}

// folderFor is where a job's new file goes: beside the old one, unless the log names that by an absolute path. Its
// folder may then be another table's, even if it lies inside this one's.
func (c *change) folderFor(j *job) string {
	url, err := deltalog.Resolve(c.log.Location, j.Path)
	if err != nil || deltalog.IsAbsolute(j.Path) {
		return c.log.Location
	}
	return store.Dir(url)
}

// checkStaged refuses to commit new files that are gone. VACUUM takes them for orphans once its retention has passed.
func (c *change) checkStaged(ctx context.Context, jobs []*job) error {
	return c.lake.Each(ctx, len(jobs), func(ctx context.Context, i int) error {
		url := jobs[i].result.object.URL
		_, err := c.lake.Store.Stat(ctx, url)
		if errors.Is(err, store.ErrNotFound) {
			return evolution.Refuse(evolution.WriterConflict, "", "The new file %s was deleted before it could be committed, "+
				"probably by a VACUUM with a short retention. Nothing was changed. Pause that job, and apply again.", url).Err()
		}
		return err
	})
}

// addition is the action for a job's new file. A rewrite keeps each row in its place, so the same deletions apply.
func (c *change) addition(j *job, now int64) (*deltalog.Add, error) {
	add := j.Add
	relative, _ := store.Rel(c.log.Location, j.result.object.URL)
	add.Path, add.Size, add.ModificationTime, add.DataChange = deltalog.Escape(relative), j.result.object.Size, now, true
	if j.vector != nil {
		add.Deletions = j.result.deletions
	}
	var err error
	add.Stats, err = j.result.stats.encode(add.Deletions != nil)
	return &add, err
}

// discard deletes the staged files that a commit of p does not name, and gives a note if it cannot.
func (c *change) discard(ctx context.Context, p proposal) []string {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), discardTimeout)
	defer cancel()
	named := map[string]bool{}
	for _, j := range p.written {
		named[j.result.object.URL], named[j.result.vectorURL] = true, true
	}
	spare := slices.DeleteFunc(c.staged.urls, func(url string) bool { return named[url] })
	err := c.lake.Each(ctx, len(spare), func(ctx context.Context, i int) error {
		o, err := c.lake.Store.Stat(ctx, spare[i])
		if err == nil {
			err = c.lake.Store.Delete(ctx, o)
		}
		if errors.Is(err, store.ErrNotFound) {
			return nil
		}
		return err
	})
	if err != nil {
		return []string{fmt.Sprintf("Files that no commit names may be left in %s, until VACUUM removes them: %v.", c.log.Location, err)}
	}
	return nil
}

func (c *change) nulled(p proposal) map[string]int64 {
	var total map[string]int64
	for _, j := range p.written {
		for stored, n := range j.result.nulled {
			if total == nil {
				total = map[string]int64{}
			}
			path, _ := schema.ParsePath(stored)
			total[j.declared(path).String()] += n
		}
	}
	return total
}

// refuse names a value's column as the configuration does, and not as the file does.
func (c *change) refuse(j *job, err error) error {
	var value *splice.ValueError
	if errors.As(err, &value) {
		value.Path = j.declared(value.Path)
	}
	return refuseFile(j.dataFile, err)
}

func (t translation) declared(stored schema.Path) schema.Path {
	if at, ok := t.casts[strings.ToLower(stored.String())]; ok {
		return at
	}
	return stored
}
