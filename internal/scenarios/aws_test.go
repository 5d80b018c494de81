package scenarios

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/format/hudi"
	"terraform.local/sneeze/internal/spark"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
	"terraform.local/sneeze/internal/testkit/formatkit"
	"terraform.local/sneeze/internal/testkit/gluefake"
	"terraform.local/sneeze/internal/testkit/lakekit"
	"terraform.local/sneeze/internal/testkit/s3fake"
	"terraform.local/sneeze/internal/testkit/sparkkit"
)

const (
	lakeKey  = "arn:aws:kms:us-east-1:123456789012:key/lake"
	vaultKey = "arn:aws:kms:eu-west-1:123456789012:key/vault"
)

// account has a table of two files in the bucket lake, in a linked database. Its backups go to the bucket vault.
type account struct {
	lake
	format string
	s3     *s3fake.Server
	glue   *gluefake.Server
	spark  *spark.Cluster
}

func inEachFormat(t *testing.T, test func(*testing.T, *account)) {
	t.Parallel()
	for _, format := range []string{table.Parquet, table.Iceberg, table.Delta} {
		t.Run(format, func(t *testing.T) {
			t.Parallel()
			a := &account{format: format, s3: s3fake.Start(t), glue: gluefake.Start(t)}
			a.glue.LinkDatabase("sales", "shared")
			a.lake = lake{lakekit.On(t, a.s3.Store(), a.glue.Catalog(), "s3://lake")}
			a.Must(a.apply(a.spec("n int, x int")))
			for name, rows := range map[string]string{"a.parquet": `[[1, 10]]`, "b.parquet": `[[2, 20]]`} {
				if format == table.Parquet {
					a.Put(a.url(name), "n int, x int", rows)
				} else {
					formatkit.Of(a.Lake, format).Append(rows, nil)
				}
			}
			test(t, a)
		})
	}
}

func (a *account) spec(columns string, settings ...setting) table.Spec {
	s := a.lake.spec(columns, "", settings...)
	s.Format, s.Backup.Location, s.Policy.WritersPausedFor = a.format, "s3://vault/backups", evolution.Confirmed{{"*"}}
	return s
}

// lossy both rewrites every file and needs a backup.
func (a *account) lossy() table.Spec { return a.spec("n string", drop("x")) }

func backupKey(s *table.Spec) { s.Backup.KMSKeyID = vaultKey }

func (a *account) process() lakekit.Process {
	p := logged{}.process(a.lake, nil)
	p.Formats[table.Hudi], p.Spark = hudi.New(p.Env), a.spark
	return p
}

func (a *account) apply(s table.Spec) error {
	_, err := a.process().Apply(ctx, s)
	return err
}

// plan fails the test if it writes.
func (a *account) plan(s table.Spec) (notes string, err error) {
	a.T.Helper()
	a.s3.ResetCalls()
	a.glue.ResetCalls()
	plan, estimate, err := a.process().Plan(ctx, s)
	if slices.ContainsFunc(a.s3.Calls(), func(c s3fake.Call) bool { return c.Writes }) ||
		slices.ContainsFunc(a.glue.Calls(), func(c gluefake.Call) bool { return c.Writes }) {
		a.T.Error("the plan has written")
	}
	return strings.Join(slices.Concat(plan.Notes, estimate.Notes), "\n"), err
}

// stagesNothing applies a change that must fail with no write to the table's bucket, and no change of its entry.
func (a *account) stagesNothing(s table.Spec) error {
	a.T.Helper()
	version := a.Entry().Version
	a.s3.ResetCalls()
	err := a.apply(s)
	for _, c := range a.s3.Calls() {
		if c.Writes && c.Bucket == "lake" {
			a.T.Errorf("%s on %s came before the failure", c.Operation, c.URL())
		}
	}
	if err == nil || a.Entry().Version != version {
		a.T.Fatalf("the apply gave %v, and the entry went from version %s to %s", err, version, a.Entry().Version)
	}
	return err
}

func (a *account) want(rows string) {
	a.T.Helper()
	if a.format == table.Parquet {
		a.lake.want(rows)
		return
	}
	wantRows(a.T, "the table", formatkit.Of(a.Lake, a.format).Rows(), rows)
}

func (a *account) dataFiles() (urls []string) {
	if a.format != table.Parquet {
		return formatkit.Of(a.Lake, a.format).DataFiles()
	}
	for _, o := range a.Files(a.Location()) {
		urls = append(urls, o.URL)
	}
	return urls
}

func (a *account) traits(url string) store.Traits {
	return *must(a.Store.Traits(ctx, must(a.Store.Stat(ctx, url))))
}

// giveTraits gives each data file a key, a class and a tag of its own.
func (a *account) giveTraits() {
	for i, url := range a.dataFiles() {
		traits := store.Traits{
			Encryption: store.KMS(lakeKey + store.Base(url)), BucketKey: i == 0, StorageClass: "ONEZONE_IA", Tags: "expire=soon",
		}
		to := store.Target{URL: url, Replace: must(a.Store.Stat(ctx, url)).Version, Traits: &traits}
		must(store.Put(ctx, a.Store, to, a.s3.Get(url)))
	}
}

func (a *account) traitsOfData() []string {
	var all []store.Traits
	for _, url := range a.dataFiles() {
		all = append(all, a.traits(url))
	}
	return spell(all)
}

func (a *account) wantBackupsToHave(want store.Traits) {
	a.T.Helper()
	urls := a.s3.Keys("s3://vault/")
	if len(urls) < 3 {
		a.T.Fatalf("the backups have only %v", urls)
	}
	for _, url := range urls {
		if got := a.traits(url); got != want {
			a.T.Errorf("%s has %+v, want %+v", url, got, want)
		}
	}
}

func demanding(key string) map[string]string {
	return map[string]string{s3fake.EncryptionHeader: "aws:kms", s3fake.KeyHeader: key}
}

func TestABackupTakesItsBucketsDefaultsAndARestoreTheOriginals(t *testing.T) {
	inEachFormat(t, func(t *testing.T, a *account) {
		a.giveTraits()
		originals := a.traitsOfData()
		a.s3.SetRules("lake", s3fake.Rules{Region: "us-east-1"})
		a.s3.SetRules("vault", s3fake.Rules{Region: "eu-west-1", DefaultKey: vaultKey})
		restoreLast := func(s *table.Spec) {
			s.Restore = evolution.Trigger{Value: a.Entry().Parameters[table.LastBackupParameter], Changed: true}
		}
		for _, loss := range []table.Spec{a.spec("n int", drop("x")), a.spec("n int, x int", truncate)} {
			a.Must(a.apply(loss))
			a.Must(a.apply(a.spec("n int, x int", restoreLast)))
			a.want(`[[1, 10], [2, 20]]`)
			wantSame(t, "the restored files", a.traitsOfData(), originals)
		}
		a.wantBackupsToHave(store.Traits{Encryption: store.KMS(vaultKey)})
	})
}

func TestBucketsThatDemandTheirOwnKeys(t *testing.T) {
	inEachFormat(t, func(t *testing.T, a *account) {
		a.s3.SetRules("lake", s3fake.Rules{Region: "us-east-1", Demands: demanding(lakeKey)})
		a.s3.SetRules("vault", s3fake.Rules{Region: "eu-west-1", Demands: demanding(vaultKey)})
		s := a.lossy()
		wantRefusal(t, a.stagesNothing(s), evolution.AccessDenied, "backup.kms_key_id")

		backupKey(&s)
		wantSaid(t, a.apply(s).Error(), "access denied", "s3_sse")

		a.Store = store.NewS3(a.s3.Client(), 8).WithDefaults(store.Defaults{Encryption: store.KMS(lakeKey)})
		a.Must(a.apply(s))
		a.want(`[["1"], ["2"]]`)
		a.wantBackupsToHave(store.Traits{Encryption: store.KMS(vaultKey)})
	})
}

func TestNothingIsStagedWithoutAUsableBackupBucket(t *testing.T) {
	inEachFormat(t, func(t *testing.T, a *account) {
		a.s3.SetRules("vault", s3fake.Rules{Missing: true})
		wantSaid(t, must(a.plan(a.lossy())), "s3://vault, does not exist yet")
		wantRefusal(t, a.stagesNothing(a.lossy()), evolution.InvalidSetting, "s3://vault does not exist")

		a.s3.SetRules("vault", s3fake.Rules{})
		deny := func(operation string) {
			a.s3.SetFault(func(c s3fake.Call) s3fake.Fault {
				if c.Bucket == "vault" && c.Operation == operation {
					return s3fake.Deny
				}
				return s3fake.None
			})
		}
		deny("ListObjectsV2")
		_, err := a.plan(a.lossy())
		wantRefusal(t, err, evolution.AccessDenied, "s3://vault/backups")
		for _, operation := range []string{"PutObject", "CopyObject", "HeadObject"} {
			deny(operation)
			must(a.plan(a.lossy()))
			wantRefusal(t, a.stagesNothing(a.lossy()), evolution.AccessDenied, "s3://vault/backups")
		}
		deny("DeleteObject") // A backup needs no deletes.
		a.Must(a.apply(a.lossy()))
		a.want(`[["1"], ["2"]]`)
	})
}

func TestNothingIsStagedWithoutTheRightToUpdateTheEntry(t *testing.T) {
	inEachFormat(t, func(t *testing.T, a *account) {
		a.glue.SetAccess(gluefake.Access{NoTableUpdates: true})
		wantRefusal(t, a.stagesNothing(a.spec("n string, x int")), evolution.AccessDenied, "glue:UpdateTable")
	})
}

func TestNothingIsStagedWithoutSpark(t *testing.T) {
	inEachFormat(t, func(t *testing.T, a *account) {
		a.spark = sparkkit.NewLocal(t, a.Store).Cluster()
		a.spark.Launcher = spark.Submit{Command: []string{t.TempDir() + "/spark-submit"}, Dir: t.TempDir()}
		_, err := a.plan(a.lossy())
		wantRefusal(t, err, evolution.InvalidSetting, "install Spark")

		a.spark.Launcher = &spark.Glue{Client: a.glue.Client(), Store: a.Store, Name: "absent"}
		wantSaid(t, must(a.plan(a.lossy())), "Apply stops", "create it, or check spark.glue_job")
		wantRefusal(t, a.stagesNothing(a.lossy()), evolution.InvalidSetting, "create it, or check spark.glue_job")

		a.spark.AboveBytes = 1 << 30 // A change that stays on this machine needs no Spark.
		a.Must(a.apply(a.lossy()))
	})
}

func TestABackupOfFilesWithNoChecksumDownloadsNoCopyAndFindsABadOne(t *testing.T) {
	inEachFormat(t, func(t *testing.T, a *account) {
		var originals []string
		for _, url := range a.dataFiles() {
			a.s3.Put(url, a.s3.Get(url))
			originals = append(originals, a.content(url))
		}
		a.s3.SetRules("vault", s3fake.Rules{DefaultKey: vaultKey}) // So that the ETags prove nothing.
		s := a.spec("n int, x int", truncate)
		a.s3.SetFault(func(c s3fake.Call) s3fake.Fault {
			if c.Bucket == "vault" {
				return s3fake.CorruptCopy
			}
			return s3fake.None
		})
		err := a.apply(s)
		if err == nil {
			t.Fatal("the table was truncated on a bad backup")
		}
		wantSaid(t, err.Error(), "could not be shown to equal the original")
		a.want(`[[1, 10], [2, 20]]`)

		a.s3.SetFault(nil)
		a.s3.ResetCalls()
		a.Must(a.apply(s))
		for _, c := range a.s3.Calls() {
			if c.Operation == "GetObject" && c.Bucket == "vault" && strings.HasSuffix(c.Key, ".parquet") {
				t.Errorf("%s was downloaded", c.URL())
			}
		}
		copies := dataIn(a.contents(table.BackupFolder(s.Backup.Location, a.ID, a.Entry().Parameters[table.LastBackupParameter])))
		if !slices.Equal(slices.Sorted(maps.Values(copies)), slices.Sorted(slices.Values(originals))) {
			t.Errorf("the backup's %d files are not the originals", len(copies))
		}
	})
}

func TestAPlanGoesOnIfItMayNotLookUpANewName(t *testing.T) {
	inEachFormat(t, func(t *testing.T, a *account) {
		a.glue.SetAccess(gluefake.Access{NoDescribe: true})
		s := a.spec("n int", drop("x"), backupTable("before"))
		wantSaid(t, must(a.plan(s)), "could not check that the name sales.before is free")

		a.lake = a.named("returns")
		s = a.spec("n int")
		proposal := must(a.process().PlanCreate(ctx, s, nil))
		wantSaid(t, strings.Join(proposal.Estimate.Notes, "\n"), "could not check that the name sales.returns is free", "DESCRIBE")
		_, err := a.process().Create(ctx, s)
		wantSaid(t, err.Error(), "access denied")
		wantSame(t, "the new table's folder", a.s3.Keys(a.Location()), nil)
	})
}

func TestAPlanNamesTheCrawlerThatKeepsATable(t *testing.T) {
	l := inMemory(t)
	l.twoDays("dt int")
	l.edit(func(entry *catalog.Table) { entry.Parameters["UPDATED_BY_CRAWLER"] = "nightly" })
	if notes := l.change(l.spec("id bigint, n int", "dt int", describe("Orders")), "update description"); strings.Contains(notes, "crawler") {
		t.Errorf("a change that touches no file has the notes: %s", notes)
	}
	wantSaid(t, l.change(l.spec("id bigint, n bigint", "dt int"), "widen n: int -> bigint"), `crawler "nightly"`, "bookmarks")
}

func TestAPlanNamesTheFieldsThatEnginesCannotParse(t *testing.T) {
	l := inMemory(t)
	notesOn := func(columns string, settings ...setting) string {
		s := l.spec(columns, "", settings...)
		plan, _, err := l.plan(s)
		l.Must(err)
		l.Apply(s)
		return strings.Join(plan.Notes, "\n")
	}
	wantSaid(t, notesOn("s array<struct<user-id:string,ok_1:int>>"), "struct's field: s.element.user-id. Choose")
	wantSame(t, "the notes on a field that is there already", []string{notesOn("s array<struct<user-id:string,ok_1:int>>, top-level int")}, []string{""})
	wantSaid(t, notesOn("s array<struct<user-id:string,a+b:int>>, top-level int", rename("s.element.ok_1", "s.element.a+b")), "field: s.element.a+b.")
}

func TestHudiNeedsItsSparkAndItsBackupBucketBeforeItStages(t *testing.T) {
	t.Parallel()
	a := &account{format: table.Hudi, s3: s3fake.Start(t), glue: gluefake.Start(t)}
	a.glue.CreateDatabase("sales")
	a.lake = lake{lakekit.On(t, a.s3.Store(), a.glue.Catalog(), "s3://lake")}
	seedHudi(a.lake, a.spec("n int, x int"), change{from: "n int, x int", rows: `[[1, 10], [2, 20]]`})
	a.spark = hudiProcess(a.lake, nil).Spark
	a.s3.SetRules("vault", s3fake.Rules{Missing: true})
	wantRefusal(t, a.stagesNothing(a.lossy()), evolution.InvalidSetting, "s3://vault does not exist")

	a.spark.Launcher = spark.Submit{Command: []string{t.TempDir() + "/spark-submit"}, Dir: t.TempDir()}
	wantRefusal(t, a.stagesNothing(a.spec("n int, x int, y int")), evolution.InvalidSetting, "install Spark")
}
