package hive_test

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"

	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/schema"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/testkit/faults"
	"terraform.local/sneeze/internal/testkit/lakekit"
	"terraform.local/sneeze/internal/testkit/memcatalog"
	"terraform.local/sneeze/internal/testkit/parquetkit"
	"terraform.local/sneeze/internal/testkit/readers"
	"terraform.local/sneeze/internal/testkit/s3fake"
	"terraform.local/sneeze/internal/testkit/tools"
)

func onDisk(t *testing.T) *lakekit.Lake {
	root, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	return lakekit.On(t, store.NewDisk(), memcatalog.New(), filepath.ToSlash(root))
}

// byPath gives the rows in the folder, in order and with their partition values.
func byPath(t *testing.T, engine, folder, glob string) (string, error) {
	rows, err := readers.Python(t).TryRead(t, engine, folder, readers.Query{Glob: glob, OrderBy: []string{"id"}})
	return fmt.Sprint(rows), err
}

// What a reader finds between two writes is what it would find after a kill there.
func TestAccReadersByPathAreRightOrFailBetweenAnyTwoWrites(t *testing.T) {
	pathReaders := [][2]string{
		{"pyarrow", ""}, {"duckdb", "**/part-*"}, {"duckdb", "**/dt=*/*"}, {"duckdb", "**/*.parquet"},
		{"polars", "**/part-*"}, {"polars", "**/*.parquet"},
	}
	for _, c := range append([]change{addWithFill}, changes...) {
		t.Run(c.name, func(t *testing.T) {
			l := onDisk(t)
			s := newStory(l, c, shapes[1])
			before, err := byPath(t, "pyarrow", l.Location(), "")
			l.Must(err)
			var mu sync.Mutex
			answers := map[string]string{}
			p := l.Process(func(call faults.Call) error {
				mu.Lock()
				defer mu.Unlock()
				if !call.After || !call.Writes || !strings.HasPrefix(call.Object, l.Location()) || strings.HasSuffix(call.Object, "journal.json") {
					return nil
				}
				for _, reader := range pathReaders {
					if got, err := byPath(t, reader[0], l.Location(), reader[1]); err == nil {
						answers[got] = fmt.Sprint(reader, " after ", call.Name, " of ", call.Object)
					}
				}
				return nil
			})
			p.Parallelism = 1
			_, err = p.Apply(t.Context(), s.to)
			l.Must(err)
			after := "[]"
			if c.after != "" {
				after, err = byPath(t, "duckdb", l.Location(), "**/*")
				l.Must(err)
			}
			s.wantDone(l)
			for got, when := range answers {
				if got != before && got != after {
					t.Errorf("%s read %s", when, got)
				}
			}
			if answers[before] == "" {
				t.Error("no reader could read the table while its files were staged")
			}
		})
	}
}

func TestAccAPartitionValueWithATrailingSpaceKeepsItsFolder(t *testing.T) {
	l := onDisk(t)
	l.Put(l.Location()+"/p=a/part-1.parquet", "id int", "[[1]]")
	l.Put(l.Location()+"/p=a /part-2.parquet", "id int", "[[2]]")
	l.Apply(l.Spec("id int", "p string"))
	l.Apply(l.Spec("id decimal(18,2)", "p string"))
	var got []string
	for _, p := range partitionsOf(l) {
		rows, err := byPath(t, "pyarrow", p.Storage.Location, "")
		l.Must(err)
		got = append(got, fmt.Sprintf("%q %s", p.Values[0], rows))
	}
	if want := []string{`"a" [[1.00]]`, `"a " [[2.00]]`}; !slices.Equal(got, want) {
		t.Fatalf("the partitions hold %q, want %q", got, want)
	}
}

func TestAccATemporaryCopyThatAKillLeftIsRemoved(t *testing.T) {
	l := onDisk(t)
	s := newStory(l, changes[0], shapes[1])
	var victim string
	dieAt(l, s.to, func(c faults.Call) bool {
		victim = c.Object
		return c.Name == "Copy"
	})
	// A hook cannot stop inside a call, so the copy that the kill would have left is made here.
	l.Must(os.Link(victim, store.Dir(victim)+"/.sneeze-KILLED.tmp"))
	l.Store = store.NewDisk()
	l.Apply(s.to)
	want := "[[1 1.125000 n1 2] [2 2.125000 n2 1] [3 3.125000 n3 2]]"
	if got, err := byPath(t, "duckdb", l.Location(), "**/*"); got != want {
		t.Fatalf("DuckDB read %s, %v", got, err)
	}
	drop := l.Spec("id bigint, amount decimal(28,6)", s.keys)
	drop.Policy.Drop = []schema.Path{{"note"}}
	l.Apply(drop)
	l.Must(filepath.WalkDir(l.Location(), func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		if fields, _ := l.Decode(filepath.ToSlash(path)); fields.Index("note") >= 0 {
			t.Errorf("%s holds the dropped column", path)
		}
		return nil
	}))
}

// lateRow is the file that a slow writer is writing.
func lateRow(l *lakekit.Lake, s story) []byte {
	data, err := parquetkit.Encode(s.columns, "["+fmt.Sprintf(s.after, 4)+"]")
	l.Must(err)
	return data
}

// openInStagedFolder starts a file where the catalog points. It returns the call that finishes the file.
func openInStagedFolder(l *lakekit.Lake, s story, name string, written int) (finish func()) {
	path, data := filepath.Join(l.Entry().Storage.Location, name), lateRow(l, s)
	l.Must(os.MkdirAll(filepath.Dir(path), 0o777))
	file, err := os.Create(path)
	l.Must(err)
	_, err = file.Write(data[:written])
	l.Must(err)
	return func() {
		_, err := file.Write(data[written:])
		l.Must(err)
		l.Must(file.Close())
	}
}

const withLateRow = "[[1 1.125000 n1] [2 2.125000 n2] [3 3.125000 n3] [4 4.125000 n4]]"

func TestAccAFileThatIsOpenAtTheReturnArrives(t *testing.T) {
	for _, written := range []int{0, 4, 60} {
		l := onDisk(t)
		s := newStory(l, changes[0], shapes[0])
		var finish func()
		outcome, err := l.Process(func(c faults.Call) error {
			if c.Name == "UpdateTable" && c.After && l.Entry().Storage.Location != l.Location() {
				finish = openInStagedFolder(l, s, "late.parquet", written)
			}
			return nil
		}).Apply(t.Context(), s.to)
		l.Must(err)
		wantNote(t, outcome, "late.parquet")
		finish()
		l.WantSettled(s.to)
		if got, err := byPath(t, "pyarrow", l.Location(), ""); got != withLateRow {
			t.Fatalf("with %d bytes written, pyarrow read %s, %v", written, got, err)
		}
	}
}

func TestAnOpenFileArrivesOnceAfterAnyCrash(t *testing.T) {
	for n, done := 0, false; !done; n++ {
		l := onDisk(t)
		s := newStory(l, changes[0], shapes[0])
		switched(l, s.to)
		finish := openInStagedFolder(l, s, "late.parquet", 4)
		hook, crashed := faults.Crash(n, true)
		_, _ = l.Process(hook).Apply(t.Context(), s.to)
		done = !crashed()
		finish()
		l.Apply(s.to)
		l.WantRows(rows(s.after, 1, 2, 3, 4)...)
	}
}

func TestAJobThatHasNotCommittedKeepsItsFiles(t *testing.T) {
	l := onDisk(t)
	s := newStory(l, changes[0], shapes[0])
	switched(l, s.to)
	finish := openInStagedFolder(l, s, "_temporary/0/late.parquet", 4)
	_, err := l.Process(nil).Apply(t.Context(), s.to)
	if !slices.Equal(lakekit.Codes(err), []evolution.Code{evolution.WriterConflict}) || !strings.Contains(err.Error(), "_temporary/0/late.parquet") {
		t.Fatalf("got %v", err)
	}
	l.WantRows(rows(s.after, 1, 2, 3)...)
	finish()
	temporary := find(l, "late.parquet")[0].URL
	l.Must(os.Rename(temporary, strings.Replace(temporary, "_temporary/0/", "", 1)))
	l.Apply(s.to)
	l.WantRows(rows(s.after, 1, 2, 3, 4)...)
}

func TestAnUploadThatIsOpenAtTheReturnArrives(t *testing.T) {
	server := s3fake.Start(t)
	tools.CreateBucket(t, server.URL, "lake")
	client := tools.S3(server.URL)
	l := lakekit.On(t, store.NewS3(client, 4), memcatalog.New(), "s3://lake")
	s := newStory(l, changes[0], shapes[0])
	bucket, key := new("lake"), new(strings.TrimPrefix(switched(l, s.to), "s3://lake/")+"/late.parquet")
	upload, err := client.CreateMultipartUpload(t.Context(), &s3.CreateMultipartUploadInput{Bucket: bucket, Key: key})
	l.Must(err)
	l.Apply(s.to)
	part, err := client.UploadPart(t.Context(), &s3.UploadPartInput{Bucket: bucket, Key: key, UploadId: upload.UploadId,
		PartNumber: new(int32(1)), Body: strings.NewReader(string(lateRow(l, s)))})
	l.Must(err)
	_, err = client.CompleteMultipartUpload(t.Context(), &s3.CompleteMultipartUploadInput{Bucket: bucket, Key: key, UploadId: upload.UploadId,
		MultipartUpload: &types.CompletedMultipartUpload{Parts: []types.CompletedPart{{ETag: part.ETag, PartNumber: new(int32(1))}}}})
	l.Must(err)
	l.Apply(s.to)
	l.WantRows(rows(s.after, 1, 2, 3, 4)...)
}
