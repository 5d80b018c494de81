package delta

import (
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"terraform.local/sneeze/internal/schema"
)

const (
	constraintPrefix     = "delta.constraints."
	statsColumnsProperty = "delta.dataSkippingStatsColumns"
	generationKey        = "delta.generationExpression"
	invariantsKey        = "delta.invariants"
)

// sqlToken matches a string literal, a name in backticks or a bare word.
var sqlToken = regexp.MustCompile(`'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|` + "`(?:[^`]|``)*`" + `|[\pL\pN_]+`)

// pinned lists the columns that something in the table depends on, with the reasons. sneeze evaluates no SQL, so it
// cannot tell whether an expression would still hold, or still mean the same.
func (d *definition) pinned(domains map[string]string) map[string]string {
	pins := pins{d, map[string]string{}}
	for _, key := range slices.Sorted(maps.Keys(d.metadata.Configuration)) {
		if name, ok := strings.CutPrefix(key, constraintPrefix); ok {
			pins.namedIn(d.metadata.Configuration[key], fmt.Sprintf("is used by the CHECK constraint %s (feature checkConstraints)", name))
		}
	}
	pins.namedIn(d.metadata.Configuration[statsColumnsProperty], "is listed in "+statsColumnsProperty)
	d.root.walk(nil, pins.field)
	var clustering struct{ ClusteringColumns [][]string }
	_ = json.Unmarshal([]byte(domains["delta.clustering"]), &clustering) // Most tables have none.
	for _, path := range clustering.ClusteringColumns {
		for _, n := range d.root.parts {
			if len(path) > 0 && schema.SameName(n.physical, path[0]) {
				pins.add(n.Name, "is a clustering column (feature clustering)")
			}
		}
	}
	return pins.reasons
}

type pins struct {
	*definition
	reasons map[string]string
}

func (p pins) field(at schema.Path, n *node) {
	if expression, ok := n.metadata[generationKey].(string); ok {
		p.add(at[0], "is a generated column (feature generatedColumns)")
		p.namedIn(expression, fmt.Sprintf("is used by the generated column %s (feature generatedColumns)", at))
	}
	if text, ok := n.metadata[invariantsKey].(string); ok {
		var invariant struct{ Expression struct{ Expression string } }
		_ = json.Unmarshal([]byte(text), &invariant) // One that no writer can read names no other column.
		p.add(at[0], "has an invariant (feature invariants)")
		p.namedIn(invariant.Expression.Expression, fmt.Sprintf("is used by the invariant of %s (feature invariants)", at))
	}
	if n.metadata["delta.identity.start"] != nil {
		p.add(at[0], "is an identity column (feature identityColumns)")
	}
	if n.metadata["CURRENT_DEFAULT"] != nil {
		p.add(at[0], "has a default value (feature allowColumnDefaults)")
	}
}

// namedIn errs towards pinning: a word counts even if it is a function or a struct's field.
func (p pins) namedIn(expression, reason string) {
	for _, token := range sqlToken.FindAllString(expression, -1) {
		if token[0] == '`' || token[0] == '"' {
			token = strings.ReplaceAll(token[1:len(token)-1], "``", "`")
		}
		if p.root.part(token) != nil {
			p.add(token, reason)
		}
	}
}

func (p pins) add(column, reason string) {
	if key := strings.ToLower(column); p.reasons[key] == "" {
		p.reasons[key] = reason
	}
}
