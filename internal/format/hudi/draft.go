package hudi

import (
	"context"
	"regexp"
	"slices"

	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/format/hudi/avroschema"
	"terraform.local/sneeze/internal/schema"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
)

// draft implements table.Draft and table.Txn: one plan on its way to being at most one commit.
type draft struct {
	*hudiTable
	plan evolution.Plan
	// schema is the commit's, in Avro. It is empty if the plan changes only the catalog's entry.
	schema string
	// overwrites means that no live file can stay. Examiner sets it.
	overwrites bool
	// services are set by Begin.
	services table.Services
}

// Draft implements table.Table.
func (t *hudiTable) Draft(_ context.Context, p evolution.Plan) (table.Draft, error) {
	if err := checkDeclared(t.spec, table.Fields(t.entry.PartitionKeys)); err != nil {
		return nil, err
	}
	if renamed := p.RenamedKeys(); len(renamed) > 0 {
		return nil, evolution.Refuse(evolution.PartitionKeys, "rename", "%q is refused: Hudi fixes the names of a table's "+
			"partition fields at its first write. Keep the name, or write the data to a new table.", renamed[0].String()).Err()
	}
	d := &draft{hudiTable: t, plan: p}
	if p.TouchesFiles() || p.After() != p.Before {
		if why := t.listing.readOnlyReason(); why != nil {
			return nil, why.Err()
		}
		evolved, err := t.listing.avro.Evolve(d.withPartitionFields(p.Target.Columns), &d.plan.Target)
		if err != nil {
			return nil, err
		}
		d.schema = evolved
	}
	if err := d.checkSpark(); err != nil {
		return nil, err
	}
	return d, nil
}

func checkDeclared(s table.Spec, keys schema.Fields) error {
	var refusals evolution.Refusals
	if len(s.Computes) > 0 {
		refusals.Add(evolution.UnsupportedTable, "compute", "sneeze does not compute values in a Hudi table. Remove the compute "+
			"block, add a column, and set it with Spark's UPDATE.")
	}
	if len(without(s.Columns, metaFields)) < len(s.Columns) {
		refusals.Add(evolution.InvalidSetting, "columns", "Hudi keeps %s itself, and they stay in the catalog. Take "+
			"them out of columns.", evolution.JoinFirst(metaFields.Names(), len(metaFields)))
	}
	if !keys.Equal(s.PartitionKeys) {
		refusals.Add(evolution.PartitionKeys, "partition_keys", "The partition keys of a Hudi table cannot change. "+
			"Declare them as %s has them: %s.", s.Table, keys)
	}
	return refusals.Err()
}

// needsJob reports whether Hudi's writer has a commit to make, or one of an earlier apply to roll back.
func (d *draft) needsJob() bool { return d.schema != "" || len(d.listing.abandoned()) > 0 }

func (d *draft) checkSpark() error {
	if d.env.Spark != nil || !d.needsJob() {
		return nil
	}
	return evolution.Refuse(evolution.InvalidSetting, "format", "Only Hudi's own writer can do this to %s: %s. It runs on "+
		"Spark, so add a spark block to the provider. Or declare the columns as the table has them, with on_file_drift = "+
		"\"warn\" if older files differ.", d.spec.Table, evolution.JoinFirst(evolution.Lines(d.plan.Changes), 10)).Err()
}

// withPartitionFields ends columns with the partition fields, which Hudi keeps in its files too.
func (d *draft) withPartitionFields(columns schema.Fields) schema.Fields {
	fields := slices.Clone(columns)
	for _, key := range d.spec.PartitionKeys {
		if i := d.listing.fields.Index(key.Name); i >= 0 {
			fields = append(fields, d.listing.fields[i])
		}
	}
	return fields
}

// NeedsFiles implements table.Draft.
func (d *draft) NeedsFiles() bool { return d.plan.TouchesFiles() }

// Complete implements table.Draft. In an overwrite, a file that needs no conversion becomes a rewrite with no recipe,
// which Hudi reads where it is.
func (d *draft) Complete(_ context.Context, c *table.Changeset) error {
	c.Folders, c.BacksUpAll = []string{d.listing.Location}, true
	c.NeedsSpark = d.needsJob()
	for _, f := range c.Staying() {
		if w := c.Works[f]; d.overwrites && w != nil && w.Recipe == nil {
			c.Rewrites = append(c.Rewrites, &table.Rewrite{Work: w, File: f, Replaces: f})
		}
	}
	if !c.TouchesData() {
		return nil
	}
	return table.JoinRefusals(d.checkRewritable(c.Rewrites), d.checkPartitionStatistics(), d.checkLock())
}

// bucketID is the start of the file ids that a bucket index gives.
var bucketID = regexp.MustCompile(`^000\d{5}-`)

// checkRewritable refuses the tables whose rows an overwrite would spoil.
func (d *draft) checkRewritable(rewrites []*table.Rewrite) error {
	outsideBuckets := func(r *table.Rewrite) bool { return !bucketID.MatchString(store.Base(r.File.URL)) }
	evolved, err := avroschema.Parse(d.schema)
	switch {
	case err != nil || len(rewrites) == 0:
		return err
	case !slices.ContainsFunc(rewrites, outsideBuckets):
		return d.cannotRewrite("has a bucket index, which looks for each row in one file group").Err()
	case evolved.HasMilliseconds:
		return d.cannotRewrite("has timestamps in milliseconds, which Hudi's Spark writer would fill with microseconds").Err()
	}
	return nil
}

// checkPartitionStatistics refuses a retype after which no write would succeed. Hudi 1.0 merges a partition's statistics
// with those of its replaced files, until the cleaner has removed them, and fails if their types differ.
func (d *draft) checkPartitionStatistics() error {
	const index = "partition_stats"
	config := d.listing.Config
	if config.Version() != "8" || !slices.Contains(config.Indexes(), index) || !changesKind(d.listing.fields, d.plan.Target.Columns) {
		return nil
	}
	return evolution.Refuse(evolution.UnsupportedTable, "columns", "%s has a partition statistics index, which Hudi 1.0 cannot "+
		"update after this change of type, so its writers would fail. Set %s = false in all of them, and write once, which "+
		"removes the index. Leave it off until the cleaner has removed the files that this change replaces.", d.spec.Table, indexSettings[index]).Err()
}

// changesKind reports whether any name comes to stand for another kind of type.
func changesKind(before, after schema.Fields) bool {
	return slices.ContainsFunc(after, func(f schema.Field) bool {
		i := before.Index(f.Name)
		return i >= 0 && (before[i].Type.Kind != f.Type.Kind || changesKind(before[i].Type.Fields, f.Type.Fields))
	})
}

func (d *draft) cannotRewrite(why string) evolution.Refusal {
	return evolution.Refuse(evolution.UnsupportedTable, "columns", "%s %s, so sneeze does not rewrite it. It can add "+
		"columns that have no fill; make other changes with the table's own writer.", d.spec.Table, why)
}

// estimateCommit gives the job, what it writes once more, and the waits in permit and checkOverlappingWrites.
func (d *draft) estimateCommit(c *table.Changeset, f *table.Estimate) {
	f.UsesSpark = f.UsesSpark || d.needsJob()
	if !c.TouchesData() {
		return
	}
	for _, r := range c.Rewrites {
		if r.Recipe != nil {
			f.Copied.Add(r.File.Size)
		}
	}
	f.Waits = table.Waits{Count: 1, Each: d.spec.Policy.ReaderGrace}
	if d.needsFence(c) {
		f.Waits.Count++
		f.Outages = append(f.Outages, table.Outage{Waits: 1})
	}
}

// Estimate implements table.Draft.
func (d *draft) Estimate(ctx context.Context, c *table.Changeset, f *table.Estimate) (err error) {
	if !inCatalog(d.entry) {
		f.Notef("The Hudi table at %s (table version %s) is registered.", d.listing.Location, d.listing.Config.Version())
	}
	if d.schema != "" {
		f.Notef("The change is one commit by Hudi's own writer, which runs on %s. Pause the table's other writers and "+
			"services: if one is at work meanwhile, the commit is not made.", d.env.Spark)
	}
	if len(c.Rewrites) > 0 {
		f.Notef("Files that sneeze rewrites first: %d. Hudi then writes every row anew under its own record key and "+
			"partition path. Incremental queries see them all as changed.", f.Rewritten.Count)
	}
	for _, r := range c.Rewrites {
		if r.Recipe == nil {
			f.Rewritten.Add(r.File.Size)
		}
	}
	d.estimateCommit(c, f)
	if c.TouchesData() && d.plan.Destructive() {
		f.Notef("The values that go stay in the replaced files, for time travel, until Hudi's cleaner removes them.")
	}
	f.Partitions, err = d.countPartitions(ctx)
	return err
}
