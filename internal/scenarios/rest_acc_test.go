package scenarios

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"

	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/restcatalog"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
	"terraform.local/sneeze/internal/testkit/lakekit"
	"terraform.local/sneeze/internal/testkit/readers"
	"terraform.local/sneeze/internal/testkit/restfake"
	"terraform.local/sneeze/internal/testkit/tools"
)

// javaCatalog is Iceberg's own REST server. Each lake in it is the namespace sales, which is emptied after the test, so
// its tests run one at a time.
type javaCatalog struct{ uri string }

func startJavaCatalog(t *testing.T) javaCatalog {
	uri := tools.IcebergREST(t)
	tools.CreateNamespace(t, uri+"/v1", "sales")
	return javaCatalog{uri}
}

func (j javaCatalog) open(t testing.TB) lake {
	l := onDisk(t)
	l.Catalog = restfake.Connect(t, restcatalog.Settings{URI: j.uri})
	t.Cleanup(func() {
		for _, entry := range must(l.Catalog.Tables(ctx, l.ID)) {
			l.Must(l.Catalog.DeleteTable(ctx, entry.ID))
		}
	})
	return l
}

// readBy has an engine read, through the catalog, what each case leaves.
func (j javaCatalog) readBy(t *testing.T, engine func(lake) [][]any, misreads ...string) {
	f := iceberg2.on("Iceberg's REST server", j.open)
	inspect := f.inspect
	f.inspect = func(l lake, c change, before map[string]string) {
		inspect(l, c, before)
		if c.name != "" && !slices.Contains(misreads, c.name) {
			wantRows(l.T, "what the engine reads", iceberg2.withoutKeys(l, engine(l)), cmp.Or(c.want, c.rows))
		}
	}
	for _, c := range changes {
		t.Run(f.name+"/"+c.name, func(t *testing.T) { f.run(f.open(t), c) })
	}
}

func TestAccIcebergsRESTServer(t *testing.T) {
	t.Parallel()
	server, py := startJavaCatalog(t), readers.Python(t)
	read := func(l lake) (rows [][]any) {
		l.Must(json.Unmarshal([]byte(py.Run(l.T, readLogged, table.Iceberg, server.uri, l.ID.String())), &rows))
		return rows
	}
	server.readBy(t, read, pyicebergMisreads...)
	for seed := range *sequences / 5 { // Each takes seconds here.
		t.Run(fmt.Sprint("sequence ", seed), func(t *testing.T) {
			s := newSequence(t, []logged{iceberg1, iceberg2}[seed%2].on("REST", server.open), seed)
			s.run()
			wantSame(t, "what pyiceberg reads", spell(read(s.lake)), spell(restTable{s.lake}.kit().Rows()))
		})
	}
	t.Run("a chosen location, a rename, a destroy and a new creation", func(t *testing.T) {
		r := restTable{server.open(t)}.seed()
		s := r.declare("id int, note string")
		s.ID.Name = "renamed"
		r.Must(r.process(nil).Rename(ctx, r.ID, s))
		r.Must(r.process(nil).Destroy(ctx, s.ID))
		r.apply("id string, note string", at(s.Location), func(s *table.Spec) { s.Partitioning = []string{"bucket(2, note)"} })
		wantRows(t, "what pyiceberg reads", read(r.lake), `[["1", "a"]]`)
	})
	t.Run("an earlier schema, and a truncate of no rows", func(t *testing.T) {
		r := restTable{server.open(t)}.seed()
		r.apply("id int, note string, more int")
		r.apply("id int, note string", drop("more"))
		r.apply("id int, note string", truncateWith("first"))
		r.apply("id int, note string", truncateWith("second"))
		wantRows(t, "what pyiceberg reads", read(r.lake), `[]`)
	})
	t.Run("Iceberg's own features", func(t *testing.T) {
		const id = "f23e4567-e89b-12d3-a456-426614174000"
		sortedBy := func(text string) setting {
			return func(s *table.Spec) { s.SortOrder = []evolution.SortField{must(evolution.ParseSortField(text))} }
		}
		version3 := parameters("format-version", "3")
		r := restTable{server.open(t)}
		restTable{r.named("new")}.apply("k uuid, at timestamptz, t time, f fixed(2)", version3, sortedBy("day(at)"), requiring("k", true))
		r.apply("id int, k string, at timestamp", sortedBy("at desc"))
		r.kit().Append(`[[1, "`+id+`", "2024-01-02 03:04:05"]]`, nil)
		r.apply("id int, k string, at timestamp", version3, sortedBy("id"), requiring("id", true))
		r.apply("id string, k uuid, at timestamptz", sortedBy("at desc"))
		r.apply("id string, k uuid, at timestamptz", func(s *table.Spec) { s.SortOrder = []evolution.SortField{} })
		got := py.Run(t, `
import sys
from pyiceberg.catalog.rest import RestCatalog
table = RestCatalog("rest", uri=sys.argv[1]).load_table("sales.orders")
rows = table.scan("id = '1' and at = '2024-01-02T03:04:05+00:00'").to_arrow().to_pylist()
print(table.format_version, table.schema().find_field("id").required, *rows[0].values())`, server.uri)
		wantSaid(t, got, "3 True 1 "+id+" 2024-01-02 03:04:05+00:00")
	})
	t.Run("race", func(t *testing.T) { race(restTable{server.open(t)}, 50) })
}

func TestAccSignedRequestsToSeaweedFS(t *testing.T) {
	t.Parallel()
	endpoint, uri := tools.SeaweedFSWithTables(t)
	if err := tools.SendSigned(t, http.MethodPut, endpoint+"/buckets", `{"name": "tables"}`); err != nil {
		t.Fatal(err)
	}
	tools.CreateNamespace(t, uri+"/v1/tables", "sales")
	tools.CreateBucket(t, endpoint, "lake")
	settings := restcatalog.Settings{URI: uri, Warehouse: "s3://tables/", Prefix: "tables", SigV4Service: "s3tables"}
	r := restTable{lake{lakekit.On(t, store.NewS3(tools.S3(endpoint), 4), restfake.Connect(t, settings), "s3://lake")}}.seed()
	r.apply("id string, note string, n int", fill("n", "7"))
	r.want(`[["1", "a", 7]]`)
	r.apply("id string, n int", drop("note"))
	r.want(`[["1", 7]]`)
	r.apply("id string, note string, n int", restoreFrom(r.lastBackup()))
	r.want(`[["1", "a", 7]]`)

	settings.AWS = func(context.Context) (aws.Config, error) {
		return aws.Config{Region: tools.Region, Credentials: credentials.NewStaticCredentialsProvider(tools.AccessKey, "wrong", "")}, nil
	}
	if _, err := must(restcatalog.New(settings)).Table(ctx, r.ID); err == nil {
		t.Error("the server took a wrong signature, so this test shows nothing of ours")
	}
}
