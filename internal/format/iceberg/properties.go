package iceberg

import (
	"maps"
	"strings"

	"terraform.local/sneeze/internal/schema"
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
	if !d.reshapes() {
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
