package avroschema

import (
	"math"
	"slices"
	"strings"

	"terraform.local/sneeze/internal/avroedit"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/schema"
)

// Evolve returns the schema with the wanted fields, in their order. A field that stays keeps its letter case, its
// nullability and its other attributes, and a new one is nullable. What Avro cannot hold is refused.
func (s Schema) Evolve(want schema.Fields, t *evolution.Target) (string, error) {
	d := differ{Schema: s, target: t}
	edit := d.edit(new(schema.StructOf(s.fields...)), schema.StructOf(want...), nil)
	if len(d.refusals) > 0 {
		return "", d.refusals
	}
	evolved, err := edit.Apply(s.root)
	if err != nil {
		return "", err
	}
	return evolved.JSON()
}

type differ struct {
	Schema
	target   *evolution.Target
	refusals evolution.Refusals
}

// edit turns the type that was at a path, or nil, into the wanted one.
func (d *differ) edit(old *schema.Type, want schema.Type, at schema.Path) avroedit.Edit {
	e := avroedit.Edit{Kind: want.Kind, Nullable: old == nil || !want.Nested() && d.target.NullOnError.Covers(at)}
	if old == nil {
		e.Source = schema.New
	}
	var had schema.Fields
	switch {
	case old == nil || old.Kind != want.Kind || !want.Nested() && !old.Equal(want):
		e.Replacement = d.newType(want, at)
	case old.Equal(want) && !d.target.NullOnError.Touches(at) && !d.respellsInside(at):
		return e
	default:
		had = old.Fields
	}
	switch want.Kind {
	case schema.Array:
		e.Parts = append(e.Parts, d.edit(typeAt(had, 0), want.Fields[0].Type, at.Child(schema.Element)))
	case schema.Map:
		if want.Fields[0].Type.Kind != schema.String {
			d.refusals.Add(evolution.IncompatibleType, "columns", "The keys of %s must be strings in a Hudi table, "+
				"whose schema is Avro.", at)
		}
		e.Parts = append(e.Parts, d.edit(typeAt(had, 1), want.Fields[1].Type, at.Child(schema.Value)))
	case schema.Struct:
		e.OldNames = had.Names()
		for _, f := range want.Fields {
			e.Parts = append(e.Parts, d.field(had, f, at.Child(f.Name)))
		}
	}
	return e
}

func (d *differ) respellsInside(at schema.Path) bool {
	return len(at) == 0 && len(d.target.Respelt) > 0 || d.target.Respelt.Touches(at)
}

func (d *differ) field(had schema.Fields, want schema.Field, at schema.Path) avroedit.Edit {
	oldName, _ := d.target.OldName(d.fields, at)
	source := slices.IndexFunc(had, func(f schema.Field) bool { return f.Name == oldName })
	e := d.edit(typeAt(had, source), want.Type, at)
	e.Name = want.Name
	if source >= 0 {
		e.Source = source
	}
	if source >= 0 && schema.SameName(oldName, want.Name) && !d.target.Respelt.Has(at) {
		e.Name = oldName
	} else if !avroedit.ValidName(want.Name) {
		d.refusals.Add(evolution.InvalidSetting, "columns", "%s cannot be named so in a Hudi table. Use letters, digits "+
			"and underscores, and do not start with a digit.", at)
	}
	return e
}

func typeAt(fields schema.Fields, i int) *schema.Type {
	if i < 0 || i >= len(fields) {
		return nil
	}
	return &fields[i].Type
}

// newType spells a type as Hudi's Spark writer would, or refuses it.
func (d *differ) newType(t schema.Type, at schema.Path) *avroedit.Type {
	name := d.root.Name + "." + strings.Join(at, ".")
	switch t.Kind {
	case schema.Timestamp:
		return &avroedit.Type{Definition: avroedit.Object{"type": "long", "logicalType": "timestamp-micros"}}
	case schema.Decimal:
		size := math.Ceil((float64(t.Precision)*math.Log2(10) + 1) / 8) // With a bit for the sign.
		return &avroedit.Type{Name: name + ".fixed", Definition: avroedit.Object{
			"type": "fixed", "size": size, "logicalType": "decimal", "precision": t.Precision, "scale": t.Scale}}
	}
	made := avroedit.NewType(t.Kind, name)
	if made == nil {
		d.refusals.Add(evolution.IncompatibleType, "columns", "%s cannot be a %s in a Hudi table, whose schema is Avro. "+
			"Declare small integers as int, and text as string.", at, t)
	}
	return made
}
