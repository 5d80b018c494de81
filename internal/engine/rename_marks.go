package engine

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/table"
)

// The parameters that an entry has while a rename is under way.
const (
	renamingParameter   = "sneeze.renaming"   // In the old entry: the new name, as JSON.
	incompleteParameter = "sneeze.incomplete" // In the new entry, until it has everything of the old.
)

// renaming is a rename that has begun and not ended.
type renaming struct {
	from, to catalog.ID
	// completed means that the new entry is the table, and the old one has yet to be deleted.
	completed bool
}

func (r renaming) String() string {
	if r.from.Catalog == r.to.Catalog {
		return fmt.Sprintf("%s -> %s", r.from, r.to)
	}
	return fmt.Sprintf("%s -> %s", withCatalog(r.from), withCatalog(r.to))
}

func withCatalog(id catalog.ID) string {
	if id.Catalog == "" {
		return id.String()
	}
	return id.Catalog + ":" + id.String()
}

// mark records the new name in the old entry, and refuses one in which a migration has opened.
func (r renaming) mark(old *catalog.Table) error {
	if old.Parameters[table.MigrationParameter] != "" {
		return migrationOpen(r.from)
	}
	old.Parameters[renamingParameter] = toJSON(r.to)
	return nil
}

// began reports whether an entry is this rename's incomplete copy.
func (r renaming) began(entry catalog.Table) bool {
	return incomplete(entry) && succeeds(entry, r.from)
}

func (r renaming) unfinished(cause error) error {
	if cause == nil {
		return nil
	}
	return fmt.Errorf("%w. The rename %s is unfinished and has lost nothing: apply again", cause, r)
}

func (r renaming) diverged(how string) error {
	return evolution.Refuse(evolution.WriterConflict, "name", "The rename %s cannot be finished, because %s. Both entries "+
		"are kept. Stop the table's writers, bring %s up to date, delete %s from the catalog, and apply again.", r, how, r.to, r.from).Err()
}

func renamingTo(old catalog.Table) (to catalog.ID, marked bool) {
	err := json.Unmarshal([]byte(old.Parameters[renamingParameter]), &to)
	return to, err == nil && to.Database != "" && to.Name != "" && to != old.ID
}

func incomplete(entry catalog.Table) bool { return entry.Parameters[incompleteParameter] != "" }

// makeIncomplete has engines fail on an entry, where they would otherwise answer from some of its partitions.
func makeIncomplete(entry *catalog.Table) {
	const sparkProvider, unloadable = "spark.sql.sources.provider", incompleteParameter + "."
	entry.Parameters[incompleteParameter] = "true"
	// Hive's and Trino's settings. Unlike the serde, they count also while there is no partition.
	entry.Parameters["PROTECT_MODE"] = "OFFLINE"
	entry.Parameters["presto_offline"] = "sneeze is still copying this table's partitions"
	entry.Storage.Serde.Library = unloadable + entry.Storage.Serde.Library
	if provider, set := entry.Parameters[sparkProvider]; set {
		entry.Parameters[sparkProvider] = unloadable + provider
	}
}

// unmarked is an old entry as it was before a rename marked and fenced it.
func (e Engine) unmarked(old catalog.Table) catalog.Table {
	entry := old.Clone()
	if entry.Parameters == nil {
		entry.Parameters = map[string]string{}
	}
	delete(entry.Parameters, renamingParameter)
	if fencer, ok := e.fencerOf(entry); ok {
		fencer.Unfence(&entry)
	}
	return entry
}

func (e Engine) fencerOf(entry catalog.Table) (table.CommitFencer, bool) {
	fencer, ok := e.managing(entry).(table.CommitFencer)
	return fencer, ok
}

// located is the entry that stands for a table, and the interrupted rename that it is part of, if any.
type located struct {
	entry  catalog.Table
	rename *renaming
}

// find reads a table by either name of an interrupted rename. An incomplete entry is catalog.ErrNotFound.
func (e Engine) find(ctx context.Context, id catalog.ID) (located, error) {
	entry, err := e.Catalog.Table(ctx, id)
	if err != nil {
		return located{}, err
	}
	if incomplete(entry) {
		return located{}, fmt.Errorf("%s is the incomplete copy that a rename left: %w", id, catalog.ErrNotFound)
	}
	if to, marked := renamingTo(entry); marked {
		return e.findFromOld(ctx, entry, to)
	}
	names := table.FormerNames(entry)
	if len(names) == 0 {
		return located{entry: entry}, nil
	}
	old, err := e.Catalog.Table(ctx, names[0])
	if err != nil && !errors.Is(err, catalog.ErrNotFound) && !errors.Is(err, catalog.ErrDenied) {
		return located{}, err
	}
	if to, marked := renamingTo(old); marked && to == entry.ID {
		return located{entry: entry, rename: &renaming{from: old.ID, to: to, completed: true}}, nil
	}
	return located{entry: entry}, nil
}

func (e Engine) findFromOld(ctx context.Context, old catalog.Table, to catalog.ID) (located, error) {
	entry, err := e.Catalog.Table(ctx, to)
	if err != nil && !errors.Is(err, catalog.ErrNotFound) {
		return located{}, err
	}
	r := &renaming{from: old.ID, to: to, completed: succeeds(entry, old.ID) && !incomplete(entry)}
	if !r.completed {
		entry = e.unmarked(old)
	}
	return located{entry: entry, rename: r}, nil
}

// spec is s for the entry that was found. Both entries of an interrupted rename are the one table.
func (l located) spec(s table.Spec) table.Spec {
	s.ID = l.entry.ID
	if l.rename != nil {
		s.Policy.SharedWith = append([]string{l.rename.from.String(), l.rename.to.String()}, s.Policy.SharedWith...)
	}
	return s
}

// interrupted gives the details of a resume line for each change of the entry that an earlier apply did not finish.
func (l located) interrupted() []string {
	var details []string
	if l.rename != nil {
		details = append(details, "name: "+l.rename.String())
	}
	if l.entry.Parameters[relocatingParameter] != "" {
		details = append(details, "location")
	}
	return details
}
