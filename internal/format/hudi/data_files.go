package hudi

import (
	"context"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/table"
)

// DataFiles implements table.FileLister.
func (f *Format) DataFiles(ctx context.Context, s table.Spec, _ *catalog.Table) ([]string, error) {
	t, err := f.read(ctx, s.Location)
	if err != nil {
		return nil, err
	}
	files, err := t.Files(ctx)
	if err != nil {
		return nil, refuseTimeline(err)
	}
	urls := make([]string, len(files))
	for i, file := range files {
		urls[i] = file.URL
	}
	return urls, nil
}
