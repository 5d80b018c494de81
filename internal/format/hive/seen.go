package hive

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/footer"
	"terraform.local/sneeze/internal/store"
)

const (
	seenVersion = 1
	seenPeriods = 32
)

// seen lets a refresh skip footers. It cuts the files into periods by when they were written, so that new files
// spoil no period but the last, and it stays small however many there are.
type seen struct {
	Version  int                          `json:"version"`
	Target   string                       `json:"target"` // What the variants were told apart for.
	Variants map[string]evolution.Variant `json:"variants"`
	Periods  []period                     `json:"periods"`
}

type period struct {
	Until    int64             `json:"until"` // Inclusive, in Unix nanoseconds.
	Hash     string            `json:"hash"`  // Empty if one of its files could not be read.
	Examples map[string]string `json:"examples"`

	files []store.Object
}

// variants returns the kinds of file that a table has, what is wrong with any that cannot be read, and a new seen.
func (f *Format) variants(ctx context.Context, e *examiner, files []store.Object, before []byte) ([]evolution.Variant, evolution.Refusals, []byte, error) {
	next := seen{Version: seenVersion, Target: evolution.Digest([]any{e.target, e.location}), Variants: map[string]evolution.Variant{}}
	var old seen
	if json.Unmarshal(before, &old) != nil || old.Version != next.Version || old.Target != next.Target {
		old = seen{}
	}
	files = slices.SortedStableFunc(slices.Values(files), func(a, b store.Object) int { return a.Modified.Compare(b.Modified) })
	periods := old.match(files)
	verdicts, failures := make([]*verdict, len(periods)), make(problems, len(periods))
	err := f.env.Each(ctx, len(periods), func(ctx context.Context, i int) error {
		o := periods[i].files[0]
		if periods[i].Hash != "" {
			return nil
		}
		v, _, err := e.examine(ctx, footer.Whole(o), o.URL)
		if err != nil {
			return failures.note(i, o.URL, err)
		}
		verdicts[i] = v
		return nil
	})
	if err != nil {
		return nil, nil, nil, err
	}
	next.gather(periods, verdicts, old.Variants, len(files))
	data, err := json.Marshal(next)
	return next.list(), failures.report(), data, err
}

// match keeps the periods whose files are as they were, and gives every other file a period to itself, with no hash.
func (s seen) match(files []store.Object) (periods []period) {
	single := func(files []store.Object) {
		for i, o := range files {
			periods = append(periods, period{Until: o.Modified.UnixNano(), files: files[i : i+1]})
		}
	}
	for _, p := range s.Periods {
		n, _ := slices.BinarySearchFunc(files, p.Until+1, func(o store.Object, t int64) int { return cmp.Compare(o.Modified.UnixNano(), t) })
		if p.files, files = files[:n], files[n:]; n > 0 && p.Hash == fingerprint(p.files) {
			periods = append(periods, p)
		} else {
			single(p.files)
		}
	}
	single(files)
	return periods
}

// gather joins neighbouring periods until they are few.
func (s *seen) gather(periods []period, verdicts []*verdict, known map[string]evolution.Variant, files int) {
	joined, whole := period{Examples: map[string]string{}}, true
	for i, p := range periods {
		for key, example := range p.Examples {
			s.Variants[key] = known[key]
			keepFirst(joined.Examples, key, example)
		}
		if v := verdicts[i]; v != nil {
			s.Variants[v.key] = v.variant
			keepFirst(joined.Examples, v.key, p.files[0].URL)
		}
		whole = whole && (p.Hash != "" || verdicts[i] != nil)
		joined.Until, joined.files = p.Until, append(joined.files, p.files...)
		if i+1 < len(periods) && (len(joined.files) <= files/seenPeriods || periods[i+1].Until == p.Until) {
			continue
		}
		if whole {
			joined.Hash = fingerprint(joined.files)
		}
		s.Periods = append(s.Periods, joined)
		joined, whole = period{Examples: map[string]string{}}, true
	}
}

func (s *seen) list() (variants []evolution.Variant) {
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

func fingerprint(files []store.Object) string {
	h := sha256.New()
	for _, o := range files {
		_, _ = fmt.Fprintf(h, "%s\x00%s\x00", o.URL, o.Version)
	}
	return hex.EncodeToString(h.Sum(nil)[:16])
}
