package table

import (
	"context"
	"errors"
	"reflect"
	"slices"
	"strings"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/schema"
	"terraform.local/sneeze/internal/store"
)

// The table parameters that sneeze keeps for itself. A configuration may not set one that has the prefix.
const (
	ParameterPrefix     = "sneeze."
	MigrationParameter  = "sneeze.migration"   // Names the open migration.
	CreatingParameter   = "sneeze.creating"    // Marks a table whose Create has not finished.
	TruncateParameter   = "sneeze.truncate"    // The last truncate that was carried out.
	RestoreParameter    = "sneeze.restored"    // The last restore_from that was carried out.
	LastBackupParameter = "sneeze.last_backup" // The id of the newest backup.
)

// Describe gives what the catalog's entry alone says of a table.
func Describe(entry catalog.Table, format string) evolution.Observed {
	o := evolution.Observed{
		Format: format, Location: entry.Storage.Location, Description: entry.Description,
		Columns: Fields(entry.Storage.Columns), PartitionKeys: Fields(entry.PartitionKeys), Parameters: map[string]string{},
	}
	// Athena refuses a table that lists a key among its columns too. The key is the one that readers get.
	o.Columns = slices.DeleteFunc(o.Columns, func(f schema.Field) bool { return o.PartitionKeys.Index(f.Name) >= 0 })
	describeHistory(entry.ID.String(), entry.Parameters, &o)
	if clean, err := store.Clean(o.Location); err == nil {
		o.Location = clean
	}
	for key, value := range entry.Parameters {
		if !strings.HasPrefix(key, ParameterPrefix) {
			o.Parameters[key] = evolution.Digest(value)
		}
	}
	return o
}

// Fields reads the catalog's columns.
func Fields(columns []catalog.Column) schema.Fields {
	var fields schema.Fields
	for _, c := range columns {
		fields = append(fields, schema.Field{Name: c.Name, Type: schema.ParseStored(c.Type), Comment: c.Comment})
	}
	return fields
}

// Columns spells the target's fields for the catalog. One that lives on, also under a new name, keeps its parameters,
// and the spelling of a type that has not changed.
func Columns(t *evolution.Target, fields schema.Fields, old []catalog.Column) []catalog.Column {
	was := Fields(old)
	columns := make([]catalog.Column, len(fields))
	for i, f := range fields {
		columns[i] = catalog.Column{Name: strings.ToLower(f.Name), Type: f.Type.String(), Comment: f.Comment}
		if name, ok := t.OldName(was, schema.Path{f.Name}); ok {
			j := was.Index(name)
			columns[i].Parameters = old[j].Parameters
			if was[j].Type.Equal(f.Type) {
				columns[i].Type = old[j].Type
			}
		}
	}
	return columns
}

// NewEntry is the part of a new table's entry that every format shares. It bears the mark of an unfinished Create.
func NewEntry(s Spec) catalog.Table {
	entry := catalog.Table{ID: s.ID, Type: "EXTERNAL_TABLE", Storage: catalog.Storage{Location: s.Location},
		Parameters: map[string]string{"EXTERNAL": "TRUE", CreatingParameter: CreationMark(s)}}
	entry.Storage.Columns = Columns(&evolution.Target{}, s.Columns, nil)
	entry.PartitionKeys = Columns(&evolution.Target{}, s.PartitionKeys, nil)
	Decorate(&entry, s)
	return entry
}

// CreationMark lets a later Create take over only the table that it would have made itself.
func CreationMark(s Spec) string {
	if s.ChosenLocation {
		s.Location = ""
	}
	return evolution.Digest([]string{s.Format, s.Location, s.Columns.String(), s.PartitionKeys.String()})
}

// CreateEntry creates a table from NewEntry. It is no error to find that the same Create has done so already.
func (l *Env) CreateEntry(ctx context.Context, entry catalog.Table) error {
	err := l.Catalog.CreateTable(ctx, entry, nil)
	if !errors.Is(err, catalog.ErrExists) {
		return err
	}
	found, err := l.Catalog.Table(ctx, entry.ID)
	if err == nil && found.Parameters[CreatingParameter] != entry.Parameters[CreatingParameter] {
		return Exists(entry.ID)
	}
	return err
}

// Decorate sets the description, comments and parameters that the configuration manages.
func Decorate(entry *catalog.Table, s Spec) {
	if s.Description != nil {
		entry.Description = *s.Description
	}
	for _, columns := range [][]catalog.Column{entry.Storage.Columns, entry.PartitionKeys} {
		for i, c := range columns {
			if comment, managed := s.Comments[strings.ToLower(c.Name)]; managed {
				columns[i].Comment = comment
			}
		}
	}
	for key, value := range s.Parameters {
		if value == nil {
			delete(entry.Parameters, key)
		} else {
			entry.Parameters[key] = *value
		}
	}
}

// Archiving says whether an update keeps the entry's earlier version, which counts against the catalog's quota.
type Archiving bool

// The choices.
const (
	Archive     Archiving = true
	SkipArchive Archiving = false
)

// editAttempts bounds how often an edit is made afresh because someone else wrote in between.
const editAttempts = 8

// Edit changes the entry as it is now, and writes nothing if change leaves it as it was. Change may be called again,
// also on an entry that it has changed already, so a write whose reply was lost does no harm.
func (l *Env) Edit(ctx context.Context, id catalog.ID, archive Archiving, change func(*catalog.Table) error) (err error) {
	for range editAttempts {
		var entry catalog.Table
		if entry, err = l.Catalog.Table(ctx, id); err != nil {
			return err
		}
		if entry.Parameters == nil {
			entry.Parameters = map[string]string{}
		}
		before := entry.Clone()
		if err = change(&entry); err != nil || reflect.DeepEqual(before, entry) {
			return err
		}
		if err = l.Catalog.UpdateTable(ctx, entry, bool(archive)); !errors.Is(err, catalog.ErrConflict) {
			return err
		}
	}
	return err
}

// Exists refuses to create a table whose name is taken.
func Exists(id catalog.ID) error {
	return evolution.Refuse(evolution.TableExists, "name", "%s is already in the catalog. To manage it, add an import "+
		"block with id = %q; otherwise choose another name.", id, id.String()).Err()
}

// BackupOfParameter marks an entry that backup.table made, and names the table that it is a copy of.
const BackupOfParameter = ParameterPrefix + "backup_of"
