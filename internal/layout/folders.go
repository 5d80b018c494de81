package layout

import (
	"iter"

	"terraform.local/sneeze/internal/store"
)

// Folders is a set of folders that can be asked about what lies in them.
type Folders map[string]bool

// Above yields the folders of the set that are url or hold it, innermost first.
func (s Folders) Above(url string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for last := ""; url != last && len(s) > 0; last, url = url, store.Dir(url) {
			if s[url] && !yield(url) {
				return
			}
		}
	}
}

// Covers reports whether url is one of the folders or lies in one.
func (s Folders) Covers(url string) bool {
	for folder := range s.Above(url) {
		return store.Within(url, folder)
	}
	return false
}

// Overlaps reports whether a folder of either set is one of the other's or lies in one.
func (s Folders) Overlaps(other Folders) bool {
	return s.coversAny(other) || other.coversAny(s)
}

func (s Folders) coversAny(other Folders) bool {
	for folder := range other {
		if s.Covers(folder) {
			return true
		}
	}
	return false
}
