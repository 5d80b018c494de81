package layout

import (
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"terraform.local/sneeze/internal/store"
)

// AsideFolder holds the files that a migration has taken out of a table. No projection reaches it.
const AsideFolder = "_sneeze_aside"

// Projection is the folders that Athena computes from a table's parameters, instead of asking for partitions.
// A nil one projects nothing. It is safe for concurrent use.
type Projection struct {
	// Template is empty if the folders are the key=value ones under the table's location.
	Template string
	// Prefix is the template's folder before its first variable.
	Prefix string

	keys    map[string]projectedKey // By lower-case name.
	pattern *regexp.Regexp          // Matches a folder of the template and its slash, whatever the ranges.
	inRange sync.Map                // From the folder of a file to a bool.
}

var (
	variablePattern = regexp.MustCompile(`\$\{([^}]*)\}`)
	// notProjected is what a variable of any text must not stand for: a way out of the folder, or a folder of scratch files.
	notProjected = regexp.MustCompile(`/(\.\.?|\.(spark|hive)-staging[^/]*|_temporary|` + AsideFolder + `)/`)
)

// NewProjection takes a clean template, the table's partition keys, and a way to read its parameters.
func NewProjection(template string, keys []string, parameter func(string) string, now func() time.Time) (*Projection, error) {
	p := &Projection{Template: template, Prefix: template, keys: map[string]projectedKey{}}
	for _, variable := range variablePattern.FindAllStringSubmatch(template, -1) {
		keys = append(keys, variable[1])
	}
	for _, name := range keys {
		key, err := newProjectedKey(func(setting string) string {
			return strings.TrimSpace(parameter("projection." + name + "." + setting))
		}, now)
		if err != nil {
			return nil, err
		}
		p.keys[strings.ToLower(name)] = key
	}
	pattern, end := "^", 0
	for i, at := range variablePattern.FindAllStringSubmatchIndex(template, -1) {
		if i == 0 {
			p.Prefix = store.Dir(template[:at[0]] + "x")
		}
		pattern += regexp.QuoteMeta(template[end:at[0]]) + p.key(template[at[2]:at[3]]).pattern
		end = at[1]
	}
	var err error
	p.pattern, err = regexp.Compile(pattern + regexp.QuoteMeta(template[end:]) + "/")
	return p, err
}

func (p *Projection) key(name string) projectedKey { return p.keys[strings.ToLower(name)] }

// HasTemplate reports whether a template says where the folders are.
func (p *Projection) HasTemplate() bool { return p != nil && p.Template != "" }

// Equal reports whether two projections give the same folders.
func (p *Projection) Equal(other *Projection) bool {
	if p == nil || other == nil {
		return p == other
	}
	return p.pattern.String() == other.pattern.String() &&
		maps.EqualFunc(p.keys, other.keys, func(a, b projectedKey) bool { return a.limits == b.limits })
}

// Matches reports whether an object is a data file in a folder that has the form of the template, in range or not.
func (p *Projection) Matches(o store.Object) bool {
	if !p.HasTemplate() {
		return false
	}
	folder := p.pattern.FindString(o.URL)
	return folder != "" && !notProjected.MatchString(folder[len(p.Prefix):]) && Data(folder[:len(folder)-1], o)
}

// Reads reports whether an object is a data file in a folder that the template gives for values in range.
func (p *Projection) Reads(o store.Object) bool {
	if !p.Matches(o) {
		return false
	}
	folder := store.Dir(o.URL)
	inRange, known := p.inRange.Load(folder)
	if !known {
		inRange = len(p.Values(folder)) > 0
		p.inRange.Store(folder, inRange)
	}
	return inRange == true
}

// Excludes reports whether a key=value folder in a file's relative path has a value that is out of range.
func (p *Projection) Excludes(relative string) bool {
	return p != nil && slices.ContainsFunc(Pairs(relative), func(pair Pair) bool {
		key := p.key(pair.Key)
		return key.form != nil && key.form.MatchString(pair.Value) && !key.inRange(pair.Value)
	})
}
