package hive_test

import (
	"fmt"
	"math/rand/v2"
	"strings"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/testkit/lakekit"
)

// writers are the other programs that use the table. A job first decides where to write, and writes some time later.
type writers struct {
	*lakekit.Lake
	story
	random    *rand.Rand
	lastID    int
	names     int
	compacted bool
	pending   []func()
}

func newWriters(l *lakekit.Lake, s story, random *rand.Rand) *writers {
	return &writers{Lake: l, story: s, random: random, lastID: 3}
}

// act starts a job, or takes one a step further.
func (w *writers) act() {
	switch n := w.random.IntN(10); {
	case len(w.pending) > 0 && n < 5:
		w.step()
	case n == 5 && w.shape.name != "projected" && w.keys != "":
		w.addPartition()
	case n >= 8 && !w.compacted:
		w.compacted = true
		w.compact(w.folder())
	default:
		folder := w.folder()
		w.pending = append(w.pending, func() { w.append(folder) })
	}
}

func (w *writers) step() {
	next := w.pending[0]
	w.pending = w.pending[1:]
	next()
}

// drain ends every job that has begun, as reader_grace gives them time to.
func (w *writers) drain() {
	for len(w.pending) > 0 {
		w.step()
	}
}

// folder is chosen by path half of the time, and otherwise through the catalog.
func (w *writers) folder() string {
	if folders := w.Folders(); w.random.IntN(2) == 0 && len(folders) > 0 {
		folder := strings.TrimSuffix(folders[w.random.IntN(len(folders))].Location, "/")
		if w.shape.name == "projected" {
			folder += fmt.Sprintf("/%d", 1+w.random.IntN(3))
		}
		return folder
	}
	return store.Join(w.Root, w.folders[w.random.IntN(len(w.folders))])
}

func (w *writers) append(folder string) {
	w.lastID++
	w.write(folder, w.lastID)
}

// write uses the old schema or the new one.
func (w *writers) write(folder string, ids ...int) {
	columns, format := oldColumns, oldRow
	if w.after != "" && w.random.IntN(2) == 0 {
		columns, format = w.columns, w.after
	}
	w.names++
	w.Put(fmt.Sprintf("%s/late-%d.parquet", folder, w.names), columns, "["+strings.Join(rows(format, ids...), ",")+"]")
}

func (w *writers) addPartition() {
	value := fmt.Sprint(100 + w.lastID)
	storage := w.Entry().Storage
	storage.Location += "/dt=" + value
	w.append(storage.Location)
	w.pending = append(w.pending, func() {
		w.Must(w.Catalog.CreatePartitions(w.T.Context(), w.ID, []catalog.Partition{{Values: []string{value}, Storage: storage}}))
	})
}

// compact merges a folder's files into one, and later deletes them by name.
func (w *writers) compact(folder string) {
	files := w.Files(folder)
	var ids []int
	for _, o := range files {
		if _, err := w.Store.Stat(w.T.Context(), o.URL); err != nil || isMarker(o.URL) {
			return // The job fails as it reads.
		}
		ids = append(ids, idsIn(w.Lake, o.URL)...)
	}
	if len(ids) == 0 {
		return
	}
	w.write(folder, ids...)
	w.pending = append(w.pending, func() {
		for _, o := range files {
			if now, err := w.Store.Stat(w.T.Context(), o.URL); err == nil {
				w.Must(w.Store.Delete(w.T.Context(), now))
			}
		}
	})
}

func idsIn(l *lakekit.Lake, url string) (ids []int) {
	_, rows := l.Decode(url)
	for _, row := range rows {
		id, _ := row["id"].(int64)
		ids = append(ids, int(id))
	}
	return ids
}
