package provider_test

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
	"terraform.local/sneeze/internal/testkit/gluefake"
	"terraform.local/sneeze/internal/testkit/parquetkit"
	"terraform.local/sneeze/internal/testkit/restfake"
	"terraform.local/sneeze/internal/testkit/s3fake"
)

// lake is a catalog and a store that a test can look into behind the provider's back. Its database is sales.
type lake struct {
	t *testing.T
	// root is what ROOT stands for in a configuration, and settings is the inside of the provider block.
	root, settings string
	catalog        catalog.Catalog
	store          store.Store
	glue           *gluefake.Server
	s3             *s3fake.Server
	rest           *restfake.Server
}

func localLake(t *testing.T) *lake {
	root := filepath.ToSlash(t.TempDir())
	return &lake{
		t: t, root: root, settings: fmt.Sprintf("local_catalog = %q", root+"/catalog"),
		catalog: catalog.NewLocal(root + "/catalog"), store: store.NewDisk(),
	}
}

func glueLake(t *testing.T) *lake {
	l := &lake{t: t, root: "s3://lake", glue: gluefake.Start(t), s3: s3fake.Start(t)}
	l.glue.CreateDatabase("sales")
	l.settings, l.catalog, l.store = awsSettings(l.glue.URL, l.s3.URL), l.glue.Catalog(), l.s3.Store()
	return l
}

func awsSettings(glueURL, s3URL string) string {
	return fmt.Sprintf("s3_use_path_style = true\nmax_retries = 1\nendpoints {\nglue = %q\ns3 = %q\nsts = %[1]q\n}", glueURL, s3URL)
}

// onBoth runs a test on the local catalog and on Glue with S3.
func onBoth(t *testing.T, test func(*testing.T, *lake)) {
	t.Parallel()
	for name, open := range map[string]func(*testing.T) *lake{"local": localLake, "glue": glueLake} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, open(t))
		})
	}
}

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		check(t, err)
		return value
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t *testing.T, subject string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("%s: got %v, want %v", subject, got, want)
	}
}

// config completes a configuration with the provider block.
func (l *lake) config(body string) string {
	return "provider \"sneeze\" {\n" + l.settings + "\n}\n" + strings.ReplaceAll(body, "ROOT", l.root)
}

// orders is the resource that most tests use. Each column is "name type", and semicolons part them.
func orders(columns string, more ...string) string {
	var objects []string
	for column := range strings.SplitSeq(columns, "; ") {
		name, spelling, _ := strings.Cut(column, " ")
		objects = append(objects, fmt.Sprintf("{ name = %q, type = %q }", name, spelling))
	}
	return ordersWith(append([]string{"columns = [" + strings.Join(objects, ", ") + "]"}, more...)...)
}

func ordersWith(lines ...string) string {
	return "resource \"sneeze_table\" \"orders\" {\ndatabase = \"sales\"\nname = \"orders\"\nlocation = \"ROOT/orders\"\n" +
		strings.Join(lines, "\n") + "\n}\n"
}

const (
	address = "sneeze_table.orders"
	byDay   = `partition_keys = [{ name = "dt", type = "string" }]`
	backup  = `backup { location = "ROOT/backups" }`
)

// evolve is an evolution block that does not wait for readers.
func evolve(lines ...string) string {
	return "evolution {\nreader_grace = \"0s\"\n" + strings.Join(lines, "\n") + "\n}"
}

func (l *lake) putBytes(name string, data []byte) {
	l.t.Helper()
	must(store.Put(l.t.Context(), l.store, store.Target{URL: store.Join(l.root, name)}, data))(l.t)
}

func (l *lake) put(name, columns, rows string) {
	l.t.Helper()
	l.putBytes(name, must(parquetkit.Encode(columns, rows))(l.t))
}

func (l *lake) get(name string) []byte {
	l.t.Helper()
	data, _, err := l.store.Get(l.t.Context(), store.Join(l.root, name), 1<<20)
	check(l.t, err)
	return data
}

// wantFile compares a file with one of these columns and rows.
func (l *lake) wantFile(name, columns, rows string) {
	l.t.Helper()
	gotFields, gotRows, err := parquetkit.Decode(l.get(name))
	check(l.t, err)
	wantFields, wantRows, err := parquetkit.Decode(must(parquetkit.Encode(columns, rows))(l.t))
	check(l.t, err)
	equal(l.t, "the columns of "+name, gotFields.String(), wantFields.String())
	equal(l.t, "the rows of "+name, gotRows, wantRows)
}

func (l *lake) list(folder string) []store.Object {
	l.t.Helper()
	return must(l.store.List(l.t.Context(), store.Join(l.root, folder)))(l.t)
}

func id(name string) catalog.ID { return catalog.ID{Database: "sales", Name: name} }

func (l *lake) entry() catalog.Table {
	l.t.Helper()
	return must(l.catalog.Table(l.t.Context(), id("orders")))(l.t)
}

func (l *lake) partitions() []catalog.Partition {
	l.t.Helper()
	return must(l.catalog.Partitions(l.t.Context(), id("orders")))(l.t)
}

func (l *lake) wantColumns(want string) {
	l.t.Helper()
	var got []string
	for _, c := range l.entry().Storage.Columns {
		got = append(got, c.Name+" "+c.Type)
	}
	equal(l.t, "the catalog's columns", strings.Join(got, "; "), want)
}

// edit changes the table as another tool would.
func (l *lake) edit(change func(*catalog.Table)) {
	l.t.Helper()
	check(l.t, table.NewEnv(l.catalog, l.store, 1).Edit(l.t.Context(), id("orders"), table.Archive, func(entry *catalog.Table) error {
		change(entry)
		return nil
	}))
}

// register makes a table as another tool would, with an owner and parameters at every level.
func (l *lake) register(name string, change func(*catalog.Table)) {
	l.t.Helper()
	entry := catalog.Table{
		ID: id(name), Type: "EXTERNAL_TABLE", Owner: "crawler", Description: "Found",
		Parameters:    map[string]string{"classification": "parquet", "team": "sales"},
		PartitionKeys: []catalog.Column{{Name: "dt", Type: "string"}},
		Storage: catalog.Storage{
			Location: store.Join(l.root, name) + "/",
			Columns: []catalog.Column{
				{Name: "id", Type: "bigint", Comment: "Key", Parameters: map[string]string{"pii": "no"}}, {Name: "note", Type: "string"},
			},
			Serde: catalog.Serde{
				Library: "org.apache.hadoop.hive.ql.io.parquet.serde.ParquetHiveSerDe", Parameters: map[string]string{"serialization.format": "1"},
			},
		},
	}
	if change != nil {
		change(&entry)
	}
	check(l.t, l.catalog.CreateTable(l.t.Context(), entry, nil))
}

// addPartition registers a day as a writer would.
func (l *lake) addPartition(day string) {
	l.t.Helper()
	storage := l.entry().Storage
	storage.Location = l.root + "/orders/dt=" + day
	check(l.t, l.catalog.CreatePartitions(l.t.Context(), id("orders"), []catalog.Partition{{Values: []string{day}, Storage: storage}}))
}

// unwritten fails if anything is written while do runs.
func (l *lake) unwritten(do func()) {
	l.t.Helper()
	before := l.writes()
	do()
	if after := l.writes(); !slices.Equal(after, before) {
		l.t.Fatalf("something was written:\nbefore: %q\nafter: %q", before, after)
	}
}

// writes gives every writing call so far. Where calls are not recorded, it gives the version of everything stored.
func (l *lake) writes() (writes []string) {
	if l.s3 == nil {
		for _, o := range l.list("") {
			writes = append(writes, o.URL+" "+o.Version)
		}
		for _, entry := range must(l.catalog.Tables(l.t.Context(), id("")))(l.t) {
			writes = append(writes, string(must(json.Marshal(entry))(l.t)))
		}
		return writes
	}
	if l.rest != nil {
		for _, call := range l.rest.Calls() {
			if call.Writes {
				writes = append(writes, call.Operation+" "+call.Table)
			}
		}
	} else {
		for _, call := range l.glue.Calls() {
			if call.Writes {
				writes = append(writes, call.Operation+" "+call.Table)
			}
		}
	}
	for _, call := range l.s3.Calls() {
		if call.Writes {
			writes = append(writes, call.Operation+" "+call.URL())
		}
	}
	return writes
}
