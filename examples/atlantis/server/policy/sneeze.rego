# Denies a plan that can lose a table's values, unless data.approved lists each loss.
package main

# A no-op still has the changes of the last apply, so only these count.
written contains resource if {
	some resource in tables
	some action in resource.change.actions
	action in {"create", "update"}
}

tables contains resource if {
	some resource in input.resource_changes
	resource.mode == "managed"
	resource.type == "sneeze_table"
}

losses(table) := {line |
	table.destructive == true
	some line in table.changes
	some pattern in [may_leave_rows, `^(drop|narrow|truncate|restore|resume|expire|erase) |^compute .+ -> |^repair .+: (drop$|narrow |compute .+ -> )`]
	regex.match(pattern, line)
}

# These are destructive if they leave files behind, and the line does not say whether they do.
may_leave_rows := `^update (location$|parameter (projection\.|storage\.location\.template$))`

approved(table, line) if line in data.approved[table.id]

deny contains message if {
	some resource in written
	table := resource.change.after
	some line in losses(table)
	not approved(table, line)
	message := sprintf("%s: %q can lose values and is not approved", [table.id, line])
}

# An unknown value is absent from the plan.
deny contains message if {
	some resource in written
	object.get(resource.change.after, "destructive", true) == true
	count(losses(resource.change.after)) == 0
	message := sprintf("%s: the plan does not say what can be lost; apply what the table depends on first", [resource.address])
}

deny contains message if {
	some resource in tables
	"delete" in resource.change.actions
	not approved(resource.change.before, "destroy")
	message := sprintf("%s: \"destroy\" removes its catalog entry and grants, and is not approved", [resource.change.before.id])
}

deny contains message if {
	some resource in written
	table := resource.change.after
	some line in table.changes
	regex.match(`^update name: .+\..+ -> `, line)
	not approved(table, line)
	message := sprintf("%s: %q leaves the table's grants behind, and is not approved", [table.id, line])
}

# One approval covers a table's loads, since their counts differ from day to day.
deny contains message if {
	some resource in input.resource_changes
	resource.type == "sneeze_rows"
	some action in resource.change.actions
	action in {"create", "update"}
	object.get(resource.change.after, "destructive", true) == true
	not load_approved(resource.change.after)
	message := sprintf("%s: \"load\" may overwrite or delete rows, and is not approved", [resource.address])
}

load_approved(rows) if "load" in data.approved[rows.table]
