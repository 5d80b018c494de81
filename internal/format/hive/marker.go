package hive

import (
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"terraform.local/sneeze/internal/store"
)

// A marker is a file that is named like the data files beside it and is not Parquet. Readers that list folders
// themselves fail on it, where they would otherwise mix old files with new ones, or count staged files as well.
const (
	markerInfix = "-sneeze-migrating-"
	markerText  = "This is not a data file. sneeze is changing the files of this table, and a reader that lists them now " +
		"would get wrong results. The apply removes this file when it ends. If it has stopped, apply again.\n"
	// markerFolder holds the markers of a work folder, where no reader that follows the catalog is sent.
	markerFolder = "markers"
)

var markerName = regexp.MustCompile(markerInfix + `(\d{8}T\d{6}Z-[0-9a-f]{16})(\.[^/]*)?$`)

// markerOwner returns the migration that a marker belongs to, and nothing for any other file.
func markerOwner(url string) (id string) {
	if !strings.Contains(url, markerInfix) { // Most files need no regular expression.
		return ""
	}
	if match := markerName.FindStringSubmatch(url); match != nil {
		return match[1]
	}
	return ""
}

// markersFor names one marker for each folder of the files. It has the start and the extensions of the first file's
// name, so that a pattern which finds the files finds it too.
func (m *migration) markersFor(files []string) []string {
	first := map[string]string{}
	for _, url := range files {
		if name, ok := first[store.Dir(url)]; !ok || store.Base(url) < name {
			first[store.Dir(url)] = store.Base(url)
		}
	}
	var urls []string
	for _, folder := range slices.Sorted(maps.Keys(first)) {
		stem, _, _ := strings.Cut(first[folder], ".")
		extensions := []rune(first[folder][len(stem):])
		if len(extensions) > 32 {
			extensions = append([]rune{'.'}, extensions[len(extensions)-32:]...)
		}
		urls = append(urls, store.Join(folder, fmt.Sprintf("%.16s%s%s%s", stem, markerInfix, m.ref.ID, string(extensions))))
	}
	return urls
}

// markMixedFolders is called before the first of these files is replaced or removed. Where the catalog still sends
// readers, the marker is empty: query engines skip an empty file, and most readers by path fail on it.
func (m *migration) markMixedFolders(ctx context.Context, files []string, listing []store.Object) error {
	placed, err := m.putMarkers(ctx, m.markersFor(files), listing, func(url string) string {
		if m.staged.Switched.covers(url) {
			return markerText
		}
		return ""
	})
	m.markers = append(m.markers, placed...)
	return err
}

// unmarkFolders removes the markers from the table's own folders. A creation also removes those of the attempts that it
// has taken the place of, whose files it has finished.
func (m *migration) unmarkFolders(ctx context.Context, listing []store.Object) error {
	var markers []store.Object
	for _, o := range listing {
		owner := markerOwner(o.URL)
		ours := owner == m.ref.ID || !m.entry.exists() && belongs(owner, m.spec.ID)
		if _, inWork := workFolderOf(o.URL); ours && inWork == "" {
			markers = append(markers, o)
		}
	}
	for _, o := range m.markers {
		if _, listed := store.Find(listing, o.URL); !listed {
			markers = append(markers, o)
		}
	}
	m.markers = nil
	return m.deleteAll(ctx, markers)
}

// markCopies is called before the rows of these files in work folders exist twice. A work folder outside the table
// needs no marker, since no pattern for the table's files reaches it.
func (m *migration) markCopies(ctx context.Context, files []string, listing []store.Object) error {
	var mirrored []string
	for _, url := range files {
		if folder, _ := workFolderOf(url); m.locations.roots.covers(folder) {
			mirrored = append(mirrored, store.Join(folder, markerFolder)+stagedName.ReplaceAllString(url[len(folder):], ".staged"))
		}
	}
	_, err := m.putMarkers(ctx, m.markersFor(mirrored), listing, func(string) string { return markerText })
	return err
}

// putMarkers writes those that the listing lacks, and returns them. After an error some may have been written.
func (m *migration) putMarkers(ctx context.Context, urls []string, listing []store.Object, text func(url string) string) ([]store.Object, error) {
	urls = slices.DeleteFunc(urls, func(url string) bool {
		_, there := store.Find(listing, url)
		return there
	})
	placed := make([]store.Object, len(urls))
	err := m.env.EachRequest(ctx, len(urls), func(ctx context.Context, i int) (err error) {
		to := store.Target{URL: urls[i]}
		placed[i], err = store.PutOnce(ctx, m.env.Store, to, []byte(text(urls[i])))
		return err
	})
	if err != nil {
		return nil, err
	}
	return placed, nil
}
