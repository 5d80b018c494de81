package evolution

import (
	"maps"
	"slices"
	"strings"

	"terraform.local/sneeze/internal/schema"
)

// PathSet holds paths without regard to case.
type PathSet map[string]bool

// SetOf returns a set that can be added to.
func SetOf(paths ...schema.Path) PathSet {
	s := PathSet{}
	for _, p := range paths {
		s.Add(p)
	}
	return s
}

// Add puts a path in the set.
func (s PathSet) Add(p schema.Path) { s[keyOf(p)] = true }

// Paths lists the set in order, in lower case.
func (s PathSet) Paths() (paths []schema.Path) {
	for _, key := range slices.Sorted(maps.Keys(s)) {
		if p, err := schema.ParsePath(key); err == nil {
			paths = append(paths, p)
		}
	}
	return paths
}

// Has reports whether that very path is in the set.
func (s PathSet) Has(p schema.Path) bool { return len(s) > 0 && s[keyOf(p)] }

// Covers reports whether the path, or one that it lies inside, is in the set.
func (s PathSet) Covers(p schema.Path) bool {
	for ; len(p) > 0; p = p.Parent() {
		if s.Has(p) {
			return true
		}
	}
	return false
}

// Touches reports whether the set covers the path, or holds something inside it.
func (s PathSet) Touches(p schema.Path) bool {
	prefix := keyOf(p) + "."
	for key := range s {
		if strings.HasPrefix(key, prefix) {
			return true
		}
	}
	return s.Covers(p)
}

func keyOf(p schema.Path) string { return fold(p.String()) }

func fold(name string) string { return strings.ToLower(name) }
