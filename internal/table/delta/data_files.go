package delta

import (
	"context"
	"errors"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/table"
	"terraform.local/sneeze/internal/table/delta/deltalog"
)

// DataFiles implements table.FileLister.
func (f *Format) DataFiles(ctx context.Context, s table.Spec, _ *catalog.Table) ([]string, error) {
	log, _, err := f.read(ctx, s.Location)
	if errors.Is(err, deltalog.ErrNoLog) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	var urls []string
	for _, add := range log.Files() {
		url, err := deltalog.Resolve(log.Location, add.Path)
		if err == nil { // A file that sneeze cannot reach is one that it cannot change.
			urls = append(urls, url)
		}
	}
	return urls, nil
}
