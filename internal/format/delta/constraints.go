package delta

import (
	"maps"
	"slices"
	"strings"

	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/schema"
	"terraform.local/sneeze/internal/table"
)

// checkConstraints refuses a restore into a table that has gained a rule since the backup. No writer has checked the
// backup's values against that rule, and sneeze evaluates no SQL.
func (d *draft) checkConstraints(b *loadedBackup, id string) error {
	rules := slices.Concat(newChecks(b.definition, d.after), newFieldRules(b.definition.root, d.after.root, nil, &d.plan.Target))
	if len(rules) == 0 || len(b.files) == 0 {
		return nil
	}
	return evolution.Refuse(evolution.RestoreConflict, "restore_from", "%s has gained %s since backup %s was taken, and the "+
		"restored rows could break that. Drop it, restore, and add it again, so that the engine checks every row.",
		d.spec.Table, evolution.JoinFirst(rules, table.ProblemsShown), id).Err()
}

// newChecks names the CHECK constraints of now whose expressions then lacks.
func newChecks(then, now *definition) (rules []string) {
	old := map[string]bool{}
	for key, expression := range then.metadata.Configuration {
		if strings.HasPrefix(key, constraintPrefix) {
			old[expression] = true
		}
	}
	for _, key := range slices.Sorted(maps.Keys(now.metadata.Configuration)) {
		name, isCheck := strings.CutPrefix(key, constraintPrefix)
		if isCheck && !old[now.metadata.Configuration[key]] {
			rules = append(rules, "the CHECK constraint "+name)
		}
	}
	return rules
}

// newFieldRules names the rules on the fields inside now that the same fields inside then lack. A NOT NULL field that
// then does not have at all is left to the check of its fill.
func newFieldRules(then, now *node, at schema.Path, t *evolution.Target) (rules []string) {
	for _, n := range now.parts {
		path := at.Child(n.Name)
		old := formerPart(then, path, t)
		if old != nil && n.required && !old.required {
			rules = append(rules, "NOT NULL on "+path.String())
		}
		if gainsExpression(old, n, invariantsKey) {
			rules = append(rules, "the invariant of "+path.String())
		}
		if gainsExpression(old, n, generationKey) {
			rules = append(rules, "the generation expression of "+path.String())
		}
		rules = append(rules, newFieldRules(old, n, path, t)...)
	}
	return rules
}

// formerPart finds the field at a path among the parts of its former parent, under its name or one that it was renamed from.
func formerPart(parent *node, path schema.Path, t *evolution.Target) *node {
	part := parent.part(path.Name())
	for _, r := range t.Renames {
		if part == nil && r.To.Equal(path) {
			part = parent.part(r.From.Name())
		}
	}
	return part
}

func gainsExpression(then, now *node, key string) bool {
	expression := as[string](now.metadata[key])
	return expression != "" && (then == nil || as[string](then.metadata[key]) != expression)
}
