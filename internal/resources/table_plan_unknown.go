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
	textSettings = []string{"description", "columns.comment", "partition_keys.comment", "evolution.reader_grace"}
	// schemaSettings decide which columns are added, changed and dropped.
	schemaSettings = []string{
		"format", "columns", "partition_keys", "rename", "key_columns", "evolution.drop", "evolution.auto_shrink", "evolution.protect",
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
	if p.any("backup.location", "backup.table") {
		checks = append(checks, "whether a backup can be taken")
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

func (p *planning) createUnknown(ctx context.Context, spec table.Spec, plan evolution.Plan) {
	old, replacing := loadPrivate(ctx, p.req.Private)
	plan.Notes = append(plan.Notes, p.unknown.note())
	if len(p.unknown.without(textSettings)) == 0 {
		p.checkCreate(ctx, spec, plan)
		return
	}
	err := p.session.checkPlaces(spec).Err()
	switch {
	case replacing:
		err = errors.Join(err, evolution.Refuse(evolution.InvalidSetting, "", "A replacement would remove %s before it is known "+
			"that it can be created again. Not known until apply: %s. Apply what that depends on first.", old.ID,
			strings.Join(p.unknown.without(textSettings), ", ")).Err())
	case !p.unknown.any(nameSettings...):
		err = errors.Join(err, p.session.CheckName(ctx, spec.ID))
	}
	name := cmp.Or(spec.ID.Database, "(unknown)") + "." + cmp.Or(spec.ID.Name, "(unknown)")
	if report(p.diags, "Cannot create "+name, err); err == nil {
		p.diags.AddWarning("Plan for "+name, p.unknown.note()+" The table's files were not looked at.")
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
	from := p.session.nameBefore(ctx, prior.id(), spec.ID)
	saved, known := loadPrivate(ctx, p.req.Private)
	basis, err := p.basis(ctx, at(spec, from), prior.spec(p.session), saved, known)
	if report(p.diags, "Cannot read "+from.String(), err); err != nil {
		return planned
	}
	p.notes = append(p.notes, p.unknown.note())
	whole := len(p.unknown.without(nameSettings, textSettings)) == 0
	var plan evolution.Plan
	if whole {
		plan = p.checkUpdate(ctx, spec, from, basis)
	} else {
		plan = p.checkPart(ctx, spec, prior, basis)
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

// checkPart checks as much of the least change as does not depend on the unknown values.
func (p *planning) checkPart(ctx context.Context, spec table.Spec, prior tableModel, basis privateState) evolution.Plan {
	o := basis.Observed
	if p.unknown.any("location", "evolution.on_file_drift", "fill", "evolution.backfill") || p.unknown.any(schemaSettings...) {
		o.Files, o.FileProblems = nil, nil // What they need depends on what is unknown.
	}
	plan := evolution.PlanUpdate(spec.Spec, o)
	err := errors.Join(p.unknown.certain(plan.Refusals).Err(), p.session.checkPlaces(spec).Err())
	if err == nil && !plan.Empty() && !o.Committed() && slices.Equal(p.unknown.without(nameSettings, textSettings), []string{"location"}) {
		err = p.checkWherever(ctx, at(spec, prior.id()), plan)
	}
	if p.unknown.any(schemaSettings...) { // Other lines and notes may turn out otherwise.
		plan.Changes = plan.Of(evolution.Drop, evolution.Narrow, evolution.Truncate, evolution.Restore, evolution.Resume)
		plan.Notes = nil
	}
	from := p.session.nameBefore(ctx, prior.id(), spec.ID)
	if from != spec.ID {
		notes, refused := p.session.CheckRename(ctx, from, spec, o, plan)
		plan.Notes = slices.Concat(notes, plan.Notes)
		err = errors.Join(err, refused)
	}
	plan = engine.WithEntryChanges(plan, from, spec.ID, basis.Interrupted)
	plan.Notes = slices.Concat(p.notes, plan.Notes)
	if report(p.diags, "Cannot update "+spec.Table, err); err == nil {
		announcePart(p.diags, spec, plan)
	}
	return plan
}

// checkWherever tries a plan at the table's present location, and returns the refusals that would hold at any other.
func (p *planning) checkWherever(ctx context.Context, spec table.Spec, plan evolution.Plan) error {
	_, err := p.session.CheckUpdate(ctx, spec, plan)
	if spec.Format == table.Iceberg { // Its files stay the same wherever new ones go.
		return err
	}
	refusals := slices.Concat(refusalsIn(err)...)
	return slices.DeleteFunc(refusals, func(r evolution.Refusal) bool {
		return r.Code != evolution.LakeFormation && r.Code != evolution.UnsafeWriters
	}).Err()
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
