package store_test

import (
	"context"
	"errors"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/testkit/memstore"
	"terraform.local/sneeze/internal/testkit/s3fake"
	"terraform.local/sneeze/internal/testkit/tools"
)

// smallLimits make objects of kilobytes go the way of those of gigabytes.
var smallLimits = store.Limits{MinPart: 1 << 10, MaxPart: 8 << 10, MaxParts: 200}

func TestContractOnDisk(t *testing.T) {
	runContract(t, store.NewDisk(), filepath.ToSlash(t.TempDir()), 100<<10)
}

func TestContractInMemory(t *testing.T) { runContract(t, memstore.New(), "s3://lake", 100<<10) }

func TestContractOnStrictS3(t *testing.T) {
	server := s3fake.Start(t)
	server.SetLimits(smallLimits)
	server.SetPageSize(2)
	runContract(t, server.Store(), "s3://lake", 20<<10)
	if left := server.Uploads(); len(left) > 0 {
		t.Errorf("uploads were left open: %v", left)
	}
}

func TestAccContractOnSeaweedFS(t *testing.T) {
	endpoint := tools.SeaweedFS(t)
	tools.CreateBucket(t, endpoint, "lake")
	// SeaweedFS has racing writers back off for up to a minute.
	runContract(t, store.NewS3(tools.S3(endpoint), 8), "s3://lake", 11<<20, "racing writers")
}

// runContract checks what every Store promises. An object of the large size is written to S3 in parts.
func runContract(t *testing.T, s store.Store, root string, large int, except ...string) {
	in := func(t *testing.T) place { return place{t, s, store.Join(root, strings.ReplaceAll(t.Name(), "/", "-"))} }
	for name, check := range map[string]func(place){
		"reads": reads, "missing objects": missingObjects, "listing": listing, "odd names": oddNames, "deletes": deletes,
		"racing writers": oneWriterWins, "tidy keeps objects": tidyKeepsObjects,
		"paths do not climb": pathsDoNotClimb, "cancelled writes": cancelledWrites, "batches": batches,
	} {
		if !slices.Contains(except, name) {
			t.Run(name, func(t *testing.T) { check(in(t)) })
		}
	}
	for name, check := range map[string]func(place, []byte){
		"conditions": conditions, "stale sources": staleSources, "failed fills": failedFills, "comparisons": comparisons,
	} {
		t.Run(name+" small", func(t *testing.T) { check(in(t), noise(1, 100)) })
		t.Run(name+" large", func(t *testing.T) { check(in(t), noise(2, large)) })
	}
}

func reads(p place) {
	ctx, written := p.Context(), p.put("a", []byte("0123456789"))
	listed, err := p.List(ctx, p.root)
	p.must(err)
	_, got, err := p.Get(ctx, written.URL, 10)
	p.must(err)
	for _, o := range []store.Object{written, listed[0], got, p.stat("a")} {
		p.want("the object", []any{o.URL, o.Size, o.Version, o.Modified.IsZero()}, []any{p.url("a"), int64(10), written.Version, false})
	}
	part := make([]byte, 4)
	p.must(p.ReadAt(ctx, written, part, 6))
	p.want("the last bytes", string(part), "6789")
	n, err := store.Reader(ctx, p, written).ReadAt(part, 8)
	p.want("a Reader at the end", []any{string(part[:n]), err}, []any{"89", io.EOF})
	p.wantError("reading past the end", p.ReadAt(ctx, written, part, 7), io.ErrUnexpectedEOF)
	p.wantError("reading before the start", p.ReadAt(ctx, written, part, -1), io.ErrUnexpectedEOF)
	_, _, err = p.Get(ctx, written.URL, 9)
	p.wantError("Get past its limit", err, store.ErrTooLarge)

	empty := p.put("empty", nil)
	copied, err := p.Copy(ctx, empty, store.Target{URL: p.url("empty copy")})
	p.must(err)
	p.wantContent("empty copy", nil)
	p.wantSame(empty, copied, true)
}

func missingObjects(p place) {
	ctx, gone := p.Context(), p.put("folder/gone", []byte("x"))
	p.put("folder/kept", []byte("x"))
	p.must(p.Delete(ctx, gone))
	for _, name := range []string{"folder/gone", "never/there", "folder/kept/below"} {
		p.wantError("Stat of "+name, errorOf(p.Stat(ctx, p.url(name))), store.ErrNotFound)
		_, _, err := p.Get(ctx, p.url(name), 10)
		p.wantError("Get of "+name, err, store.ErrNotFound)
	}
	p.wantError("ReadAt", p.ReadAt(ctx, gone, make([]byte, 1), 0), store.ErrNotFound)
	p.wantError("Checksum", errorOf(p.Checksum(ctx, gone)), store.ErrNotFound)
	place{p.T, p.Store, p.url("never")}.wantNames()
}

func listing(p place) {
	names := []string{"t-old/x", "t.txt", "t/_hidden/x", "t/a", "t/dt=1-2/x", "t/dt=1/deep/er/x", "t/dt=1/x", "t/dt=10/x", "t2/x"}
	for _, name := range slices.Backward(names) {
		p.put(name, []byte(name))
	}
	p.wantNames(names...)
	table := place{p.T, p.Store, p.url("t")}
	table.wantNames("_hidden/x", "a", "dt=1-2/x", "dt=1/deep/er/x", "dt=1/x", "dt=10/x")
	folders, err := p.Folders(p.Context(), table.root)
	p.must(err)
	p.want("the folders", folders, []string{table.url("_hidden"), table.url("dt=1"), table.url("dt=1-2"), table.url("dt=10")})
}

func oddNames(p place) {
	names := []string{
		"a b/c d", "a+b/c+d", "at=10%3A30/x", "100%/%zz", "q?x=1&y/#z", "città=日本/😀", `<a href="x">/'&amp;`, "$folder$/~;,@!()[]{}^`",
		"x/ends with a space ", "x/..dots..", "x/tab\tand\x01control",
	}
	slices.Sort(names)
	for _, name := range names {
		copied, err := p.Copy(p.Context(), p.put(name, []byte(name)), store.Target{URL: p.url(name + ".copy")})
		p.must(err)
		p.wantContent(name+".copy", []byte(name))
		p.must(p.Delete(p.Context(), copied))
	}
	p.wantNames(names...)
	folders, err := p.Folders(p.Context(), p.root)
	p.must(err)
	for _, name := range names {
		p.want("whether the folder of "+name+" is listed", slices.Contains(folders, store.Dir(p.url(name))), true)
	}
	place{p.T, p.Store, p.url("a+b")}.wantNames("c+d")
}

func deletes(p place) {
	old := p.put("a", []byte("old"))
	now := p.replace(old, []byte("new"))
	p.wantError("deleting an old version", p.Delete(p.Context(), old), store.ErrChanged)
	p.wantError("deleting with no version", p.Delete(p.Context(), store.Object{URL: now.URL}), store.ErrChanged)
	p.wantContent("a", []byte("new"))
	p.must(p.Delete(p.Context(), now))
	p.must(p.Delete(p.Context(), now))
	p.wantNames()
}

func oneWriterWins(p place) {
	to := store.Target{URL: p.url("lease")}
	for round := range byte(3) {
		results := make([]error, 8)
		var writers sync.WaitGroup
		for i := range results {
			writers.Go(func() { _, results[i] = store.Put(p.Context(), p, to, []byte{round, byte(i)}) })
		}
		writers.Wait()
		p.wantContent("lease", []byte{round, byte(slices.Index(results, nil))})
		p.want("writers that did not lose", slices.DeleteFunc(results, func(err error) bool { return errors.Is(err, store.ErrChanged) }), []error{nil})
		to.Replace = p.stat("lease").Version
	}
}

func tidyKeepsObjects(p place) {
	p.put("work/kept/empty", nil)
	p.must(p.Delete(p.Context(), p.put("work/emptied/deep/x", []byte("x"))))
	p.must(p.Tidy(p.Context(), p.url("work")))
	p.must(p.Tidy(p.Context(), p.url("never")))
	p.wantNames("work/kept/empty")
}

func pathsDoNotClimb(p place) {
	ctx, kept := p.Context(), p.put("kept", []byte("x"))
	p.put("t/x", []byte("x"))
	kept.URL = p.url("t/../kept")
	for what, err := range map[string]error{
		"Put":    errorOf(store.Put(ctx, p, store.Target{URL: p.url("t/../new")}, nil)),
		"Copy":   errorOf(p.Copy(ctx, kept, store.Target{URL: p.url("copy")})),
		"List":   errorOf(p.List(ctx, p.url("t/.."))),
		"Delete": p.Delete(ctx, kept),
		"Tidy":   p.Tidy(ctx, p.url("t/..")),
	} {
		if err == nil || !strings.Contains(err.Error(), `".." segment`) {
			p.Errorf("%s gave %v", what, err)
		}
	}
	p.wantNames("kept", "t/x")
}

func cancelledWrites(p place) {
	ctx, cancel := context.WithCancel(p.Context())
	_, err := p.Write(ctx, store.Target{URL: p.url("a")}, func(w store.Sink) error {
		_, err := w.Write(noise(1, 10<<10))
		cancel()
		return err
	})
	p.wantError("the write", err, context.Canceled)
	p.wantNames()
}

func conditions(p place, data []byte) {
	source := p.put("source", data)
	for name, way := range map[string]struct {
		write func(store.Target) (store.Object, error)
		want  []byte
	}{
		"put":    {func(to store.Target) (store.Object, error) { return store.Put(p.Context(), p, to, data) }, data},
		"copy":   {func(to store.Target) (store.Object, error) { return p.Copy(p.Context(), source, to) }, data},
		"splice": {func(to store.Target) (store.Object, error) { return p.splice(source, to) }, spliced(data)},
	} {
		stale := p.put(name, []byte("one"))
		now := p.replace(stale, []byte("two"))
		for what, to := range map[string]store.Target{
			"over an object":        {URL: now.URL},
			"over a newer version":  {URL: now.URL, Replace: stale.Version},
			"over nothing":          {URL: p.url("gone"), Replace: now.Version},
			"like a changed object": {URL: now.URL, Replace: now.Version, Like: &stale},
			"like a missing object": {URL: now.URL, Replace: now.Version, Like: &store.Object{URL: p.url("gone"), Version: now.Version}},
		} {
			p.wantError(name+" "+what, errorOf(way.write(to)), store.ErrChanged)
		}
		p.wantContent(name, []byte("two"))
		written, err := way.write(store.Target{URL: now.URL, Replace: now.Version, Like: &now})
		p.must(err)
		p.wantContent(name, way.want)
		p.want(name+"'s size and version", []any{written.Size, written.Version}, []any{int64(len(way.want)), p.stat(name).Version})
	}
	p.wantNames("copy", "put", "source", "splice")
}

func staleSources(p place, data []byte) {
	ctx, to := p.Context(), store.Target{URL: p.url("target")}
	old := p.put("source", data)
	wantAll := func(want error) {
		p.wantError("ReadAt", p.ReadAt(ctx, old, make([]byte, 1), 0), want)
		p.wantError("Copy", errorOf(p.Copy(ctx, old, to)), want)
		p.wantError("CopyRange", errorOf(p.splice(old, to)), want)
		p.wantError("Checksum", errorOf(p.Checksum(ctx, old)), want)
		p.wantError("Same", errorOf(p.Same(ctx, old, old)), want)
	}
	now := p.replace(old, noise(9, len(data)))
	wantAll(store.ErrChanged)
	p.must(p.Delete(ctx, now))
	wantAll(store.ErrNotFound)
	p.wantNames()
}

func failedFills(p place, data []byte) {
	old, broken := p.put("a", []byte("old")), errors.New("the fill failed")
	to := store.Target{URL: old.URL, Replace: old.Version}
	_, err := p.Write(p.Context(), to, func(w store.Sink) error { return errors.Join(errorOf(w.Write(data)), broken) })
	p.wantError("a fill that fails", err, broken)
	_, err = p.Write(p.Context(), to, func(w store.Sink) error {
		_ = w.CopyRange(old, 0, 4)
		_, _ = w.Write(data)
		return nil
	})
	p.wantError("a fill that ignores an error", err, io.ErrUnexpectedEOF)
	p.wantContent("a", []byte("old"))

	_, err = p.Write(p.Context(), to, func(w store.Sink) error {
		_, err := w.Write(data)
		p.replace(old, []byte("theirs"))
		return err
	})
	p.wantError("a fill that another writer overtakes", err, store.ErrChanged)
	p.wantContent("a", []byte("theirs"))
	p.wantNames("a")
}

func comparisons(p place, data []byte) {
	original := p.put("original", data)
	twin := p.put("twin", spliced(data))
	inPieces, err := p.splice(original, store.Target{URL: p.url("in pieces")})
	p.must(err)
	copied, err := p.Copy(p.Context(), original, store.Target{URL: p.url("copy")})
	p.must(err)
	data[len(data)-1]++
	other := p.put("other", data)

	p.wantSame(original, copied, true)
	p.wantSame(twin, inPieces, true)
	p.wantSame(original, other, false)
	p.wantSame(original, twin, false)
	checksum := func(o store.Object) string {
		sum, err := p.Checksum(p.Context(), o)
		p.must(err)
		return sum
	}
	if sum := checksum(original); !strings.Contains(sum, ":") || sum != checksum(p.stat("original")) || sum == checksum(other) {
		p.Errorf("the checksum is %s, then %s, and of other content %s", sum, checksum(original), checksum(other))
	}
}

// batches may do as little as they like, but never find or delete another version than the right one.
func batches(p place) {
	var urls []string
	var objects []store.Object
	for _, name := range strings.Fields("a b c d e f g h i+j k&l") {
		objects = append(objects, p.put("t/"+name, []byte(name)))
		urls = append(urls, p.url("t/"+name))
	}
	changed, err := store.Put(p.Context(), p, store.Target{URL: urls[4], Replace: objects[4].Version}, []byte("a writer's"))
	p.must(err)
	for _, o := range store.StatBatch(p.Context(), p.Store, urls) {
		now, err := p.Stat(p.Context(), o.URL)
		p.must(err)
		p.want(o.URL, []any{o.Version, o.Size}, []any{now.Version, now.Size})
	}
	for _, o := range store.DeleteBatch(p.Context(), p.Store, objects) {
		if err := p.Delete(p.Context(), o); o.URL != changed.URL {
			p.must(err)
		}
	}
	p.wantNames("t/e")
}
