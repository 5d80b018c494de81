package iceberg

import (
	"context"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/table"
)

// DataFiles implements table.FileLister.
func (f *Format) DataFiles(ctx context.Context, s table.Spec, entry *catalog.Table) ([]string, error) {
	live := f.live()
	var m *metadata
	var err error
	if entry == nil {
		m, err = live.discover(ctx, s.Location)
	} else {
		m, err = live.load(ctx, *entry)
	}
	if err != nil || m == nil {
		return nil, err
	}
	current, err := live.contents(ctx, m)
	if err != nil {
		return nil, err
	}
	var urls []string
	for _, e := range current.data() {
		url, err := locate(pathOf(e))
		if err == nil { // A file that sneeze cannot reach is one that it cannot change.
			urls = append(urls, url)
		}
	}
	return urls, nil
}
