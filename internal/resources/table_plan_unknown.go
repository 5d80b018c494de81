package resources

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform.local/sneeze/internal/engine"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/table"
)

// Where a configuration has unknown values, the plan is made from the smallest change that it can turn out to be.
// What that would lose is lost whatever the values are, and a refusal is kept only if no value could lift it.
// Terraform plans again at apply, with every value, and all the checks are made then.

var (
	// nameSettings say which entry the table is.
	nameSettings = []string{"catalog_id", "database", "name"}
	// textSettings make no difference to what happens to the files.
	textSettings = []string{
		"description", "columns.comment", "partition_keys.comment", "evolution.reader_grace", "backup.kms_key_id",
		"evolution.on_undeclared_column",
	}
	// schemaSettings decide which columns are added, changed and dropped.
	schemaSettings = []string{
		"format", "columns", "partition_keys", "rename", "compute", "key_columns",
		"evolution.drop", "evolution.auto_shrink", "evolution.protect",
	}
)

// without lists the unknown settings that are not among the given ones.
func (p pending) without(settings ...[]string) []string {
	excluded := slices.Concat(settings...)
	return slices.DeleteFunc(slices.Sorted(maps.Keys(p)), func(setting string) bool { return slices.Contains(excluded, setting) })
}

// note says which checks have to wait for apply.
func (p pending) note() string {
	var checks []string
	if p.any(nameSettings...) {
		checks = append(checks, "whether the table's name is new, and free")
	}
	if p.any(schemaSettings...) {
		checks = append(checks, "which other columns change, and whether that is allowed")
	}
	if p.any("evolution.truncate", "restore_from") {
		checks = append(checks, "whether the table is truncated or restored")
	}
	if p.any(evolution.EraseSetting) {
		checks = append(checks, "which columns are erased for good")
	}
	if p.any("backup.location", "backup.table") {
		checks = append(checks, "whether a backup can be taken")
	}
	if p.any("backup.expire_after") {
		checks = append(checks, "which backups expire")
	}
	if len(p.without(nameSettings, textSettings)) > 0 {
		checks = append(checks, "whether the files and their values allow the change")
	}
	note := "Not known until apply: " + strings.Join(p.without(), ", ") + "."
	if len(checks) == 0 {
		return note
	}
	return fmt.Sprintf("%s So this plan could not check %s. Apply checks that before it writes to this table, but may "+
		"have changed other resources by then.", note, strings.Join(checks, "; "))
}

func (p pending) uncertainty() engine.Uncertainty {
	return engine.Uncertainty{
		Files: p.any("location", "evolution.on_file_drift", "fill", "evolution.backfill",
			"evolution.timestamp_unit", "evolution.annotate_strings"),
		Schema:       p.any(schemaSettings...),
		OnlyLocation: slices.Equal(p.without(nameSettings, textSettings), []string{"location"}),
		Certain:      p.certain,
	}
}

// certain keeps the refusals that no value of the unknown settings could lift.
func (p pending) certain(refusals evolution.Refusals) evolution.Refusals {
	return slices.DeleteFunc(slices.Clone(refusals), func(r evolution.Refusal) bool {
		switch {
		case p.any(r.Setting, "format"):
			return true
		case r.Code == evolution.BackupRequired || r.Code == evolution.FormatMismatch:
			return false
		case r.Code == evolution.ExpandDisabled:
			return p.any("rename")
		}
		return p.any(schemaSettings...)
	})
}

func (p *planning) createUnknown(ctx context.Context, spec table.Spec) {
	old := loadPrivate(ctx, p.req.Private)
	if len(p.unknown.without(textSettings)) == 0 {
		proposal, err := p.session.PlanCreate(ctx, spec, old)
		proposal.Notes = append(proposal.Notes, p.unknown.note())
		p.show("Cannot create ", spec, proposal, err)
		return
	}
	err := p.session.CheckLocations(spec)
	notes := []string{p.unknown.note() + " The table's files were not looked at."}
	switch {
	case old != nil:
		err = errors.Join(err, evolution.Refuse(evolution.InvalidSetting, "", "A replacement would remove %s before it is known "+
			"that it can be created again. Not known until apply: %s. Apply what that depends on first.", old.ID,
			strings.Join(p.unknown.without(textSettings), ", ")).Err())
	case !p.unknown.any(nameSettings...):
		unchecked, taken := p.session.CheckName(ctx, spec.ID)
		notes, err = slices.Concat(p.session.MissingDatabase(ctx, spec.ID), notes, unchecked), errors.Join(err, taken)
	}
	name := cmp.Or(spec.ID.Database, "(unknown)") + "." + cmp.Or(spec.ID.Name, "(unknown)")
	if report(p.diags, "Cannot create "+name, err); err == nil {
		p.diags.AddWarning("Plan for "+name, strings.Join(notes, "\n\n"))
	}
}

// updateUnknown checks what it can of an update, and gives its results.
func (p *planning) updateUnknown(ctx context.Context, prior tableModel) results {
	planned := prior.results
	planned.Changes, planned.Retained = types.ListUnknown(types.StringType), types.ListUnknown(types.StringType)
	planned.Destructive, planned.InSync = types.BoolUnknown(), types.BoolValue(true)
	planned.VersionID, planned.LastBackupID = types.StringUnknown(), types.StringUnknown()
	planned.ID = types.StringUnknown()
	if !p.unknown.any("database", "name") {
		planned.ID = types.StringValue(p.config.id().String())
	}
	if p.session == nil {
		return planned
	}
	spec := p.leastChange(prior)
	whole := len(p.unknown.without(nameSettings, textSettings)) == 0
	var plan engine.Proposal
	var err error
	if whole {
		plan, err = p.session.PlanUpdate(ctx, p.updateTo(ctx, spec, prior))
	} else {
		plan, err = p.session.PlanPartly(ctx, p.updateTo(ctx, spec, prior), p.unknown.uncertainty())
	}
	plan.Notes = slices.Insert(plan.Notes, 0, p.unknown.note())
	if whole || err != nil {
		p.show("Cannot update ", spec, plan, err)
	} else {
		warnPartialPlan(p.diags, spec, plan.Plan, p.diffNotes)
	}
	// A repair may be gone by apply, and a plan that turns out empty keeps the last value.
	switch {
	case plan.BacksUpAll():
		planned.Destructive = types.BoolValue(true)
	case whole && !plan.Destructive() && !prior.Destructive.ValueBool():
		planned.Destructive = types.BoolValue(false)
	}
	return planned
}

// leastChange is the configuration with, for each unknown value, the one that changes and refuses the least.
func (p *planning) leastChange(prior tableModel) table.Spec {
	m, unknown := p.config, p.unknown
	if unknown.any(nameSettings...) {
		m.identityModel = prior.identityModel
	}
	if unknown.any("location") {
		m.Location = prior.Location
	}
	if unknown.any("format") {
		m.Format = prior.Format
	}
	if unknown.any("description") {
		m.Description = prior.Description
	}
	if unknown.any("parameters") {
		m.Parameters = prior.Parameters
	}
	if unknown.any("sort_order") {
		m.SortOrder = prior.SortOrder
	}
	if unknown.any("partition_keys") {
		m.PartitionKeys = prior.PartitionKeys
	}
	var untyped []string
	unnamed := m.Columns == nil
	m.Columns = slices.DeleteFunc(slices.Clone(m.Columns), func(c *columnModel) bool {
		switch {
		case c == nil || c.Name.IsNull():
			unnamed = true
		case c.Type.IsNull():
			untyped = append(untyped, c.Name.ValueString())
		default:
			return false
		}
		return true
	})
	spec := m.specSince(prior, p.session)
	spec.Policy.Protect = slices.Concat(spec.Policy.Protect, untyped)
	if unnamed || unknown.any("rename", "key_columns", "evolution.protect") {
		spec.Policy.AutoShrink = false
	}
	if unknown.any("columns.comment", "partition_keys.comment") {
		spec.Comments = m.comments()
	}
	if unknown.any("evolution.grants_checked_for") {
		spec.Policy.GrantsCheckedFor = evolution.Confirmed{{"*"}}
	}
	return spec
}
