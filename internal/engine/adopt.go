package engine

import (
	"context"
	"maps"
	"strings"

	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/table"
)

// Adopt is the first refresh of an imported table. It also gives the on_file_drift under which the first apply
// rewrites no file, which is the one in s unless files have drifted.
func (e Engine) Adopt(ctx context.Context, s table.Spec) (status Status, onFileDrift string, err error) {
	status, err = e.Refresh(ctx, s, nil)
	if err != nil || !evolution.FilesDrifted(s.Spec, status.Observed) {
		return status, s.Policy.OnFileDrift, err
	}
	s.Policy.OnFileDrift = evolution.WarnDrift
	status.InSync = statusOf(s, status.Snapshot).InSync
	return status, s.Policy.OnFileDrift, nil
}

// DefiningParameters picks the parameters without which a table that is made again would give other rows. A format
// with metadata of its own has none in the catalog.
func DefiningParameters(snapshot table.Snapshot) map[string]string {
	if snapshot.Observed.Format != table.Parquet {
		return nil
	}
	parameters := maps.Clone(snapshot.Entry.Parameters)
	maps.DeleteFunc(parameters, func(key, _ string) bool {
		return !table.IsProjectionParameter(key) && !strings.EqualFold(key, "parquet.column.index.access")
	})
	return parameters
}
