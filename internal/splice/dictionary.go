package splice

import (
	"context"
	"math"
	"sync"
	"sync/atomic"

	"terraform.local/sneeze/internal/convert"
	"terraform.local/sneeze/internal/schema"
	"terraform.local/sneeze/internal/splice/page"
)

// refused is the place of a dictionary entry that did not convert. That matters only if a row uses it.
const refused = math.MaxUint32

// dictionary is a chunk's dictionary, cast once for all of its pages.
type dictionary struct {
	ready  chan struct{} // Closed once the rest is set.
	err    error
	memory share

	users   sync.WaitGroup // The chunk's tasks.
	retired chan struct{}  // Closed once they have ended, and only bounds is left.
	bounds  page.Bounds

	places   []uint32 // Where each old entry is in values.
	failures map[uint32]convert.Failure
	values   convert.Values
	used     []atomic.Bool // One for each of values, so that statistics describe only what rows hold.
}

func newDictionary(ctx context.Context, h page.Header, to *page.Column) (*dictionary, error) {
	perEntry := 32
	if to.Physical == page.ByteArray || to.Physical == page.FixedByteArray && to.Type.Kind != schema.Decimal {
		perEntry = 160 // Its text, a slice, and a place in the map that finds equal ones.
	}
	memory, err := dictionaryMemory.take(ctx, 3*h.Size+perEntry*h.Entries)
	return &dictionary{ready: make(chan struct{}), retired: make(chan struct{}), memory: memory}, err
}

// retire frees the dictionary as soon as it can, since the sink may be slow to reach its chunk.
func (d *dictionary) retire() {
	d.users.Wait()
	d.bound()
	d.places, d.failures, d.values, d.used = nil, nil, convert.Values{}, nil
	d.memory.release()
	close(d.retired)
}

// load casts the entries, in batches. Equal strings are merged, because Arrow's readers shift the indices of a
// dictionary that repeats one.
func (d *dictionary) load(w *worker, entries int) error {
	known, size := map[string]uint32{}, uint32(0)
	d.places, d.failures = make([]uint32, entries), map[uint32]convert.Failure{}
	for start := 0; start < entries; start += batchSize {
		places := d.places[start:min(start+batchSize, entries)]
		if err := w.decoder.Values(len(places), &w.in); err != nil {
			return err
		}
		for _, f := range w.caster.Cast(w.in, &w.cast) {
			places[f.Index], d.failures[uint32(start+f.Index)] = refused, f
		}
		w.indices = w.indices[:0]
		for i := range places {
			if places[i] == refused {
				continue
			}
			if places[i] = size; len(w.cast.Bytes) > 0 {
				places[i] = intern(known, w.cast.Bytes[i], size)
			}
			if places[i] == size {
				w.indices, size = append(w.indices, uint32(i)), size+1
			}
		}
		page.Pick(w.cast, w.indices, &w.cast)
		page.Keep(&d.values, w.cast, entries)
	}
	d.used = make([]atomic.Bool, size)
	return nil
}

func intern(known map[string]uint32, value []byte, next uint32) uint32 {
	if place, ok := known[string(value)]; ok {
		return place
	}
	known[string(value)] = next
	return next
}

// translate turns old indices into new ones, in place, and leaves out those of entries that did not convert.
func (d *dictionary) translate(indices []uint32) (kept []uint32, failures []convert.Failure, err error) {
	kept = indices[:0]
	for i, old := range indices {
		if int(old) >= len(d.places) {
			return nil, nil, unreadable("a page refers to an entry that its dictionary lacks")
		}
		place := d.places[old]
		if place == refused {
			failure := d.failures[old]
			failure.Index = i
			failures = append(failures, failure)
			continue
		}
		if !d.used[place].Load() {
			d.used[place].Store(true)
		}
		kept = append(kept, place)
	}
	return kept, failures, nil
}

// bound takes the entries that rows use into bounds.
func (d *dictionary) bound() {
	var batch convert.Values
	places := make([]uint32, 0, batchSize)
	for i := range d.used {
		if d.used[i].Load() {
			places = append(places, uint32(i))
		}
		if len(places) == batchSize || i == len(d.used)-1 {
			page.Pick(d.values, places, &batch)
			d.bounds.Add(batch)
			places = places[:0]
		}
	}
}
