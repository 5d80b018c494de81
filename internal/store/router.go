package store

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
)

// NewRouter returns a Store that picks one of two by the URL. It calls s3 when it first meets an S3 URL, and again
// only if that failed. If disk is nil, local paths are refused.
func NewRouter(disk Store, s3 func(context.Context) (Store, error)) Store {
	return NewFolderRouter(disk, s3, func(string) *Remote { return nil })
}

// NewFolderRouter is NewRouter where some folders in S3 have stores of their own. Own gives nil for a URL in none.
// Bytes that go from one store to another pass through this process.
func NewFolderRouter(disk Store, s3 func(context.Context) (Store, error), own func(url string) *Remote) Store {
	return &router{disk: disk, s3: NewRemote(s3), own: own}
}

// Remote is a store in S3 that is connected to when it is first needed.
type Remote struct {
	connect func(context.Context) (Store, error)

	mu    sync.Mutex
	store Store
}

// NewRemote does not call connect yet.
func NewRemote(connect func(context.Context) (Store, error)) *Remote {
	return &Remote{connect: connect}
}

func (r *Remote) open(ctx context.Context, url string) (Store, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.store == nil {
		s, err := r.connect(ctx)
		if err != nil {
			return nil, fmt.Errorf("connecting to S3 for %s: %w", url, err)
		}
		r.store = s
	}
	return r.store, nil
}

type router struct {
	disk Store
	s3   *Remote
	own  func(url string) *Remote
}

// remote is nil for a local path.
func (r *router) remote(url string) *Remote {
	if !IsS3(url) {
		return nil
	}
	return cmp.Or(r.own(url), r.s3)
}

func (r *router) inOneStore(a, b string) bool { return r.remote(a) == r.remote(b) }

func (r *router) pick(ctx context.Context, url string) (Store, error) {
	if remote := r.remote(url); remote != nil {
		return remote.open(ctx, url)
	}
	if r.disk == nil {
		return nil, fmt.Errorf("%s is a local path, which needs local_catalog: with a catalog on another machine, use "+
			"s3://bucket/folder", url)
	}
	return r.disk, nil
}

func (r *router) List(ctx context.Context, folder string) ([]Object, error) {
	s, err := r.pick(ctx, folder)
	if err != nil {
		return nil, err
	}
	return s.List(ctx, folder)
}

func (r *router) Folders(ctx context.Context, folder string) ([]string, error) {
	s, err := r.pick(ctx, folder)
	if err != nil {
		return nil, err
	}
	return s.Folders(ctx, folder)
}

func (r *router) Stat(ctx context.Context, url string) (Object, error) {
	s, err := r.pick(ctx, url)
	if err != nil {
		return Object{}, err
	}
	return s.Stat(ctx, url)
}

func (r *router) ReadAt(ctx context.Context, o Object, p []byte, offset int64) error {
	s, err := r.pick(ctx, o.URL)
	if err != nil {
		return err
	}
	return s.ReadAt(ctx, o, p, offset)
}

func (r *router) Get(ctx context.Context, url string, limit int64) ([]byte, Object, error) {
	s, err := r.pick(ctx, url)
	if err != nil {
		return nil, Object{}, err
	}
	return s.Get(ctx, url, limit)
}

func (r *router) Write(ctx context.Context, to Target, fill func(Sink) error) (Object, error) {
	s, err := r.pick(ctx, to.URL)
	if err != nil {
		return Object{}, err
	}
	if to, err = r.ownLike(ctx, to); err != nil {
		return Object{}, err
	}
	return s.Write(ctx, to, func(w Sink) error {
		sink := &routedSink{Sink: w, ctx: ctx, router: r, url: to.URL}
		if err := fill(sink); err != nil {
			return err
		}
		return sink.err
	})
}

// ownLike drops a Like from another store, which has nothing to hand on, once it is seen to be unchanged.
func (r *router) ownLike(ctx context.Context, to Target) (Target, error) {
	if to.Like == nil || r.inOneStore(to.Like.URL, to.URL) {
		return to, nil
	}
	now, err := r.Stat(ctx, to.Like.URL)
	if err = goneIsChanged(err); err == nil && now.Version != to.Like.Version {
		err = ErrChanged
	}
	describe(&err, "writing "+to.URL+" like", to.Like.URL)
	to.Like = nil
	return to, err
}

type routedSink struct {
	Sink
	ctx    context.Context
	router *router
	url    string
	err    error
}

func (s *routedSink) CopyRange(from Object, offset, length int64) error {
	if s.router.inOneStore(from.URL, s.url) {
		return s.Sink.CopyRange(from, offset, length)
	}
	if s.err == nil {
		s.err = stream(s.ctx, s.Sink, s.router, span{from, offset, length})
	}
	return s.err
}

func (r *router) Copy(ctx context.Context, from Object, to Target) (Object, error) {
	if !r.inOneStore(from.URL, to.URL) {
		return r.Write(ctx, to, func(w Sink) error { return w.CopyRange(from, 0, from.Size) })
	}
	s, err := r.pick(ctx, to.URL)
	if err != nil {
		return Object{}, err
	}
	if to, err = r.ownLike(ctx, to); err != nil {
		return Object{}, err
	}
	return s.Copy(ctx, from, to)
}

func (r *router) Delete(ctx context.Context, o Object) error {
	s, err := r.pick(ctx, o.URL)
	if err != nil {
		return err
	}
	return s.Delete(ctx, o)
}

func (r *router) Checksum(ctx context.Context, o Object) (string, error) {
	s, err := r.pick(ctx, o.URL)
	if err != nil {
		return "", err
	}
	return s.Checksum(ctx, o)
}

func (r *router) Traits(ctx context.Context, o Object) (*Traits, error) {
	s, err := r.pick(ctx, o.URL)
	if err != nil {
		return nil, err
	}
	return s.Traits(ctx, o)
}

func (r *router) Same(ctx context.Context, a, b Object) (bool, error) {
	if !r.inOneStore(a.URL, b.URL) {
		return sameBytes(ctx, r, a, b)
	}
	s, err := r.pick(ctx, a.URL)
	if err != nil {
		return false, err
	}
	return s.Same(ctx, a, b)
}

func (r *router) Tidy(ctx context.Context, folder string) error {
	s, err := r.pick(ctx, folder)
	if err != nil {
		return err
	}
	return s.Tidy(ctx, folder)
}

// StatBatch implements Batcher.
func (r *router) StatBatch(ctx context.Context, urls []string) []Object {
	s, err := r.pick(ctx, urls[0])
	if err != nil || slices.ContainsFunc(urls, func(url string) bool { return !r.inOneStore(url, urls[0]) }) {
		return nil
	}
	return StatBatch(ctx, s, urls)
}

// DeleteBatch implements Batcher.
func (r *router) DeleteBatch(ctx context.Context, objects []Object) (left []Object) {
	s, err := r.pick(ctx, objects[0].URL)
	if err != nil || slices.ContainsFunc(objects, func(o Object) bool { return !r.inOneStore(o.URL, objects[0].URL) }) {
		return objects
	}
	return DeleteBatch(ctx, s, objects)
}
