package iceberg

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	icetable "github.com/apache/iceberg-go/table"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/table"
)

// restCatalog is a catalog that writes a table's metadata itself. A request that fails with one of package catalog's
// errors was turned down. After any other it may have been carried out, or may be yet.
type restCatalog interface {
	CreateIceberg(ctx context.Context, id catalog.ID, m icetable.Metadata, location string) error
	Commit(ctx context.Context, id catalog.ID, requirements icetable.Requirements, updates icetable.Updates) error
}

// unchosenLocation stands in the draft of a new table for the location that the catalog is to choose. It is never sent.
const unchosenLocation = "s3://chosen-by-the-catalog"

// create has the catalog make a new table. It has no files, so nothing is lost whatever the outcome, and the next apply
// knows it by its mark.
func (d *draft) create(ctx context.Context) error {
	m, err := icetable.ParseMetadataBytes(encode(d.next.document))
	if err != nil {
		return fmt.Errorf("drafting the metadata: %w", err)
	}
	if err = d.rest.CreateIceberg(ctx, d.spec.ID, m, d.spec.Location); err == nil {
		return nil
	}
	entry, unread := d.env.Catalog.Table(ctx, d.spec.ID)
	switch {
	case unread != nil:
		return err
	case entry.Parameters[table.CreatingParameter] != table.CreationMark(d.spec):
		return table.Exists(d.spec.ID)
	}
	return nil
}

func (d *draft) sendsRequest() bool { return d.rest != nil && !d.unregistered }

// needsEmptySnapshot reports whether the commit adds to the history, and changes nothing that a request can require.
// No requirement covers properties, so another apply that had read the table would write the old history back. Every
// request requires the current snapshot.
func (d *draft) needsEmptySnapshot(c *table.Changeset) bool {
	recorded := copyOf(d.history.Parameters)
	c.Record.WriteTo(recorded)
	return d.sendsRequest() && !c.TouchesData() && !d.changesSchema() && !maps.Equal(recorded, d.base.history.Parameters)
}

// writesHistory is false of a request that would leave the requirements of other applies true. It has nothing to add to
// the history, and sending it twice does no harm.
func (d *draft) writesHistory(c *table.Changeset) bool {
	return !d.sendsRequest() || c.TouchesData() || d.changesSchema() || d.needsEmptySnapshot(c) || c.Record.Loads != ""
}

// send is the commit. After any failure the table is looked up, since a gateway may have repeated the request. One with
// no clear answer can take effect for as long as its requirements hold, so it is sent again until they do not. The
// error is table.ErrConflict or the catalog's refusal only if the table does not name the new files, and never will.
func (d *draft) send(ctx context.Context, r request, next *metadata) (err error) {
	if err := context.Cause(ctx); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), commitTimeout)
	defer cancel()
	for try := range swapTries {
		time.Sleep(swapPause * time.Duration(try*try))
		if err = d.sendOnce(ctx, r); err == nil {
			return nil
		}
		lost := try == 0 && errors.Is(err, catalog.ErrConflict)
		refused := try == 0 && slices.ContainsFunc(rejections, func(kind error) bool { return errors.Is(err, kind) })
		now, unread := d.lookUp(ctx)
		switch {
		case unread != nil && refused:
			return err
		case unread != nil:
			return unknownOutcome(err)
		case now.includes(next, d.base):
			return nil
		case lost, refused && now.path != d.base.path: // A sequence number that has been taken is a bad request to some.
			return table.ErrConflict
		case refused:
			return err
		case now.meets(r.Requirements):
		case now.UUID == d.base.UUID && now.history.Commit == d.base.history.Commit:
			return table.ErrConflict
		default: // Another apply has committed, perhaps on top of this one.
			return unknownOutcome(err)
		}
	}
	return unknownOutcome(err)
}

// commitTimeout leaves each request its own time, and as much again for looking it up.
const commitTimeout = 2 * swapTries * cleanupTimeout

// rejections are the errors of a request that the catalog would turn down again.
var rejections = []error{catalog.ErrRejected, catalog.ErrDenied, catalog.ErrNotFound}

func (d *draft) sendOnce(ctx context.Context, r request) error {
	ctx, cancel := context.WithTimeout(ctx, cleanupTimeout)
	defer cancel()
	return d.rest.Commit(ctx, d.spec.ID, r.Requirements, r.Updates)
}

func (d *draft) lookUp(ctx context.Context) (*metadata, error) {
	entry, err := d.env.Catalog.Table(ctx, d.spec.ID)
	if err != nil {
		return nil, err
	}
	return d.live.load(ctx, entry)
}

// includes reports whether the table shows the commit that led from base to next, by its id or by its snapshot.
func (m *metadata) includes(next, base *metadata) bool {
	addsSnapshot := len(next.Snapshots) > len(base.Snapshots)
	hasID := next.history.Commit != base.history.Commit
	return hasID && m.history.Commit == next.history.Commit ||
		addsSnapshot && slices.ContainsFunc(m.Snapshots, func(s snapshot) bool { return s.ID == *next.SnapshotID })
}

// meets is also true of metadata that iceberg-go cannot read, since nothing then shows that a requirement has failed.
func (m *metadata) meets(requirements icetable.Requirements) bool {
	if _, err := m.builder(nil); err != nil {
		return true
	}
	_, err := m.builder(requirements)
	return err == nil
}

// checkStoredMetadata refuses a backup if the metadata file, which it would copy, is not the table that the catalog
// gives. Some catalogs keep part of a table to themselves.
func (d *draft) checkStoredMetadata(ctx context.Context) error {
	if d.rest == nil || !d.plan.Destructive() {
		return nil
	}
	stored, err := d.live.metadata(ctx, d.base.path)
	if err != nil {
		return err
	}
	list := func(m *metadata) string { return cmp.Or(m.current(), &snapshot{}).List }
	if stored.UUID != d.base.UUID || stored.SchemaID != d.base.SchemaID || list(stored) != list(d.base) {
		return unsupported("%s does not hold the schema and the snapshot that the catalog gives for %s, so a backup could "+
			"not be restored. Make this change with Iceberg's own tools.", d.base.path, d.spec.Table)
	}
	return nil
}
