package engine

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/table"
)

// ChoosesLocations reports whether the catalog can choose where a new table goes.
func (e Engine) ChoosesLocations() bool { return catalog.IsREST(e.Catalog) }

// Spelling gives a name in the case that it has, or would have, in a REST catalog. Other catalogs take any case.
func (e Engine) Spelling(ctx context.Context, written catalog.ID) (catalog.ID, error) {
	if rest, ok := e.Catalog.(catalog.REST); ok {
		return rest.Spelling(ctx, written)
	}
	return written, nil
}

// CheckSpelling refuses a name in another case than that, since to the catalog it is another table's.
func (e Engine) CheckSpelling(ctx context.Context, written catalog.ID) error {
	spelt, err := e.Spelling(ctx, written)
	if err != nil || spelt.String() == written.String() {
		return err
	}
	return evolution.Refuse(evolution.InvalidSetting, "name", "A REST catalog tells names apart by case, and %s would stand "+
		"for %s. Write database = %q and name = %q. sneeze gives new names in lower case, finds others only where it may "+
		"list them, and changes a name's case only by way of another name.", written, spelt, spelt.Database, spelt.Name).Err()
}

// checkForCatalog refuses the settings that the catalog cannot honour.
func (e Engine) checkForCatalog(s table.Spec, p evolution.Plan) error {
	var refusals evolution.Refusals
	if !catalog.IsREST(e.Catalog) {
		return nil
	}
	if strings.Contains(s.ID.Name, ".") {
		refusals.Add(evolution.InvalidSetting, "name", "In a REST catalog, dots part the levels of a namespace. Put those "+
			"in database, and leave them out of name.")
	}
	if len(s.Policy.GrantsCheckedFor) > 0 {
		refusals.Add(evolution.InvalidSetting, "evolution.grants_checked_for", "grants_checked_for is for Lake Formation on "+
			"Glue, and the catalog is a REST catalog. Take it out.")
	}
	if !e.InS3Tables(s.Location) {
		return refusals.Err()
	}
	if p.Target.Creating && s.Location != "" && !s.ChosenLocation || p.Updates(evolution.Location) {
		refusals.Add(evolution.InvalidSetting, "location", "S3 Tables choose a table's location, and it cannot change. Take "+
			"location out.")
	}
	if s.Backup != nil && s.Backup.Table != "" {
		refusals.Add(evolution.InvalidSetting, "backup.table", "S3 Tables cannot register a table whose files lie elsewhere. "+
			"Take table out of the backup block; the backup is taken and can be restored all the same.")
	}
	return refusals.Err()
}

// withChosenLocation gives a creation the location that the catalog chose for an earlier attempt at it, if any.
func (e Engine) withChosenLocation(ctx context.Context, s table.Spec) table.Spec {
	if s.Location != "" {
		return s
	}
	entry, err := e.Catalog.Table(ctx, s.ID)
	if err == nil && entry.Parameters[table.CreatingParameter] == table.CreationMark(s) {
		s.Location, s.ChosenLocation = cleanOrAsIs(entry.Storage.Location), true
	}
	return s
}

// StaysOnDestroy reports whether a destroy only takes a table out of the state, because its catalog would delete its
// files with it.
func (e Engine) StaysOnDestroy(location string) bool { return e.InS3Tables(location) }

// checkRESTReplacement refuses a replacement whose new table would not have the rows of the old.
func (e Engine) checkRESTReplacement(s table.Spec, old catalog.Table) error {
	switch {
	case e.StaysOnDestroy(old.Storage.Location):
		return evolution.Refuse(evolution.WouldLose, "", "S3 Tables delete a table's files with it, so %s is never dropped, "+
			"and cannot be replaced. Apply without -replace.", old.ID).Err()
	case s.Location == "":
		return evolution.Refuse(evolution.WouldLose, "location", "With no location, a replacement of %s would be a new, empty "+
			"table. Apply without -replace, or set location = %q.", old.ID, old.Storage.Location).Err()
	}
	return nil
}

// renameInCatalog is Rename for a catalog that has such a request. The old name is recorded first, so that the table's
// backups are found, and so is the table itself if the state is not saved. After an error it has one of the two names.
func (e Engine) renameInCatalog(ctx context.Context, rest catalog.REST, r renaming, s table.Spec) error {
	err := e.Edit(ctx, r.from, table.SkipArchive, func(entry *catalog.Table) error {
		entry.Parameters[table.FormerNamesParameter] = e.renamed(*entry, r.to).Parameters[table.FormerNamesParameter]
		return nil
	})
	if err == nil {
		err = e.renameBackupOwner(ctx, r, s)
	}
	if err == nil {
		err = rest.RenameTable(ctx, r.from, r.to)
	}
	entry, unread := e.Catalog.Table(ctx, r.to)
	switch {
	case err == nil || unread == nil && succeeds(entry, r.from):
		return nil
	case unread != nil && !errors.Is(unread, catalog.ErrNotFound):
		return r.unfinished(err)
	}
	return errors.Join(fmt.Errorf("%w. The table is as it was, under the name %s", err, r.from),
		e.renameBackupOwner(ctx, renaming{from: r.to, to: r.from}, s))
}
