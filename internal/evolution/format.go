package evolution

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"terraform.local/sneeze/internal/schema"
)

// formatSettings plans what only some formats keep in their metadata.
func (p *Plan) formatSettings(s Spec, o Observed) {
	same := func(a, b string) bool {
		return strings.EqualFold(strings.ReplaceAll(a, " ", ""), strings.ReplaceAll(b, " ", ""))
	}
	if s.Partitioning != nil && !slices.EqualFunc(s.Partitioning, o.Partitioning, same) {
		p.add(Change{Verb: Update, Detail: "partitioning"})
	}
	if o.HasIdentifiers && s.KeyColumns != nil && !maps.Equal(SetOf(s.KeyColumns...), o.Identifiers) {
		p.add(Change{Verb: Update, Detail: "key_columns"})
	}
	p.required(s, o)
	p.sortOrder(s, o)
	if version := s.FormatVersion(); o.FormatVersion > 0 && version > o.FormatVersion {
		p.add(Change{Verb: Upgrade, Detail: fmt.Sprintf("format-version %d -> %d", o.FormatVersion, version)})
		p.notef("An upgrade cannot be undone, and engines that lack format version %d can no longer read the table.", version)
	}
}

// FormatVersion is the version of Iceberg that the parameters ask for, or zero.
func (s Spec) FormatVersion() int {
	text := s.Parameters["format-version"]
	if text == nil {
		return 0
	}
	version, _ := strconv.Atoi(*text) // The format refuses what is no number.
	return version
}

func (p *Plan) required(s Spec, o Observed) {
	for _, f := range slices.Concat(s.Columns, s.PartitionKeys) {
		at := schema.Path{f.Name}
		old, _ := p.Target.OldName(slices.Concat(o.Columns, o.PartitionKeys), at)
		switch want, declared := s.Required[fold(f.Name)]; {
		case !declared || want == o.Required.Has(schema.Path{old}):
		case want:
			p.add(Change{Verb: Require, Path: at, Detail: "optional -> required"})
		default:
			p.add(Change{Verb: Relax, Path: at, Detail: "required -> optional"})
		}
	}
}

// RefuseRequired is for a file that has a null in a column that is required, or is to be.
func RefuseRequired(p schema.Path, url string) Refusal {
	return Refuse(RequiredIsNull, "columns", "%s is required, and is null in %s. Give it a fill if it is new. Otherwise set "+
		"required = false, correct those rows and compact the table, since a deleted row counts for as long as it is stored.", p, url)
}

// checkFormatSettings refuses what the table's format has no place for.
func (s Spec) checkFormatSettings(refusals *Refusals) {
	if s.SortOrder != nil && s.Format != "iceberg" {
		refusals.Add(InvalidSetting, "sort_order", "sort_order is Iceberg's, and the format is %q. Take it out.", s.Format)
	}
	for _, f := range slices.Concat(s.Columns, s.PartitionKeys) {
		required, declared := s.Required[fold(f.Name)]
		if declared && s.Format != "iceberg" && s.Format != "delta" {
			refusals.Add(InvalidSetting, "columns", "%s sets required, which only Iceberg and Delta keep, and the format is %q. "+
				"Take it out.", f.Name, s.Format)
		}
		if required && SetOf(s.Policy.NullOnCastError...).Has(schema.Path{f.Name}) {
			refusals.Add(InvalidSetting, "evolution.null_on_cast_error", "%s is required, so it cannot become null. Take it "+
				"out of null_on_cast_error, or set required = false.", f.Name)
		}
		if s.Format != "iceberg" && f.Type.Declaration() != f.Type.String() {
			refusals.Add(InvalidSetting, "columns", "%s is declared as %s, which is not a Hive type and only Iceberg has, and the "+
				"format is %q. Declare it as %s.", f.Name, f.Type.Declaration(), s.Format, f.Type)
		}
	}
}

// narrowedSince gives the paths that have been narrowed since a backup, as they are named after some more renames.
func (h History) narrowedSince(backupID string, renames []Rename) PathSet {
	var narrowed []schema.Path
	follow := func(renames []Rename) {
		for i, p := range narrowed {
			narrowed[i], _ = finalPath(p, renames) // Validate refuses a circle.
		}
	}
	for _, e := range h.Events[max(h.index(backupID), 0):] {
		follow(e.Renames)
		narrowed = append(narrowed, e.Narrowed...)
	}
	follow(renames)
	return SetOf(narrowed...)
}

// Retypes reports whether the plan gives a path a new type.
func (t *Target) Retypes(p schema.Path) bool {
	_, retyped := t.Was[keyOf(p)]
	return retyped
}

// gateConvertedSettings refuses what a conversion would have to check or rewrite the files for.
func (p *Plan) gateConvertedSettings(s Spec) {
	s.checkFormatSettings(&p.Refusals)
	for _, f := range slices.Concat(s.Columns, s.PartitionKeys) {
		if s.Required[fold(f.Name)] {
			p.Refusals.Add(InvalidSetting, "columns", "A conversion cannot make %s required. Convert the table first, and set "+
				"required in the next apply.", f.Name)
		}
		if f.Type.Declaration() != f.Type.String() {
			p.Refusals.Add(InvalidSetting, "columns", "A conversion cannot make %s a %s. Convert the table with it declared as "+
				"%s, and change its type in the next apply.", f.Name, f.Type.Declaration(), f.Type)
		}
	}
}
