package iceberg

import (
	"encoding/json"
	"slices"

	icetable "github.com/apache/iceberg-go/table"

	"terraform.local/sneeze/internal/evolution"
)

const descending, nullsLast = "desc", "nulls-last"

type sortOrder struct {
	ID     int         `json:"order-id"`
	Fields []sortField `json:"fields"`
}

type sortField struct {
	Transform string `json:"transform"`
	Source    int    `json:"source-id"`
	Sources   []int  `json:"source-ids,omitempty"`
	Direction string `json:"direction"`
	Nulls     string `json:"null-order"`
}

func (f sortField) same(o sortField) bool {
	return f.Source == o.Source && f.Transform == o.Transform && f.Direction == o.Direction && f.Nulls == o.Nulls
}

// sortFields are those of the default order.
func (m *metadata) sortFields() []sortField {
	for _, o := range m.SortOrders {
		if o.ID == m.SortOrderID {
			return o.Fields
		}
	}
	return nil
}

func (m *metadata) sortsBy(id int) bool {
	return slices.ContainsFunc(m.sortFields(), func(f sortField) bool { return f.Source == id || slices.Contains(f.Sources, id) })
}

// canSortBy reports whether a sort order names only fields that the schema has.
func (m *metadata) canSortBy(orderID int) bool {
	gone := func(f sortField) bool { return !m.schema.has(f.Source) }
	return slices.ContainsFunc(m.SortOrders, func(o sortOrder) bool { return o.ID == orderID && !slices.ContainsFunc(o.Fields, gone) })
}

func (m *metadata) describeSortOrder() (order []evolution.SortField) {
	for _, f := range m.sortFields() {
		order = append(order, evolution.SortField{Transform: f.Transform, Path: m.schema.byID[f.Source].Path,
			Descending: f.Direction == descending, NullsLast: f.Nulls == nullsLast})
	}
	return order
}

// sort makes the declared order the default. It is for later writes: no file is sorted.
func (d *draft) sort() {
	order := sortOrder{Fields: d.wantedSortFields()}
	if !d.base.isNew() && (d.spec.SortOrder == nil || slices.EqualFunc(order.Fields, d.base.sortFields(), sortField.same)) {
		return
	}
	next := 1 // Zero is the id of no order.
	for _, o := range d.base.SortOrders {
		if slices.EqualFunc(o.Fields, order.Fields, sortField.same) {
			d.update(icetable.NewSetDefaultSortOrderUpdate(o.ID))
			return
		}
		next = max(next, o.ID+1)
	}
	typed := icetable.UnsortedSortOrder
	if len(order.Fields) > 0 {
		order.ID = next
		if err := json.Unmarshal(encode(order), &typed); err != nil {
			d.refusals.Add(evolution.InvalidSetting, "sort_order", "The sort order cannot be written: %v. Correct it.", err)
		}
	}
	d.update(icetable.NewAddSortOrderUpdate(&typed), icetable.NewSetDefaultSortOrderUpdate(lastAdded))
}

func (d *draft) wantedSortFields() (wanted []sortField) {
	for _, f := range d.spec.SortOrder {
		bound, err := bindTransform(f.Transform, f.Path, d.schema)
		if err != nil {
			d.refusals.Add(evolution.InvalidSetting, "sort_order", "%q cannot be used: %v. Correct it, or take it out.", f, err)
			continue
		}
		field := sortField{Transform: f.Transform, Source: bound.Source, Direction: "asc", Nulls: "nulls-first"}
		if f.Descending {
			field.Direction = descending
		}
		if f.NullsLast {
			field.Nulls = nullsLast
		}
		wanted = append(wanted, field)
	}
	return wanted
}
