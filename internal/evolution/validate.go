package evolution

import (
	"path"
	"slices"
	"strings"

	"terraform.local/sneeze/internal/schema"
)

// Validate finds what is wrong with a configuration, whatever the table holds.
func (s Spec) Validate() Refusals {
	var refusals Refusals
	s.checkColumns(&refusals)
	s.checkFormatSettings(&refusals)
	s.checkDrops(&refusals)
	s.checkNulling(&refusals)
	s.checkRenames(&refusals)
	s.checkComputes(&refusals)
	s.Fill.check(s.Columns, &refusals)
	if s.Policy.Backfill == Never && !s.Fill.empty() {
		refusals.Add(InvalidSetting, "fill", "A fill is written into files, and backfill = \"never\" leaves them "+
			"untouched. Remove one of the two.")
	}
	for _, pattern := range s.Policy.Protect {
		if _, err := path.Match(pattern, ""); err != nil {
			refusals.Add(InvalidSetting, "evolution.protect", "%q is not a valid pattern. Close its brackets.", pattern)
		}
	}
	return refusals
}

func (s Spec) checkColumns(refusals *Refusals) {
	if len(s.Columns) == 0 {
		refusals.Add(InvalidSetting, "columns", "A table needs at least one column.")
	}
	seen := map[string]bool{}
	for _, c := range slices.Concat(s.Columns, s.PartitionKeys) {
		if seen[fold(c.Name)] {
			refusals.Add(AmbiguousName, "columns", "%q appears twice among columns and partition_keys (names match "+
				"without regard to case). Declare it once; a partition key goes in partition_keys only.", c.Name)
		}
		seen[fold(c.Name)] = true
	}
	for _, k := range s.PartitionKeys {
		if k.Type.Nested() {
			refusals.Add(InvalidSetting, "partition_keys", "Partition key %q has a nested type. Give it a scalar one.", k.Name)
		}
	}
}

func (s Spec) checkDrops(refusals *Refusals) {
	for _, p := range s.Policy.Drop {
		switch {
		case s.PartitionKeys.Has(p) && s.Format != "parquet":
			refusals.Add(KeyColumn, "evolution.drop", "%s is a partition key, and a table of format %q says itself whether files "+
				"hold those. Take it out of drop.", p, s.Format)
		case s.Columns.Has(p):
			refusals.Add(InvalidSetting, "evolution.drop", "%s is both declared in columns and named in drop. Take it "+
				"out of one of them.", p)
		}
	}
}

func (s Spec) checkNulling(refusals *Refusals) {
	const setting = "evolution.null_on_cast_error"
	keys := SetOf(s.KeyColumns...)
	for _, p := range s.Policy.NullOnCastError {
		switch {
		case keys.Touches(p) || s.PartitionKeys.Has(p):
			refusals.Add(KeyColumn, setting, "%s is a key, and keys are never nulled. Take it out of null_on_cast_error.", p)
		case !s.Columns.Has(p):
			refusals.Add(UnknownPath, setting, "%s is not in columns. Correct the path, or take it out of null_on_cast_error.", p)
		case isMapKey(s.Columns, p):
			refusals.Add(InvalidSetting, setting, "%s is a map's key, which cannot be null. Take it out of null_on_cast_error.", p)
		}
	}
}

func (s Spec) checkRenames(refusals *Refusals) {
	for _, r := range s.Renames {
		f, declared := slices.Concat(s.Columns, s.PartitionKeys).Find(r.To)
		if r.changesOnlyCase() && declared && f.Name != r.To.Name() {
			refusals.Add(RenameConflict, "rename", "%s is renamed to %s and is declared as %s. Declare it in the new case, or "+
				"remove the rename block.", r.From, r.To, f.Name)
		}
	}
	for _, r := range resolveRenames(s.Renames, refusals) {
		switch {
		case s.PartitionKeys.Has(r.From):
			refusals.Add(PartitionKeys, "rename", "%s is renamed to %s and is still declared in partition_keys. Declare only "+
				"the new name there, or remove the rename block.", r.From, r.To)
		case s.PartitionKeys.Has(r.To) && r.Files != "":
			refusals.Add(PartitionKeys, "rename", "%s is a partition key, which has one name in the whole table. Take files "+
				"out of its rename block.", r.To)
		case !isStructField(s.Columns, r.From):
			refusals.Add(RenameConflict, "rename", "%s is part of an array or a map, and has no name to change. For a "+
				"field inside one, write a path such as items.element.sku.", r.From)
		case s.Columns.Has(r.From):
			refusals.Add(RenameConflict, "rename", "%s is renamed to %s and is still declared in columns. Declare only "+
				"the new name, or remove the rename block.", r.From, r.To)
		}
	}
}

// protects reports whether auto_shrink spares a field: for its own sake, or for something around it or inside it.
func (p Policy) protects(at schema.Path, t schema.Type) bool {
	for outer := at; len(outer) > 0; outer = outer.Parent() {
		if p.names(outer) {
			return true
		}
	}
	return slices.ContainsFunc(t.Fields, func(f schema.Field) bool { return p.protects(at.Child(f.Name), f.Type) })
}

// names reports whether a pattern matches a path, with or without its backticks.
func (p Policy) names(at schema.Path) bool {
	flat := func(text string) string { return strings.ReplaceAll(fold(text), "/", "\x00") } // A star would stop at a slash.
	for _, pattern := range append([]string{"_meta_*", "_hoodie_*"}, p.Protect...) {
		for _, spelling := range []string{at.String(), strings.Join(at, ".")} {
			if matched, _ := path.Match(flat(pattern), flat(spelling)); matched || schema.SameName(pattern, spelling) {
				return true
			}
		}
	}
	return false
}
