package scenarios

import (
	"cmp"
	_ "embed"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/table"
	"terraform.local/sneeze/internal/testkit/formatkit"
	"terraform.local/sneeze/internal/testkit/readers"
)

//go:embed testdata/read_logged.py
var readLogged string

// readBy has an engine read what each case leaves, but for those that are refused and those that it misreads.
func (g logged) readBy(t *testing.T, engine func(lake) [][]any, misreads ...string) {
	f := g.on("disk", onDisk)
	f.inspect = func(l lake, c change, _ map[string]string) {
		if c.name != "" {
			wantRows(l.T, "what the engine reads", g.withoutKeys(l, engine(l)), cmp.Or(c.want, c.rows))
		}
	}
	for _, c := range changes {
		if c.refused == "" && !slices.Contains(misreads, c.name) {
			t.Run(f.name+"/"+c.name, func(t *testing.T) { f.run(f.open(t), c) })
		}
	}
}

// pyiceberg gives a null array or map of structs as an empty one, in any table.
var pyicebergMisreads = []string{"add a field deep inside, with a fill", "drop a field deep inside",
	"replace every field of a struct", "widen deep inside", "rename at every depth"}

func TestAccChangesReadByPyicebergAndDeltalake(t *testing.T) {
	t.Parallel()
	py := readers.Python(t)
	misread := map[string][]string{table.Iceberg: pyicebergMisreads}
	for _, g := range []logged{iceberg2, plainDelta, mappedDelta} {
		g.readBy(t, func(l lake) (rows [][]any) {
			place := l.Location()
			if g.format == table.Iceberg {
				place = formatkit.Iceberg{Lake: l.Lake}.Metadata()
			}
			l.Must(json.Unmarshal([]byte(py.Run(l.T, readLogged, g.format, place)), &rows))
			return rows
		}, misread[g.format]...)
	}
}

func TestAccChangesReadBySpark(t *testing.T) {
	if os.Getenv("SNEEZE_SLOW") == "" {
		t.Skip("takes minutes; set SNEEZE_SLOW=1")
	}
	server := startJavaCatalog(t)
	spark := startSparkWithLogs(t)
	spark.SQL(t, "SET spark.sql.catalog.rest=org.apache.iceberg.spark.SparkCatalog")
	for key, value := range map[string]string{"type": "rest", "uri": server.uri, "cache-enabled": "false"} {
		spark.SQL(t, fmt.Sprintf("SET `spark.sql.catalog.rest.%s`=%s", key, value))
	}
	// The vectorised reader cannot promote an int that arrow-go has annotated as one of 32 bits.
	chooseReader := func(l lake) {
		spark.SQL(l.T, fmt.Sprintf("SET spark.sql.iceberg.vectorization.enabled=%t", !strings.HasSuffix(l.T.Name(), "widen_numbers")))
	}
	server.readBy(t, func(l lake) [][]any {
		chooseReader(l)
		return spark.SQL(l.T, "SELECT * FROM rest."+l.ID.String())
	})
	for _, g := range []logged{iceberg2, plainDelta, mappedDelta} {
		g.readBy(t, func(l lake) [][]any {
			if g.format == table.Delta {
				return spark.SQL(l.T, "SELECT * FROM delta.`"+l.Location()+"`")
			}
			metadata := formatkit.Iceberg{Lake: l.Lake}.Metadata()
			chooseReader(l)
			name := "shown.t" + evolution.Digest(metadata)
			spark.SQL(l.T, fmt.Sprintf("CALL ice.system.register_table('%s', '%s')", name, metadata))
			return spark.SQL(l.T, "SELECT * FROM ice."+name)
		})
	}
}
