package splice

import (
	"context"
	"slices"

	"terraform.local/sneeze/internal/schema"
)

// LongestOver gives the length in characters of a text field's longest value, if that is too long for a varchar or a
// char, and otherwise 0. The path is by the file's own names. It reads the field's values.
func (f *File) LongestOver(ctx context.Context, path schema.Path, limit schema.Type) (int, error) {
	field := f.root.find(path)
	if field == nil || field.top.column == nil || !field.typ.Text() && field.typ.Kind != schema.Binary {
		return 0, nil
	}
	l := &leaf{action: cast, at: path, node: field.top, source: field.top.leaves, from: *field.top.column, to: limit}
	l.from.Type = limit // So that a char's padding does not count.
	jobs := slices.DeleteFunc(f.jobs(l), func(j *job) bool { return j.chunk().onlyNulls(j.reads) })
	p := f.start(ctx, jobs)
	defer p.close()
	longest := 0
	for _, j := range jobs {
		sum, err := p.collect(j, nil)
		if err != nil {
			return 0, err
		}
		longest = max(longest, sum.longest)
	}
	return longest, nil
}
