package main

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"reflect"
	"slices"
	"strings"
	"text/tabwriter"

	"terraform.local/sneeze/internal/demo/story"
	"terraform.local/sneeze/internal/schema"
	"terraform.local/sneeze/internal/testkit/parquetkit"
)

// contents reads every file under a folder of the workspace.
func (d demo) contents(folder string) (map[string]string, error) {
	root, files := os.DirFS(d.Dir), map[string]string{}
	return files, fs.WalkDir(root, folder, func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := fs.ReadFile(root, name)
		files[name] = string(data)
		return err
	})
}

// showRows reads the files themselves, with no help from the catalog.
func (d demo) showRows(step story.Step) error {
	files, err := d.contents("lake/orders")
	if err != nil {
		return err
	}
	maps.DeleteFunc(files, func(name, _ string) bool { return path.Ext(name) != ".parquet" })
	var all [][]any
	lines := []string{"folder\t" + strings.Join(step.Stored, "\t")}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		fields, rows, err := parquetkit.Decode([]byte(files[name]))
		if err != nil {
			return fmt.Errorf("reading %s: %w", name, err)
		}
		if !slices.Equal(fields.Names(), step.Stored) {
			return fmt.Errorf("%s has the columns %q; expected %q", name, fields.Names(), step.Stored)
		}
		for _, row := range rows {
			values, cells := inOrder(fields, row)
			all, lines = append(all, values), append(lines, path.Base(path.Dir(name))+"\t"+cells)
		}
	}
	fmt.Print("\nThe rows in the files:\n\n")
	if err := printTable(lines); err != nil {
		return err
	}
	if !reflect.DeepEqual(all, step.Rows) {
		return fmt.Errorf("the rows are %v; expected %v", all, step.Rows)
	}
	return nil
}

func inOrder(fields schema.Fields, row map[string]any) (values []any, cells string) {
	var texts []string
	for _, f := range fields {
		text := "null"
		if row[f.Name] != nil {
			text = fmt.Sprint(row[f.Name])
		}
		values, texts = append(values, row[f.Name]), append(texts, text)
	}
	return values, strings.Join(texts, "\t")
}

func printTable(lines []string) error {
	w := tabwriter.NewWriter(os.Stdout, 0, 0, 3, ' ', 0)
	_, err := fmt.Fprintln(w, "  "+strings.Join(lines, "\n  "))
	return errors.Join(err, w.Flush())
}

// checkDropped shows that the dropped values have left the table, and that the backup has the files that held them.
func (d demo) checkDropped() error {
	files, err := d.contents("lake")
	if err != nil {
		return err
	}
	var copies []string
	for name, data := range files {
		switch {
		case !strings.Contains(data, story.Secret):
		case strings.HasPrefix(name, "lake/backups/"):
			copies = append(copies, name)
		default:
			return fmt.Errorf("%s still holds the dropped values", name)
		}
	}
	originals, err := story.Files()
	if err != nil || len(copies) != len(originals) {
		return errors.Join(err, fmt.Errorf("%d files in the backup hold the dropped values, not %d", len(copies), len(originals)))
	}
	slices.Sort(copies)
	fmt.Printf("\nThe email addresses are in no byte of the table. The backup has them:\n\n  %s\n", strings.Join(copies, "\n  "))
	return nil
}
