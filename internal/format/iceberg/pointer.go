package iceberg

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/store"
)

const (
	pointerFile    = "sneeze-pointer.json"
	pointerVersion = 1
	// maxPointerBytes bounds a pointer and a version hint.
	maxPointerBytes = 1 << 20
	// maxRivals bounds the metadata files that a destroy reads in search of other tables.
	maxRivals = 8
)

// pointer is what a destroy leaves in <location>/metadata. Only the catalog knew which metadata file was current.
type pointer struct {
	Version  int    `json:"version"`
	Metadata string `json:"metadata"` // The current file, as the catalog spelt it.
	// Ignored are the URLs of the other metadata files that were there, with the same or a higher number.
	Ignored []string `json:"ignored,omitempty"`
	// Others are the UUIDs of other tables that had metadata there, as one has that took the name of a renamed table.
	Others []string `json:"others,omitempty"`
}

func pointerURL(location string) string { return store.Join(location, "metadata", pointerFile) }

// PrepareRemoval implements table.RemovalPreparer. After an error the entry must stay, and calling again is safe.
func (f *Format) PrepareRemoval(ctx context.Context, entry catalog.Table) error {
	live := f.live()
	current, err := live.load(ctx, entry)
	if errors.As(err, new(evolution.Refusals)) {
		return nil // A table that cannot be read can still be removed from the catalog.
	}
	if err != nil {
		return err
	}
	location, err := locate(current.Location)
	if err != nil {
		return nil // No table can be created at a location that sneeze cannot reach.
	}
	p := pointer{Version: pointerVersion, Metadata: current.path}
	listing, err := live.listMetadata(ctx, location, &p)
	if err != nil {
		return err
	}
	for _, o := range listing {
		if o.URL != current.object.URL && generation(o.URL) >= generation(current.path) {
			p.Ignored = append(p.Ignored, o.URL)
		}
	}
	if p.Others, err = live.otherTables(ctx, current, listing); err != nil {
		return err
	}
	to := target(pointerURL(location), &current.object)
	old, err := f.env.Store.Stat(ctx, to.URL)
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return explain(to.URL, err)
	}
	to.Replace = old.Version
	if _, err := store.PutOnce(ctx, f.env.Store, to, encode(p)); err != nil {
		return explain(to.URL, fmt.Errorf("recording the current metadata of %s: %w", entry.ID, err))
	}
	return nil
}

// otherTables reads the files that one table's commits do not account for: those whose number is too high, or not theirs alone.
func (s *source) otherTables(ctx context.Context, current *metadata, listing []store.Object) (uuids []string, err error) {
	count := map[int]int{}
	for _, o := range listing {
		count[generation(o.URL)]++
	}
	rivals := slices.DeleteFunc(slices.Clone(listing), func(o store.Object) bool {
		n := generation(o.URL)
		return o.URL == current.object.URL || n <= generation(current.path) && count[n] == 1
	})
	for _, o := range rivals[:min(len(rivals), maxRivals)] {
		m, err := s.metadata(ctx, o.URL)
		if unlessUnreadable(err) != nil {
			return nil, err
		}
		if err == nil && m.UUID != current.UUID && !slices.Contains(uuids, m.UUID) {
			uuids = append(uuids, m.UUID)
		}
	}
	return uuids, nil
}

// ignores reports whether metadata is that of another table which the destroy saw. The pointer may be nil.
func (p *pointer) ignores(m *metadata) bool { return p != nil && slices.Contains(p.Others, m.UUID) }

// readPointer gives nil if no destroy has left one, or if the file that it names has gone since.
func (s *source) readPointer(ctx context.Context, location string) (*pointer, error) {
	url := pointerURL(location)
	data, _, err := s.env.Store.Get(ctx, url, maxPointerBytes)
	if errors.Is(err, store.ErrNotFound) {
		return nil, nil
	}
	if err != nil {
		return nil, explain(url, err)
	}
	var p pointer
	if json.Unmarshal(data, &p) != nil || p.Version != pointerVersion || p.Metadata == "" {
		return nil, evolution.Refuse(evolution.UnsupportedTable, "location", "%s is damaged, or from a newer release of sneeze. "+
			"Upgrade the provider; or register the table with an Iceberg client, and import it.", url).Err()
	}
	current, err := locate(p.Metadata)
	if err != nil {
		return nil, err
	}
	_, err = s.env.Store.Stat(ctx, current)
	if errors.Is(err, store.ErrNotFound) {
		return nil, nil
	}
	return &p, explain(current, err)
}

// listMetadata lists the numbered metadata files of a location, highest first. A pointer adds the folder of the file
// that it names, and takes away those that it ignores.
func (s *source) listMetadata(ctx context.Context, location string, p *pointer) ([]store.Object, error) {
	folders, ignored := []string{store.Join(location, "metadata")}, []string(nil)
	if p != nil {
		current, err := locate(p.Metadata)
		if err != nil {
			return nil, err
		}
		folders, ignored = slices.Compact(append(folders, store.Dir(current))), p.Ignored
	}
	var found []store.Object
	for _, folder := range folders {
		listing, err := s.env.Store.List(ctx, folder)
		if err != nil {
			return nil, explain(folder, err)
		}
		found = append(found, slices.DeleteFunc(listing, func(o store.Object) bool {
			return store.Dir(o.URL) != folder || generation(o.URL) < 0 || slices.Contains(ignored, o.URL)
		})...)
	}
	slices.SortStableFunc(found, func(a, b store.Object) int { return generation(b.URL) - generation(a.URL) })
	return found, nil
}
