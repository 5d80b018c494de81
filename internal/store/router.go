package store

import (
	"context"
	"fmt"
	"sync"
)

// NewRouter returns a Store that picks one of two by the URL. It calls s3 when it first meets an S3 URL, and again
// only if that failed. If disk is nil, local paths are refused.
func NewRouter(disk Store, s3 func(context.Context) (Store, error)) Store {
	return &router{disk: disk, connect: s3}
}

type router struct {
	disk    Store
	connect func(context.Context) (Store, error)

	mu sync.Mutex
	s3 Store
}

func (r *router) pick(ctx context.Context, url string) (Store, error) {
	if !IsS3(url) {
		if r.disk == nil {
			return nil, fmt.Errorf("%s is a local path, which needs local_catalog: with Glue, use s3://bucket/folder", url)
		}
		return r.disk, nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.s3 == nil {
		s, err := r.connect(ctx)
		if err != nil {
			return nil, fmt.Errorf("connecting to S3 for %s: %w", url, err)
		}
		r.s3 = s
	}
	return r.s3, nil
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

// ownLike drops a Like from the other store, which has nothing to hand on, once it is seen to be unchanged.
func (r *router) ownLike(ctx context.Context, to Target) (Target, error) {
	if to.Like == nil || IsS3(to.Like.URL) == IsS3(to.URL) {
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
	if IsS3(from.URL) == IsS3(s.url) {
		return s.Sink.CopyRange(from, offset, length)
	}
	if s.err == nil {
		s.err = stream(s.ctx, s.Sink, s.router, span{from, offset, length})
	}
	return s.err
}

func (r *router) Copy(ctx context.Context, from Object, to Target) (Object, error) {
	if IsS3(from.URL) != IsS3(to.URL) {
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
	if IsS3(a.URL) != IsS3(b.URL) {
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
