package engine

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sort"

	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
)

const (
	cacheVersion = 5
	cachePeriods = 32
)

// footerCache lets a refresh skip footers. It cuts the files into periods by when they were written, so that new files
// spoil no period but the last, and it stays small however many there are.
type footerCache struct {
	Version  int                          `json:"version"`
	Target   string                       `json:"target"` // What the variants were told apart for.
	Variants map[string]evolution.Variant `json:"variants"`
	Periods  []period                     `json:"periods"`
}

type period struct {
	// Until, in Unix nanoseconds, and Last are the time and the URL of its last file.
	Until    int64             `json:"until"`
	Last     string            `json:"last"`
	Hash     string            `json:"hash"` // Empty if one of its files could not be read.
	Examples map[string]string `json:"examples"`

	files []listedFile
}

// listedFile is a file as its table lists it. Opening the file does not change that.
type listedFile struct {
	store.Object
	file *table.File
}

// compare orders files by time, and then by URL.
func (f listedFile) compare(modified int64, url string) int {
	return cmp.Or(cmp.Compare(f.Modified.UnixNano(), modified), cmp.Compare(f.URL, url))
}

// variants sets the kinds of file that a table has, what is wrong with any that cannot be read, and a new cache.
// It passes over archived files, which engines skip and of which nothing can be learnt.
func (e Engine) variants(ctx context.Context, examiner table.Examiner, basis string, files []*table.File, snapshot *table.Snapshot, before []byte) error {
	next := footerCache{Version: cacheVersion, Target: basis, Variants: map[string]evolution.Variant{}}
	var old footerCache
	if json.Unmarshal(before, &old) != nil || old.Version != next.Version || old.Target != next.Target {
		old = footerCache{}
	}
	var listed []listedFile
	for _, f := range files {
		if !f.Archived {
			listed = append(listed, listedFile{Object: f.Object, file: f})
		}
	}
	slices.SortStableFunc(listed, func(a, b listedFile) int { return a.compare(b.Modified.UnixNano(), b.URL) })
	periods := old.match(listed)
	works, problems := make([]*table.Work, len(periods)), make(table.Problems, len(periods))
	err := e.EachRequest(ctx, len(periods), func(ctx context.Context, i int) (err error) {
		if periods[i].Hash != "" {
			return nil
		}
		f := periods[i].files[0].file
		works[i], err = examiner.Examine(ctx, f)
		if errors.Is(err, store.ErrArchived) {
			return nil
		}
		return ignoringMoved(problems.Note(i, f, err))
	})
	if err != nil {
		return err
	}
	next.gather(periods, works, old.Variants, len(listed))
	snapshot.Observed.Files = append(snapshot.Observed.Files, next.list()...)
	snapshot.Observed.FileProblems = append(snapshot.Observed.FileProblems, problems.Report()...)
	snapshot.FooterCache, err = json.Marshal(next)
	return err
}

// match keeps the periods whose files are as they were, and gives every other file a period to itself, with no hash.
func (s footerCache) match(files []listedFile) (periods []period) {
	single := func(files []listedFile) {
		for i, o := range files {
			periods = append(periods, period{Until: o.Modified.UnixNano(), Last: o.URL, files: files[i : i+1]})
		}
	}
	for _, p := range s.Periods {
		n := sort.Search(len(files), func(i int) bool { return files[i].compare(p.Until, p.Last) > 0 })
		p.files, files = files[:n], files[n:]
		if n > 0 && p.Hash == fingerprint(p.files) {
			periods = append(periods, p)
		} else {
			single(p.files)
		}
	}
	single(files)
	return periods
}

// gather joins neighbouring periods until they are few.
func (s *footerCache) gather(periods []period, works []*table.Work, known map[string]evolution.Variant, files int) {
	joined, whole := period{Examples: map[string]string{}}, true
	for i, p := range periods {
		for key, example := range p.Examples {
			s.Variants[key] = known[key]
			keepFirst(joined.Examples, key, example)
		}
		if v := works[i]; v != nil && v.Key != "" {
			s.Variants[v.Key] = v.Variant
			keepFirst(joined.Examples, v.Key, p.files[0].URL)
		}
		whole = whole && (p.Hash != "" || works[i] != nil)
		joined.Until, joined.Last = p.Until, p.Last
		joined.files = append(joined.files, p.files...)
		if i+1 < len(periods) && len(joined.files) <= files/cachePeriods {
			continue
		}
		if whole {
			joined.Hash = fingerprint(joined.files)
		}
		s.Periods = append(s.Periods, joined)
		joined, whole = period{Examples: map[string]string{}}, true
	}
}

func (s *footerCache) list() (variants []evolution.Variant) {
	examples := map[string]string{}
	for _, p := range s.Periods {
		for key, example := range p.Examples {
			keepFirst(examples, key, example)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(examples)) {
		v := s.Variants[key]
		v.Example = examples[key]
		variants = append(variants, v)
	}
	return variants
}

func keepFirst(examples map[string]string, key, url string) {
	if old, ok := examples[key]; !ok || url < old {
		examples[key] = url
	}
}

func fingerprint(files []listedFile) string {
	h := sha256.New()
	for _, o := range files {
		_, _ = fmt.Fprintf(h, "%s\x00%s\x00%d\x00", o.URL, o.Version, o.Size)
	}
	return hex.EncodeToString(h.Sum(nil)[:16])
}
