package scenarios

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/format/delta/deltalog"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
	"terraform.local/sneeze/internal/testkit/bytesearch"
	"terraform.local/sneeze/internal/testkit/faults"
	"terraform.local/sneeze/internal/testkit/formatkit"
	"terraform.local/sneeze/internal/testkit/hudikit"
	"terraform.local/sneeze/internal/testkit/lakekit"
	"terraform.local/sneeze/internal/testkit/parquetkit"
	"terraform.local/sneeze/internal/testkit/restfake"
	"terraform.local/sneeze/internal/testkit/s3fake"
)

func TestEraseLeavesNoTraceAndBackupsStayGood(t *testing.T) {
	t.Parallel()
	others := []format{hiveFormat("Parquet on disk", "", onDisk), iceberg2.on("REST", versionedOnREST)}
	for _, f := range append(erasingOn("Glue and S3", versionedOnGlueAndS3), others...) {
		t.Run(f.name, func(t *testing.T) {
			t.Parallel()
			e := erasing{f.open(t), f}
			neighbour := e.addNeighbour()
			backup := e.story()
			places := map[string][]string{table.Iceberg: {"orders/metadata/", "table/metadata/"},
				table.Delta: {"orders/_delta_log/", "manifest.json"}}[e.declare("id int").Format]
			bytesearch.WantFound(t, e.everything(), secret, append(places, "backups/")...)

			plan, estimate, err := e.plan(e.declare(storyErased, erase("EMAIL", "s.phone", "email")))
			e.Must(err)
			wantSame(t, "the plan", evolution.Lines(plan.Changes), []string{"erase EMAIL", "erase s.phone"})
			figures := estimate.Erasure
			if !plan.Destructive() || len(figures.Backups) < 2 || (figures.TimeTravel == "") != e.is(table.Parquet) {
				t.Errorf("destructive is %t, and the figures are %+v", plan.Destructive(), figures)
			}
			e.apply(storyErased, erase("EMAIL", "s.phone"))
			bytesearch.WantGone(t, e.everything(), secret)
			e.want(storyRows)
			neighbour(e)
			for _, r := range e.records() {
				if r.Finished.IsZero() || r.Objects == 0 || len(r.Backups) != 3 || !slices.Contains(r.Folders, e.Location()) {
					t.Errorf("the record is %+v", r)
				}
			}

			e.refuse(e.declare(storyErased+", email string", restoreFrom(backup)), evolution.RestoreConflict, "email has been erased")
			e.refuse(e.declare("id bigint, s struct<phone:string,k:int>", restoreFrom(backup)), evolution.RestoreConflict, "s.phone has")
			e.apply(storyErased+", note string", restoreFrom(backup), erase("email", "s.phone"))
			e.append(storyErased+", note string", `[[4, {"k": 4}, "n4"]]`)
			e.want(`[[1, {"k": 1}, "n1"], [2, {"k": 2}, "n2"], [3, null, "n3"], [4, {"k": 4}, "n4"]]`)
			f.wantNoPlan(e.lake, e.declare(storyErased+", note string", erase("email", "s.phone")))
			if len(e.records()) != 2 {
				t.Errorf("the records are %+v", e.records())
			}
		})
	}
}

func TestEraseRewritesWhatAnotherToolsDropLeftInLiveFiles(t *testing.T) {
	erasingInEveryFormat(t, func(t *testing.T, e erasing) {
		e.storyOfAnotherTool()
		backups := len(must(e.Store.Folders(ctx, table.BackupFolder(e.Root+"/backups", e.ID, ""))))
		_, estimate, err := e.plan(e.declare(storyErased, erase("email"), drop("email")))
		e.Must(err)
		e.apply(storyErased, erase("email"), drop("email"))
		bytesearch.WantGone(t, e.everything(), secret)
		e.want(storyRows)
		after := len(must(e.Store.Folders(ctx, table.BackupFolder(e.Root+"/backups", e.ID, ""))))
		if estimate.Rewritten.Count != 2 || after != backups {
			t.Errorf("the plan rewrites %d files, and the erase took %d backups", estimate.Rewritten.Count, after-backups)
		}
	})
}

func TestAKilledEraseIsFinishedByTheNextApply(t *testing.T) {
	t.Parallel()
	for _, f := range []format{hiveFormat("Parquet", "dt string", inMemory), iceberg2.on("memory", inMemory),
		mappedDelta.on("memory", inMemory), hudiFormat} {
		t.Run(f.name+", dropped here", func(t *testing.T) {
			t.Parallel()
			e := erasing{versionedInMemory(t), f}
			e.sweep(e.story())
		})
		t.Run(f.name+", dropped elsewhere", func(t *testing.T) {
			t.Parallel()
			e := erasing{versionedInMemory(t), f}
			e.storyOfAnotherTool()
			e.sweep("")
		})
	}
}

// sweep kills the erase after each of its writes. It is given a backup that must restore note afterwards, or none.
func (e erasing) sweep(backup string) {
	neighbour, s := e.addNeighbour(), e.declare(storyErased, erase("email"))
	if backup != "" {
		erase("s.phone")(&s)
	}
	for n := 0; ; n++ {
		killed := erasing{lake{e.Clone(e.T)}, e.format}
		apply := func(hook faults.Hook, s table.Spec) error {
			_, err := e.format.process(killed.lake, hook).Apply(ctx, s)
			return err
		}
		hook, crashed := faults.Crash(n, true)
		if err := apply(hook, s); !crashed() {
			e.Must(err)
			e.T.Logf("%d writes", n)
			return
		}
		if !e.is(table.Hudi) { // Its entry, by which it is read here, may lag behind.
			killed.want(storyRows)
		}
		e.Must(apply(nil, s))
		e.format.wantNoPlan(killed.lake, s)
		bytesearch.WantGone(e.T, killed.everything(), secret)
		killed.want(storyRows)
		neighbour(killed)
		if r := killed.records(); len(r) != len(s.Policy.Erase) || r[0].Finished.IsZero() || len(killed.Leftovers()) > 0 {
			e.T.Fatalf("the records are %+v, and left behind: %q", r, killed.Leftovers())
		}
		if backup != "" {
			e.Must(apply(nil, e.declare(storyErased+", note string", restoreFrom(backup))))
			killed.want(`[[1, {"k": 1}, "n1"], [2, {"k": 2}, "n2"], [3, null, "n3"]]`)
		}
	}
}

func TestEraseSparesOtherColumnsOfTheSameName(t *testing.T) {
	t.Run("added again", func(t *testing.T) {
		erasingInEveryFormat(t, func(t *testing.T, e erasing) {
			e.seed("id int, email string", `[[1, "SECRET-1"], [2, "SECRET-2"]]`)
			e.apply("id int", drop("email"))
			e.apply("id int, email string", fill("email", "new"))
			backup := e.apply("id int, email string", truncate)
			e.apply("id int, email string", erase("email"))
			bytesearch.WantGone(t, e.everything(), secret)
			e.apply("id int, email string", erase("email"), restoreFrom(backup))
			e.want(`[[1, "new"], [2, "new"]]`)
			e.refuse(e.declare("id int", drop("email"), erase("email")), evolution.InvalidSetting, "an apply of its own")
		})
	})
	t.Run("swapped", func(t *testing.T) {
		erasingInEveryFormat(t, func(t *testing.T, e erasing) {
			e.seed("id int, email string, b string, c string", `[[1, "kept 1", "SECRET-1", "c1"], [2, "kept 2", "SECRET-2", "c2"]]`)
			first := e.apply("id int, email string, b string", drop("c"))
			e.apply("id int, contact string, b string", rename("email", "contact"))
			e.apply("id int, contact string, email string", rename("b", "email"))
			e.apply("id int, contact string", drop("email"))
			e.apply("id int, email string", rename("contact", "email"))
			e.apply("id int, email string", erase("email"))
			bytesearch.WantGone(t, e.everything(), secret)
			e.want(`[[1, "kept 1"], [2, "kept 2"]]`)
			bytesearch.WantFound(t, bytesearch.Objects(t, e.Store, table.BackupFolder(e.Root+"/backups", e.ID, first)), "kept 1", ".parquet")
		})
	})
	t.Run("restored", func(t *testing.T) {
		erasingInEveryFormat(t, func(_ *testing.T, e erasing) {
			e.seed("id int, email string", `[[1, "SECRET-1"], [2, "SECRET-2"]]`)
			e.apply("id int, email string", restoreFrom(e.apply("id int", drop("email"))))
			e.refuse(e.declare("id int, email string", erase("email")), evolution.InvalidSetting, "only follows a drop")
		})
	})
}

func TestEraseReachesInsideArraysAndDroppedStructs(t *testing.T) {
	erasingInEveryFormat(t, func(t *testing.T, e erasing) {
		const left = "id int, items array<struct<n:int>>"
		e.seed("id int, items array<struct<card:string,n:int>>, who struct<name:string>, home struct<street:string,city:string>",
			`[[1, [{"card": "SECRET-c", "n": 1}], {"name": "SECRET-n"}, {"street": "SECRET-s", "city": "Ghent"}], [2, [], null, null]]`)
		backup := e.apply(left, drop("items.element.card", "who", "home"))
		e.apply(left, erase("items.element.card", "who.name", "home.street"))
		bytesearch.WantGone(t, e.everything(), secret)
		e.apply(left+", home struct<city:string>", restoreFrom(backup))
		e.want(`[[1, [{"n": 1}], {"city": "Ghent"}], [2, [], null]]`)
	})
}

func TestEraseIsRefusedBeforeAnythingIsWritten(t *testing.T) {
	erasingInEveryFormat(t, func(t *testing.T, e erasing) {
		const both = "id int, email string"
		e.seed(both, `[[1, "SECRET-1"], [2, "SECRET-2"]]`)
		e.refuse(e.declare(both, erase("email")), evolution.InvalidSetting, "only follows a drop")
		e.refuse(e.declare("id int", erase("email"), drop("email")), evolution.InvalidSetting, "an apply of its own")
		e.refuse(e.declare("id int", erase("email"), autoShrink), evolution.InvalidSetting, "an apply of its own")
		if len(e.declare(both).PartitionKeys) > 0 {
			e.refuse(e.declare(both, erase("DT")), evolution.KeyColumn, "partition key")
		}
		e.apply("id int", drop("email"))
		e.refuse(e.declare("id int", erase("email"), noBackup), evolution.BackupRequired, "where those are")
		e.refuse(e.declare("id bigint", erase("email")), evolution.InvalidSetting, "widen id")

		plan, _, err := e.plan(e.declare("id int", erase("emial")))
		if err != nil || !plan.Empty() {
			t.Fatalf("a misspelt path gives %q and %v", evolution.Lines(plan.Changes), err)
		}
		wantSaid(t, strings.Join(plan.Notes, ""), "emial", "erases nothing")
	})
}

func TestEraseLeavesAFileThatMayYetBeCommitted(t *testing.T) {
	erasingInEveryFormat(t, func(t *testing.T, e erasing) {
		e.seed("id int, email string", `[[1, "SECRET-1"], [2, "SECRET-2"]]`)
		folder := map[string]string{table.Parquet: "_temporary/0", table.Iceberg: "data"}[e.declare("id int").Format]
		url := store.Join(e.Location(), folder, "task_0-0-0_99999999999999999.parquet")
		files := bytesearch.Find(t, bytesearch.Objects(t, e.Store, e.Location()), secret)
		data := e.content(files[slices.IndexFunc(files, func(name string) bool { return strings.HasSuffix(name, ".parquet") })])
		e.apply("id int", drop("email"))
		e.PutBytes(url, []byte(data))
		e.refuse(e.declare("id int", erase("email")), evolution.CannotErase, url, "about to commit")

		e.Must(e.Store.Delete(ctx, must(e.Store.Stat(ctx, url))))
		e.apply("id int", erase("email"))
		bytesearch.WantGone(t, e.everything(), secret)
	})
}

func TestEraseTellsNeighboursFromItsOwnFiles(t *testing.T) {
	erasingInEveryFormat(t, func(t *testing.T, e erasing) {
		e.seed("id int, email string", `[[1, "SECRET-1"], [2, "SECRET-2"]]`)
		backup := e.apply("id int", drop("email"))
		nested := e.named("archive")
		nested.Put(e.url("archive/a.parquet"), "id int, email string", `[[9, "inside 1"]]`, parquetkit.Codec(0))
		nested.Put(e.url("archive/a.parquet"), "id int, email string", `[[9, "inside 2"]]`, parquetkit.Codec(0))
		e.refuse(e.declare("id int", erase("email")), evolution.CannotErase, "archive/a.parquet")

		entry := catalog.Table{ID: nested.ID, Storage: catalog.Storage{Location: e.url("archive"), Columns: []catalog.Column{
			{Name: "email", Type: "string"}}}}
		e.Must(e.Catalog.CreateTable(ctx, entry, nil))
		inside := bytesearch.Objects(t, e.Store, e.url("archive"))
		e.apply("id int", erase("email"))
		bytesearch.WantGone(t, e.everything(), secret)
		wantSame(t, "the nested table", spell([]any{bytesearch.Objects(t, e.Store, e.url("archive"))}), spell([]any{inside}))

		// A table of the same name, in another catalog, files its backups in the same folder.
		var m table.Manifest
		folder := table.BackupFolder(e.Root+"/backups", e.ID, backup)
		e.Must(json.Unmarshal([]byte(e.content(folder+"/manifest.json")), &m))
		m.ID, m.Format, m.Table.Storage.Location = table.NewID(time.Now(), e.ID), table.Parquet, "s3://other/orders"
		folder = store.Join(store.Dir(folder), m.ID)
		e.PutBytes(folder+"/manifest.json", must(json.Marshal(m)))
		e.Put(folder+"/files/a.parquet", "id int, email string", `[[9, "theirs"]]`)
		e.refuse(e.declare("id int", erase("email")), evolution.CannotErase, folder+"/files/a.parquet", "at another location")
	})
}

func TestEraseIsRefusedForFilesThatACloneReads(t *testing.T) {
	t.Parallel()
	e := erasing{versionedInMemory(t), plainDelta.on("memory", inMemory)}
	e.seed("id int, email string", `[[1, "SECRET-1"], [2, "SECRET-2"]]`)
	clone := erasing{e.named("clone"), e.format}
	clone.apply("id int, email string")
	add := must(deltalog.Read(ctx, e.Store, e.Location())).Files()[0]
	add.Path = e.url(add.Path)
	e.Must(must(deltalog.Read(ctx, e.Store, clone.Location())).Commit(ctx, deltalog.CommitInfo{}, []deltalog.Action{{Add: add}}))
	e.apply("id int", drop("email"))
	shared := func(s *table.Spec) { s.Policy.SharedWith = []string{"clone"} }
	e.refuse(e.declare("id int", erase("email"), shared), evolution.CannotErase, "sales.clone")

	clone.apply("id int", drop("email"))
	clone.refuse(clone.declare("id int", erase("email")), evolution.CannotErase, "outside its folders")
	e.apply("id int", erase("email"))
	clone.apply("id int", erase("email"))
	bytesearch.WantGone(t, e.everything(), secret)
}

func TestEraseNamesWhatProtectsHistory(t *testing.T) {
	t.Parallel()
	dropped := func(t *testing.T, f format, before func(erasing)) erasing {
		e := erasing{versionedInMemory(t), f}
		e.seed("id int, email string", `[[1, "SECRET-1"], [2, "SECRET-2"]]`)
		before(e)
		e.apply("id int", drop("email"))
		return e
	}
	for _, kind := range []string{"tag", "branch"} {
		e := dropped(t, iceberg2.on("memory", inMemory), func(erasing) {})
		e.editIceberg(func(document map[string]any) {
			snapshots, _ := document["snapshots"].([]any)
			objectOf(document["refs"])["audit"] = map[string]any{"snapshot-id": objectOf(snapshots[0])["snapshot-id"], "type": kind}
		})
		e.refuse(e.declare("id int", erase("email")), evolution.CannotErase, kind+" audit")
	}

	var savepoint string
	e := dropped(t, hudiFormat, func(e erasing) { savepoint = hudiTimeline(e.lake).Completed()[0] })
	hudikit.Table{Lake: e.Lake}.Complete(savepoint+".savepoint", nil)
	e.refuse(e.declare("id int", erase("email")), evolution.CannotErase, "savepoints", savepoint)
	e.refuse(e.declare("id int", erase("_hoodie_record_key")), evolution.CannotErase, "Hudi keeps")

	e = dropped(t, plainDelta.on("memory", inMemory), func(e erasing) {
		info := deltalog.CommitInfo{Operation: "DELETE", Parameters: map[string]string{"predicate": `["(Email#12 = SECRET-3)"]`}}
		e.Must(must(deltalog.Read(ctx, e.Store, e.Location())).Commit(ctx, info, nil))
	})
	s := e.declare("id int", erase("email"))
	s.Policy.WritersPausedFor = nil
	e.refuse(s, evolution.UnsafeWriters, `writers_paused_for = ["email"]`)
	later := e.format.process(e.lake, nil)
	later.Now = func() time.Time { return time.Now().Add(25 * time.Hour) }
	_, err := later.Apply(ctx, s)
	e.Must(err)
	bytesearch.WantGone(t, e.everything(), secret)
}

func TestEraseNamesWhatS3Keeps(t *testing.T) {
	t.Parallel()
	l, server := withVersionedS3(t, inMemory(t))
	e := erasing{l, hiveFormat("", "dt string", inMemory)}
	e.seed("id int, email string", `[[1, "SECRET-1"], [2, "SECRET-2"]]`)
	backup := e.apply("id int", drop("email"))
	s, url := e.declare("id int", erase("email")), e.url("dt=1/part.parquet")
	until := time.Now().Add(time.Hour).UTC().Format(time.RFC3339)
	for _, c := range [][3]string{
		{s3fake.LegalHoldHeader, "ON", "legal hold"},
		{s3fake.RetainUntilHeader, until, "until " + until},
		{"X-Amz-Storage-Class", "GLACIER", "are archived"},
	} {
		for _, url := range []string{url, table.BackupFolder(s.Backup.Location, e.ID, backup) + "/files/dt=1/part.parquet"} {
			server.SetHeader(url, c[0], c[1])
			ignoring := s
			ignoring.Policy.OnFileDrift = evolution.IgnoreDrift
			e.refuse(ignoring, evolution.CannotErase, url, c[2])
			server.SetHeader(url, c[0], "")
		}
	}

	server.SetHeader(url, s3fake.ReplicationHeader, "COMPLETED")
	for action, code := range map[string]evolution.Code{"s3:ListBucketVersions": evolution.AccessDenied,
		"s3:DeleteObjectVersion": evolution.CannotErase} {
		server.SetFault(func(call s3fake.Call) s3fake.Fault {
			if slices.Contains(call.Actions, action) {
				return s3fake.Deny
			}
			return s3fake.None
		})
		_, err := e.Process(nil).Apply(ctx, s)
		wantRefusal(t, err, code)
	}
	server.SetFault(nil)
	if r := e.records(); len(r) != 1 || !r[0].Finished.IsZero() {
		t.Fatalf("after a failure, the records are %+v", r)
	}
	wantSaid(t, strings.Join(e.Apply(s).Notes, ""), "replicated", "found no erased column")
	bytesearch.WantGone(t, server.EveryVersion("s3://lake/"), secret)
	if r := e.records(); len(r) != 1 || !r[0].Replicated {
		t.Errorf("the records are %+v", r)
	}
}

func TestAnErasedColumnThatReturnsIsDrift(t *testing.T) {
	t.Parallel()
	e := erasing{versionedInMemory(t), hiveFormat("", "dt string", inMemory)}
	e.seed("id int, mail string", `[[1, "SECRET-1"], [2, "SECRET-2"]]`)
	e.apply("id int, email string", rename("mail", "email"))
	e.apply("id int", drop("email"))
	settings := with(erase("email"), drop("email"))
	e.apply("id int", settings...)

	for i, name := range []string{"email", "EMAIL", "mail"} {
		e.append("id int, "+name+" string", fmt.Sprintf(`[[%d, "SECRET-late"]]`, 3+i))
		plan, _, err := e.plan(e.declare("id int", erase("email"), onDrift(evolution.WarnDrift)))
		e.Must(err)
		wantSaid(t, strings.Join(plan.Notes, ""), "is stored again")
		e.change(e.declare("id int", settings...), "erase email")
		bytesearch.WantGone(t, e.everything(), secret)
	}
	e.want(`[[1], [2], [3], [4], [5]]`)

	t.Log("It is drift in an earlier version too")
	e.append("id int, email string", `[[6, "SECRET-late"]]`)
	for _, name := range bytesearch.Find(t, e.everything(), secret) {
		e.Put(name, "id int", `[[6]]`)
	}
	e.change(e.declare("id int", settings...), "erase email")
	bytesearch.WantGone(t, e.everything(), secret)
	if len(e.records()) != 5 {
		t.Errorf("the records are %+v", e.records())
	}
}

func TestEraseCoversWorkFoldersAndFormerNames(t *testing.T) {
	t.Parallel()
	e := erasing{versionedInMemory(t), hiveFormat("", "dt string", inMemory)}
	work := func(s *table.Spec) { s.Policy.WorkLocation = "s3://lake/work" }
	e.seed("id int, email string", `[[1, "SECRET-1"], [2, "SECRET-2"]]`)
	e.apply("id bigint, email string", work)
	id := e.apply("id bigint", drop("email"), work)
	aside := e.url("_sneeze_aside/" + id + "/dt-1/_a.parquet.0123.aside")
	theirs := "s3://lake/work/_sneeze/spark-" + table.TableTag(e.named("other").ID) + "/a.staged"
	for url, value := range map[string]string{aside: "SECRET-aside", theirs: "theirs",
		"s3://lake/work/_sneeze/spark-" + table.TableTag(e.ID) + "/a.staged":                "SECRET-spark",
		table.BackupFolder("s3://lake/backups", e.ID, table.NewID(time.Now(), e.ID)) + "/a": "SECRET-unfinished"} {
		e.Put(url, "id int, email string", `[[7, "`+value+`"]]`, parquetkit.Codec(0))
	}
	bytesearch.WantFound(t, e.everything(), secret, "work/"+table.VisibleWorkName)

	old, location := e.ID, at(e.Location())
	e.lake = e.named("purchases")
	e.Must(e.Process(nil).Rename(ctx, old, e.declare("id bigint", location)))
	e.apply("id bigint", erase("email"), work, location)
	bytesearch.WantGone(t, e.everything(), secret)
	bytesearch.WantFound(t, e.everything(), "theirs", theirs)
	wantRows(t, "the file that was set aside", e.readFile(aside, e.Fields("id int")), `[[7]]`)
}

func TestEraseAfterAConversion(t *testing.T) {
	t.Parallel()
	for _, g := range []logged{iceberg2, plainDelta} {
		e := erasing{versionedInMemory(t), converting("dt string", g)}
		e.seed("id int, mail string, note string", `[[1, "SECRET-1", "a"], [2, "SECRET-2", "b"]]`)
		e.apply("id int, mail string", drop("note"))
		e.apply("id int, email string", rename("mail", "email"))
		e.format = *e.format.convertsTo
		e.apply("id int, email string", func(s *table.Spec) { s.Policy.WritersMoved = true })
		e.apply("id int", drop("email"))
		e.apply("id int", erase("email"))
		bytesearch.WantGone(t, e.everything(), secret)
		e.want(`[[1], [2]]`)
	}
}

func TestEraseDeletesTheCatalogsStatistics(t *testing.T) {
	t.Parallel()
	l, glue := onGlue(t)
	e := erasing{keepVersions(l), hiveFormat("", "dt string", inMemory)}
	e.seed("id int, email string", `[[1, "SECRET-1"], [2, "SECRET-2"]]`)
	const least, other = "spark.sql.statistics.colStats.email.min", "spark.sql.statistics.colStats.id.min"
	e.edit(func(entry *catalog.Table) { entry.Parameters[least], entry.Parameters[other] = "SECRET-1", "1" })
	e.Must(glue.SetStatistics("sales", "orders", []string{"1"}, "id", "email"))
	e.apply("id int", drop("email"), backupTable("orders_before"))
	e.Must(errors.Join(glue.SetStatistics("sales", "orders_before", nil, "id", "email"),
		glue.SetStatistics("sales", "orders_before", []string{"2"}, "email")))
	everything := func() map[string][]byte {
		all := e.everything()
		for _, name := range []string{"orders", "orders_before"} {
			all["the versions of "+name] = glue.EveryVersion("sales", name)
		}
		return all
	}
	bytesearch.WantFound(t, everything(), secret, "manifest.json", "the versions of orders\n", "the versions of orders_before")

	e.apply("id int", erase("email"))
	bytesearch.WantGone(t, everything(), secret)
	wantSame(t, "the statistics", slices.Concat(glue.Statistics("sales", "orders", []string{"1"}),
		glue.Statistics("sales", "orders_before", nil), glue.Statistics("sales", "orders_before", []string{"2"})), []string{"id", "id"})
	bytesearch.WantFound(t, everything(), other, "the versions of orders")
}

func TestEraseKeepsADamagedCopyKnownAsOne(t *testing.T) {
	t.Parallel()
	e := erasing{versionedInMemory(t), hiveFormat("", "dt string", inMemory)}
	e.seed("id int, email string, note string", `[[1, "SECRET-1", "a"], [2, "SECRET-2", "b"]]`)
	backup := e.apply("id int", drop("email", "note"))
	url := table.BackupFolder("s3://lake/backups", e.ID, backup) + "/files/dt=1/part.parquet"
	e.Put(url, "id int, email string, note string", `[[1, "SECRET-1", "forged"]]`)
	e.apply("id int", erase("email"))
	bytesearch.WantGone(t, e.everything(), secret)
	e.refuse(e.declare("id int, note string", restoreFrom(backup)), evolution.DamagedBackup, "does not match")
}

// A RESTORE by another writer during the wait makes the old files live again. They are rewritten, and no row is lost.
func TestEraseLooksAgainBeforeItDeletes(t *testing.T) {
	t.Parallel()
	e := erasing{versionedInMemory(t), plainDelta.on("memory", inMemory)}
	e.seed("id int, email string", `[[1, "SECRET-1"], [2, "SECRET-2"]]`)
	old := must(deltalog.Read(ctx, e.Store, e.Location())).Files()
	e.apply("id int", drop("email"))
	p, waits := e.format.process(e.lake, nil), 0
	p.Sleep = func(context.Context, time.Duration) error {
		if waits++; waits > 1 {
			return nil
		}
		formatkit.Of(e.Lake, table.Delta).RemoveFiles()
		actions := []deltalog.Action{{Add: old[0]}, {Add: old[1]}}
		return must(deltalog.Read(ctx, e.Store, e.Location())).Commit(ctx, deltalog.CommitInfo{}, actions)
	}
	_, err := p.Apply(ctx, e.declare("id int", erase("email")))
	e.Must(err)
	bytesearch.WantGone(t, e.everything(), secret)
	e.want(`[[1], [2]]`)
	if waits != 2 {
		t.Errorf("the erase waited %d times", waits)
	}
}

func TestEraseKeepsVersionsThatAreTooNewToHoldTheColumn(t *testing.T) {
	t.Parallel()
	e := erasing{versionedInMemory(t), hiveFormat("", "dt string", inMemory)}
	e.seed("id int, email string", `[[1, "SECRET-1"], [2, "SECRET-2"]]`)
	lastWeek := e.Process(nil)
	lastWeek.Now = func() time.Time { return time.Now().AddDate(0, 0, -7) }
	_, err := lastWeek.Apply(ctx, e.declare("id int", drop("email")))
	e.Must(err)
	e.apply("id int, email string")
	for _, value := range []string{"first", "second"} {
		e.Put(e.url("dt=2/new.parquet"), "id int, email string", `[[3, "`+value+`"]]`, parquetkit.Codec(0))
	}
	e.apply("id int, email string", erase("email"))
	bytesearch.WantGone(t, e.everything(), secret)
	bytesearch.WantFound(t, e.everything(), "first", "new.parquet ")
}

func TestEraseIsRefusedInS3Tables(t *testing.T) {
	t.Parallel()
	s3 := s3fake.Start(t)
	server := restfake.Start(t, restfake.Options{Store: s3.Store(), S3Tables: true})
	r := restTable{lake{lakekit.On(t, s3.Store(), server.Client(t), "s3://lake")}}.seed()
	r.apply("id int", drop("note"))
	_, err := r.process(r.readOnly).Apply(ctx, r.declare("id int", erase("note")))
	wantRefusal(t, err, evolution.CannotErase, "S3 Tables")
}

func TestEraseFindsTheColumnUnderANameThatWasNeverCommitted(t *testing.T) {
	t.Parallel()
	for _, f := range []format{hiveFormat("", "dt string", inMemory), plainDelta.on("memory", inMemory)} {
		e := erasing{versionedInMemory(t), f}
		e.seed("id int, email string", `[[1, "SECRET-1"], [2, "SECRET-2"]]`)
		var staged atomic.Bool
		_, err := f.process(e.lake, func(c faults.Call) error {
			if c.Writes && c.After && (strings.HasSuffix(c.Object, ".parquet") || strings.Contains(c.Object, "/part.parquet.")) {
				staged.Store(true)
			}
			if staged.Load() {
				return faults.ErrCrashed
			}
			return nil
		}).Apply(ctx, e.declare("id int, contact string", rename("email", "contact")))
		if !errors.Is(err, faults.ErrCrashed) {
			t.Fatal(err)
		}
		e.apply("id int, email string")
		e.apply("id int", drop("email"))
		bytesearch.WantFound(t, e.everything(), "contact", ".parquet")
		e.apply("id int", erase("email"))
		bytesearch.WantGone(t, e.everything(), secret)
	}
}

func TestEraseReachesTheBackupsOfLoads(t *testing.T) {
	t.Parallel()
	for _, kind := range []loadable{parquetLoads, icebergLoads, deltaLoads} {
		g := target{versionedInMemory(t), kind}
		g.become("id int, email string, dt string")
		g.load(g.fromCSV("upsert", "id", "id,email,dt;1,SECRET-1,a"), "insert 1")
		update := g.fromCSV("upsert", "id", "id,email,dt;1,SECRET-2,a")
		update.Backup.Location = "s3://lake/loads"
		g.load(update, "update 1")
		g.become("id int, dt string", drop("email"))
		bytesearch.WantFound(t, bytesearch.Objects(t, g.Store, g.Root), secret, "s3://lake/loads/")
		g.become("id int, dt string", erase("email"))
		bytesearch.WantGone(t, bytesearch.Objects(t, g.Store, g.Root), secret)
		g.wantStored("id dt", `[[1, "a"]]`)
	}
}
