package engine

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"terraform.local/sneeze/internal/backup"
	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/layout"
	"terraform.local/sneeze/internal/schema"
	"terraform.local/sneeze/internal/splice"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
)

// conversion is one reading of a Parquet table that is to be converted. Everything in this file only reads.
type conversion struct {
	Engine
	spec table.Spec
	// source is the configuration of the Parquet table.
	source table.Spec
	// planning means that no more values are read than a plan may.
	planning bool

	entry      catalog.Table
	partitions []catalog.Partition
	inventory  table.Inventory
	first      table.FirstVersion
	notes      []string
}

func beforeConversion(s table.Spec) table.Spec {
	s.Spec = s.BeforeConversion()
	return s
}

func (e Engine) readSource(ctx context.Context, s table.Spec) (c *conversion, err error) {
	c = &conversion{Engine: e, spec: s, source: beforeConversion(s)}
	if c.entry, err = e.Catalog.Table(ctx, s.ID); err != nil {
		return nil, err
	}
	if name, _ := table.FormatOf(c.entry); name != table.Parquet {
		return nil, table.StalePlan("%s is no longer a table of format %q.", s.Table, table.Parquet)
	}
	return c, c.list(ctx)
}

func (c *conversion) list(ctx context.Context) (err error) {
	if len(c.entry.PartitionKeys) > 0 {
		if c.partitions, err = c.Catalog.Partitions(ctx, c.spec.ID); err != nil {
			return err
		}
	}
	c.inventory, err = c.inventoryOf(ctx, c.source, c.entry, c.partitions)
	return err
}

func (e Engine) inventoryOf(ctx context.Context, s table.Spec, entry catalog.Table, partitions []catalog.Partition) (table.Inventory, error) {
	source, ok := e.Formats[table.Parquet].(table.ConversionSource)
	if !ok {
		return table.Inventory{}, fmt.Errorf("the files of a table of format %q cannot be listed", table.Parquet)
	}
	return source.Inventory(ctx, s, entry, partitions)
}

func (e Engine) conversionTarget(format string) (table.ConversionTarget, error) {
	target, ok := e.Formats[format].(table.ConversionTarget)
	if !ok {
		return nil, fmt.Errorf("no table can be converted to format %q", format)
	}
	return target, nil
}

// checkConversion is CheckUpdate for a plan that has a Convert from Parquet. It also runs if the plan is refused, so
// that all the refusals come together.
func (e Engine) checkConversion(ctx context.Context, s table.Spec, o evolution.Observed) (estimate table.Estimate, err error) {
	c, err := e.readSource(ctx, s)
	if err != nil {
		return estimate, err
	}
	c.planning = true
	first := evolution.PlanUpdate(c.source.Spec, o).Without(evolution.Conversion)
	if len(first.Refusals) > 0 {
		return estimate, nil
	}
	var refused error
	if !first.Empty() {
		estimate, refused = e.CheckUpdate(ctx, c.source, first)
	}
	refused = table.JoinRefusals(refused, c.prepare(ctx, first))
	estimate.Files, estimate.Partitions = table.Amount{}, len(c.partitions)
	for _, f := range c.inventory.Files {
		estimate.Files.Add(f.Size)
	}
	if len(c.partitions) > 0 {
		estimate.Waits = table.Waits{Count: estimate.Waits.Count + 1, Each: s.Policy.ReaderGrace}
	}
	if crawler := table.Parameter(c.entry, crawlerParameter); crawler != "" {
		estimate.Notef("Take this table away from the crawler %q for good: a crawl can make its entry a Parquet table's again.", crawler)
	}
	estimate.Notes = slices.Concat(c.notes, estimate.Notes, c.noteEarlierBackups(first))
	return estimate, refused
}

// prepare drafts the first version of the table that a plan leaves, and makes every refusal.
func (c *conversion) prepare(ctx context.Context, first evolution.Plan) error {
	target, err := c.conversionTarget(c.spec.Format)
	if err != nil {
		return err
	}
	files, changing := c.inventory.Files, first.RewrittenPaths()
	if first.Has(evolution.Truncate) {
		files = nil
	}
	samples, err := c.sample(ctx, files)
	if err != nil {
		return err
	}
	defined := c.definedBy(first)
	from := table.Unconverted{Creation: evolution.PlanCreate(defined.Spec), Samples: samples, Keys: defined.PartitionKeys,
		Changing: changing}
	c.first, err = target.DraftFirstVersion(ctx, defined, from)
	if err == nil {
		err = c.checkFiles(ctx, files, defined.Columns, changing)
	}
	return table.JoinRefusals(c.checkSettings(), c.checkLakeFormation(), c.checkFolders(), err, c.checkOwners(ctx))
}

// definedBy is the configuration with all that the table has and it leaves unsaid. It has no compute blocks, since
// those run on the Parquet table, whose history the converted one keeps.
func (c *conversion) definedBy(first evolution.Plan) table.Spec {
	s := c.spec
	s.Computes = nil
	s.Columns, s.PartitionKeys, s.Comments = first.Target.Columns, first.Target.PartitionKeys, map[string]string{}
	for _, f := range slices.Concat(s.Columns, s.PartitionKeys) {
		s.Comments[strings.ToLower(f.Name)] = f.Comment
	}
	if s.Description == nil {
		s.Description = &c.entry.Description
	}
	return s
}

// sample opens the first file of each stored schema.
func (c *conversion) sample(ctx context.Context, files []table.PartitionedFile) ([]*splice.File, error) {
	shapes := make([]string, len(files))
	err := c.EachPartitionedFile(ctx, files, func(ctx context.Context, i int) error {
		summary, err := c.Files.Summary(ctx, files[i].Object)
		shapes[i] = summary.Shape
		return err
	})
	if err != nil {
		return nil, err
	}
	var chosen []table.PartitionedFile
	seen := map[string]bool{}
	for i, shape := range shapes {
		if !seen[shape] {
			seen[shape], chosen = true, append(chosen, files[i])
		}
	}
	samples := make([]*splice.File, len(chosen))
	return samples, c.EachPartitionedFile(ctx, chosen, func(ctx context.Context, i int) (err error) {
		samples[i], err = c.Files.Open(ctx, chosen[i].Object)
		return err
	})
}

func (c *conversion) checkFiles(ctx context.Context, files []table.PartitionedFile, columns schema.Fields, changing evolution.PathSet) error {
	var spent atomic.Int64
	var noted sync.Once
	mayRead := func(bytes int64) bool {
		if !c.planning || spent.Add(bytes) <= checkBudget {
			return true
		}
		noted.Do(func() {
			c.notes = append(c.notes, fmt.Sprintf("A plan reads at most %d MiB of the dates in files of Spark's old calendar. "+
				"Apply checks them all before the switch.", checkBudget>>20))
		})
		return false
	}
	stays := func(p schema.Path) bool { return columns.Has(p) && !changing.Covers(p) }
	return c.EachPartitionedFile(ctx, files, func(ctx context.Context, i int) error {
		if err := c.first.Check(ctx, files[i]); err != nil || c.spec.Format != table.Iceberg {
			return err
		}
		return c.checkCalendar(ctx, files[i].Object, stays, mayRead)
	})
}

// checkCalendar refuses a file in which Spark reads some date otherwise than Iceberg's readers would. They know nothing
// of Spark's old calendar.
func (e Engine) checkCalendar(ctx context.Context, o store.Object, matters func(schema.Path) bool, mayRead func(bytes int64) bool) error {
	summary, err := e.Files.Summary(ctx, o)
	if err != nil || !summary.OldCalendar {
		return err
	}
	file, err := e.Files.Open(ctx, o)
	if err != nil {
		return err
	}
	recipe := rereadTimes(nil, file.Fields, matters)
	if !mayRead(file.CastBytes(recipe)) {
		return nil
	}
	_, err = file.Check(ctx, recipe)
	if value := new(splice.ValueError); errors.As(err, &value) {
		return evolution.Refuse(evolution.ValueDoesNotFit, "format", "%s cannot be part of an Iceberg table, since in row %d the "+
			"value of %s %s. A Delta table can have it as it is.", o.URL, value.Row, value.Path, value.Reason).Err()
	}
	return err
}

// rereadTimes is the recipe that casts each date and timestamp to its own type.
func rereadTimes(at schema.Path, fields schema.Fields, matters func(schema.Path) bool) schema.Recipe {
	recipe := evolution.Unchanged(fields)
	for i, f := range fields {
		p := at.Child(f.Name)
		recipe[i].Fields = rereadTimes(p, f.Type.Fields, matters)
		if (f.Type.Kind == schema.Date || f.Type.Kind == schema.Timestamp) && matters(p) {
			recipe[i].Type, recipe[i].Cast = f.Type, &schema.Cast{From: f.Type}
		}
	}
	return recipe
}

func (c *conversion) checkSettings() error {
	var refusals evolution.Refusals
	for _, key := range slices.Sorted(maps.Keys(c.spec.Parameters)) {
		if c.spec.Parameters[key] != nil && table.IsProjectionParameter(key) {
			refusals.Add(evolution.InvalidSetting, "parameters", "A table of format %q lists its partitions itself. Take the "+
				"projection's parameters out in this same apply; the conversion still finds the files by them.", c.spec.Format)
		}
	}
	for _, key := range c.spec.PartitionKeys {
		if key.Type.Kind == schema.Binary {
			refusals.Add(evolution.IncompatibleType, "partition_keys", "Engines spell the binary key %s in different ways. Declare "+
				"it as string.", key.Name)
		}
	}
	return table.JoinRefusals(refusals.Err(), backup.CheckPlace(c.spec, c.inventory.Folders...))
}

// checkFolders refuses whatever lies under the location and would not be in the table. To VACUUM and to the removal of
// orphan files, such a file is a leftover.
func (c *conversion) checkFolders() error {
	var unregistered, setAside, unread, hidden []string
	for _, f := range c.inventory.Unregistered {
		unregistered = append(unregistered, f.URL)
	}
	for _, o := range c.inventory.Others {
		switch {
		case o.Size == 0:
		case strings.Contains(o.URL, "/"+layout.AsideFolder+"/"):
			setAside = append(setAside, o.URL)
		case layout.Data(c.spec.Location, o):
			unread = append(unread, o.URL)
		case strings.HasSuffix(o.URL, ".parquet"):
			hidden = append(hidden, o.URL)
		}
	}
	refusals := slices.Clone(c.inventory.Refusals)
	refuse := func(urls []string, which, wayOut string) {
		if len(urls) > 0 {
			refusals.Add(evolution.UnlistedFiles, "location", "After the conversion, VACUUM or a removal of orphan files could "+
				"delete %s: %s. %s", which, evolution.JoinFirst(urls, table.ProblemsShown), wayOut)
		}
	}
	const move = "Move them out of the table's location, or delete them."
	refuse(unregistered, "the files in folders that are not partitions of "+c.spec.Table, "To keep their rows, apply once with "+
		"format = \"parquet\" and partition_discovery = \"always\". "+strings.Replace(move, "Move", "Otherwise move", 1))
	refuse(setAside, "the files that an earlier apply set aside", move)
	refuse(unread, "the files that queries of "+c.spec.Table+" do not read", move)
	if len(hidden) > 0 {
		c.notes = append(c.notes, "These files have hidden names and stay out of the table. Some tools that remove orphan files "+
			"delete those too, so move any that you need: "+evolution.JoinFirst(hidden, 3)+".")
	}
	return refusals.Err()
}

// checkOwners refuses if another table has a claim on the files, which the new format's compaction replaces.
func (c *conversion) checkOwners(ctx context.Context) error {
	found, err := c.ownerSearch(c.source, &c.entry).run(ctx)
	if err != nil {
		return err
	}
	c.notes = append(c.notes, found.notes...)
	return table.JoinRefusals(found.against(effect{commits: true, rewrites: true, loses: true}), found.toConversion.Err())
}

// checkLakeFormation also refuses files for which Lake Formation would no longer give readers credentials.
func (c *conversion) checkLakeFormation() error {
	if !c.entry.LakeFormation {
		return nil
	}
	var refusals evolution.Refusals
	if !c.spec.Policy.GrantsCheckedFor.Covers(nil) {
		refusals.Add(evolution.LakeFormation, "evolution.grants_checked_for", "%s is registered with Lake Formation. Its grants "+
			"stay, but engines differ in whether they can read, write and filter a table of format %q through them, and its "+
			"metadata holds the least and greatest values of every column. Check that, and add \"*\" to "+
			"evolution.grants_checked_for.", c.spec.Table, c.spec.Format)
	}
	outside := slices.IndexFunc(c.inventory.Files, func(f table.PartitionedFile) bool { return !store.Within(f.URL, c.spec.Location) })
	if outside >= 0 {
		refusals.Add(evolution.LakeFormation, "location", "%s is registered with Lake Formation, which lets readers of a table "+
			"without partitions in the catalog reach only what is under %s, and it has files such as %s. Move those partitions "+
			"under the location first.", c.spec.Table, c.spec.Location, c.inventory.Files[outside].URL)
	}
	return table.JoinRefusals(refusals.Err(), checkLakeFormation(c.source, c.entry, evolution.Plan{}))
}

// noteEarlierBackups names the backups that hold values of the Parquet table.
func (c *conversion) noteEarlierBackups(first evolution.Plan) []string {
	var ids []string
	for _, event := range slices.Backward(first.History.Events) {
		if event.BackedUp {
			ids = append(ids, event.ID)
		}
	}
	if last := c.entry.Parameters[table.LastBackupParameter]; last != "" && !slices.Contains(ids, last) {
		ids = append(ids, last)
	}
	if first.Destructive() {
		ids = slices.Insert(ids, 0, "the one that this apply takes")
	}
	if len(ids) == 0 {
		return nil
	}
	return []string{fmt.Sprintf("restore_from cannot restore these backups into a table of format %q: %s. They stay readable as "+
		"plain Parquet. To restore one, do so before or in this apply, or after going back.", c.spec.Format, evolution.JoinFirst(ids, 10))}
}
