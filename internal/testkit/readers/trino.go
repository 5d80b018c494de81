package readers

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"terraform.local/sneeze/internal/testkit/tools"
)

const trinoConfig = `coordinator=true
node-scheduler.include-coordinator=true
node.environment=test
node.bind-ip=127.0.0.1
node.internal-address=127.0.0.1
http-server.http.port=%[1]d
http-server.log.enabled=false
discovery.uri=http://127.0.0.1:%[1]d
web-ui.enabled=false
plugin.dir=plugin
catalog.config-dir=catalog
query.max-history=10
query.min-expire-age=10s
task.concurrency=1
`

const trinoCatalog = `connector.name=%[1]s
hive.metastore.glue.endpoint-url=%[2]s
hive.metastore.glue.region=%[4]s
hive.metastore.glue.aws-access-key=%[5]s
hive.metastore.glue.aws-secret-key=%[6]s
hive.s3.endpoint=%[3]s
hive.s3.region=%[4]s
hive.s3.path-style-access=true
hive.s3.aws-access-key=%[5]s
hive.s3.aws-secret-key=%[6]s
`

var trinoConnectors = map[string]string{
	"hive": `hive.metastore=glue
hive.table-statistics-enabled=false
hive.recursive-directories=true
hive.timestamp-precision=MICROSECONDS
hive.non-managed-table-writes-enabled=true
hive.partition-projection-enabled=true
`,
	"iceberg":    "iceberg.catalog.type=glue\n",
	"delta_lake": "hive.metastore=glue\ndelta.enable-non-concurrent-writes=true\ndelta.metadata.cache-ttl=0s\n",
}

// TrinoServer is a running Trino. It is safe for concurrent queries.
type TrinoServer struct{ url, database string }

// In returns the same server, with a database for tables that are named without one.
func (s *TrinoServer) In(database string) *TrinoServer {
	return &TrinoServer{url: s.url, database: database}
}

// Trino starts Trino 434 over a Glue and an S3 endpoint until the test ends. Its default catalog is hive, so a table
// is database.name. The connectors iceberg and delta_lake can be added, each as a catalog of that name, to
// which hive then redirects that format's tables, as Athena does. Starting takes tens of seconds, so let subtests
// share it.
func Trino(t testing.TB, glueURL, s3URL string, connectors ...string) *TrinoServer {
	t.Helper()
	home, dir, port := tools.Path(t, "trino/opt/trino-server"), t.TempDir(), tools.FreePorts(t, 1)[0]
	needLoopback(t, glueURL)
	needLoopback(t, s3URL)
	err := errors.Join(
		os.Mkdir(filepath.Join(dir, "plugin"), 0o700),
		os.Mkdir(filepath.Join(dir, "catalog"), 0o700),
		os.WriteFile(filepath.Join(dir, "config.properties"), fmt.Appendf(nil, trinoConfig, port), 0o600))
	for name, own := range trinoConnectors {
		if name != "hive" && !slices.Contains(connectors, name) {
			continue
		}
		// Trino loads every plugin that it can see, so it is shown only those in use.
		plugin := filepath.Join("plugin", strings.ReplaceAll(name, "_", "-"))
		catalog := fmt.Sprintf(trinoCatalog, name, glueURL, s3URL, tools.Region, tools.AccessKey, tools.SecretKey) + own
		if name == "hive" {
			for _, other := range connectors {
				catalog += fmt.Sprintf("hive.%s-catalog-name=%s\n", strings.ReplaceAll(other, "_", "-"), other)
			}
		}
		err = errors.Join(err,
			os.Symlink(filepath.Join(home, plugin), filepath.Join(dir, plugin)),
			os.WriteFile(filepath.Join(dir, "catalog", name+".properties"), []byte(catalog), 0o600))
	}
	for _, name := range connectors {
		if trinoConnectors[name] == "" {
			err = errors.Join(err, fmt.Errorf("the connector %q is not iceberg or delta_lake", name))
		}
	}
	if err != nil {
		t.Fatalf("configuring Trino: %v", err)
	}
	cmd := exec.Command(filepath.Join(tools.JavaHome(t), "bin", "java"), slices.Concat(quickJVM, []string{
		"-Xmx1G", "-Xmn256M", "-XX:ReservedCodeCacheSize=256M", "-Djdk.attach.allowAttachSelf=true", "-Djava.io.tmpdir=" + dir,
		"-Dconfig=config.properties", "-cp", filepath.Join(home, "lib", "*"), "io.trino.server.TrinoServer",
	})...)
	cmd.Dir = dir
	server := &TrinoServer{url: fmt.Sprintf("http://127.0.0.1:%d", port)}
	tools.Start(t, cmd).Await(t, server.ready)
	return server
}

// ready runs a query as well, since Trino answers before its node can take work.
func (s *TrinoServer) ready() error {
	var info struct{ Starting bool }
	if err := s.fetch(http.MethodGet, s.url+"/v1/info", "", &info); err != nil {
		return err
	}
	if info.Starting {
		return errors.New("still starting")
	}
	_, err := s.Query("SELECT count(*) FROM system.runtime.nodes")
	return err
}
