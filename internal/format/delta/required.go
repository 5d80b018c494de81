package delta

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/schema"
	"terraform.local/sneeze/internal/splice"
	"terraform.local/sneeze/internal/table"
)

// setRequired edits the schema's JSON, so the nodes do not show it until the definition is saved.
func (d *definition) setRequired(required map[string]bool) {
	for _, item := range as[[]any](d.document["fields"]) {
		field := as[object](item)
		if want, declared := required[strings.ToLower(as[string](field["name"]))]; declared {
			field["nullable"] = !want
		}
	}
}

func (d *definition) requiredColumns() evolution.PathSet {
	required := evolution.PathSet{}
	for _, n := range d.root.parts {
		if n.required {
			required.Add(schema.Path{n.Name})
		}
	}
	return required
}

// checkRequired refuses to make a column NOT NULL unless every file that the table will have keeps to that.
// The rows of a restore are checkConstraints' to judge.
func (d *draft) checkRequired(ctx context.Context, c *table.Changeset) error {
	changes := d.plan.Of(evolution.Require)
	if len(changes) == 0 {
		return nil
	}
	removed := map[*table.File]bool{}
	for _, f := range c.Removed {
		removed[f] = true
	}
	files := slices.DeleteFunc(slices.Clone(c.Live), func(f *table.File) bool { return removed[f] })
	return d.env.Each(ctx, len(files), func(ctx context.Context, i int) error {
		if err := d.Open(ctx, files[i]); err != nil || files[i].Rows == 0 {
			return err
		}
		file, err := d.env.Files.Open(ctx, files[i].Object)
		if err != nil {
			return err
		}
		for _, change := range changes {
			nulls, err := d.hasNulls(ctx, files[i], file, c.Works[files[i]], change.Path)
			if err != nil {
				return fmt.Errorf("reading %s: %w", files[i].URL, err)
			}
			if nulls {
				return evolution.RefuseRequired(change.Path, files[i].URL).Err()
			}
		}
		return nil
	})
}

// hasNulls reports whether a column is null in any row of a file, once that has had its work, which may be nil.
func (d *draft) hasNulls(ctx context.Context, f *table.File, file *splice.File, work *table.Work, p schema.Path) (bool, error) {
	n := d.after.root.part(p.Name())
	if d.after.keys.Has(p) {
		value := recordOf(f).PartitionValues[n.physical]
		return value == nil || *value == "", nil
	}
	source := -1
	for i, stored := range file.Fields {
		if d.after.matches(n, stored.Name, file.IDs[i].ID) {
			source = i
		}
	}
	if work != nil && work.Recipe != nil {
		i := slices.IndexFunc(work.Recipe, func(s schema.Step) bool { return schema.SameName(s.Name, n.physical) })
		if i >= 0 && work.Recipe[i].Source == schema.New {
			step := work.Recipe[i]
			return step.Fill == nil && step.Fields == nil && step.Compute == nil, nil // A computed null fails the rewrite.
		}
		if i >= 0 {
			source = work.Recipe[i].Source
		}
	}
	if source < 0 {
		return true, nil
	}
	return file.HasNulls(ctx, schema.Path{file.Fields[source].Name})
}
