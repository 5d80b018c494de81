package layout

import (
	"maps"
	"strings"
	"time"

	"terraform.local/sneeze/internal/schema"
)

// Values gives each way in which values in range make the template a start of a folder, by lower-case key. Two variables
// may have nothing between them, so there can be several. It stops at the second.
func (p *Projection) Values(folder string) []map[string]string {
	variables := variablePattern.FindAllStringSubmatchIndex(p.Template, -1)
	var found []map[string]string
	deadEnds := map[[2]int]bool{}
	var split func(rest string, i, end int, values map[string]string)
	split = func(rest string, i, end int, values map[string]string) {
		if i == len(variables) {
			if strings.HasPrefix(rest, p.Template[end:]+"/") {
				found = append(found, maps.Clone(values))
			}
			return
		}
		at, place, before := variables[i], [2]int{i, len(rest)}, len(found)
		name := strings.ToLower(p.Template[at[2]:at[3]])
		key := p.key(name)
		rest, ok := strings.CutPrefix(rest, p.Template[end:at[0]])
		for n := 0; ok && !deadEnds[place] && n < len(rest) && len(found) < 2; n++ {
			if key.form.MatchString(rest[:n]) && key.inRange(rest[:n]) {
				values[name] = rest[:n]
				split(rest[n:], i+1, at[1], values)
			}
		}
		deadEnds[place] = len(found) == before
	}
	split(folder+"/", 0, 0, map[string]string{})
	return found
}

// HiveValue turns a key's value, as a folder spells it, into the text that a partition would have. They differ for a
// date or a timestamp, which the projection spells in a format of its own.
func (p *Projection) HiveValue(key schema.Field, value string) string {
	format, ok := newDateFormat(p.key(key.Name).dateFormat)
	if !ok || key.Type.Kind != schema.Date && key.Type.Kind != schema.Timestamp {
		return value
	}
	date, err := format.parse(value)
	switch {
	case err != nil:
		return value
	case key.Type.Kind == schema.Date:
		return date.Format(time.DateOnly)
	}
	return date.Format(time.DateTime)
}
