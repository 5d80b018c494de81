package delta

import (
	"context"
	"slices"
	"strings"

	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
)

const (
	manifestProperty = "delta.compatibility.symlinkFormatManifest.enabled"
	manifestFolder   = "_symlink_format_manifest"
)

// checkManifests refuses a change that would leave symlink manifests naming the old files. Generating them again would
// not be enough: the table that reads them has a schema of its own, under which retyped or renamed columns are misread.
func (d *draft) checkManifests(ctx context.Context, c *table.Changeset) error {
	if d.log.Version < 0 || !c.TouchesData() && d.before.mapped() == d.after.mapped() {
		return nil
	}
	const afterwards = "Then give the table that reads the manifests the new columns, and run GENERATE symlink_format_manifest."
	folder := store.Join(d.log.Location, manifestFolder)
	if strings.EqualFold(d.before.metadata.Configuration[manifestProperty], "true") {
		return evolution.Refuse(evolution.UnsupportedTable, "columns", "%s sets %s, and this change would leave its symlink "+
			"manifests stale. Unset the property with another writer, delete %s, and apply. "+afterwards, d.spec.Table, manifestProperty, folder).Err()
	}
	objects, err := d.env.Store.List(ctx, folder)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(objects, func(o store.Object) bool { return store.Base(o.URL) == "manifest" }) {
		return evolution.Refuse(evolution.UnsupportedTable, "columns", "%s has symlink manifests, which this change would leave "+
			"stale. Delete %s, and apply. "+afterwards, d.spec.Table, folder).Err()
	}
	return nil
}
