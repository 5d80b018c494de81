package iceberg

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	ice "github.com/apache/iceberg-go"
	icetable "github.com/apache/iceberg-go/table"

	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/schema"
	"terraform.local/sneeze/internal/table"
)

const (
	firstPartitionID = 1000
	identity         = evolution.Identity
	void             = "void" // What version 1 leaves in the place of a field that was removed.
)

type partitionSpec struct {
	ID     int              `json:"spec-id"`
	Fields []partitionField `json:"fields"`
}

type partitionField struct {
	Name      string `json:"name"`
	Transform string `json:"transform"`
	Source    int    `json:"source-id"`
	Sources   []int  `json:"source-ids,omitempty"`
	ID        int    `json:"field-id"`
}

func (f partitionField) same(o partitionField) bool {
	return f.Source == o.Source && f.Transform == o.Transform
}

func (f partitionField) uses(id int) bool { return f.Source == id || slices.Contains(f.Sources, id) }

func (f partitionField) byTime() bool {
	return slices.Contains([]string{"year", "month", "day", "hour"}, f.Transform)
}

// text spells the field as Athena and Spark do.
func (f partitionField) text(s *tableSchema) string {
	if name, width, ok := strings.Cut(strings.TrimSuffix(f.Transform, "]"), "["); ok {
		return fmt.Sprintf("%s(%s, %s)", name, width, s.byID[f.Source].Path)
	}
	return fmt.Sprintf("%s(%s)", f.Transform, s.byID[f.Source].Path)
}

// parseTransform reads one item of partitioning.
func parseTransform(text string, s *tableSchema) (partitionField, error) {
	transform, p, err := evolution.ParseTransform(text)
	if err != nil {
		return partitionField{}, err
	}
	return bindTransform(transform, p, s)
}

// bindTransform finds the field that a transform reads, if it applies to that.
func bindTransform(name string, p schema.Path, s *tableSchema) (partitionField, error) {
	f := partitionField{Transform: name}
	transform, err := ice.ParseTransform(name)
	if err != nil {
		return f, err
	}
	chain := s.Fields.along(p)
	if chain == nil || slices.ContainsFunc(chain, func(f *field) bool { return f.nested() && f.Type != structType }) {
		return f, fmt.Errorf("%s is not a column, or a field of a struct", p)
	}
	source := *chain[len(chain)-1]
	typed, err := newSchema(0, fields{source}, nil).toLibrary()
	if err != nil || source.nested() || !transform.CanTransform(typed.Field(0).Type) {
		return f, fmt.Errorf("it does not apply to %s, which is of type %s", p, source.hiveType())
	}
	f.Source = source.ID
	f.Name, err = ice.GeneratePartitionFieldName(typed, ice.PartitionField{SourceIDs: []int{f.Source}, Transform: transform})
	f.Name = strings.Join(append(slices.Clone(p.Parent()), f.Name), "_")
	return f, err
}

// toLibrary gives the schema as iceberg-go has it.
func (s *tableSchema) toLibrary() (*ice.Schema, error) {
	out := new(ice.Schema)
	return out, out.UnmarshalJSON(encode(s.encode()))
}

// isKey reports whether a partition field is one of partition_keys: the identity of a column that is not in columns.
func isKey(f partitionField, m *metadata, s table.Spec) bool {
	p := m.schema.byID[f.Source].Path
	return f.Transform == identity && len(p) == 1 && !s.Columns.Has(p) &&
		!slices.ContainsFunc(s.Renames, func(r evolution.Rename) bool { return r.From.Equal(p) && s.Columns.Has(r.To) })
}

// partitioning lists the transforms. If they are the declared ones, it gives them as they were spelt and ordered there.
func partitioning(m *metadata, s table.Spec) []string {
	var have, want []string
	for _, f := range m.defaultSpec().Fields {
		if f.Transform != void && !isKey(f, m, s) {
			have = append(have, f.text(m.schema))
		}
	}
	for _, text := range s.Partitioning {
		f, err := parseTransform(text, m.schema)
		if err != nil {
			return have
		}
		want = append(want, f.text(m.schema))
	}
	slices.Sort(want)
	if slices.Equal(slices.Sorted(slices.Values(have)), want) {
		return s.Partitioning
	}
	return have
}

// wantedFields lists what the table is to be partitioned by, without ids.
func (d *draft) wantedFields() (wanted []partitionField) {
	for _, key := range d.spec.PartitionKeys {
		source, _ := d.schema.Fields.find(schema.Path{key.Name})
		wanted = append(wanted, partitionField{Name: source.Name, Transform: identity, Source: source.ID})
	}
	for _, text := range d.spec.Partitioning {
		f, err := parseTransform(text, d.schema)
		if err == nil && slices.ContainsFunc(wanted, func(o partitionField) bool {
			return o.same(f) || o.Source == f.Source && o.byTime() && f.byTime()
		}) {
			err = errors.New("the table is partitioned by that, or by another unit of the same time, already")
		}
		if err != nil {
			d.refusals.Add(evolution.InvalidSetting, "partitioning", "%q cannot be used: %v. Correct it, or take it out.", text, err)
			continue
		}
		wanted = append(wanted, f)
	}
	return wanted
}

// repartition makes the declared partitioning the default. Files keep the spec that they were written with.
func (d *draft) repartition() {
	spec := d.base.defaultSpec()
	if d.spec.Partitioning != nil || len(spec.Fields) == 0 {
		spec = d.evolveSpec(spec, d.wantedFields())
	}
	for i, f := range spec.Fields {
		column := d.schema.Fields.index(f.Name)
		if column >= 0 && d.schema.Fields[column].ID != f.Source && f.Transform != void ||
			slices.ContainsFunc(spec.Fields[:i], func(o partitionField) bool { return o.Name == f.Name }) {
			d.refusals.Add(evolution.AmbiguousName, "columns", "%s is the name of the partition field %s, and Iceberg "+
				"lets nothing else have it. Give the column another name.", f.Name, f.text(d.schema))
		}
	}
	if _, known := d.base.spec(spec.ID); known && !d.base.isNew() {
		if spec.ID != d.base.SpecID {
			d.update(icetable.NewSetDefaultSpecUpdate(spec.ID))
		}
		return
	}
	var typed ice.PartitionSpec
	if err := typed.UnmarshalJSON(encode(spec)); err != nil {
		d.refusals.Add(evolution.InvalidSetting, "partitioning", "The partition spec cannot be written: %v. Correct it.", err)
	}
	d.update(icetable.NewAddPartitionSpecUpdate(&typed, d.base.isNew()), icetable.NewSetDefaultSpecUpdate(lastAdded))
}

// evolveSpec gives a spec with the wanted fields: one that the table has had, or else one with a new id. iceberg-go's
// UpdateSpec needs a transaction on a table of one of its own catalogs.
func (d *draft) evolveSpec(old partitionSpec, wanted []partitionField) partitionSpec {
	next := partitionSpec{Fields: []partitionField{}}
	for _, f := range old.Fields {
		if f.Transform != void && !slices.ContainsFunc(wanted, f.same) {
			if d.base.Version > 1 {
				continue
			}
			f.Name, f.Transform = fmt.Sprintf("%s_%d", f.Name, f.ID), void
		}
		next.Fields = append(next.Fields, f)
	}
	last := d.base.LastPartition
	for _, f := range wanted {
		if slices.ContainsFunc(next.Fields, f.same) {
			continue
		}
		if earlier, ok := d.base.earlier(f); ok {
			f = earlier
		} else {
			last++
			f.ID = last
		}
		next.Fields = append(next.Fields, f)
	}
	for _, spec := range slices.Concat([]partitionSpec{old}, d.base.Specs) {
		if slices.EqualFunc(spec.Fields, next.Fields, func(a, b partitionField) bool { return a.same(b) && a.ID == b.ID }) {
			return spec
		}
		next.ID = max(next.ID, spec.ID+1)
	}
	return next
}

// earlier finds the same field in another spec, whose id it must then have. Version 1 numbers fields by position.
func (m *metadata) earlier(f partitionField) (partitionField, bool) {
	for _, spec := range m.Specs {
		if i := slices.IndexFunc(spec.Fields, f.same); i >= 0 && m.Version > 1 {
			return spec.Fields[i], true
		}
	}
	return f, false
}

// partitionsBy reports whether any spec, past or present, reads a field.
func (m *metadata) partitionsBy(id int) bool {
	return slices.ContainsFunc(m.Specs, func(s partitionSpec) bool {
		return slices.ContainsFunc(s.Fields, func(f partitionField) bool { return f.uses(id) })
	})
}
