package engine

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/table"
)

// SameEntry reports whether to only spells out the catalog that a table was found in without one.
func (e Engine) SameEntry(ctx context.Context, from, to catalog.ID) bool {
	if from.Catalog != "" || !sameTable(from, to) {
		return false
	}
	own, errOwn := e.Catalog.Table(ctx, from)
	named, errNamed := e.Catalog.Table(ctx, to)
	named.ID = own.ID
	return errOwn == nil && errNamed == nil && reflect.DeepEqual(own, named)
}

// withEntryChanges puts in front of a plan the lines for what Engine does itself, whatever the format: it ends the
// changes that a Snapshot lists as Interrupted, and renames the table. The result is for showing, not for a Format.
func withEntryChanges(p evolution.Plan, from, to catalog.ID, interrupted []string) evolution.Plan {
	var changes []evolution.Change
	for _, detail := range interrupted {
		changes = append(changes, evolution.Change{Verb: evolution.Resume, Detail: detail})
	}
	if from != to {
		changes = append(changes, evolution.Change{Verb: evolution.Update, Detail: "name: " + renaming{from: from, to: to}.String()})
	}
	p.Changes = slices.Concat(changes, p.Changes)
	return p
}

// CheckRename tries Rename, and writes nothing. Rest is the plan that is to follow it, which was made from o.
func (e Engine) CheckRename(ctx context.Context, from catalog.ID, s table.Spec, o evolution.Observed, rest evolution.Plan) (notes []string, err error) {
	now, err := e.find(ctx, from)
	if err != nil {
		return nil, err
	}
	if now.rename != nil && now.rename.completed {
		_, err = e.onlyInOld(ctx, *now.rename)
	}
	if err != nil || now.entry.ID == s.ID {
		return nil, err
	}
	// A migration's work folder is found by the table's name, also before the entry is marked.
	if slices.ContainsFunc(o.Open, func(m evolution.OpenMigration) bool { return !m.Committed }) {
		return nil, migrationOpen(from)
	}
	if from.Catalog != s.ID.Catalog && !rest.Empty() {
		return nil, evolution.Refuse(evolution.InvalidSetting, "catalog_id", "%s is to move to another catalog and to change "+
			"as well. Apply the other changes first, and the new catalog_id by itself.", from).Err()
	}
	if err := e.checkRename(ctx, now.entry, s); err != nil {
		return nil, err
	}
	notes = []string{fmt.Sprintf("The entry is copied to %s with its partitions and partition indexes, and %s is then "+
		"removed. Queries, jobs and permissions that name it must be changed. The catalog's column statistics and its "+
		"earlier versions of the entry are not copied.", s.ID, from)}
	if catalog.IsREST(e.Catalog) {
		notes = []string{fmt.Sprintf("The catalog renames the table. Queries and jobs that name %s must be changed.", from)}
	}
	err = e.checkDatabase(ctx, s.ID)
	if errors.Is(err, catalog.ErrNoDatabase) {
		return append(notes, fmt.Sprintf("Database %s does not exist. Unless this apply creates it first, the apply fails "+
			"and the table stays as it is.", s.ID.Database)), nil
	}
	return notes, err
}

func (e Engine) checkRename(ctx context.Context, entry catalog.Table, s table.Spec) error {
	if err := e.checkRemoval(ctx, entry); err != nil {
		return err
	}
	if entry.LakeFormation && !s.Policy.GrantsCheckedFor.Covers(nil) {
		return evolution.Refuse(evolution.LakeFormation, "evolution.grants_checked_for", "%s is registered with Lake Formation. "+
			"Its grants, tags and data filters would not follow it to %s, where grants on the database could show columns "+
			"that are hidden now. Keep the name; or check those grants, prepare the table's own for the new name, and set "+
			"grants_checked_for = [\"*\"] for this apply.", entry.ID, s.ID).Err()
	}
	if err := errors.Join(checkLakeFormation(s, entry, evolution.Plan{}), catalog.Writable(entry)); err != nil {
		return err
	}
	other, err := e.Catalog.Table(ctx, s.ID)
	switch {
	case errors.Is(err, catalog.ErrNotFound):
		return nil
	case err != nil:
		return err
	case renaming{from: entry.ID, to: s.ID}.began(other):
		return nil
	}
	if to, marked := renamingTo(other); marked && to == entry.ID {
		return nil // It is the old entry of an interrupted rename, which is deleted first.
	}
	return nameTaken(s.ID)
}

// checkDatabase gives catalog.ErrNoDatabase where that can be known before a table is created in it.
func (e Engine) checkDatabase(ctx context.Context, id catalog.ID) error {
	_, err := e.Catalog.Tables(ctx, id)
	if errors.Is(err, catalog.ErrDenied) {
		return nil
	}
	return err
}

func nameTaken(id catalog.ID) error {
	return evolution.Refuse(evolution.TableExists, "name", "The table cannot be renamed to %s, which is already in the "+
		"catalog. Choose another name, or remove that table first.", id).Err()
}
