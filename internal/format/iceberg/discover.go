package iceberg

import (
	"context"
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/layout"
	"terraform.local/sneeze/internal/store"
)

var metadataName = regexp.MustCompile(`^(?:v(\d{1,9})|(\d{1,9})-[^.]+)(?:\.gz)?\.metadata\.json(?:\.gz)?$`)

// generation is the number in a metadata file's name, or -1.
func generation(path string) int {
	if m := metadataName.FindStringSubmatch(store.Base(path)); m != nil {
		n, _ := strconv.Atoi(m[1] + m[2]) // At most nine digits.
		return n
	}
	return -1
}

// committedByRename reports whether a metadata file is of the Hadoop catalog, which gives one its name as the commit.
// Every other catalog names a file first, so a writer that is killed can leave one that was never committed.
func committedByRename(path string) bool { return strings.HasPrefix(store.Base(path), "v") }

// discover finds the current metadata at a location with no catalog to ask, or nil if the location is free.
func (s *source) discover(ctx context.Context, location string) (*metadata, error) {
	if location == "" { // The catalog is to choose a free one.
		return nil, nil
	}
	left, err := s.readPointer(ctx, location)
	if err != nil {
		return nil, err
	}
	listing, err := s.listMetadata(ctx, location, left)
	if err != nil {
		return nil, err
	}
	if left == nil && len(listing) == 0 {
		return s.discoverConverted(ctx, location)
	}
	var m *metadata
	if left != nil {
		m, err = s.followPointer(ctx, left, listing)
	} else {
		m, err = s.followHint(ctx, location, listing)
	}
	if err != nil || len(listing) == 0 {
		return m, err
	}
	// A table that was dropped can leave higher numbers than those of one that was made in its place.
	latest := slices.MaxFunc(listing, func(a, b store.Object) int { return a.Modified.Compare(b.Modified) })
	if latest.URL == m.object.URL {
		return m, nil
	}
	other, err := s.metadata(ctx, latest.URL)
	if err != nil {
		return nil, err
	}
	if other.UUID != m.UUID && !left.ignores(other) {
		return nil, ambiguous(m.path, other.path)
	}
	return m, nil
}

// afterRemoval is what discover will find once an entry has been destroyed, as -replace does first. The entry may be zero.
func (s *source) afterRemoval(ctx context.Context, entry catalog.Table, location string) (*metadata, error) {
	if at, _ := store.Clean(entry.Storage.Location); at == "" || at != location {
		return s.discover(ctx, location)
	}
	m, err := s.load(ctx, entry)
	if errors.As(err, new(evolution.Refusals)) { // The destroy will leave no pointer.
		return s.discover(ctx, location)
	}
	return m, err
}

// discoverConverted is discover where metadata/ has nothing, as is so until the first commit after a conversion.
func (s *source) discoverConverted(ctx context.Context, location string) (*metadata, error) {
	folder := store.Join(location, conversionsFolder)
	listing, err := s.env.Store.List(ctx, folder)
	if err != nil {
		return nil, explain(folder, err)
	}
	listing = slices.DeleteFunc(listing, func(o store.Object) bool { return generation(o.URL) < 0 })
	if len(listing) == 0 {
		return nil, s.checkFree(ctx, location)
	}
	return s.newest(ctx, listing)
}

// followPointer starts from the file that was current at a destroy.
func (s *source) followPointer(ctx context.Context, p *pointer, listing []store.Object) (*metadata, error) {
	known, err := s.metadata(ctx, p.Metadata)
	if err != nil {
		return nil, err
	}
	for ; len(listing) > 0 && generation(listing[0].URL) > generation(p.Metadata); listing = listing[1:] {
		m, err := s.metadata(ctx, listing[0].URL)
		if err != nil {
			return nil, err
		}
		if !p.ignores(m) {
			return s.newestAfter(ctx, known, listing)
		}
	}
	return known, nil
}

// followHint starts from the file that version-hint.text names, and takes the highest number if there is no hint.
func (s *source) followHint(ctx context.Context, location string, listing []store.Object) (*metadata, error) {
	url := store.Join(location, "metadata", "version-hint.text")
	data, _, err := s.env.Store.Get(ctx, url, maxPointerBytes)
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return nil, explain(url, err)
	}
	hinted := hintedFiles(strings.TrimSpace(string(data)), listing)
	if len(hinted) != 1 {
		return s.newest(ctx, listing)
	}
	known, err := s.metadata(ctx, hinted[0])
	if err != nil {
		return nil, err
	}
	if committedByRename(known.path) || generation(listing[0].URL) > generation(known.path)+1 {
		return s.newestAfter(ctx, known, listing)
	}
	if listing[0].URL == known.path {
		return known, nil
	}
	next, err := s.metadata(ctx, listing[0].URL)
	if err != nil || next.committedBySneezeAfter(known) {
		return next, err
	}
	return known, nil
}

// committedBySneezeAfter reports whether sneeze, which keeps no version hint, has written to the table since a file.
func (m *metadata) committedBySneezeAfter(earlier *metadata) bool {
	return m.history.Commit != "" && m.history.Commit != earlier.history.Commit
}

// hintedFiles gives the files that a hint can mean. It holds a number, or a file's name with or without its ending.
func hintedFiles(hint string, listing []store.Object) (urls []string) {
	number, err := strconv.Atoi(hint)
	for _, o := range listing {
		name := store.Base(o.URL)
		if err == nil && generation(name) == number || name == hint || strings.HasPrefix(name, hint+".") {
			urls = append(urls, o.URL)
		}
	}
	return urls
}

// newestAfter gives the highest-numbered file, which is later than one that is known to have been committed. It refuses
// if that is the very next one and another program's, since nothing then shows whether its commit went through.
func (s *source) newestAfter(ctx context.Context, known *metadata, listing []store.Object) (*metadata, error) {
	m, err := s.newest(ctx, listing)
	if err != nil {
		return nil, err
	}
	if generation(m.path) == generation(known.path)+1 && !m.committedBySneezeAfter(known) && !committedByRename(m.path) {
		return nil, ambiguous(known.path, m.path)
	}
	return m, nil
}

func (s *source) newest(ctx context.Context, listing []store.Object) (*metadata, error) {
	if len(listing) > 1 && generation(listing[1].URL) == generation(listing[0].URL) {
		return nil, ambiguous(listing[0].URL, listing[1].URL)
	}
	return s.metadata(ctx, listing[0].URL)
}

func ambiguous(a, b string) error {
	return evolution.Refuse(evolution.UnsupportedTable, "location", "Either %s or %s could be the table's current metadata. "+
		"Register the right one with an Iceberg client and import the table, or move the wrong one away.", a, b).Err()
}

// checkFree refuses to put a table among other data, which Iceberg's removal of orphan files would delete.
func (s *source) checkFree(ctx context.Context, location string) error {
	listing, err := s.env.Store.List(ctx, location)
	for _, o := range listing {
		relative, _ := store.Rel(location, o.URL)
		if o.URL == pointerURL(location) {
			continue
		}
		if _, owned := layout.Owner(relative); owned || layout.Data(location, o) {
			return evolution.Refuse(evolution.FormatMismatch, "location", "%s holds files, such as %s, and no Iceberg metadata. "+
				"Declare the format that they have, which a later apply can convert, or choose an empty location.", location, relative).Err()
		}
	}
	return explain(location, err)
}

// checkDestination refuses a new location that holds anything but this table, or a copy of it.
func (s *source) checkDestination(ctx context.Context, m *metadata, location string) error {
	old, _ := locate(m.Location) // One that cannot be reached is not the new one.
	if old == location || location == "" {
		return nil
	}
	listing, err := s.listMetadata(ctx, location, nil)
	if err != nil {
		return err
	}
	if len(listing) == 0 {
		return s.checkFree(ctx, location)
	}
	there, err := s.metadata(ctx, listing[0].URL)
	if err != nil || there.UUID == m.UUID {
		return err
	}
	return evolution.Refuse(evolution.SharedFiles, "location", "%s holds another Iceberg table (see %s), and the removal of "+
		"orphan files from either would delete the other's. Choose an empty location.", location, there.path).Err()
}
