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
	"terraform.local/sneeze/internal/table"
	"terraform.local/sneeze/internal/testkit/gluefake"
	"terraform.local/sneeze/internal/testkit/lakekit"
	"terraform.local/sneeze/internal/testkit/readers"
	"terraform.local/sneeze/internal/testkit/s3fake"
	"terraform.local/sneeze/internal/testkit/sparkkit"
	"terraform.local/sneeze/internal/testkit/tools"
)

//go:embed testdata/with_hudi.py
var hudiScript string

// quickSpark suits tables of a few rows.
var quickSpark = map[string]string{
	"spark.sql.adaptive.enabled": "false", "spark.sql.codegen.wholeStage": "false", "spark.sql.codegen.factoryMode": "NO_CODEGEN",
	"spark.sql.shuffle.partitions": "1", "spark.driver.defaultJavaOptions": javaOptions,
	"spark.hadoop.fs.s3a.fast.upload.buffer": "array",
}

// locking is the lock that the writers of a table on a disk share.
var locking = map[string]string{
	"hoodie.write.concurrency.mode": "OPTIMISTIC_CONCURRENCY_CONTROL",
	"hoodie.write.lock.provider":    "org.apache.hudi.client.transaction.lock.FileSystemBasedLockProvider",
}

func slow(t *testing.T) {
	if os.Getenv("SNEEZE_SLOW") == "" {
		t.Skip("set SNEEZE_SLOW=1 to run it")
	}
}

// The releases of Hudi.
const (
	hudi015 = "0.15.0"
	hudi10  = "1.0.2"
	hudi11  = "1.1.1"
)

// javaOptions open a package for the bloom index, and spare checking some 100 MB of classes.
const javaOptions = "--add-opens=java.base/java.util.concurrent.locks=ALL-UNNAMED " +
	"-XX:+UnlockDiagnosticVMOptions -XX:-BytecodeVerificationRemote"

func jars(t *testing.T, release string) (paths []string) {
	for _, name := range []string{"hudi-spark3.5-bundle_2.12-" + release, "hadoop-aws-3.3.4", "aws-java-sdk-core-1.12.262",
		"aws-java-sdk-s3-1.12.262", "aws-java-sdk-dynamodb-1.12.262"} {
		paths = append(paths, tools.Path(t, "hudi/"+name+".jar"))
	}
	return paths
}

// servers are shared by all subtests, since each takes seconds to start.
type servers struct {
	t         *testing.T // They end with it.
	s3        string
	versioned *s3fake.Server
	sessions  map[string]*readers.SparkSession
	lock      map[string]string // The settings of a lock that works on S3.
}

func startServers(t *testing.T) *servers {
	tools.Isolate(t) // spark-submit gets this process's environment.
	s := &servers{t: t, s3: tools.SeaweedFS(t), sessions: map[string]*readers.SparkSession{}}
	tools.CreateBucket(t, s.s3, "lake")
	s.versioned = s3fake.Start(t)
	s.versioned.SetRules(versionedBucket, s3fake.Rules{Versioned: true})
	port := s.session(hudi10).Run(t, hudiScript, "zookeeper", t.TempDir())
	s.lock = map[string]string{lockKey: lockPackage + "ZookeeperBasedLockProvider",
		"hoodie.write.lock.zookeeper.url": "127.0.0.1:" + strings.TrimSpace(port), "hoodie.write.lock.zookeeper.base_path": "/hudi",
		"hoodie.write.lock.zookeeper.lock_key": "orders"}
	return s
}

// session is the one Spark that has a release of Hudi.
func (s *servers) session(release string) *readers.SparkSession {
	if s.sessions[release] == nil {
		conf := maps.Clone(quickSpark)
		maps.Copy(conf, map[string]string{
			"spark.serializer":             "org.apache.spark.serializer.KryoSerializer",
			"spark.kryo.registrator":       "org.apache.spark.HoodieSparkKryoRegistrar",
			"spark.hadoop.fs.s3a.endpoint": s.s3, "spark.hadoop.fs.s3a.path.style.access": "true",
			"spark.hadoop.fs.s3a.bucket." + versionedBucket + ".endpoint": s.versioned.URL,
			"spark.sql.parquet.datetimeRebaseModeInRead":                  "CORRECTED",
		})
		s.sessions[release] = readers.Spark(s.t, readers.SparkOptions{Jars: jars(s.t, release), Conf: conf})
	}
	return s.sessions[release]
}

// realLake is a table in a Glue server, with Hudi as its writer and its reader.
type realLake struct {
	lake
	session *readers.SparkSession
	options map[string]string // Of its writer.
	lock    map[string]string // What the table's parameters say of the lock.
}

// onDisk returns a table of Hudi 1.0's, with the lock in the spark block.
func (s *servers) onDisk(t *testing.T, options ...string) realLake {
	return newRealLake(t, s.session(hudi10), store.NewDisk(), filepath.ToSlash(t.TempDir()), options)
}

// onS3 returns a table of a release's, with the lock in its parameters.
func (s *servers) onS3(t *testing.T, release string, options ...string) realLake {
	l := newRealLake(t, s.session(release), store.NewS3(tools.S3(s.s3), 4), "s3://lake/"+release, options)
	l.lock, l.s3 = s.lock, spark.S3{Region: tools.Region, Endpoint: s.s3, PathStyle: true}
	return l
}

func newRealLake(t *testing.T, session *readers.SparkSession, files store.Store, root string, options []string) realLake {
	glue := gluefake.Start(t)
	glue.CreateDatabase("sales")
	l := realLake{lake: lake{Lake: lakekit.On(t, files, glue.Catalog(), root), spark: &inSession{t: t, session: session}},
		session: session, options: map[string]string{"hoodie.table.name": "orders", "hoodie.embed.timeline.server": "false",
			"hoodie.datasource.write.recordkey.field": "id", "hoodie.datasource.write.precombine.field": "ts",
			"hoodie.datasource.write.partitionpath.field": "dt", "hoodie.metadata.index.column.stats.file.group.count": "1",
			"hoodie.metadata.index.bloom.filter.file.group.count": "1", "hoodie.metadata.record.index.min.filegroup.count": "1"}}
	for pair := range slices.Chunk(options, 2) {
		l.options[pair[0]] = pair[1]
	}
	return l
}

func (l realLake) spec(columns string, options ...option) table.Spec {
	s := l.lake.spec(columns, options...)
	s.Parameters = map[string]*string{}
	for key, value := range l.lock {
		s.Parameters[key] = &value
	}
	return s
}

// sparkPath is the table's location for a Spark that has only Hadoop's S3 client.
func (l realLake) sparkPath() string { return strings.Replace(l.Location(), "s3://", "s3a://", 1) }

func (l realLake) upsert(queries ...string) {
	l.T.Helper()
	options, err := json.Marshal(l.options)
	l.Must(err)
	l.session.Run(l.T, hudiScript, "upsert", l.sparkPath(), strings.Join(queries, " UNION ALL "), string(options))
}

// wantUpsertToFail checks that Hudi refuses the rows, naming the cause.
func (l realLake) wantUpsertToFail(query, cause string) {
	l.T.Helper()
	options, err := json.Marshal(l.options)
	l.Must(err)
	if failure := l.session.Run(l.T, hudiScript, "try_upsert", l.sparkPath(), query, string(options)); !strings.Contains(failure, cause) {
		l.T.Fatalf("the upsert gave %q, want an error naming %s", failure, cause)
	}
}

// wantQuery has Hudi read the table as t, with the statistics of its metadata table, and compares the rows as JSON.
// Hudi 0.15 must be told to use that table. It would otherwise list folders, and fail on one that has been emptied,
// which SeaweedFS goes on listing and S3 does not.
func (l realLake) wantQuery(sql, want string) {
	l.T.Helper()
	l.session.SQL(l.T, "CREATE OR REPLACE TEMPORARY VIEW t USING hudi OPTIONS (path '"+l.sparkPath()+"', hoodie.enable.data.skipping true, "+
		"hoodie.metadata.enable true, hoodie.fileIndex.dataSkippingFailureMode 'strict')")
	rows, err := json.Marshal(l.session.SQL(l.T, sql))
	l.Must(err)
	l.want(sql, string(rows), want)
}

// submitter is the real spark-submit, on one core. It learns of the S3 server from the provider alone.
func submitter(t *testing.T) spark.Submit {
	command := sparkkit.Command(t)
	command[slices.Index(command, "--master")+1] = "local[1]"
	return spark.Submit{Command: append(command, "--jars", strings.Join(jars(t, hudi10), ",")), Conf: quickSpark, Dir: t.TempDir()}
}

// inSession runs the real script in the test's own Spark, which spares starting one for each job.
type inSession struct {
	t       testing.TB
	session *readers.SparkSession
	before  func() // Runs between the provider's last look at the table and the job.
	ended   chan struct{}
}

func (*inSession) Setting(key string) string { return locking[strings.TrimPrefix(key, "spark.")] }

func (*inSession) String() string                                  { return "the test's Spark" }
func (*inSession) Find(context.Context, string) (spark.Run, error) { return nil, nil }
func (*inSession) Stop(context.Context) error                      { return nil }

func (s *inSession) Start(_ context.Context, job spark.Job) (spark.Run, error) {
	if s.before != nil {
		s.before()
	}
	s.ended = make(chan struct{})
	go func() {
		defer close(s.ended)
		if failure := s.session.Run(s.t, hudiScript, "job", string(job.Script), job.Args["sneeze-job"]); failure != "" {
			s.t.Log(failure)
		}
	}()
	return s, nil
}

func (s *inSession) Wait(ctx context.Context) error {
	select {
	case <-s.ended:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
