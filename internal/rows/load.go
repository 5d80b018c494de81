package rows

import (
	"context"
	"errors"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/schema"
	"terraform.local/sneeze/internal/splice"
	"terraform.local/sneeze/internal/table"
)

// Load is some declared rows that have been checked against one layout of a table. It keeps what it has read and
// written, so that an attempt which follows a lost race pays only for what the winner changed.
type Load struct {
	Spec
	// Notes are for a plan that has changes, and Warnings for any.
	Notes, Warnings []string
	// LoadedFiles is what the table must remember of its source files once the load is committed.
	LoadedFiles []byte
	// Moved means that some of those have new paths, which must be recorded for a later overwrite to be seen.
	Moved bool

	env    *table.Env
	table  string
	layout *table.RowLayout
	now    time.Time
	// These are places in the layout's fields. The compared ones are neither keys nor metadata.
	keys, compared, metadata []int
	// guarded are the places, in compared, of the columns whose stored values the load is not meant to make null.
	guarded []int

	inputs []*input
	count  int64
	index  keyIndex
	// values has the digest of each declared row's compared columns.
	values []digest
	// partitions has that of each declared row with a key, and all is every one. Both are only for a layout with OneFile.
	partitions []*table.Partition
	all        map[string]*table.Partition
	sum        digest // Of the rows of a load with no key.

	mu         sync.Mutex
	scans      map[string]*scan
	equalities map[string]func() (map[digest]bool, error)
	// equalityRows counts the rows of those.
	equalityRows atomic.Int64
	written      map[string][]*table.NewFile
	targets      []string
}

// input is the rows of the configuration, or those of one source file.
type input struct {
	// first is the place of its first row among all the declared rows.
	first, rows int64
	size        int64
	columns     []string // Those that it has.
	// read gives batches that have the layout's fields.
	read func(ctx context.Context, visit func(splice.Batch) error) error
	// place names one of its rows for a message.
	place func(row int64) string
}

// Open reads every declared row, and refuses those that the table cannot take. It writes nothing. Loaded is the
// LoadedFiles of the table's last load.
func Open(ctx context.Context, env *table.Env, s Spec, name string, layout *table.RowLayout, loaded []byte) (*Load, error) {
	l := &Load{Spec: s, LoadedFiles: loaded, env: env, table: name, layout: layout, now: env.Now().UTC().Truncate(time.Microsecond),
		all: map[string]*table.Partition{}, scans: map[string]*scan{}, written: map[string][]*table.NewFile{},
		equalities: map[string]func() (map[digest]bool, error){}}
	if err := table.JoinRefusals(s.Validate().Err(), l.chooseColumns(), l.checkLayout()); err != nil {
		return nil, err
	}
	find := l.findDeclared
	if len(s.Sources) > 0 {
		find = l.findSources
	}
	if err := find(ctx); err != nil {
		return nil, err
	}
	for _, in := range l.inputs {
		in.first = l.count
		l.count += in.rows
	}
	if err := l.checkCount(); err != nil {
		return nil, err
	}
	l.noteMissingColumns()
	return l, l.readDeclared(ctx)
}

// Count is how many rows are declared.
func (l *Load) Count() int64 { return l.count }

// KeyColumns has the table's names of them.
func (l *Load) KeyColumns() []string { return l.fieldsAt(l.keys).Names() }

func (l *Load) chooseColumns() error {
	var refusals evolution.Refusals
	fields := l.layout.Fields
	if l.Metadata {
		l.metadata, refusals = findMetadata(l.table, fields)
	}
	for _, name := range l.Keys {
		i := fields.Index(strings.TrimSpace(name))
		switch {
		case i < 0:
			refusals.Add(evolution.UnknownPath, "key_columns", "Key column %s is not in %s. Correct its name, or declare it.", name, l.table)
		case fields[i].Type.Nested() || slices.Contains(l.metadata, i):
			refusals.Add(evolution.KeyColumn, "key_columns", "%s is nested, or is a _META_ column, and cannot be a key. Choose "+
				"other columns.", name)
		case !slices.Contains(l.keys, i):
			l.keys = append(l.keys, i)
		}
	}
	slices.Sort(l.keys)
	for i := range fields {
		if !slices.Contains(l.keys, i) && !slices.Contains(l.metadata, i) {
			l.compared = append(l.compared, i)
		}
	}
	return refusals.Err()
}

func (l *Load) checkLayout() error {
	if l.layout.OneFile && l.ByFile() {
		return evolution.Refuse(evolution.NotAtomic, "key_columns", "%s is a Parquet table, which has no log in which to record a "+
			"source file together with its rows. Set key_columns, or convert the table to iceberg or delta.", l.table).Err()
	}
	for _, f := range l.layout.Fields {
		if !writable(f.Type) {
			return table.RefuseLoad(l.table, "%s is of type %s, which sneeze does not write. Load it with a query engine", f.Name, f.Type)
		}
	}
	for _, p := range l.layout.PartitionedBy {
		switch f, _ := l.layout.Fields.Find(p); {
		case l.Metadata && metadataFields.Has(p):
			return table.RefuseLoad(l.table, "it is partitioned by %s, which the load itself sets. Partition it by other columns", p)
		case f.Type.Kind == schema.Binary || f.Type.Iceberg == schema.TimeOfDay.Raw:
			return table.RefuseLoad(l.table, "it is partitioned by %s, which is of type %s. Load it with a query engine", p,
				f.Type.Declaration())
		}
	}
	_, err := l.compileChecks()
	return err
}

func writable(t schema.Type) bool {
	unwritable := func(f schema.Field) bool { return !writable(f.Type) }
	return t.Kind != schema.Void && t.Kind != schema.Opaque && t.Nested() == (len(t.Fields) > 0) &&
		!slices.ContainsFunc(t.Fields, unwritable)
}

func (l *Load) checkCount() error {
	switch {
	case l.count == 0 && l.Exclusive() && !l.AllowEmpty:
		return evolution.Refuse(evolution.NoRows, l.setting(), "No row is declared, and the strategy %s would leave %s with no "+
			"current row. Correct %s or, if that is meant, set allow_empty = true.", l.Strategy, l.table, l.setting()).Err()
	case l.count > MaxKeys && len(l.keys) > 0:
		return evolution.Refuse(evolution.TooManyRows, "sources", "The sources hold %d rows, and a load with key_columns takes at "+
			"most %d, since it keeps the keys in memory. Load fewer files at a time, or use append or replace with no key.",
			l.count, MaxKeys).Err()
	}
	return nil
}

func (l *Load) noteMissingColumns() {
	present := schema.Fields{}
	for _, in := range l.inputs {
		for _, name := range in.columns {
			if present.Index(name) < 0 {
				present = append(present, schema.Field{Name: name})
			}
		}
	}
	for i, f := range l.fieldsAt(l.compared) {
		if present.Index(f.Name) < 0 && l.count > 0 && (l.ignores(f.Name) || metadataFields.Index(f.Name) >= 0) {
			l.guarded = append(l.guarded, i)
		}
	}
	missing := slices.DeleteFunc(l.fieldsAt(l.compared).Names(), func(name string) bool { return present.Index(name) >= 0 })
	if len(missing) > 0 && l.count > 0 {
		l.Notes = append(l.Notes, "No declared row has these columns, so they are declared as null: "+evolution.JoinFirst(missing, 10)+".")
	}
}

func (l *Load) fieldsAt(places []int) schema.Fields { return pick(l.layout.Fields, places) }

func pick[T any](all []T, places []int) []T {
	picked := make([]T, len(places))
	for i, at := range places {
		picked[i] = all[at]
	}
	return picked
}

// largeFile is the size from which a file takes a whole core, and as much memory as any.
const largeFile = 2 << 20

// fileSlots bounds the files that all the loads of a process have open: four large ones, or more that are small.
var fileSlots = semaphore.NewWeighted(int64(min(runtime.GOMAXPROCS(0), 4)) * largeFile)

// each is table.Env.EachWrite within the bounds of memory. It reports all the refusals together.
func (l *Load) each(ctx context.Context, n int, size func(i int) int64, do func(i int) error) error {
	problems := make(table.Problems, n)
	err := l.env.EachWrite(ctx, n, func(i int) error {
		weight := min(size(i), largeFile)
		if err := fileSlots.Acquire(ctx, weight); err != nil {
			return err
		}
		defer fileSlots.Release(weight)
		err := do(i)
		if errors.As(err, &problems[i]) {
			return nil
		}
		return err
	})
	return table.JoinRefusals(err, problems.Report().Err())
}
