package delta

import (
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"

	"terraform.local/sneeze/internal/schema"
	"terraform.local/sneeze/internal/table"
)

// checks gives the CHECK constraints and the invariants that a new row must meet. It refuses a table in which a writer
// has to make values up.
func (d *definition) checks(name string) (checks []table.Check, err error) {
	for _, key := range slices.Sorted(maps.Keys(d.metadata.Configuration)) {
		if constraint, ok := strings.CutPrefix(key, constraintPrefix); ok {
			checks = append(checks, table.Check{Name: "the CHECK constraint " + constraint, Expression: inTrino(d.metadata.Configuration[key])})
		}
	}
	d.root.walk(nil, func(p schema.Path, n *node) {
		if n.metadata[generationKey] != nil || n.metadata["delta.identity.start"] != nil {
			err = table.RefuseLoad(name, "%s is a generated or an identity column (features generatedColumns and identityColumns), "+
				"whose values sneeze does not make. Load it with a query engine", p)
		}
		if text, ok := n.metadata[invariantsKey].(string); ok {
			var invariant struct{ Expression struct{ Expression string } }
			_ = json.Unmarshal([]byte(text), &invariant) // An empty expression cannot be evaluated either.
			checks = append(checks, table.Check{Name: "the invariant of " + p.String(), Expression: inTrino(invariant.Expression.Expression)})
		}
	})
	return checks, err
}

// sharedToken matches what means the same in Spark's SQL and in Trino's. That leaves out division, double quotes and
// escapes in text, among others.
var sharedToken = regexp.MustCompile(`^\s*(?:` +
	`(?P<kept>'[^'\\]*'|\d+(?:\.\d+)?|[<>!]=|<>|[-+*%<>=(),.]|` +
	`(?i:(?:and|or|not|in|is|null|between|like|true|false)\b|(?:date|timestamp)\s*'[^'\\]*'|(?:length|abs|coalesce)\s*\())` +
	"|(?P<name>[\\pL_][\\pL\\pN_]*)|`(?P<quoted>[^`\"]+)`)")

// inTrino spells an expression of Spark's for the package expr. It is empty if the two might give other results.
func inTrino(expression string) string {
	var tokens []string
	for rest := strings.TrimSpace(expression); rest != ""; {
		match := sharedToken.FindStringSubmatch(rest)
		if match == nil {
			return ""
		}
		kept, name := match[1], match[2]+match[3]
		if name != "" {
			kept = `"` + name + `"`
		}
		tokens, rest = append(tokens, kept), rest[len(match[0]):]
	}
	return strings.Join(tokens, " ")
}
