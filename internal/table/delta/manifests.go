package delta

import (
	"context"
	"slices"
	"strings"

	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/store"
)

const (
	manifestProperty = "delta.compatibility.symlinkFormatManifest.enabled"
	manifestFolder   = "_symlink_format_manifest"
)

// checkManifests refuses a change that would leave symlink manifests naming the old files. Generating them again would
// not be enough: the table that reads them has a schema of its own, under which retyped or renamed columns are misread.
func (c *change) checkManifests(ctx context.Context, p proposal) error {
	if c.log.Version < 0 || len(p.removed)+len(p.written) == 0 && c.before.mapped() == c.after.mapped() {
		return nil
	}
	const afterwards = "Then give the table that reads the manifests the new columns, and run GENERATE symlink_format_manifest."
	folder := store.Join(c.log.Location, manifestFolder)
	if strings.EqualFold(c.before.metadata.Configuration[manifestProperty], "true") {
		return evolution.Refuse(evolution.UnsupportedTable, "columns", "%s sets %s, and this change would leave its symlink "+
			"manifests stale. Unset the property with another writer, delete %s, and apply. "+afterwards, c.spec.Table, manifestProperty, folder).Err()
	}
	objects, err := c.lake.Store.List(ctx, folder)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(objects, func(o store.Object) bool { return store.Base(o.URL) == "manifest" }) {
		return evolution.Refuse(evolution.UnsupportedTable, "columns", "%s has symlink manifests, which this change would leave "+
			"stale. Delete %s, and apply. "+afterwards, c.spec.Table, folder).Err()
	}
	return nil
}
