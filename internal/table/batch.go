package table

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"

	"terraform.local/sneeze/internal/store"
)

// deleteBatchesAtOnce keeps near the 3,500 deletes a second that S3 allows a prefix, which counts each key of a batch.
const deleteBatchesAtOnce = 4

// statBatches gives, sorted, those of the objects that a few listings find. It sorts urls.
func (l *Env) statBatches(ctx context.Context, urls []string) []store.Object {
	slices.Sort(urls)
	batches := slices.Collect(slices.Chunk(urls, store.MaxBatch))
	found := make([][]store.Object, len(batches))
	_ = l.Each(ctx, len(batches), func(ctx context.Context, i int) error { // Stat meets a cancellation again.
		found[i] = store.StatBatch(ctx, l.Store, batches[i])
		return nil
	})
	return slices.Concat(found...)
}

// StatAll gives the object at each URL, or the zero Object where there is none.
func (l *Env) StatAll(ctx context.Context, urls []string) ([]store.Object, error) {
	listed := l.statBatches(ctx, slices.Clone(urls))
	objects := make([]store.Object, len(urls))
	return objects, l.EachRequest(ctx, len(urls), func(ctx context.Context, i int) (err error) {
		var ok bool
		if objects[i], ok = store.Find(listed, urls[i]); ok {
			return nil
		}
		objects[i], err = l.Store.Stat(ctx, urls[i])
		if errors.Is(err, store.ErrNotFound) {
			objects[i], err = store.Object{}, nil
		}
		return err
	})
}

// DeleteAll removes these very versions. It goes on past one that has changed, and returns that error last.
func (l *Env) DeleteAll(ctx context.Context, objects []store.Object) error {
	byURL := func(a, b store.Object) int { return strings.Compare(a.URL, b.URL) }
	if !slices.IsSortedFunc(objects, byURL) {
		objects = slices.SortedFunc(slices.Values(objects), byURL)
	}
	batches := slices.Collect(slices.Chunk(objects, store.MaxBatch))
	err := each(ctx, len(batches), deleteBatchesAtOnce, func(ctx context.Context, i int) error {
		batches[i] = store.DeleteBatch(ctx, l.Store, batches[i])
		return nil
	})
	if err != nil {
		return err
	}
	left := slices.Concat(batches...)
	var changed error
	var once sync.Once
	err = l.EachRequest(ctx, len(left), func(ctx context.Context, i int) error {
		err := l.Store.Delete(ctx, left[i])
		if errors.Is(err, store.ErrChanged) {
			once.Do(func() { changed = err })
			return nil
		}
		return err
	})
	if err != nil {
		return err
	}
	return changed
}

// DeleteURLs removes the objects that are there, but for those in S3 Tables, which the service removes itself.
func (l *Env) DeleteURLs(ctx context.Context, urls []string) error {
	objects, err := l.StatAll(ctx, slices.DeleteFunc(slices.Clone(urls), store.InS3Tables))
	if err != nil {
		return err
	}
	return l.DeleteAll(ctx, slices.DeleteFunc(objects, func(o store.Object) bool { return o.URL == "" }))
}

// Finder is Stat for the files that a table's metadata names. Once it has been asked for more than a few, it finds the
// rest in listings. The zero value expects none, and it is safe for concurrent use.
type Finder struct {
	mu       sync.Mutex
	expected []string
	asked    int
	listed   []store.Object
}

// askedBeforeListing is the share of the expected files, as one in so many, that are looked up one at a time.
const askedBeforeListing = 200

// Expect names the files that may be asked for, of which those with no Version count. It forgets what has been listed.
func (f *Finder) Expect(files []*File) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.expected, f.asked, f.listed = nil, 0, nil
	for _, file := range files {
		if file.Version == "" {
			f.expected = append(f.expected, file.URL)
		}
	}
}

// Stat gives the object as it was at some time since Expect.
func (f *Finder) Stat(ctx context.Context, env *Env, url string) (store.Object, error) {
	if o, ok := store.Find(f.listing(ctx, env), url); ok {
		return o, nil
	}
	return env.Store.Stat(ctx, url)
}

func (f *Finder) listing(ctx context.Context, env *Env) []store.Object {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.asked++
	if f.expected != nil && f.asked > len(f.expected)/askedBeforeListing {
		f.listed, f.expected = env.statBatches(ctx, f.expected), nil
	}
	return f.listed
}
