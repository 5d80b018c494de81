package iceberg

import (
	"maps"
	"strings"

	icetable "github.com/apache/iceberg-go/table"

	"terraform.local/sneeze/internal/schema"
	"terraform.local/sneeze/internal/table"
)

// Table properties that mean something to Iceberg.
const (
	versionProperty = "format-version"
	commentProperty = "comment"
	metricsProperty = "write.metadata.metrics."
)

// columnProperties end in the name of a column. Iceberg's Java writers fail on one whose column has gone.
var columnProperties = []string{
	metricsProperty + "column.", "write.parquet.bloom-filter-enabled.column.", "write.parquet.bloom-filter-fpp.column.",
	"write.parquet.bloom-filter-ndv.column.", "write.parquet.stats-enabled.column.",
}

// updateProperties adds the updates that lead to the properties which the configuration and the new schema call for.
func (d *draft) updateProperties() {
	d.followColumns()
	d.setProperties()
	d.updateMapping()
	if d.rest != nil && d.unregistered { // Such a catalog has no other place for it.
		d.properties[table.CreatingParameter] = table.CreationMark(d.spec)
	}
	changed := maps.Clone(d.properties)
	var removed []string
	for key, was := range d.base.Properties {
		if now, stays := changed[key]; !stays {
			removed = append(removed, key)
		} else if now == was {
			delete(changed, key)
		}
	}
	if len(removed) > 0 {
		d.update(icetable.NewRemovePropertiesUpdate(removed))
	}
	if len(changed) > 0 {
		d.update(icetable.NewSetPropertiesUpdate(changed))
	}
}

// setProperties makes the managed parameters and the description table properties too, which is where engines look.
func (d *draft) setProperties() {
	for key, value := range d.spec.Parameters {
		if value == nil {
			delete(d.properties, key)
		} else if key != versionProperty {
			d.properties[key] = *value
		}
	}
	if text := d.spec.Description; text != nil && *text != d.properties[commentProperty] {
		d.properties[commentProperty] = *text
	}
}

// followColumns carries the properties that name columns through renames and drops.
func (d *draft) followColumns() {
	if !d.changesSchema() {
		return
	}
	moved := map[string]string{}
	for id, old := range d.base.schema.byID {
		now, lives := successor(d.history.Successors, id, d.schema)
		for _, prefix := range columnProperties {
			key := prefix + dotted(old.Path)
			if value, ok := d.properties[key]; ok && lives {
				moved[prefix+dotted(d.schema.byID[now].Path)] = value
			}
			delete(d.properties, key)
		}
	}
	maps.Copy(d.properties, moved)
}

func dotted(p schema.Path) string { return strings.Join(p, ".") }
