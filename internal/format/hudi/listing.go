package hudi

import (
	"context"
	"errors"
	"slices"
	"strings"

	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/format/hudi/avroschema"
	"terraform.local/sneeze/internal/format/hudi/timeline"
	"terraform.local/sneeze/internal/schema"
)

// metaFields are the columns that Hudi puts before a table's own. They are in the catalog, and never in a plan.
var metaFields = func() (fields schema.Fields) {
	for _, name := range []string{"commit_time", "commit_seqno", "record_key", "partition_path", "file_name"} {
		fields = append(fields, schema.Field{Name: "_hoodie_" + name, Type: schema.Type{Kind: schema.String}})
	}
	return fields
}()

// listing is a table as one listing of its folder showed it.
type listing struct {
	*timeline.Table
	schemaText string
	avro       avroschema.Schema
	fields     schema.Fields // The schema, with its partition fields and without metaFields.
	journal    *journal      // Nil unless an apply is under way, or did not finish.
}

func (f *Format) read(ctx context.Context, location string) (*listing, error) {
	t, err := timeline.Read(ctx, f.env.Store, location)
	if err != nil {
		return nil, refuseTimeline(err)
	}
	text, err := t.Schema(ctx)
	if err != nil {
		return nil, refuseTimeline(err)
	}
	avro, err := avroschema.Parse(text)
	if err != nil {
		return nil, evolution.Refuse(evolution.UnsupportedTable, "location", "The schema of the Hudi table at %s "+
			"cannot be used: %v. Leave the table to the program that writes it.", location, err).Err()
	}
	found := &listing{Table: t, schemaText: text, avro: avro, fields: without(avro.Fields(), metaFields)}
	found.journal, err = f.readJournal(ctx, found)
	return found, err
}

// refuseTimeline turns an error that is about the table itself into a refusal.
func refuseTimeline(err error) error {
	switch {
	case errors.Is(err, timeline.ErrNoTable):
		return noTableError{evolution.Refuse(evolution.UnreadableFile, "location", "Failed to open the table: %v. Point location at "+
			"the folder that holds .hoodie. A new Hudi table is made by its first write, and can be declared after that.", err).Err()}
	case errors.Is(err, timeline.ErrDamaged):
		return evolution.Refuse(evolution.UnreadableFile, "location", "Failed to open the table: %v. Put it right "+
			"with Hudi's own tools, or point location at a sound copy.", err).Err()
	case errors.Is(err, timeline.ErrUnsupported):
		return evolution.Refuse(evolution.UnsupportedTable, "location", "Failed to open the table: %v. Upgrade it "+
			"with Hudi, or leave it to the program that writes it.", err).Err()
	}
	return err
}

// noTableError is the refusal of a location with no table.
type noTableError struct{ error }

func (e noTableError) Unwrap() error { return e.error }

// sameData reports whether two listings show the same commits, with the same files. One listing alone can show a
// commit and miss its files.
func (l *listing) sameData(other *listing) bool {
	committed := func(l *listing) []timeline.File {
		return slices.DeleteFunc(l.Versions(), func(f timeline.File) bool { return !l.Committed(f.Time) })
	}
	sameFile := func(a, b timeline.File) bool { return a.URL == b.URL && a.Version == b.Version }
	return slices.Equal(l.Completed(), other.Completed()) && slices.EqualFunc(committed(l), committed(other), sameFile)
}

func without(fields, unwanted schema.Fields) schema.Fields {
	return slices.DeleteFunc(slices.Clone(fields), func(f schema.Field) bool { return unwanted.Index(f.Name) >= 0 })
}

// pinned gives the columns by which Hudi tells where a row is, and which version of it counts.
func (l *listing) pinned() map[string]string {
	pinned := map[string]string{}
	for _, role := range []struct {
		names []string
		why   string
	}{
		{[]string{"_hoodie_is_deleted"}, "marks Hudi's deletes"},
		{l.Config.OrderingFields(), "holds an ordering field, by which Hudi picks a row's newest version"},
		{l.Config.PartitionFields(), "is part of Hudi's partition paths"},
		{l.Config.RecordKeys(), "is part of Hudi's record keys"},
	} {
		for _, name := range role.names {
			column, _, _ := strings.Cut(strings.ToLower(name), ".")
			pinned[column] = role.why
		}
	}
	return pinned
}

// readOnlyReason says why sneeze does not commit to a table, if it does not.
func (l *listing) readOnlyReason() *evolution.Refusal {
	var why string
	other := slices.DeleteFunc(l.Config.Indexes(), func(name string) bool { return indexSettings[name] != "" })
	switch c := l.Config; {
	case c.MergeOnRead():
		why = "is merge-on-read"
	case l.Holds(".schema"):
		why = "tracks its schema by field ids (hoodie.schema.on.read.enable)"
	case c.Is("hoodie.populate.meta.fields", "false"):
		why = "does not store its record keys (hoodie.populate.meta.fields)"
	case c.Is("hoodie.datasource.write.drop.partition.columns", "true"):
		why = "does not store its partition fields (hoodie.datasource.write.drop.partition.columns)"
	case l.fields.Index("_hoodie_operation") >= 0:
		why = "is a changelog, with _hoodie_operation"
	case len(other) > 0:
		why = "has the index " + other[0]
	default:
		return nil
	}
	return new(evolution.Refuse(evolution.UnsupportedTable, "columns", "The Hudi table at %s %s, so sneeze watches it "+
		"but does not change it. Declare the columns as the table has them, and change them with Hudi's own tools.",
		l.Location, why))
}
