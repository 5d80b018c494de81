package footer

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/schema"
	"terraform.local/sneeze/internal/splice"
)

// Probe answers what planning asks about the values of one file, and opens the file only if it is asked.
type Probe struct {
	// Variant describes the file, and takes in the answers.
	Variant *evolution.Variant
	// StoredPath turns a path in the fields that planning sees into the file's own. Nil means that they are the same.
	StoredPath func(schema.Path) schema.Path

	// ComputedBy is that of the file's splice.Summary.
	ComputedBy func(position []int) string
	// Asked reports that the work rests on this file's own values, and so does not hold for others of its shape.
	Asked bool
	err   error
}

// Work decides what a file needs, given its fields as planning sees them. After an error the work is worthless.
func (r *Reader) Work(ctx context.Context, o Source, t *evolution.Target, fields schema.Fields, p *Probe) (evolution.Work, error) {
	open := sync.OnceValues(func() (*splice.File, error) { return r.OpenSource(ctx, o) })
	onlyNulls := func(path schema.Path) bool {
		file := p.file(open)
		if file == nil || !file.OnlyNulls(p.stored(path)) {
			return false
		}
		if p.Variant.Nulls == nil {
			p.Variant.Nulls = evolution.PathSet{}
		}
		p.Variant.Nulls.Add(path)
		return true
	}
	tooLong := func(path schema.Path, limit schema.Type) bool {
		file := p.file(open)
		if file == nil {
			return false
		}
		longest, err := file.LongestOver(ctx, p.stored(path), limit)
		if err != nil {
			p.err = fmt.Errorf("reading %s: %w", o.URL, err)
		} else if longest > 0 {
			p.Variant.Fields = withType(p.Variant.Fields, path, schema.Type{Kind: schema.Varchar, Length: longest})
		}
		return longest > 0
	}
	work := t.Work(evolution.File{
		Fields: fields, Globs: p.Variant.Globs, OnlyNulls: onlyNulls, TooLong: tooLong, ComputedBy: p.ComputedBy,
		Identified: p.Variant.Identified,
	})
	return work, p.err
}

// file is nil once anything has failed.
func (p *Probe) file(open func() (*splice.File, error)) (file *splice.File) {
	p.Asked = true
	if p.err == nil {
		file, p.err = open()
	}
	return file
}

func (p *Probe) stored(path schema.Path) schema.Path {
	if p.StoredPath == nil {
		return path
	}
	return p.StoredPath(path)
}

// withType returns a copy of fields, which other files share, with another type at one path.
func withType(fields schema.Fields, path schema.Path, t schema.Type) schema.Fields {
	i := fields.Index(path[0])
	if i < 0 {
		return fields
	}
	fields = slices.Clone(fields)
	if len(path) == 1 {
		fields[i].Type = t
	} else {
		fields[i].Type.Fields = withType(fields[i].Type.Fields, path[1:], t)
	}
	return fields
}
