package dataset

import (
	"fmt"
	"slices"

	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/schema"
)

// shape stands for all the files that have one schema.
type shape struct {
	fields  schema.Fields
	example string
	files   int
}

func describe(files []file) Dataset {
	d := Dataset{Lacking: map[string]int{}}
	for _, f := range files {
		d.Files.Add(f.Size)
		d.Rows += f.Rows
	}
	d.findKeys(files)
	shapes := shapesOf(files)
	d.Columns = d.declarable(d.merge(shapes))
	for _, c := range d.Columns {
		d.Lacking[c.Name] = len(files)
		for _, s := range shapes {
			if s.fields.Index(c.Name) >= 0 {
				d.Lacking[c.Name] -= s.files
			}
		}
	}
	return d
}

func shapesOf(files []file) []shape {
	var shapes []shape
	index := map[string]int{}
	for _, f := range files {
		key := f.Fields.String()
		if _, ok := index[key]; !ok {
			index[key], shapes = len(shapes), append(shapes, shape{fields: f.Fields, example: f.URL})
		}
		shapes[index[key]].files++
	}
	return shapes
}

// findKeys takes the keys of the first file that has the most. A folder's name says nothing of its type.
func (d *Dataset) findKeys(files []file) {
	deepest := slices.MaxFunc(files, func(a, b file) int { return len(a.keys()) - len(b.keys()) })
	keys := deepest.keys()
	for _, key := range keys {
		d.PartitionKeys = append(d.PartitionKeys, schema.Field{Name: key, Type: schema.Type{Kind: schema.String}})
	}
	if i := slices.IndexFunc(files, func(f file) bool { return !slices.Equal(f.keys(), keys) }); i >= 0 {
		d.conflictf("partition keys: %v for %s, and %v for %s; took the first", keys, deepest.URL, files[i].keys(), files[i].URL)
	}
}

// merge leaves out a partition key that files also store, since a table declares it once.
func (d *Dataset) merge(shapes []shape) schema.Fields {
	var merged schema.Fields
	reported := map[string]bool{}
	for _, s := range shapes {
		columns := slices.DeleteFunc(slices.Clone(s.fields), func(f schema.Field) bool { return d.PartitionKeys.Index(f.Name) >= 0 })
		var conflicts []evolution.Conflict
		merged, conflicts = evolution.Merge(merged, columns)
		for _, c := range conflicts {
			if key := c.Path.String() + " " + c.B.String(); !reported[key] {
				reported[key] = true
				d.conflictf("%s: %s in %s, and %s in earlier files; %s", c.Path, c.B, s.example, c.A, verdict(c))
			}
		}
	}
	return merged
}

func verdict(c evolution.Conflict) string {
	if c.Resolved {
		return "merged as " + c.Merged.String()
	}
	return "no type holds both, so kept " + c.Merged.String()
}

func (d *Dataset) declarable(fields schema.Fields) schema.Fields {
	var columns schema.Fields
	for _, f := range fields {
		t := widenToDeclarable(f.Type)
		if _, err := schema.Parse(t.String()); err != nil {
			d.conflictf("%s: %s cannot be declared; left out", schema.Path{f.Name}, f.Type)
			continue
		}
		columns = append(columns, schema.Field{Name: f.Name, Type: t})
	}
	return columns
}

func widenToDeclarable(t schema.Type) schema.Type {
	if !t.Nested() {
		return schema.Declarable(t)
	}
	t.Fields = slices.Clone(t.Fields)
	for i, f := range t.Fields {
		t.Fields[i].Type = widenToDeclarable(f.Type)
	}
	return t
}

func (d *Dataset) conflictf(format string, args ...any) {
	d.Conflicts = append(d.Conflicts, fmt.Sprintf(format, args...))
}
