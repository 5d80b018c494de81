package rewrite

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/footer"
	"terraform.local/sneeze/internal/schema"
	"terraform.local/sneeze/internal/splice"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
)

// Stager makes the new files of one apply, in this process or on Spark. It remembers them, so that a later attempt
// makes only those that other writers have added.
type Stager struct {
	env  *table.Env
	spec table.Spec

	mu     sync.Mutex
	staged map[string]stagedFile // By keyOfRewrite.
	// unleased tracks the files of a format that holds no lease. It is nil until one is staged.
	unleased *unleasedFiles
	rounds   int
}

// stagedFile is one that this process has verified.
type stagedFile struct {
	store.Object
	nulled map[string]int64
}

// NewStager returns a Stager that has staged nothing.
func NewStager(env *table.Env, s table.Spec) *Stager {
	return &Stager{env: env, spec: s, staged: map[string]stagedFile{}}
}

// pending is a rewrite that this process has yet to verify.
type pending struct {
	*table.Rewrite
	key string
	// left is what an earlier attempt may have put at its target, or nil.
	left *store.Object
}

// Stage does as table.Services says. After an error, any of the targets may have been written.
func (s *Stager) Stage(ctx context.Context, staging table.Staging, rewrites []*table.Rewrite) error {
	todo := s.pending(staging, rewrites)
	if len(todo) == 0 {
		return nil
	}
	s.rounds++
	if s.rounds > 1 { // No listing need follow this round, so the read of a file is what shows that it is unchanged.
		ctx = footer.WithoutKeeping(ctx)
	}
	if staging.Env == nil {
		staging.SparkFolder = Folder(s.spec)
		if err := s.track(ctx, todo); err != nil {
			return err
		}
	}
	env := cmp.Or(staging.Env, s.env)
	batch, err := s.offload(ctx, env, staging.SparkFolder, todo)
	if err != nil {
		return err
	}
	var size table.Amount
	for _, p := range todo {
		size.Add(p.File.Size)
	}
	progress := s.env.Progress("Staging", s.spec.ID, size.Count, size.Bytes)
	problems := make(table.Problems, len(todo))
	var moved, refused atomic.Bool
	err = s.each(ctx, todo, func(i int) error {
		p := todo[i]
		defer progress(ctx, p.File.Size)
		if refused.Load() && !staging.KeepGoing {
			return nil
		}
		err := problems.Note(i, p.File, s.stageOne(ctx, env, batch, p))
		p.Failure = problems[i]
		if p.Failure != nil {
			refused.Store(true)
		}
		if store.Moved(err) {
			moved.Store(true)
			return nil
		}
		return err
	})
	if err := table.JoinRefusals(err, problems.Report().Err()); err != nil || !moved.Load() {
		return err
	}
	return fmt.Errorf("files keep being replaced or removed, so pause the jobs that overwrite or compact this table: %w", store.ErrChanged)
}

// each is Env.EachWrite, with more under way of those whose memory comes from a budget.
func (s *Stager) each(ctx context.Context, todo []*pending, do func(i int) error) error {
	others := make(chan struct{}, max(s.env.Parallelism, 1))
	return s.env.EachRequest(ctx, len(todo), func(failed context.Context, i int) error {
		if p := todo[i]; !p.File.Source().IsSmall() || p.left != nil {
			select {
			case others <- struct{}{}:
				defer func() { <-others }()
			case <-failed.Done():
				return nil
			}
		}
		return do(i)
	})
}

// pending gives the rewrites that have been staged already their files, and returns the others.
func (s *Stager) pending(staging table.Staging, rewrites []*table.Rewrite) (todo []*pending) {
	recipes := map[*table.Work]string{}
	for _, r := range rewrites {
		if r.To.URL == "" {
			continue
		}
		if recipes[r.Work] == "" {
			recipes[r.Work] = evolution.Digest(r.Recipe)
		}
		p := &pending{Rewrite: r, key: keyOf(r.File.Source(), recipes[r.Work], r.Stamp)}
		if staging.Env != nil {
			p.key = r.To.URL
			if o, ok := store.Find(staging.Existing, r.To.URL); ok {
				p.left = new(o)
			}
		}
		if known, ok := s.staged[p.key]; ok && (staging.Env == nil || p.left != nil && known.Version == p.left.Version) {
			r.Out, r.Nulled = known.Object, known.nulled
			continue
		}
		todo = append(todo, p)
	}
	return todo
}

// offload has the files made on Spark if they are too many for this machine. A small later round never looks at the
// folder, so that it can be quick enough to commit.
func (s *Stager) offload(ctx context.Context, env *table.Env, folder string, todo []*pending) (*Batch, error) {
	todo = slices.DeleteFunc(slices.Clone(todo), func(p *pending) bool {
		return env.Spark == nil || folder == "" || p.Recipe == nil || p.left != nil
	})
	tasks := make([]Task, len(todo))
	var bytes int64
	for i, p := range todo {
		tasks[i] = Task{Source: p.File.Source(), Recipe: p.Recipe, Stamp: p.Stamp, Like: p.To.Like, Traits: p.To.Traits}
		bytes += p.File.Size
	}
	if s.rounds > 1 && fitsRunner(env, s.spec, bytes) {
		tasks = nil
	}
	batch, err := Prepare(ctx, env, s.spec, folder, tasks)
	if failed := new(TaskError); errors.As(err, &failed) {
		p, problems := todo[failed.Index], table.Problems{nil}
		err = problems.Note(0, p.File, Record(p.Rewrite, splice.Result{}, failed.Err))
		return nil, errors.Join(err, problems.Report().Err(), Discard(ctx, env, folder))
	}
	return batch, err
}

func (s *Stager) stageOne(ctx context.Context, env *table.Env, batch *Batch, p *pending) error {
	out, result, err := s.write(ctx, env, batch, p)
	if err := Record(p.Rewrite, result, err); err != nil {
		return err
	}
	p.Out = out
	s.mu.Lock()
	defer s.mu.Unlock()
	s.staged[p.key] = stagedFile{Object: out, nulled: p.Nulled}
	return nil
}

// write keeps what an earlier attempt left, if that passes the check which the attempt may not have reached.
func (s *Stager) write(ctx context.Context, env *table.Env, batch *Batch, p *pending) (store.Object, splice.Result, error) {
	source, to := p.File.Source(), p.To
	if p.left != nil && p.left.URL == to.URL {
		to.Replace = p.left.Version
	}
	if p.Recipe == nil {
		if p.left != nil && p.left.Size == source.Size {
			return *p.left, splice.Result{}, nil
		}
		to.Share = true
		copied, err := store.CopyOnce(ctx, env.Store, source.Object, to)
		return copied, splice.Result{}, err
	}
	if p.left != nil && env.Files.Verify(ctx, source, p.Recipe, *p.left) == nil {
		result, err := recount(ctx, env, p)
		return *p.left, result, err
	}
	if err := env.MayWrite(ctx); err != nil {
		return store.Object{}, splice.Result{}, err
	}
	out, result, err := batch.Rewrite(ctx, source, p.Recipe, p.Stamp, to)
	if errors.Is(err, store.ErrChanged) { // A write whose reply was lost meets its own first attempt.
		if found, missing := env.Store.Stat(ctx, to.URL); missing == nil && env.Files.Verify(ctx, source, p.Recipe, found) == nil {
			result, err = recount(ctx, env, p)
			return found, result, err
		}
	}
	if errors.Is(err, splice.ErrNotParquet) && out.URL != "" {
		err = errors.New(err.Error()) // It is the new file that is damaged, and that is no reason to refuse the old one.
	}
	return out, result, err
}

// recount finds how many values the rewrite of a file that is staged already has made null.
func recount(ctx context.Context, env *table.Env, p *pending) (splice.Result, error) {
	if len(p.Target.NullOnError) == 0 || !p.MayFail {
		return splice.Result{}, nil
	}
	file, err := env.Files.OpenSource(ctx, p.File.Source())
	if err != nil {
		return splice.Result{}, err
	}
	return file.Check(ctx, p.Recipe)
}

// Record notes in a rewrite the values that it makes null, and returns its error. Both name columns as the
// configuration does, and not as the file does.
func Record(r *table.Rewrite, result splice.Result, err error) error {
	declared := func(stored schema.Path) schema.Path {
		if at, ok := r.Declared[strings.ToLower(stored.String())]; ok {
			return at
		}
		return stored
	}
	if value := new(splice.ValueError); errors.As(err, &value) {
		value.Path = declared(value.Path)
	}
	r.Nulled = nil
	for text, n := range result.Nulled {
		if r.Nulled == nil {
			r.Nulled = map[string]int64{}
		}
		stored, _ := schema.ParsePath(text) // It is the text of a path.
		r.Nulled[declared(stored).String()] += n
	}
	return err
}
