//go:build unix

package hudi_test

import (
	"context"
	_ "embed"
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"terraform.local/sneeze/internal/spark"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/testkit/gluefake"
	"terraform.local/sneeze/internal/testkit/lakekit"
	"terraform.local/sneeze/internal/testkit/readers"
	"terraform.local/sneeze/internal/testkit/sparkkit"
	"terraform.local/sneeze/internal/testkit/tools"
)

//go:embed testdata/with_hudi.py
var hudiScript string

// quickSpark suits tables of a few rows.
var quickSpark = map[string]string{
	"spark.sql.adaptive.enabled": "false", "spark.sql.codegen.wholeStage": "false", "spark.sql.codegen.factoryMode": "NO_CODEGEN",
	"spark.sql.shuffle.partitions": "1",
}

// locking is the lock that the table's writers share.
var locking = map[string]string{
	"hoodie.write.concurrency.mode": "OPTIMISTIC_CONCURRENCY_CONTROL",
	"hoodie.write.lock.provider":    "org.apache.hudi.client.transaction.lock.FileSystemBasedLockProvider",
}

func slow(t *testing.T) {
	if os.Getenv("SNEEZE_SLOW") == "" {
		t.Skip("set SNEEZE_SLOW=1 to run it")
	}
}

func startHudi(t *testing.T) *readers.SparkSession {
	conf := maps.Clone(quickSpark)
	conf["spark.serializer"], conf["spark.kryo.registrator"] = "org.apache.spark.serializer.KryoSerializer", "org.apache.spark.HoodieSparkKryoRegistrar"
	conf["spark.sql.parquet.datetimeRebaseModeInRead"] = "CORRECTED"
	conf["spark.driver.defaultJavaOptions"] = "--add-opens=java.base/java.util.concurrent.locks=ALL-UNNAMED" // For the bloom index.
	return readers.Spark(t, readers.SparkOptions{Jars: []string{tools.Path(t, "hudi/bundle.jar")}, Conf: conf})
}

// realLake is a table on a disk and in a Glue server, with Hudi as its writer and its reader.
type realLake struct {
	lake
	session *readers.SparkSession
	options map[string]string // Of its writer.
}

func newRealLake(t *testing.T, session *readers.SparkSession, options ...string) realLake {
	glue := gluefake.Start(t)
	glue.CreateDatabase("sales")
	l := realLake{lake{lakekit.On(t, store.NewDisk(), glue.Catalog(), filepath.ToSlash(t.TempDir())), &inSession{t: t, session: session}}, session,
		map[string]string{"hoodie.table.name": "orders", "hoodie.embed.timeline.server": "false", "hoodie.datasource.write.recordkey.field": "id",
			"hoodie.datasource.write.precombine.field": "ts", "hoodie.datasource.write.partitionpath.field": "dt"}}
	for pair := range slices.Chunk(options, 2) {
		l.options[pair[0]] = pair[1]
	}
	return l
}

func (l realLake) upsert(queries ...string) {
	l.T.Helper()
	options, err := json.Marshal(l.options)
	l.Must(err)
	l.session.Run(l.T, hudiScript, "upsert", l.Location(), strings.Join(queries, " UNION ALL "), string(options))
}

// wantUpsertToFail checks that Hudi refuses the rows, naming the cause.
func (l realLake) wantUpsertToFail(query, cause string) {
	l.T.Helper()
	options, err := json.Marshal(l.options)
	l.Must(err)
	if failure := l.session.Run(l.T, hudiScript, "try_upsert", l.Location(), query, string(options)); !strings.Contains(failure, cause) {
		l.T.Fatalf("the upsert gave %q, want an error naming %s", failure, cause)
	}
}

// wantQuery has Hudi read the table as t, with the statistics of its metadata table, and compares the rows as JSON.
func (l realLake) wantQuery(sql, want string) {
	l.T.Helper()
	l.session.SQL(l.T, "CREATE OR REPLACE TEMPORARY VIEW t USING hudi OPTIONS (path '"+l.Location()+"', hoodie.enable.data.skipping true, "+
		"hoodie.fileIndex.dataSkippingFailureMode 'strict')")
	rows, err := json.Marshal(l.session.SQL(l.T, sql))
	l.Must(err)
	l.want(sql, string(rows), want)
}

// submitter is the real spark-submit, on one core, with the user's lock settings.
func submitter(t *testing.T) spark.Submit {
	command := sparkkit.Command(t)
	command[slices.Index(command, "--master")+1] = "local[1]"
	conf := maps.Clone(quickSpark)
	for key, value := range locking {
		conf["spark."+key] = value
	}
	return spark.Submit{Command: append(command, "--jars", tools.Path(t, "hudi/bundle.jar")), Conf: conf, Dir: t.TempDir()}
}

// inSession runs the real script in the test's own Spark, which spares starting one for each job.
type inSession struct {
	t       testing.TB
	session *readers.SparkSession
	before  func() // Runs between the provider's last look at the table and the job.
}

func (*inSession) Setting(key string) string { return locking[strings.TrimPrefix(key, "spark.")] }

func (*inSession) String() string                                  { return "the test's Spark" }
func (*inSession) Find(context.Context, string) (spark.Run, error) { return nil, nil }
func (*inSession) Wait(context.Context) error                      { return nil }
func (*inSession) Stop(context.Context) error                      { return nil }

func (s *inSession) Start(_ context.Context, job spark.Job) (spark.Run, error) {
	if s.before != nil {
		s.before()
	}
	if failure := s.session.Run(s.t, hudiScript, "job", string(job.Script), job.Args["sneeze-job"]); failure != "" {
		s.t.Log(failure)
	}
	return s, nil
}
