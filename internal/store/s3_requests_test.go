package store_test

import (
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/testkit/s3fake"
)

func operations(server *s3fake.Server) (names []string) {
	for _, call := range server.Calls() {
		names = append(names, call.Operation)
	}
	return names
}

// many stores n objects in a folder, and lists it.
func many(p place, server *s3fake.Server, folder string, n int) []store.Object {
	for i := range n {
		server.Put(p.url(fmt.Sprintf("%s/%04d", folder, i)), []byte{byte(i)})
	}
	objects, err := p.List(p.Context(), p.url(folder))
	p.must(err)
	server.ResetCalls()
	return objects
}

func TestABatchDeletesOnlyTheVersionsThatItNames(t *testing.T) {
	p, server := onS3(t, smallLimits)
	server.Put(p.url("t/odd\x01name"), nil)
	objects := many(p, server, "t", 20)
	server.Put(objects[5].URL, []byte("a writer's"))
	left := store.DeleteBatch(t.Context(), p.Store, objects)
	p.want("what is left to Delete", left, []store.Object{objects[20], objects[5]})
	p.want("the keys", server.Keys(p.root), []string{objects[5].URL, objects[20].URL})
	p.want("the requests", operations(server), []string{"HeadObject", "DeleteObjects", "DeleteObjects"})
}

func TestAServerThatIgnoresTheETagsOfABatchGetsNoBatch(t *testing.T) {
	p, server := onS3(t, smallLimits)
	server.SetRules("lake", s3fake.Rules{IgnoresBatchETags: true})
	objects := many(p, server, "t", 20)
	for _, changed := range []int{0, 5} { // The first is the one on which the server would be tried.
		server.Put(objects[changed].URL, []byte("a writer's"))
		p.want("what is left to Delete", store.DeleteBatch(t.Context(), p.Store, objects), objects)
		p.want("the writer's object", server.Get(objects[changed].URL), []byte("a writer's"))
		objects = objects[1:]
	}
}

func TestABatchFindsObjectsAmongOthersAndGivesUpOnScatteredOnes(t *testing.T) {
	p, server := onS3(t, smallLimits)
	objects := many(p, server, "t", 1000)
	server.SetPageSize(100)
	every := func(step int) (urls []string, wanted []store.Object) {
		for i := 500; i < len(objects); i += step {
			urls, wanted = append(urls, objects[i].URL), append(wanted, objects[i])
		}
		return urls, wanted
	}
	urls, wanted := every(2)
	server.Remove(urls[3])
	found := store.StatBatch(t.Context(), p.Store, urls)
	p.want("the first objects", found[:240], slices.Delete(wanted, 3, 4)[:240])
	if n := len(server.Calls()); n > 6 {
		t.Errorf("%d requests for 5 pages", n)
	}
	server.ResetCalls()
	urls, _ = every(50)
	store.StatBatch(t.Context(), p.Store, urls)
	p.want("the requests for scattered objects", operations(server), []string{"ListObjectsV2"})
}

func TestAWriteLikeAnObjectThatWasReadSeesWhatHasChangedSince(t *testing.T) {
	p, server := onS3(t, smallLimits)
	upload := func(class, tags string) store.Object {
		to := store.Target{URL: p.url("t/a"), Traits: &store.Traits{StorageClass: class, Tags: tags}}
		server.Remove(to.URL)
		o, err := store.Put(t.Context(), p, to, []byte("the same ETag"))
		p.must(err)
		return o
	}
	like := upload("STANDARD_IA", "job=old")
	p.must(p.ReadAt(t.Context(), like, make([]byte, like.Size), 0))
	write := func(name string, requests ...string) string {
		server.ResetCalls()
		o, err := store.Put(t.Context(), p, store.Target{URL: p.url(name), Like: &like, LikeAsRead: true}, nil)
		p.must(err)
		p.want("the requests for "+name, operations(server), requests)
		traits, err := p.Traits(t.Context(), o)
		p.must(err)
		return traits.StorageClass + " " + traits.Tags
	}
	upload("STANDARD_IA", "job=new")
	p.want("after new tags", write("b", "GetObjectTagging", "PutObject"), "STANDARD_IA job=new")
	upload("GLACIER_IR", "job=new")
	p.must(errorOf(p.List(t.Context(), p.url("t"))))
	p.want("after a new class", write("c", "HeadObject", "GetObjectTagging", "PutObject"), "GLACIER_IR job=new")
}

func TestOneLargeSubfolderDoesNotHaveEachSmallOneListedAlone(t *testing.T) {
	p, server := onS3(t, smallLimits)
	server.SetPageSize(100)
	const folders = 1000
	for i := range folders {
		server.Put(p.url(fmt.Sprintf("t/_work/dt=%04d/a", i)), nil)
		server.Put(p.url(fmt.Sprintf("t/dt=%04d/a", i)), nil)
	}
	objects, err := p.List(t.Context(), p.url("t"))
	p.must(err)
	if n := len(server.Calls()); len(objects) != 2*folders || n > 60 {
		t.Errorf("%d requests found %d objects, which fill 20 pages", n, len(objects))
	}
}

// statAtOnce keeps many callers waiting for the store.
func statAtOnce(p place, callers, turns int) {
	var group sync.WaitGroup
	for range callers {
		group.Go(func() {
			for range turns {
				p.wantError("Stat", errorOf(p.Stat(p.Context(), p.url("a"))), nil)
			}
		})
	}
	group.Wait()
}

func TestRequestsInFlightRiseToTheCeiling(t *testing.T) {
	const start, ceiling = 2, 16
	p, server := onS3(t, smallLimits)
	server.Put(p.url("a"), nil)
	p.Store = store.NewGrowingS3(server.Client(), start, ceiling)
	// After enough replies for the limit to have risen, requests are held until the ceiling is reached.
	var arrived, held atomic.Int64
	reached := make(chan struct{})
	server.SetDelay(5 * time.Millisecond)
	server.SetFault(func(s3fake.Call) s3fake.Fault {
		if arrived.Add(1) > 10*ceiling {
			if held.Add(1) == ceiling {
				close(reached)
			}
			select {
			case <-reached:
			case <-time.After(2 * time.Second):
			}
		}
		return s3fake.None
	})
	statAtOnce(p, 2*ceiling, 7)
	p.want("the most requests in flight", server.Peak(), ceiling)
}

func TestRequestsInFlightFallWhileTheServerThrottles(t *testing.T) {
	p, server := onS3(t, smallLimits)
	server.Put(p.url("a"), nil)
	p.Store = store.NewS3(server.Client(), 16)
	var requests atomic.Int64
	server.SetFault(func(s3fake.Call) s3fake.Fault {
		if requests.Add(1)%2 == 1 {
			return s3fake.Throttle
		}
		return s3fake.None
	})
	statAtOnce(p, 1, 3) // 16, 8, 4, 2.
	server.SetFault(nil)
	server.SetDelay(20 * time.Millisecond)
	server.ResetCalls()
	statAtOnce(p, 8, 1) // By one a round, these replies raise it to 4 at most.
	if server.Peak() > 4 {
		t.Errorf("%d requests were in flight after throttling", server.Peak())
	}
}
