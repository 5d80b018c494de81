package main

import (
	"maps"
	"slices"

	"terraform.local/sneeze/internal/evolution"
)

var _ = register(page{
	name: "diagnostic-codes", title: "Error codes",
	description: "What each refusal means, and what to do about it.",
	write:       writeCodes,
})

func writeCodes(m *markdown) {
	m.block("A refusal's title ends with a code, as in `Cannot update sales.orders (backup_required)`. Codes are stable. A\n" +
		"refusal at plan time has changed nothing, and one during an apply says what state the table is in. An error with\n" +
		"no code comes from the catalog, the storage or the network, and applying again is safe.")
	for _, c := range slices.Sorted(maps.Keys(evolution.Explanations)) {
		e := evolution.Explanations[c]
		m.block("## "+code(string(c)), e.Meaning, e.WayOut)
	}
}
