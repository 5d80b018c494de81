package catalog

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
)

// Local is a catalog in a folder, with Glue's rules. Each database is a subfolder, in which a table has a JSON file
// and a log of its partitions. Every call is atomic, and durable once it has returned. Writers in different processes
// take turns by a file lock; readers take none and write nothing. Databases need no creating, and neither old
// versions nor statistics are kept.
type Local struct {
	folder string
	mu     sync.Mutex
	logs   map[string]*partitionLog // By path.
}

var _ Catalog = (*Local)(nil)

// NewLocal opens the catalog in a folder, which the first write creates.
func NewLocal(folder string) *Local {
	return &Local{folder: folder, logs: map[string]*partitionLog{}}
}

// Table implements Catalog.
func (l *Local) Table(ctx context.Context, id ID) (t Table, err error) {
	err = l.view(ctx, id, func(d Definition) error {
		t = d.Read(id)
		return nil
	})
	return t, failure("reading table", id, err)
}

// Tables implements Catalog. A database that was never written to is empty.
func (l *Local) Tables(ctx context.Context, database ID) ([]Table, error) {
	tables, err := l.list(ctx, database)
	if err != nil {
		return nil, fmt.Errorf("listing database %s: %w", database.Database, denial(err))
	}
	slices.SortFunc(tables, func(a, b Table) int { return strings.Compare(a.ID.Name, b.ID.Name) })
	return tables, nil
}

func (l *Local) list(ctx context.Context, id ID) ([]Table, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	entries, err := os.ReadDir(l.databasePath(id))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var tables []Table
	for _, e := range entries {
		if e.IsDir() || filepath.Ext(e.Name()) != tableSuffix || strings.HasPrefix(e.Name(), ".") {
			continue
		}
		path := filepath.Join(l.databasePath(id), e.Name())
		d, err := readDefinition(path)
		if errors.Is(err, ErrNotFound) {
			continue
		} else if err != nil {
			return nil, err
		}
		// A copy that someone left under another name is not a second table.
		if id.Name = d.Table.ID.Name; path == l.path(id, tableSuffix) {
			tables = append(tables, d.Read(id))
		}
	}
	return tables, ctx.Err()
}

// CreateTable implements Catalog.
func (l *Local) CreateTable(ctx context.Context, t Table, indexes []Index) error {
	d, err := Define(t, indexes)
	if err == nil {
		err = makeFolder(l.databasePath(t.ID))
	}
	if err != nil {
		return failure("creating table", t.ID, err)
	}
	return failure("creating table", t.ID, l.exclusively(ctx, t.ID, func() error {
		if _, err := os.Lstat(l.path(t.ID, tableSuffix)); err == nil {
			return ErrExists
		} else if !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		// An interrupted deletion can leave the partitions of an earlier table.
		if err := removeFile(l.path(t.ID, logSuffix)); err != nil {
			return err
		}
		return writeDefinition(l.path(t.ID, tableSuffix), d)
	}))
}

// UpdateTable implements Catalog.
func (l *Local) UpdateTable(ctx context.Context, t Table, _ bool) error {
	return failure("updating table", t.ID, l.redefine(ctx, t.ID, func(d Definition) (Definition, error) {
		return d.Update(t)
	}))
}

// DeleteTable implements Catalog.
func (l *Local) DeleteTable(ctx context.Context, id ID) error {
	return failure("deleting table", id, unlessMissing(l.edit(ctx, id, func(Definition) error {
		if err := removeFile(l.path(id, tableSuffix)); err != nil {
			return err
		}
		delete(l.logs, l.path(id, logSuffix))
		return removeFile(l.path(id, logSuffix))
	})))
}

// Indexes implements Catalog.
func (l *Local) Indexes(ctx context.Context, id ID) (indexes []Index, err error) {
	err = l.view(ctx, id, func(d Definition) error {
		indexes = d.ReadIndexes()
		return nil
	})
	return indexes, failure("reading the partition indexes of", id, err)
}

// DeleteStatistics implements Catalog. There are never any.
func (l *Local) DeleteStatistics(context.Context, ID, []string, [][]string) error { return nil }

func (l *Local) view(ctx context.Context, id ID, look func(Definition) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.withDefinition(id, look)
}

func (l *Local) edit(ctx context.Context, id ID, change func(Definition) error) error {
	return l.exclusively(ctx, id, func() error { return l.withDefinition(id, change) })
}

func (l *Local) withDefinition(id ID, use func(Definition) error) error {
	d, err := readDefinition(l.path(id, tableSuffix))
	if err != nil {
		return err
	}
	return use(d)
}

func (l *Local) redefine(ctx context.Context, id ID, change func(Definition) (Definition, error)) error {
	return l.edit(ctx, id, func(d Definition) error {
		d, err := change(d)
		if err != nil {
			return err
		}
		return writeDefinition(l.path(id, tableSuffix), d)
	})
}

type tableFile struct {
	versioned
	Definition
}

func (f *tableFile) check() error {
	if f.Table.ID.Name == "" {
		return errors.New("it has no table")
	}
	return nil
}

func readDefinition(path string) (Definition, error) {
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return Definition{}, ErrNotFound
	} else if err != nil {
		return Definition{}, err
	}
	defer func() { _ = file.Close() }()
	data, err := readFrom(file, 0)
	if err != nil {
		return Definition{}, err
	}
	var f tableFile
	err = decode(path, data, &f)
	return f.Definition, err
}

func writeDefinition(path string, d Definition) error {
	var out bytes.Buffer
	enc := json.NewEncoder(&out)
	enc.SetEscapeHTML(false)
	enc.SetIndent("", "  ")
	if err := enc.Encode(tableFile{versioned{fileFormat}, d}); err != nil {
		return err
	}
	return replaceFile(path, out.Bytes())
}

func unlessMissing(err error) error {
	if errors.Is(err, ErrNotFound) {
		return nil
	}
	return err
}

func failure(action string, id ID, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s %s: %w", action, id, denial(err))
}

func denial(err error) error {
	if errors.Is(err, fs.ErrPermission) {
		return fmt.Errorf("%w to the local catalog: %w", ErrDenied, err)
	}
	return err
}
