package scenarios

import (
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
	"terraform.local/sneeze/internal/testkit/faults"
	"terraform.local/sneeze/internal/testkit/formatkit"
	"terraform.local/sneeze/internal/testkit/lakekit"
	"terraform.local/sneeze/internal/testkit/parquetkit"
)

var sequences = flag.Int("sequences", 40, "how many seeds TestSequencesAgreeWithTheModel runs for each format")

const stepsInASequence = 14

// TestSequencesAgreeWithTheModel takes random steps on a table and on a model of it, and compares their rows after each.
func TestSequencesAgreeWithTheModel(t *testing.T) {
	t.Parallel()
	for name, layouts := range map[string][]format{
		table.Parquet: {hiveFormat("unpartitioned", "", inMemory), hiveFormat("partitioned", "dt string", inMemory)},
		"converted": {converting("", iceberg1), converting("dt string", iceberg2), converting("dt string", plainDelta),
			converting("", mappedDelta)},
		table.Iceberg: {iceberg1.on("memory", inMemory), iceberg2.on("memory", inMemory)},
		"rest":        {iceberg1.on("REST", onREST), iceberg2.on("REST", onREST)},
		table.Delta:   {plainDelta.on("memory", inMemory), mappedDelta.on("memory", inMemory)},
	} {
		for seed := range *sequences {
			t.Run(fmt.Sprintf("%s/%d", name, seed), func(t *testing.T) {
				t.Parallel()
				newSequence(t, layouts[seed%len(layouts)], seed).run()
			})
		}
	}
}

// sequence is a real table beside its model.
type sequence struct {
	*rand.Rand
	lake
	format format
	model  tableModel

	rows, names int
	tokens      []string
	reported    string         // The table's latest event when an apply last succeeded.
	written     []*modelColumn // The columns that a writer has given values, in that order.
	neighbour   func()

	// unconverted is the table's first format, and firstVersion its version just after the conversion.
	unconverted  format
	firstVersion int
}

func newSequence(t *testing.T, f format, seed int) *sequence {
	q := &sequence{Rand: rand.New(rand.NewPCG(uint64(seed), 1)), lake: keepVersions(f.open(t)), format: f, unconverted: f}
	q.neighbour = q.addNeighbour()
	for range 4 {
		q.model.add(q.newColumn(), nil)
	}
	q.apply(q.declare(q.model.columns))
	q.append()
	return q
}

// addNeighbour makes another table as near as one can be, with a backup, and returns a check that it is as it was.
func (q *sequence) addNeighbour() (check func()) {
	other := q.named("orders_v2")
	s := other.spec("id int, c1 bigint", "")
	if own := q.declare(nil); own.Format == table.Parquet && len(own.PartitionKeys) > 0 && q.format.convertsTo == nil {
		s.Location = q.url("archive")
	}
	if catalog.IsREST(q.Catalog) {
		restTable{other}.apply("id int, c1 bigint", at(s.Location))
		restTable{other}.kit().Append(`[[1, 2]]`, nil)
		restTable{other}.apply("id int", at(s.Location), drop("c1"))
	} else {
		other.Put(store.Join(s.Location, "part.parquet"), "id int, c1 bigint", `[[1, 2]]`)
		other.Apply(s)
		other.Apply(other.spec("id int", "", at(s.Location), drop("c1")))
	}
	backups := table.BackupFolder(s.Backup.Location, other.ID, "")
	state := func() []string {
		return spell([]any{other.contents(s.Location), other.contents(backups), other.Entry()})
	}
	before := state()
	return func() { wantSame(q.T, "the neighbouring table", state(), before) }
}

func (q *sequence) run() {
	steps := []func(){q.add, q.add, q.rename, q.swap, q.widen, q.narrow, q.drop, q.drop, q.truncate, q.reuseToken,
		q.restore, q.restore, q.restore, q.restore, q.deleteBackup, q.erase, q.expire, q.append, q.append, q.compact}
	if q.format.convertsTo != nil {
		steps = append(steps, q.convert, q.convert, q.convert, q.convert, q.convert)
	}
	for range stepsInASequence {
		steps[q.IntN(len(steps))]()
		q.compare()
	}
	q.neighbour()
}

func (q *sequence) compare() {
	q.T.Helper()
	s := q.declare(q.model.columns)
	var rows [][]any
	if s.Format == table.Parquet {
		rows = q.read()
	} else {
		kit := formatkit.Of(q.Lake, s.Format)
		rows = kit.Rows()
		if key := slices.Index(kit.Names(), "dt"); key >= 0 {
			for i := range rows {
				rows[i] = slices.Delete(rows[i], key, key+1)
			}
		}
	}
	wantSame(q.T, "the table", spell(rows), spell(q.model.rows(q.model.live()...)))
	if q.T.Failed() {
		q.T.FailNow()
	}
}

func (q *sequence) declare(columns []*modelColumn, settings ...setting) table.Spec {
	s := q.spec(declaration(columns), "", settings...)
	q.format.configure(q.lake, &s)
	s.Policy.WritersPausedFor = paths([]string{"*"})
	s.Policy.WritersMoved = true
	s.ReportedEvent = new(q.reported)
	for _, c := range columns {
		s.Policy.NullOnCastError = append(s.Policy.NullOnCastError, path(c.path()))
	}
	return s
}

func (q *sequence) plan(s table.Spec) (evolution.Plan, error) {
	plan, _, err := q.format.process(q.lake, q.readOnly).Plan(ctx, s)
	return plan, err
}

func (q *sequence) observe() table.Snapshot {
	return must(q.format.process(q.lake, nil).Read(ctx, q.declare(q.model.columns, onDrift(evolution.IgnoreDrift)), nil))
}

// apply must succeed and leave an empty plan.
func (q *sequence) apply(s table.Spec) {
	q.T.Helper()
	_, err := q.format.process(q.lake, nil).Apply(ctx, s)
	q.Must(err)
	q.reported = q.observe().Observed.History.Latest()
	s.ReportedEvent = new(q.reported)
	q.format.wantNoPlan(q.lake, s)
}

// change applies a configuration to the table and does the same to the model. One apply in four is first killed at some
// write, and then either tried again or reverted.
func (q *sequence) change(s table.Spec, inModel func()) {
	q.T.Helper()
	plan, err := q.plan(s)
	q.Must(err)
	q.T.Logf("%q", evolution.Lines(plan.Changes))
	before, restoreFrom := q.declare(q.model.columns), ""
	if q.IntN(4) == 0 {
		write, after := q.IntN(1+q.IntN(40)), q.IntN(2) == 0
		q.T.Logf("  killed at write %d (after it: %t)", write, after)
		hook, _ := faults.Crash(write, after)
		_, _ = q.format.process(q.lake, hook).Apply(ctx, s)
		switch reverts := q.IntN(2) == 0; {
		case reverts && !q.wentAhead(s):
			q.T.Log("  reverted")
			q.apply(before)
			return
		case reverts && plan.Has(evolution.Drop, evolution.Narrow) && !plan.Has(evolution.Restore):
			restoreFrom = q.observe().Observed.History.Latest()
			_, err := q.plan(before)
			wantRefusal(q.T, err, evolution.RestoreRequired, fmt.Sprintf("restore_from = %q", restoreFrom))
		}
	}
	if restoreFrom == "" {
		q.apply(s)
	}
	if plan.Destructive() {
		q.model.backUp(q.observe().Observed.History.Latest(), s.Format)
	}
	columns := copyColumns(q.model.columns)
	inModel()
	if restoreFrom != "" {
		q.T.Log("  reverted with the restore that the refusal names")
		q.restoreInto(columns, q.model.backups[len(q.model.backups)-1])
	}
}

// convert takes a Parquet table to its other format, and tries to take a converted one back. Half of the applies are first
// killed at some write, and then either tried again or reverted.
func (q *sequence) convert() {
	from, to := q.format, q.unconverted
	if q.declare(nil).Format == table.Parquet {
		to = *from.convertsTo
	}
	before := q.declare(q.model.columns)
	q.format = to
	s := q.declare(q.model.columns)
	q.T.Log("format is", s.Format)
	if s.Format == table.Parquet && formatkit.Of(q.Lake, before.Format).Version() != q.firstVersion {
		_, err := q.plan(s)
		wantRefusal(q.T, err, evolution.FormatMismatch, "has had a commit")
		q.format = from
		return
	}
	if s.Format == table.Parquet {
		q.removeUncommitted(s, before.Format)
	}
	if q.IntN(2) == 0 {
		write, after := q.IntN(12), q.IntN(2) == 0
		q.T.Logf("  killed at write %d (after it: %t)", write, after)
		hook, _ := faults.Crash(write, after)
		_, _ = q.format.process(q.lake, hook).Apply(ctx, s)
		if q.IntN(2) == 0 {
			q.T.Log("  reverted")
			q.format, s = from, before
		}
	}
	q.apply(s)
	if s.Format != table.Parquet {
		q.firstVersion = formatkit.Of(q.Lake, s.Format).Version()
	}
}

// removeUncommitted deletes what killed applies have left in a table that is at its first version. Going back must be
// refused until then if the Parquet table would read any of it.
func (q *sequence) removeUncommitted(back table.Spec, format string) {
	live := formatkit.Of(q.Lake, format).DataFiles()
	left := slices.DeleteFunc(q.Files(q.Location()), func(o store.Object) bool { return slices.Contains(live, o.URL) })
	if len(left) > 0 && (len(back.PartitionKeys) == 0 || format == table.Delta) {
		_, err := q.plan(back)
		wantRefusal(q.T, err, evolution.UnlistedFiles)
	}
	for _, o := range left {
		q.Must(q.remove(o.URL))
	}
}

// converting is a Parquet table that a sequence may convert.
func converting(keys string, to logged) format {
	f := hiveFormat("converted to "+to.name, keys, inMemory)
	f.process, f.convertsTo = to.process, new(to.on("memory", inMemory))
	return f
}

// wentAhead reports whether an apply that was killed is past its point of no return.
func (q *sequence) wentAhead(s table.Spec) bool {
	plan, err := q.plan(s)
	q.Must(err)
	return !plan.ChangesColumns() && !plan.Has(evolution.Truncate, evolution.Restore)
}

// copyColumns gives columns that have the same names and types, and no history.
func copyColumns(columns []*modelColumn) (copied []*modelColumn) {
	for _, c := range columns {
		copied = append(copied, &modelColumn{name: c.name, nested: c.nested, rung: c.rung})
	}
	return copied
}

func (q *sequence) newColumn() *modelColumn {
	q.names++
	return &modelColumn{name: fmt.Sprint("c", q.names), nested: q.IntN(3) == 0, rung: q.IntN(len(ladder))}
}

// anyColumn gives one of the table's columns, and the same in a copy of them all that a step can edit.
func (q *sequence) anyColumn() (column, edited *modelColumn, all []*modelColumn) {
	all = copyColumns(q.model.columns)
	i := q.IntN(len(all))
	return q.model.columns[i], all[i], all
}

// droppedNames lists the columns of a backup that are dropped now and whose names are free.
func (q *sequence) droppedNames(b *modelBackup) (free []*modelColumn) {
	for _, c := range b.columns {
		latest, _ := c.latest()
		listed := slices.ContainsFunc(free, func(other *modelColumn) bool { return other.path() == latest.path() })
		if q.model.named(latest.path()) == nil && !listed {
			free = append(free, &modelColumn{name: latest.name, nested: latest.nested, rung: q.IntN(len(ladder))})
		}
	}
	return free
}

// freeName gives a column that the table lacks: half of the time, if it can, under the name of one that was dropped.
func (q *sequence) freeName() *modelColumn {
	if len(q.model.backups) > 0 && q.IntN(2) == 0 {
		if free := q.droppedNames(q.model.backups[q.IntN(len(q.model.backups))]); len(free) > 0 {
			return free[q.IntN(len(free))]
		}
	}
	return q.newColumn()
}

func (q *sequence) add() {
	c := q.freeName()
	s := q.declare(append(slices.Clone(q.model.columns), c))
	var value *int64
	if q.IntN(2) == 0 {
		value = new(q.Int64N(100))
		fill(c.path(), fmt.Sprint(*value))(&s)
	}
	q.change(s, func() { q.model.add(c, value) })
}

func (q *sequence) renameTo(c *modelColumn, name string) {
	columns := copyColumns(q.model.columns)
	renamed := columns[slices.Index(q.model.columns, c)]
	renamed.name = name
	if q.model.named(renamed.path()) == nil { // It is not where an earlier step of a swap was reverted.
		q.change(q.declare(columns, rename(c.path(), renamed.path())), func() { q.model.rename(c, name) })
	}
}

func (q *sequence) rename() {
	c, _, _ := q.anyColumn()
	q.renameTo(c, q.freeName().name)
}

func (q *sequence) swap() {
	a, _, _ := q.anyColumn()
	for _, b := range q.model.columns {
		if first, second := a.name, b.name; b != a && b.nested == a.nested {
			q.renameTo(a, q.newColumn().name)
			q.renameTo(b, first)
			q.renameTo(a, second)
			return
		}
	}
}

func (q *sequence) widen() {
	if c, edited, all := q.anyColumn(); c.rung+1 < len(ladder) {
		edited.rung += 1 + q.IntN(len(ladder)-c.rung-1)
		q.change(q.declare(all), func() { q.model.retype(c, edited.rung) })
	}
}

func (q *sequence) narrow() {
	if c, edited, all := q.anyColumn(); c.rung > 0 {
		edited.rung = 0
		q.change(q.declare(all), func() { q.model.retype(c, 0) })
	}
}

func (q *sequence) drop() {
	if c, edited, all := q.anyColumn(); len(all) > 1 {
		all = slices.DeleteFunc(all, func(other *modelColumn) bool { return other == edited })
		q.change(q.declare(all, drop(c.path())), func() { q.model.drop(c) })
	}
}

func (q *sequence) truncate() {
	s := q.declare(q.model.columns)
	s.Truncate = evolution.Trigger{Value: fmt.Sprint("token ", q.model.tick()), Changed: true}
	q.change(s, func() {
		q.tokens = append(q.tokens, s.Truncate.Value)
		q.model.truncate()
	})
}

// reuseToken reverts the configuration to an earlier value of truncate.
func (q *sequence) reuseToken() {
	if len(q.tokens) > 0 {
		s := q.declare(q.model.columns)
		s.Truncate = evolution.Trigger{Value: q.tokens[q.IntN(len(q.tokens))], Changed: true}
		q.T.Log("truncate is", s.Truncate.Value, "again")
		q.apply(s)
	}
}

func (q *sequence) restore() {
	if len(q.model.backups) == 0 {
		q.drop()
		return
	}
	b := q.model.backups[q.IntN(len(q.model.backups))]
	columns := copyColumns(q.model.columns)
	for _, c := range columns {
		if c.rung == 0 && q.IntN(2) == 0 {
			c.rung = q.IntN(len(ladder))
		}
	}
	q.restoreInto(append(columns, slices.DeleteFunc(q.droppedNames(b), func(*modelColumn) bool { return q.IntN(4) == 0 })...), b)
}

// restoreInto expects a refusal where rows would be doubled, and allows one where a backup that rules that out is gone.
func (q *sequence) restoreInto(columns []*modelColumn, b *modelBackup) {
	s := q.declare(columns)
	s.Restore = evolution.Trigger{Value: b.id, Changed: true}
	states := map[batchState]bool{}
	for batch := range b.batches {
		states[batch.state] = true
	}
	plan, err := q.plan(s)
	switch {
	case err == nil && plan.Empty():
		q.T.Log("restoring", b.id, "again does nothing")
		if !b.deleted && !states[compactedAway] && b.format == s.Format {
			q.model.restore(b)
		}
	case b.deleted:
		wantRefusal(q.T, err, evolution.BackupNotFound)
	case b.format != s.Format:
		wantRefusal(q.T, err, evolution.RestoreConflict, "while the table was of format")
	case states[compactedAway]:
		wantRefusal(q.T, err, evolution.RestoreConflict)
	case states[truncatedAway] && slices.Contains(lakekit.Codes(err), evolution.RestoreConflict) &&
		slices.ContainsFunc(q.model.backups, func(other *modelBackup) bool { return other.deleted && (!other.expired || b.overdue) }):
	default:
		q.change(s, func() {
			for _, c := range columns {
				if q.model.named(c.path()) == nil {
					q.model.add(c, nil)
				}
				q.model.retype(q.model.named(c.path()), c.rung)
			}
			slices.SortStableFunc(q.model.columns, func(a, b *modelColumn) int { return position(columns, a) - position(columns, b) })
			q.model.restore(b)
		})
	}
}

func position(columns []*modelColumn, c *modelColumn) int {
	return slices.IndexFunc(columns, func(other *modelColumn) bool { return other.path() == c.path() })
}

func (q *sequence) deleteBackup() {
	if len(q.model.backups) == 0 {
		return
	}
	b := q.model.backups[q.IntN(len(q.model.backups))]
	q.T.Log("backup", b.id, "is deleted")
	b.deleted = true
	for _, o := range must(q.Store.List(ctx, table.BackupFolder(q.declare(nil).Backup.Location, q.ID, b.id))) {
		q.Must(q.Store.Delete(ctx, o))
	}
}

func (q *sequence) append() {
	b := &modelBatch{columns: map[*modelColumn]modelValues{}}
	for range 1 + q.IntN(3) {
		q.rows++
		b.ids, b.hasS = append(b.ids, q.rows), append(b.hasS, q.IntN(4) > 0)
		for _, c := range q.model.columns {
			value := new(q.firstValue(c) + q.Int64N(valuesInAColumn))
			switch draw := q.IntN(6); {
			case draw == 0 || c.nested && !b.hasS[len(b.hasS)-1]:
				value = nil
			case draw < 3 && c.rung > 0:
				*value += 1 << 40
			}
			b.columns[c] = modelValues{values: append(b.columns[c].values, value)}
		}
	}
	q.model.batches = append(q.model.batches, b)
	q.write(b)
}

func (q *sequence) compact() {
	if len(q.model.live()) == 0 || q.IntN(2) == 0 {
		return
	}
	q.T.Log("another writer compacts")
	if s := q.declare(nil); s.Format != table.Parquet {
		formatkit.Of(q.Lake, s.Format).RemoveFiles()
	} else {
		for _, folder := range q.Folders() {
			for _, o := range q.Files(folder.Location) {
				q.Must(q.Store.Delete(ctx, o))
			}
		}
	}
	q.write(q.model.compact())
}

// write stores a batch as another writer would.
func (q *sequence) write(b *modelBatch) {
	rows, day := string(must(json.Marshal(q.model.rows(b)))), fmt.Sprint(1+q.IntN(2))
	q.T.Log("another writer writes", strings.ReplaceAll(rows, `"`, ""))
	options := []parquetkit.Option{parquetkit.RowGroupSize(2), parquetkit.ArrowSchema()}
	name := fmt.Sprintf("file-%d.parquet", q.model.tick())
	switch s := q.declare(nil); {
	case s.Format != table.Parquet:
		formatkit.Of(q.Lake, s.Format).Append(rows, []string{day}, options...)
	case len(s.PartitionKeys) == 0:
		q.Put(q.url(name), declaration(q.model.columns), rows, options...)
	default:
		q.Put(q.url("dt="+day+"/"+name), declaration(q.model.columns), rows, options...)
		q.register(q.url("dt="+day), day)
	}
}
