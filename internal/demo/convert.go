package main

import (
	"context"
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	ice "github.com/apache/iceberg-go"

	"terraform.local/sneeze/internal/demo/story"
)

// convert shows that a conversion changes no data file, and that the new manifests name them all.
func (d demo) convert(ctx context.Context, step story.Step) error {
	before, err := d.contents("lake/orders")
	if err != nil {
		return err
	}
	if err := d.apply(ctx, step); err != nil {
		return err
	}
	after, err := d.contents("lake/orders")
	if err != nil {
		return err
	}
	lines, listed, err := manifestLines(after)
	if err != nil {
		return err
	}
	maps.DeleteFunc(after, func(name, _ string) bool { return strings.Contains(name, "/_iceberg/") })
	if !maps.Equal(before, after) || !slices.Equal(listed, slices.Sorted(maps.Keys(before))) {
		return fmt.Errorf("the data files have changed, or are not the manifest's %q", listed)
	}
	fmt.Print("\nNo data file was copied or changed. Iceberg's manifest, as iceberg-go reads it:\n\n")
	return printTable(append([]string{"file\tdt\trows"}, lines...))
}

// manifestLines gives a line for each file in the manifests, and its name in the workspace.
func manifestLines(files map[string]string) (lines, listed []string, err error) {
	var manifests []ice.ManifestFile
	for name, data := range files {
		if strings.HasPrefix(path.Base(name), "snap-") {
			if manifests, err = ice.ReadManifestList(strings.NewReader(data)); err != nil {
				return nil, nil, err
			}
		}
	}
	inWorkspace := func(url string) string {
		url = filepath.ToSlash(url)
		return url[max(strings.LastIndex(url, "lake/orders/"), 0):]
	}
	for _, manifest := range manifests {
		entries, err := ice.ReadManifest(manifest, strings.NewReader(files[inWorkspace(manifest.FilePath())]), true)
		if err != nil {
			return nil, nil, err
		}
		for _, e := range entries {
			f := e.DataFile()
			listed = append(listed, inWorkspace(f.FilePath()))
			lines = append(lines, fmt.Sprintf("%s\t%v\t%d", inWorkspace(f.FilePath()), f.Partition()[ice.PartitionDataIDStart], f.Count()))
		}
	}
	return lines, listed, nil
}
