package evolution

import (
	"regexp"
	"slices"

	"terraform.local/sneeze/internal/schema"
)

// hiveFieldName is what Hive's parser of types takes inside a struct. It knows no quoting.
var hiveFieldName = regexp.MustCompile(`^[\pL\pN_.]+$`)

// noteFieldNames warns of struct fields that the plan brings in under a name which Glue stores and engines cannot parse.
// Engines take the types of Iceberg and Delta tables from those formats' own metadata.
func (p *Plan) noteFieldNames(s Spec) {
	if s.Format == "iceberg" || s.Format == "delta" {
		return
	}
	var names []string
	var visit func(at schema.Path, t schema.Type)
	visit = func(at schema.Path, t schema.Type) {
		if len(at) > 1 && !hiveFieldName.MatchString(at[len(at)-1]) {
			names = append(names, at.String())
		}
		for _, f := range t.Fields {
			visit(append(slices.Clip(at), f.Name), f.Type)
		}
	}
	for _, c := range p.Of(Add, Narrow) {
		if c.Verb == Add || c.Subject == Computed {
			visit(c.Path, c.To)
		}
	}
	for _, c := range p.Of(Renamed) {
		visit(c.Path, schema.Type{})
	}
	if len(names) > 0 {
		p.notef("Athena, Trino and Hive may fail on the whole table, because they allow only letters, digits, _ and . in the "+
			"name of a struct's field: %s. Choose another name; a rename block carries stored values over.", JoinFirst(names, 5))
	}
}
