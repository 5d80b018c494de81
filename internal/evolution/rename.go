package evolution

import (
	"fmt"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"terraform.local/sneeze/internal/schema"
)

// Rename gives a column or field a new name under the same parent.
type Rename struct {
	From  schema.Path `json:"from"`
	To    schema.Path `json:"to"`
	Files string      `json:"files,omitempty"` // A glob relative to the location; empty for every file.
}

// changesOnlyCase reports whether a rename is between two spellings of one name. Names match in any case, so such a
// rename moves no values, and is kept apart from the others.
func (r Rename) changesOnlyCase() bool {
	return len(r.From) > 0 && r.Files == "" && r.From.Equal(r.To) && r.From.Name() != r.To.Name()
}

// respelt gives the declared paths whose case a rename block changes.
func (s Spec) respelt() PathSet {
	paths, wide := PathSet{}, tableWide(s.Renames)
	for _, r := range s.Renames {
		if !r.changesOnlyCase() {
			continue
		}
		parent, _ := finalPath(r.To.Parent(), wide)
		if f, ok := slices.Concat(s.Columns, s.PartitionKeys).Find(parent.Child(r.To.Name())); ok && f.Name == r.To.Name() {
			paths.Add(parent.Child(f.Name))
		}
	}
	return paths
}

// keepsCase reports whether a format's own schema keeps the case of names. The catalog does not.
func keepsCase(format string) bool { return format != "parquet" }

// resolveRenames spells both parents of every rename by their final names, and follows chains to their end, so that
// the blocks of earlier changes can stay.
func resolveRenames(given []Rename, refusals *Refusals) []Rename {
	var resolved []Rename
	wide := tableWide(given)
	for _, r := range given {
		if len(r.From) == 0 || len(r.To) == 0 || r.changesOnlyCase() {
			continue
		}
		to, ok := finalPath(r.To, wide)
		parent, _ := finalPath(r.From.Parent(), wide)
		switch {
		case !ok || r.From.Equal(r.To):
			refusals.Add(RenameConflict, "rename", "The rename of %s to %s leads back to where it starts (names match "+
				"without regard to case). Remove the block that no longer applies.", r.From, r.To)
		case !parent.Equal(to.Parent()):
			refusals.Add(RenameConflict, "rename", "%s and %s have different parents. A rename changes the last name "+
				"of a path, and cannot move a field.", r.From, r.To)
		case !doublestar.ValidatePattern(r.Files):
			refusals.Add(InvalidSetting, "rename", "%q is not a valid glob. Close its brackets and braces.", r.Files)
		default:
			resolved = append(resolved, Rename{From: parent.Child(r.From.Name()), To: to, Files: r.Files})
		}
	}
	for i, r := range resolved {
		for _, o := range resolved[:i] {
			if o.From.Equal(r.From) && !o.To.Equal(r.To) && (o.Files == r.Files || o.Files == "" || r.Files == "") {
				refusals.Add(RenameConflict, "rename", "%s is renamed to both %s and %s. Keep one block, or give each "+
					"its own files.", r.From, o.To, r.To)
			}
		}
	}
	return resolved
}

// tableWide picks the renames of every file, each from a path whose parent has its final name.
func tableWide(given []Rename) []Rename {
	wide := slices.DeleteFunc(slices.Clone(given), func(r Rename) bool {
		return r.Files != "" || len(r.From) == 0 || len(r.To) == 0 || r.changesOnlyCase()
	})
	slices.SortStableFunc(wide, func(a, b Rename) int { return len(a.From) - len(b.From) })
	for i, r := range wide {
		parent, _ := finalPath(r.From.Parent(), wide[:i])
		wide[i].From = parent.Child(r.From.Name())
	}
	return wide
}

// finalPath renames each name of a path, from the outside in, until no rename is left. It is not ok if they form a circle.
func finalPath(p schema.Path, wide []Rename) (final schema.Path, ok bool) {
	for _, name := range p {
		for steps := 0; ; steps++ {
			i := slices.IndexFunc(wide, func(r Rename) bool { return r.From.Equal(final.Child(name)) })
			if i < 0 {
				break
			} else if steps == len(wide) {
				return p, false
			}
			name = wide[i].To.Name()
		}
		final = final.Child(name)
	}
	return final, true
}

// Globs lists the globs that some rename is limited to.
func (t *Target) Globs() []string {
	var globs []string
	for _, r := range t.Renames {
		if r.Files != "" && !slices.Contains(globs, r.Files) {
			globs = append(globs, r.Files)
		}
	}
	return globs
}

// Matching returns the globs that match a file, or a folder that it is in.
func Matching(globs []string, relative string) []string {
	var matched []string
	relative = strings.TrimPrefix(relative, "/")
	for _, glob := range globs {
		pattern := strings.Trim(strings.TrimPrefix(glob, "./"), "/")
		if doublestar.MatchUnvalidated(pattern, relative) || doublestar.MatchUnvalidated(pattern+"/**", relative) {
			matched = append(matched, glob)
		}
	}
	return matched
}

func (r Rename) limit() string {
	if r.Files == "" {
		return ""
	}
	return fmt.Sprintf(" in %q", r.Files)
}
