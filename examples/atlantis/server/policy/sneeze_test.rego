package main

plan(actions, after) := {"resource_changes": [{
	"address": "sneeze_table.orders",
	"mode": "managed",
	"type": "sneeze_table",
	"change": {"actions": actions, "before": {"id": "sales.orders"}, "after": after},
}]}

orders(destructive, changes) := {"id": "sales.orders", "destructive": destructive, "changes": changes}

denials(given, approvals) := n if {
	n := count(deny) with input as given with data.approved as approvals
}

dropping := plan(["update"], orders(true, ["add note: string", "drop email: string", "drop phone: string"]))

test_changes_that_lose_nothing_pass if {
	changes := ["add drop: int", "widen id: int -> bigint", "repair drop: add", "resume 20240601T120000Z-0123456789abcdef"]
	denials(plan(["update"], orders(false, changes)), {}) == 0
}

test_each_kind_of_loss_needs_its_own_approval if {
	every line in [
		"drop email: string", "narrow id: bigint -> int", "truncate sales.orders",
		"restore 20240601T120000Z-0123456789abcdef", "resume 20240601T120000Z-0123456789abcdef",
		"erase email", "repair email: drop", "repair id: narrow string -> bigint", "expire 20240601T120000Z-0123456789abcdef",
		"compute at: bigint -> timestamp", "repair at: compute bigint -> timestamp",
		"update location", "update parameter projection.dt.range",
	] {
		given := plan(["update"], orders(true, ["repair id: widen int -> bigint", "compute domain: string", line]))
		denials(given, {}) == 1
		denials(given, {"sales.orders": [line]}) == 0
	}
}

test_an_approval_covers_one_line if {
	denials(dropping, {"sales.orders": ["drop email: string"]}) == 1
}

test_an_approval_covers_one_table if {
	denials(dropping, {"sales.returns": ["drop email: string", "drop phone: string"]}) == 2
}

test_a_no_op_passes_whatever_the_last_apply_did if {
	denials(plan(["no-op"], orders(true, ["drop email: string"])), {}) == 0
}

test_unknown_counts_as_destructive if {
	denials(plan(["update"], {"id": "sales.orders"}), {}) == 1
}

test_a_loss_that_the_policy_does_not_know_is_denied if {
	denials(plan(["update"], orders(true, ["shred email"])), {}) == 1
}

test_a_creation_passes_with_unknown_columns if {
	denials(plan(["create"], {"destructive": false}), {}) == 0
}

test_destroying_and_replacing_need_approval if {
	every given in [plan(["delete"], null), plan(["delete", "create"], orders(false, []))] {
		denials(given, {}) == 1
		denials(given, {"sales.orders": ["destroy"]}) == 0
	}
}

test_a_new_name_needs_approval if {
	line := "update name: sales.old -> sales.orders"
	denials(plan(["update"], orders(false, [line])), {}) == 1
	denials(plan(["update"], orders(false, [line])), {"sales.orders": [line]}) == 0
	denials(plan(["update"], orders(false, ["update name: comment", "update name: int -> bigint"])), {}) == 0
}

test_other_resources_pass if {
	other := json.patch(plan(["delete"], null), [{"op": "replace", "path": "/resource_changes/0/type", "value": "aws_s3_bucket"}])
	denials(other, {}) == 0
}

loading(after) := json.patch(plan(["update"], after), [{"op": "replace", "path": "/resource_changes/0/type", "value": "sneeze_rows"}])

test_a_load_that_may_lose_rows_needs_approval if {
	denials(loading({"table": "sales.orders", "destructive": false}), {}) == 0
	denials(loading({"table": "sales.orders", "destructive": true}), {}) == 1
	denials(loading({"table": "sales.orders", "destructive": true}), {"sales.orders": ["load"]}) == 0
	denials(loading({}), {"sales.orders": ["load"]}) == 1
}
