package delta

import (
	"context"
	"reflect"
	"slices"
	"sync"

	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/format/delta/deltalog"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
)

// draft implements table.Draft and table.Txn: one plan on its way to being one commit.
type draft struct {
	*deltaTable
	plan          evolution.Plan
	before, after *definition
	// deleteStatistics keeps later attempts quick.
	deleteStatistics sync.Once

	// These are by the URL of a staged file, and so serve every attempt.
	mu      sync.Mutex
	stats   map[measuredFile]string
	vectors map[string]restoredVector
}

// Draft implements table.Table.
func (t *deltaTable) Draft(_ context.Context, p evolution.Plan) (table.Draft, error) {
	after, err := t.definition.evolve(t.spec, p)
	if err != nil {
		return nil, err
	}
	d := &draft{deltaTable: t, plan: p, before: t.definition, after: after,
		stats: map[measuredFile]string{}, vectors: map[string]restoredVector{}}
	if why := readOnlyReason(t.log); why != nil && (d.redefines() || p.TouchesFiles()) {
		return nil, why.Err()
	}
	return d, nil
}

// redefines reports whether the commit carries new metadata.
func (d *draft) redefines() bool {
	was, now := d.before.metadata, d.after.metadata
	if len(was.Configuration)+len(now.Configuration) == 0 {
		was.Configuration = now.Configuration
	}
	return d.log.Version < 0 || !reflect.DeepEqual(was, now)
}

func (d *draft) upgrades() bool { return !reflect.DeepEqual(d.before.protocol, d.after.protocol) }

func (d *draft) needsCommit(c *table.Changeset) bool {
	return d.redefines() || d.upgrades() || c.TouchesData()
}

// NeedsFiles implements table.Draft.
func (d *draft) NeedsFiles() bool { return d.plan.TouchesFiles() || d.plan.Has(evolution.Require) }

// Examiner implements table.Draft.
func (d *draft) Examiner(context.Context) (table.Examiner, error) {
	return d.examiner(&translator{from: d.before, to: d.after, target: &d.plan.Target, pinned: d.before.pinned(d.log.Domains),
		widened: d.before.widens() && len(d.plan.Target.Was) == 0}), nil
}

// Complete implements table.Draft.
func (d *draft) Complete(ctx context.Context, c *table.Changeset) error {
	c.Folders = []string{d.log.Location}
	if d.plan.TouchesFiles() {
		c.Record.WriteTo(d.after.metadata.Configuration)
	}
	forbidden := checkFileActions(d.log, len(c.Leaving()) > 0, len(c.Rewrites) > 0)
	return table.JoinRefusals(forbidden.Err(), d.checkManifests(ctx, c), d.checkLogStore(ctx, c), d.checkRequired(ctx, c))
}

// Estimate implements table.Draft.
func (d *draft) Estimate(_ context.Context, c *table.Changeset, f *table.Estimate) error {
	if d.log.Version < 0 {
		return nil
	}
	if d.entry == nil {
		f.Notef("The Delta table at %s (version %d) is registered.", d.log.Location, d.log.Version)
	}
	if d.needsCommit(c) {
		d.noteWriters(c, f)
		d.estimateCommit(f)
	}
	d.noteKeptValues(c, f)
	return nil
}

// estimateCommit gives the wait in verify, which the checkpoint that Trino needs comes after.
func (d *draft) estimateCommit(f *table.Estimate) {
	if store.IsS3(d.log.Location) {
		f.Waits = table.Waits{Count: 1, Each: d.spec.Policy.ReaderGrace}
	}
	if d.log.Checkpoint.TypedStats && retyped(d.before.root, d.after.root) {
		f.Outages = append(f.Outages, table.Outage{Readers: table.TrinoReaders, Waits: f.Waits.Count})
	}
}

// noteWriters says what the commit means for the table's other programs.
func (d *draft) noteWriters(c *table.Changeset, f *table.Estimate) {
	f.Notef("The change is one commit to the Delta log. Appends that commit before it are taken in; a write still under " +
		"way then may fail, and must be run again.")
	if c.TouchesData() {
		f.Notef("Streams and change data feeds see each replaced file as rows deleted and inserted.")
	}
	if d.upgrades() {
		f.Notef("Column mapping upgrades the protocol to reader version %d and writer version %d. Programs without column "+
			"mapping can then no longer read or write the table.", d.after.protocol.Reader, d.after.protocol.Writer)
	}
}

// noteKeptValues says where the values that leave the table can still be found.
func (d *draft) noteKeptValues(c *table.Changeset, f *table.Estimate) {
	leaving := c.Leaving()
	if !d.plan.Destructive() || len(leaving) == 0 {
		return
	}
	f.Notef("The values that go stay in the old files, for time travel, until VACUUM removes them, and in the statistics " +
		"of old log entries until those expire.")
	if slices.ContainsFunc(leaving, func(f *table.File) bool { return deltalog.IsAbsolute(recordOf(f).Path) }) {
		f.Notef("The log names some files by absolute paths, as in a shallow clone. Those files stay as they are, with all " +
			"their values.")
	}
}
