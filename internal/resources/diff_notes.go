package resources

import (
	"fmt"

	"terraform.local/sneeze/internal/evolution"
)

// shiftNote explains a diff that shows a column under another's name. Terraform compares a list of nested attributes by
// position. It aligns only a plain list, whose objects could not leave out comment.
func shiftNote(prior, config []*columnModel) []string {
	before, after := fieldsOf(prior), fieldsOf(config)
	for i := range min(len(before), len(after)) {
		from, to := before[i].Name, after[i].Name
		if to != "" && after.Index(from) != i && (after.Index(from) >= 0 || before.Index(to) >= 0) {
			return []string{fmt.Sprintf("Terraform's diff compares columns by position, so it shows %q -> %q. That is no "+
				"rename: only the changes listed here are made.", from, to)}
		}
	}
	return nil
}

// unmanagedNote explains a diff that shows imported parameters as removed.
func unmanagedNote(prior, config tableModel, i imported) []string {
	var keys []string
	for _, key := range i.without(config).Parameters {
		if _, inState := prior.Parameters[key]; inState && config.Parameters != nil {
			keys = append(keys, key)
		}
	}
	if len(keys) == 0 {
		return nil
	}
	return []string{"These parameters leave only Terraform's state, and stay in the catalog: " + evolution.JoinFirst(keys, 10) + "."}
}
