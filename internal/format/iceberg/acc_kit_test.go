package iceberg

import (
	_ "embed"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/testkit/readers"
	"terraform.local/sneeze/internal/testkit/tools"
)

//go:embed testdata/with_pyiceberg.py
var withPyiceberg string

// queryEngine reads some columns of the rows that pass a filter, as of a snapshot if one is given.
type queryEngine func(columns, where, snapshot string) string

// wantAll asks every engine.
func wantAll(t *testing.T, engines map[string]queryEngine, columns, where, snapshot, want string) {
	t.Helper()
	for name, read := range engines {
		if got := canonical(read(columns, where, snapshot)); got != canonical(want) {
			t.Errorf("%s reads %s where %s as %s, want %s", name, columns, where, got, canonical(want))
		}
	}
}

func pyiceberg(t *testing.T, py *readers.Py, glueURL string, table func() string) queryEngine {
	return func(columns, where, snapshot string) string {
		t.Helper()
		return py.Run(t, withPyiceberg, "read", glueURL, table(), columns, where, snapshot)
	}
}

// sparkLake is a folder of tables that Spark writes by path, and a local catalog for sneeze.
type sparkLake struct {
	*readers.SparkSession
	dir   string
	names map[string]string // Spark's name for each metadata file that it has been shown.
}

func startSpark(t *testing.T) *sparkLake {
	dir := filepath.ToSlash(t.TempDir())
	return &sparkLake{dir: dir, names: map[string]string{}, SparkSession: readers.Spark(t, readers.SparkOptions{
		Jars: []string{tools.Path(t, "iceberg/spark-runtime.jar")},
		Conf: map[string]string{
			"spark.sql.extensions":                "org.apache.iceberg.spark.extensions.IcebergSparkSessionExtensions",
			"spark.sql.catalog.ice":               "org.apache.iceberg.spark.SparkCatalog",
			"spark.sql.catalog.ice.type":          "hadoop",
			"spark.sql.catalog.ice.warehouse":     "file:" + dir,
			"spark.sql.catalog.ice.cache-enabled": "false",
			"spark.sql.adaptive.enabled":          "false",
		},
	})}
}

func (s *sparkLake) world(t *testing.T, name, columns string) *world {
	w := &world{t: t, store: store.NewDisk(), catalog: catalog.NewLocal(s.dir + "/catalog"), spec: specOf(name, s.dir+"/sales/"+name, columns)}
	w.spec.Backup.Location = s.dir + "/backups"
	return w
}

// name shows Spark the table as sneeze's catalog has it now.
func (s *sparkLake) name(w *world) string {
	path := w.entry().Parameters[pointerParameter]
	if s.names[path] == "" {
		s.names[path] = fmt.Sprintf("shown.t%d", len(s.names))
		s.SQL(w.t, fmt.Sprintf("CALL ice.system.register_table('%s', '%s')", s.names[path], path))
	}
	return s.names[path]
}

// commit has Spark run statements on the table, which they call $TABLE, and points sneeze's catalog at the result.
func (s *sparkLake) commit(w *world, statements ...string) {
	name := s.name(w)
	for _, statement := range statements {
		s.SQL(w.t, strings.ReplaceAll(statement, "$TABLE", "ice."+name))
	}
	entry := w.entry()
	delete(s.names, entry.Parameters[pointerParameter])
	path := must(w.source().discover(w.t.Context(), s.dir+"/"+strings.ReplaceAll(name, ".", "/"))).path
	entry.Parameters[pointerParameter], s.names[path] = path, name
	w.check(w.catalog.UpdateTable(w.t.Context(), entry, false))
}

func (s *sparkLake) engines(w *world) map[string]queryEngine {
	return map[string]queryEngine{
		"pyiceberg": pyiceberg(w.t, readers.Python(w.t), "", func() string { return w.entry().Parameters[pointerParameter] }),
		"Spark": func(columns, where, snapshot string) string {
			if snapshot != "" {
				snapshot = "VERSION AS OF " + snapshot
			}
			return string(encode(s.SQL(w.t, fmt.Sprintf("SELECT %s FROM ice.%s %s WHERE %s", columns, s.name(w), snapshot, where))))
		},
	}
}
