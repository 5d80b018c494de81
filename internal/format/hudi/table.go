package hudi

import (
	"context"
	"maps"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/lease"
	"terraform.local/sneeze/internal/table"
)

// staleEntry is what a plan resumes when another writer has changed the schema and left the catalog's entry behind.
var staleEntry = evolution.OpenMigration{ID: "catalog-entry", Subject: evolution.Entry, Committed: true,
	Changes: []string{"the catalog's entry is brought into step with Hudi's timeline"}}

// hudiTable implements table.Table.
type hudiTable struct {
	*Format
	// env is the format's. While there is a lease, it writes only under that.
	env  *table.Env
	spec table.Spec
	// entry is, in a creation, the one that is to be made. It has no fence, and fenced says whether the catalog's has.
	entry   catalog.Table
	fenced  bool
	listing *listing
	files   map[string]*table.File // By URL and version.
	// lease is the journal's, from Begin to End.
	lease *lease.Lease[journal]
}

// Describe implements table.Table. A commit that the entry does not know of yet counts as recorded there.
func (t *hudiTable) Describe(ctx context.Context) (table.Snapshot, error) {
	l, entry := t.listing, t.entry
	if l.journalCommitted() {
		entry.Parameters = map[string]string{}
		maps.Copy(entry.Parameters, t.entry.Parameters)
		l.journal.record().WriteTo(entry.Parameters)
	}
	snapshot := table.Snapshot{Entry: entry, Observed: table.Describe(entry, table.Hudi)}
	o := &snapshot.Observed
	o.Location, o.Columns = l.Location, l.columns(entry)
	o.Pinned, o.ReadOnlyReason = l.pinned(), l.readOnlyReason()
	snapshot.SkipFiles = o.ReadOnlyReason != nil
	if l.journal != nil {
		o.Open = append(o.Open, l.openMigration())
	}
	if !l.journalCommitted() && !l.inStep(entry) || l.journal == nil && t.fenced {
		o.Open = append(o.Open, staleEntry)
	}
	partitions, err := t.partitionsOf(ctx, entry)
	if err != nil {
		return snapshot, err
	}
	o.StalePartitions = len(o.Open) == 0 && len(stale(entry, partitions)) > 0
	if t.spec.Discovery == evolution.Always {
		fresh, err := l.unregistered(entry, partitions)
		o.NewFolders = err != nil || len(fresh) > 0 // The plan's check says what is wrong.
	}
	return snapshot, nil
}

// Files implements table.Table.
func (t *hudiTable) Files(ctx context.Context) ([]*table.File, error) {
	live, err := t.listing.Files(ctx)
	files := make([]*table.File, len(live))
	for i, f := range live {
		key := f.URL + "\x00" + f.Version
		if t.files[key] == nil {
			t.files[key] = &table.File{Object: f.Object, Relative: table.RelativeTo(t.listing.Location, f.URL)}
		}
		files[i] = t.files[key]
	}
	return files, refuseTimeline(err)
}

// Open implements table.Table. Hudi's writer does not keep rows in their files, so a file has no Origin.
func (t *hudiTable) Open(ctx context.Context, f *table.File) error {
	summary, err := t.env.Files.Summary(ctx, f.Object)
	f.Rows = summary.Rows
	return err
}

// Refresh implements table.Table. Any commit can change the schema, and what a restore would undo.
func (t *hudiTable) Refresh(ctx context.Context) (table.Staleness, error) {
	before := t.listing
	err := t.reload(ctx)
	if err != nil || t.listing.sameData(before) {
		return table.Unchanged, err
	}
	if !inCatalog(t.entry) {
		return table.Redefined, nil
	}
	entry, err := t.env.Catalog.Table(ctx, t.spec.ID)
	t.setEntry(entry)
	return table.Redefined, err
}

// reload keeps the earlier listing if it fails.
func (t *hudiTable) reload(ctx context.Context) error {
	now, err := t.read(ctx, t.listing.Location)
	if err == nil {
		t.listing = now
	}
	return err
}
