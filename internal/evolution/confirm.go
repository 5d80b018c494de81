package evolution

import "slices"

// Confirm plans again from the table as apply finds it, so that every gate is checked once more. It refuses if the
// schema has moved, unless to where this plan leads, or if anything could be lost that this plan does not show.
func (p Plan) Confirm(s Spec, now Observed) (Plan, error) {
	if p.Purge != nil {
		return p.confirmPurge(s, now)
	}
	if schema := now.Schema(); schema != p.Before && schema != p.After() {
		return Plan{}, Refuse(StalePlan, "", "The schema of %s in the catalog has changed since this plan was made. Plan again.", s.Table).Err()
	}
	fresh := PlanUpdate(s, now)
	var unseen []string
	for _, c := range fresh.Changes {
		if c.Destructive && !slices.ContainsFunc(p.Changes, c.Same) && !p.consents(c) {
			unseen = append(unseen, c.String())
		}
	}
	if len(unseen) > 0 {
		return Plan{}, Refuse(StalePlan, "", "%s now needs changes that can lose values, and this plan does not show "+
			"them: %s. Plan again.", s.Table, JoinFirst(unseen, 10)).Err()
	}
	return fresh, fresh.Refusals.Err()
}

// consents reports whether a repair loses only what this plan lets files lose.
func (p Plan) consents(c Change) bool {
	if c.Subject == DroppedField {
		return c.Verb == Repair && p.Target.MayDrop.Covers(c.Path)
	}
	return c.Verb == Repair && p.Target.MayNarrow.Covers(c.Path)
}

// SamePlan reports whether two observations of a table ask the same of one configuration. Healthy new files, and whatever
// other tools keep in the catalog, make no difference.
func SamePlan(s Spec, a, b Observed) bool {
	first, second := PlanUpdate(s, a), PlanUpdate(s, b)
	return first.Before == second.Before && a.Committed() == b.Committed() &&
		slices.EqualFunc(first.Changes, second.Changes, Change.Same) && slices.Equal(first.Refusals, second.Refusals)
}
