package hive_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/testkit/faults"
	"terraform.local/sneeze/internal/testkit/lakekit"
	"terraform.local/sneeze/internal/testkit/memcatalog"
	"terraform.local/sneeze/internal/testkit/readers"
	"terraform.local/sneeze/internal/testkit/tools"
)

// wire passes each request through a hook, so that a crash can fall between the parts of one upload.
type wire struct {
	client s3.HTTPClient
	hook   faults.Hook
	copies *atomic.Int64 // Of parts that the server copied.
}

func (w wire) Do(r *http.Request) (*http.Response, error) {
	call := faults.Call{Name: r.Method, Object: r.URL.Path, Writes: r.Method != http.MethodGet && r.Method != http.MethodHead}
	if err := w.hook(call); err != nil {
		return nil, err
	}
	response, err := w.client.Do(r)
	if err != nil {
		return nil, err
	}
	if r.Header.Get("X-Amz-Copy-Source-Range") != "" && response.StatusCode == http.StatusOK {
		w.copies.Add(1)
	}
	call.After = true
	if err := w.hook(call); err != nil {
		_ = response.Body.Close()
		return nil, err
	}
	return response, nil
}

// seaweed is one bucket on SeaweedFS.
type seaweed struct {
	endpoint, bucket string
	client           *s3.Client
}

// newBucket makes one that is deleted with the test, which gives its room back.
func newBucket(t *testing.T, endpoint string) seaweed {
	w := seaweed{endpoint, strings.ToLower(rand.Text()), tools.S3(endpoint)}
	tools.CreateBucket(t, endpoint, w.bucket)
	t.Cleanup(func() { _, _ = w.client.DeleteBucket(context.Background(), &s3.DeleteBucketInput{Bucket: &w.bucket}) })
	return w
}

// noise is text that snappy cannot shrink.
func noise(size int) string {
	var text strings.Builder
	for text.Len() < size {
		text.WriteString(rand.Text())
	}
	return text.String()
}

// lake returns an empty one, under a prefix of its own.
func (w seaweed) lake(t testing.TB) *lakekit.Lake {
	return lakekit.On(t, store.NewS3(w.client, 8), memcatalog.New(), store.Join("s3://"+w.bucket, rand.Text()))
}

// hooked returns the same lake, seen through a hook.
func (w seaweed) hooked(l *lakekit.Lake, hook faults.Hook, copies *atomic.Int64) *lakekit.Lake {
	client := s3.New(w.client.Options(), func(o *s3.Options) { o.HTTPClient, o.Retryer = wire{o.HTTPClient, hook, copies}, aws.NopRetryer{} })
	return lakekit.On(l.T, store.NewS3(client, 8), faults.Catalog(l.Catalog, hook), l.Root)
}

func TestAccServerSideSplice(t *testing.T) {
	endpoint := tools.SeaweedFS(t)
	t.Run("read by others", newBucket(t, endpoint).spliceLargeFile)
	for i, c := range changes {
		for j, sh := range shapes {
			t.Run("crashes/"+story{change: c, shape: sh}.String(), func(t *testing.T) {
				t.Parallel()
				first, step := i*len(shapes)+j, len(changes)*len(shapes)
				if *exhaustive {
					first, step = 0, 1
				}
				newBucket(t, endpoint).sweep(t, c, sh, first, step)
			})
		}
	}
}

// sweep is TestCrashAtEveryWrite, with a crash at each request instead of each object.
func (w seaweed) sweep(t *testing.T, c change, sh shape, first, step int) {
	var copies atomic.Int64
	padding := noise(11 << 20) // One part is filled up from it, and the server copies the next.
	for n := first; ; n += step {
		for _, after := range []bool{false, true} {
			l := w.lake(labelled{t, fmt.Sprintf("crash, write %d, after=%v", n, after)})
			s := paddedStory(l, c, sh, padding)
			hook, crashed := faults.Crash(n, after)
			_, err := w.hooked(l, hook, &copies).Process(nil).Apply(t.Context(), s.to)
			if !crashed() {
				l.Must(err)
				s.wantDone(l)
				if c.after != "" && copies.Load() == 0 {
					t.Fatal("the server copied no part")
				}
				return
			}
			s.wantResumable(l)
			l.Apply(s.to)
			s.wantDone(l)
			w.wantNoWorkUploads(l)
		}
	}
}

// wantNoWorkUploads looks only in work folders. Elsewhere an unfinished upload may be another program's, and is left.
func (w seaweed) wantNoWorkUploads(l *lakekit.Lake) {
	l.T.Helper()
	out, err := w.client.ListMultipartUploads(l.T.Context(), &s3.ListMultipartUploadsInput{Bucket: &w.bucket})
	l.Must(err)
	for _, upload := range out.Uploads {
		if url := "s3://" + w.bucket + "/" + *upload.Key; store.Within(url, l.Root) && strings.Contains(url, "/_sneeze/") {
			l.T.Fatalf("an upload of %s was left open", url)
		}
	}
}

// spliceLargeFile takes a file whose column "blob" is over two parts long through each change, and has others read it.
func (w seaweed) spliceLargeFile(t *testing.T) {
	py, l := readers.Python(t).S3(w.endpoint), w.lake(t)
	var blobs, all []string
	for id := range 1000 {
		blob := noise(13_000)
		blobs, all = append(blobs, blob), append(all, fmt.Sprintf(`[%[1]d,"%[1]d.125","n%[1]d",%[2]q]`, id, blob))
	}
	l.Put(l.Location()+"/large.parquet", oldColumns+", blob string", "["+strings.Join(all, ",")+"]")
	l.Apply(l.Spec(oldColumns+", blob string", ""))

	for _, step := range []struct{ name, columns, want string }{
		{"add", "id bigint, amount decimal(10,3), note string, blob string, extra int", "999 999.125 n999 %s <nil>"},
		{"retype", "id bigint, amount decimal(28,6), note string, blob string, extra int", "999 999.125000 n999 %s <nil>"},
		{"drop", "id bigint, amount decimal(28,6), blob string", "999 999.125000 %s"},
	} {
		var copies atomic.Int64
		spec := l.Spec(step.columns, "")
		spec.Policy.AutoShrink = true
		_, err := w.hooked(l, func(faults.Call) error { return nil }, &copies).Process(nil).Apply(t.Context(), spec)
		l.Must(err)
		if l.WantSettled(spec); copies.Load() == 0 {
			t.Fatalf("%s: the server copied no part", step.name)
		}
		for _, engine := range readers.Engines {
			scan := py.Read(t, engine, l.Location(), readers.Query{Columns: []string{"blob"}, OrderBy: []string{"id"}})
			for id, blob := range blobs {
				if len(scan) != len(blobs) || scan[id][0] != blob {
					t.Fatalf("%s: %s read %d rows, and row %d is wrong", step.name, engine, len(scan), id)
				}
			}
			last := py.Read(t, engine, l.Location(), readers.Query{Filter: readers.Where("amount", ">", "decimal(10,3)", "999")})
			if got := fmt.Sprint(last); got != "[["+fmt.Sprintf(step.want, blobs[999])+"]]" {
				t.Fatalf("%s: %s's filter gave %.80s", step.name, engine, got)
			}
		}
	}
}
