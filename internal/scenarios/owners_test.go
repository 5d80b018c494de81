package scenarios

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/format/delta/deltalog"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
	"terraform.local/sneeze/internal/testkit/faults"
	"terraform.local/sneeze/internal/testkit/formatkit"
	"terraform.local/sneeze/internal/testkit/gluefake"
)

const withMail = "id int, mail string"

func sharedWith(names ...string) setting { return func(s *table.Spec) { s.Policy.SharedWith = names } }
func inFormat(name string) setting       { return func(s *table.Spec) { s.Format = name } }
func backupAt(location string) setting   { return func(s *table.Spec) { s.Backup.Location = location } }

// inDatabase is the same lake, with a table of another database in view.
func (l lake) inDatabase(database, name string) lake {
	other := l.named(name)
	other.ID.Database = database
	return other
}

// applyAny applies a table of any format but Hudi.
func (l lake) applyAny(s table.Spec) {
	l.T.Helper()
	_, err := logged{}.process(l, nil).Apply(ctx, s)
	l.Must(err)
}

// refuseAny shows that a change is refused by the plan, and by an apply that was not checked first, with nothing written.
func (l lake) refuseAny(s table.Spec, code evolution.Code, says ...string) {
	l.T.Helper()
	plan, _, err := logged{}.process(l, l.readOnly).Plan(ctx, s)
	wantRefusal(l.T, err, code, says...)
	if p := (logged{}).process(l, l.readOnly); plan.Target.Creating {
		_, err = p.Create(ctx, s)
	} else {
		_, err = p.Update(ctx, s, plan)
	}
	wantRefusal(l.T, err, code, says...)
}

// withOneFile makes the lake's table, unpartitioned, with one row.
func (l lake) withOneFile(settings ...setting) lake {
	s := l.spec(withMail, "", settings...)
	l.Put(store.Join(s.Location, "a.parquet"), withMail, `[[1, "ada"]]`)
	l.Apply(s)
	return l
}

// withLog makes the lake's table in Iceberg or Delta, with one row, and returns the folder of its data file.
func (l lake) withLog(format string) string {
	l.applyAny(l.spec(withMail, "dt string", inFormat(format)))
	formatkit.Of(l.Lake, format).Append(`[[1, "ada"]]`, []string{"1"})
	return store.Dir(formatkit.Of(l.Lake, format).DataFiles()[0])
}

func forLoggedFormats(t *testing.T, test func(t *testing.T, l lake, format string)) {
	t.Parallel()
	for _, format := range []string{table.Iceberg, table.Delta} {
		t.Run(format, func(t *testing.T) { everywhere(t, func(t *testing.T, l lake) { test(t, l, format) }) })
	}
}

func TestAParquetTableInsideAnotherFormatIsNotRewritten(t *testing.T) {
	forLoggedFormats(t, func(t *testing.T, l lake, format string) {
		folder := l.withLog(format)
		unchanged := l.keeps(l.Location())
		inner := l.named("one_day")
		inner.Apply(inner.spec(withMail, "", at(folder)))
		added := inner.spec(withMail+", rank int", "", at(folder), fill("rank", "1"), sharedWith("sales.orders"))
		emptied := inner.spec(withMail, "", at(folder), truncate)

		inner.refuseAny(added, evolution.SharedFiles, "sales.orders", format)
		inner.refuseAny(emptied, evolution.SharedFiles, "sales.orders", format)
		l.Must(l.Catalog.DeleteTable(ctx, l.ID)) // Its metadata alone must do.
		inner.refuseAny(added, evolution.SharedFiles, l.Location(), format)
		l.Must(l.Catalog.DeleteTable(ctx, inner.ID))
		inner.refuseAny(added, evolution.SharedFiles, l.Location(), format)
		unchanged()
	})
}

func TestMetadataInAnyFolderAboveAPartitionIsFound(t *testing.T) {
	for name, owner := range map[string]string{".hoodie/hoodie.properties": "hudi", "_spark_metadata/0": "spark streaming"} {
		l := inMemory(t)
		l.Apply(l.spec(withMail, "dt string"))
		l.PutBytes("s3://lake/raw/"+name, []byte("x"))
		l.Put("s3://lake/raw/2024/01/a.parquet", withMail, `[[1, "ada"]]`)
		l.register("s3://lake/raw/2024/01", "1")
		l.refuseAny(l.spec("id int", "dt string", drop("mail")), evolution.SharedFiles, owner, "s3://lake/raw/"+name)
	}
}

func TestAnIcebergTableCalledMetadataOwnsNoTableBesideIt(t *testing.T) {
	l := inMemory(t).withOneFile()
	l.named("metadata").withLog(table.Iceberg)
	l.applyAny(l.spec("id int", "", drop("mail")))
	l.want(`[[1]]`)
}

func TestFilesThatADeltaTableImportedAreNotRewritten(t *testing.T) {
	l := inMemory(t).withOneFile()
	clone := l.named("clone")
	clone.applyAny(clone.spec(withMail, "", inFormat(table.Delta)))
	log := must(deltalog.Read(ctx, l.Store, clone.Location()))
	var add deltalog.Add
	add.Path, add.Size = l.url("a.parquet"), int64(len(l.content(l.url("a.parquet"))))
	l.Must(log.Commit(ctx, deltalog.CommitInfo{Operation: "CLONE"}, []deltalog.Action{{Add: &add}}))
	l.refuseAny(l.spec("id int", "", drop("mail"), sharedWith("sales.clone")), evolution.SharedFiles, "sales.clone", "a.parquet")
}

func TestATableInASubfolderIsLeftAlone(t *testing.T) {
	everywhere(t, func(t *testing.T, l lake) {
		archive := l.named("archive").withOneFile(at(l.url("archive")))
		l.named("orders/events").withLog(table.Delta)
		unchanged := l.keeps(l.url("archive"), l.url("events"))
		l.Put(l.url("dt=1/a.parquet"), withMail, `[[2, "bo"]]`)
		l.applyAny(l.spec(withMail, "dt string"))

		l.applyAny(l.spec("id bigint", "dt string", drop("mail")))
		l.want(`[[2]]`)
		l.applyAny(l.spec("id bigint", "dt string", truncate))
		l.want(`[]`)
		unchanged()

		archive.applyAny(archive.spec("id int", "", at(l.url("archive")), drop("mail")))
		archive.want(`[[1]]`)
	})
}

func TestATableInASubfolderDoesNotStopAnotherFormat(t *testing.T) {
	forLoggedFormats(t, func(t *testing.T, l lake, format string) {
		l.withLog(format)
		l.named("archive").withOneFile(at(l.url("archive")))
		unchanged := l.keeps(l.url("archive"))
		l.applyAny(l.spec(withMail, "dt string", inFormat(format), truncate))
		wantRows(t, "the table", formatkit.Of(l.Lake, format).Rows(), `[]`)
		unchanged()
	})
}

func TestFoldersBesideThoseOfAProjectionOrAPartitionAreLeftAlone(t *testing.T) {
	for _, c := range []struct{ year, template string }{{"2024", "${y}/orders/"}, {"y=2024", "y=${y}/orders/"}, {"2024", ""}, {"y=2024", ""}} {
		l := inMemory(t)
		projection := parameters()
		if c.template != "" {
			projection = parameters("projection.enabled", "true", "projection.y.type", "integer", "storage.location.template", l.url(c.template))
		}
		l.Apply(l.spec("id int", "y int", projection))
		if c.template == "" {
			l.register(l.url(c.year+"/orders"), "2024")
		}
		l.Put(l.url(c.year+"/orders/a.parquet"), "id int", `[[1]]`)
		l.Put(l.url(c.year+"/users/a.parquet"), "name string", `[["ada"]]`)
		unchanged := l.keeps(l.url(c.year + "/users"))

		notes := l.change(l.spec("id int, rank int", "y int", projection, fill("rank", "7")), "add rank: int")
		wantSaid(t, notes, "There are 1: "+l.url(c.year+"/users/a.parquet"))
		_, rows := l.Decode(l.url(c.year + "/orders/a.parquet"))
		wantSame(t, "the table's own file", spell(rows), []string{`{"id":1,"rank":7}`})
		unchanged()
	}
}

func TestFilesThatNoEngineReadsAreCountedAndLeftAlone(t *testing.T) {
	everywhere(t, func(t *testing.T, l lake) {
		l.PutBytes(l.url("r-Manifest.json"), []byte(`{"columns": []}`))
		l.Put(l.url("status/s.parquet"), "id string", `[["READY"]]`)
		l.Put(l.url("dt=1/a.parquet"), "id int", `[[1]]`)
		unchanged := l.keeps(l.url("r-Manifest.json"), l.url("status"))
		l.Apply(l.spec("id int", "dt string"))
		l.Put(l.url("dt=2/a.parquet"), "id int", `[[2]]`) // Not registered, but the table's by its name.

		notes := l.change(l.spec("id bigint", "dt string"), "widen id: int -> bigint")
		wantSaid(t, notes, "left alone", "There are 2", "r-Manifest.json", "status/s.parquet")
		l.register(l.url("dt=2"), "2")
		l.want(`[[1], [2]]`)
		unchanged()
	})
}

func TestTwoTablesOverOneFolder(t *testing.T) {
	everywhere(t, func(t *testing.T, l lake) {
		l.withOneFile()
		other := l.inDatabase("marketing", "contacts")
		other.Apply(other.spec(withMail, "", at(l.Location())))

		l.refuseAny(l.spec("id int", "", drop("mail")), evolution.SharedFiles, "marketing.contacts", "shared_with")
		l.refuseAny(l.spec("id int", "", drop("mail"), sharedWith("sales.contacts")), evolution.SharedFiles, "marketing.contacts")
		l.refuseAny(l.spec(withMail, "", truncate), evolution.SharedFiles, "marketing.contacts")
		third := l.named("third")
		third.refuseAny(third.spec("id bigint", "", at(l.Location())), evolution.SharedFiles, "marketing.contacts", "sales.orders")

		l.change(l.spec(withMail+", note string", "", backfill(evolution.Never)), "add note: string") // No file changes.
		other.want(`[[1, "ada"]]`)
		l.Apply(l.spec("id int", "", drop("mail", "note"), backfill(evolution.Never), sharedWith("Marketing.Contacts")))
		other.want(`[[1, null]]`)
	})
}

func TestOtherWaysToReadTheSameFiles(t *testing.T) {
	for name, enter := range map[string]func(l, other lake){
		"a folder above": func(l, other lake) { other.Apply(other.spec(withMail, "", at(l.Location()))) },
		"one partition":  func(l, other lake) { other.Apply(other.spec(withMail, "", at(l.url("dt=1")))) },
		"a partition of a table elsewhere": func(l, other lake) {
			other.Apply(other.spec(withMail, "day string"))
			other.register(strings.Replace(l.url("dt=1/"), "s3:", "s3a:", 1), "monday")
		},
		"a projection from elsewhere": func(l, other lake) {
			other.Apply(other.spec(withMail, "day string", parameters("projection.enabled", "true", "projection.day.type", "integer",
				"storage.location.template", l.url("dt=${day}"))))
		},
	} {
		t.Run(name, func(t *testing.T) {
			l := inMemory(t)
			l.Put(l.url("dt=1/a.parquet"), withMail, `[[1, "ada"]]`)
			l.Apply(l.spec(withMail, "dt string"))
			enter(l, l.named("other"))
			l.refuseAny(l.spec("id int", "dt string", drop("mail")), evolution.SharedFiles, "sales.other", "dt=1/a.parquet")
		})
	}
}

func TestOtherEntriesOverATableWithALog(t *testing.T) {
	forLoggedFormats(t, func(t *testing.T, l lake, format string) {
		folder := l.withLog(format)
		twin := l.Entry()
		twin.ID.Name = "twin"
		l.Must(l.Catalog.CreateTable(ctx, twin, nil))
		l.refuseAny(l.spec("id int", "dt string", inFormat(format), drop("mail")), evolution.SharedFiles, "sales.twin")

		plain := l.named("plain")
		plain.Apply(plain.spec(withMail, "", at(folder)))
		filled := l.spec(withMail+", rank int", "dt string", inFormat(format), fill("rank", "7"), sharedWith("twin"))
		l.refuseAny(filled, evolution.SharedFiles, "sales.plain") // It would read the old file and the new.

		filled.Policy.SharedWith = []string{"sales.twin", "sales.plain"}
		l.applyAny(filled)
		if names := formatkit.Of(l.Lake, format).Names(); !slices.Contains(names, "rank") {
			t.Errorf("the table has %v", names)
		}
	})
}

func TestABackupsEntryIsNoOwner(t *testing.T) {
	l := inMemory(t).withOneFile()
	l.Apply(l.spec("id int", "", drop("mail"), backupTable("before")))
	l.named("before").edit(func(entry *catalog.Table) { entry.Storage.Location = l.Location() })
	l.Apply(l.spec("id int", "", truncate))
	l.want(`[]`)
}

func TestABackupStaysOutOfOtherTables(t *testing.T) {
	l := inMemory(t).withOneFile()
	other := l.named("other").withOneFile()
	l.refuseAny(l.spec("id int", "", drop("mail"), backupAt(other.url("old"))), evolution.SharedFiles, "Backups", "sales.other")
}

func TestARunListsTheCatalogOnceAndSeesItsOwnChanges(t *testing.T) {
	l, glue := onGlue(t)
	glue.CreateDatabase("marketing")
	tables := []lake{l.withOneFile(), l.named("second").withOneFile(), l.inDatabase("marketing", "third").withOneFile()}
	gone := l.named("gone")
	gone.Apply(gone.spec(withMail, "", at(tables[1].Location())))
	run := l.Process(nil)
	apply := func(s table.Spec) error {
		_, err := run.Apply(ctx, s)
		return err
	}
	glue.ResetCalls()
	l.Must(apply(l.spec("id int", "", drop("mail"))))

	l.Must(run.Destroy(ctx, gone.ID))
	l.Must(apply(tables[1].spec("id int", "", drop("mail"))))
	l.Must(apply(l.named("new").spec(withMail, "", at(tables[2].Location()))))
	wantRefusal(t, apply(tables[2].spec("id int", "", drop("mail"))), evolution.SharedFiles, "sales.new")

	calls := map[string]int{}
	for _, call := range glue.Calls() {
		calls[call.Operation]++
	}
	listed := glue.Catalog()
	glue.ResetCalls()
	for _, database := range must(listed.Databases(ctx, "")) {
		must(listed.Tables(ctx, catalog.ID{Database: database.Name}))
	}
	if got, once := calls["GetDatabases"]+calls["GetTables"], len(glue.Calls()); got > once+1 { // A page may be cut short.
		t.Errorf("the run made %d calls to list the catalog, and one listing takes %d", got, once)
	}
}

func TestThePlanSaysWhereTheRoleMayNotLook(t *testing.T) {
	l, glue := onGlue(t)
	l.withOneFile()
	elsewhere := l.named("elsewhere")
	elsewhere.Apply(elsewhere.spec(withMail, "dt string"))
	dropped := l.spec("id int", "", drop("mail"))
	deny := func(operation string) {
		glue.SetFault(func(call gluefake.Call) gluefake.Fault {
			if call.Operation == operation {
				return gluefake.Deny
			}
			return gluefake.None
		})
	}
	for operation, words := range map[string]string{
		"GetDatabases": "other databases", "GetTables": "the tables of sales", "GetPartitions": "the partitions of sales.elsewhere",
	} {
		deny(operation)
		_, estimate, err := l.plan(dropped)
		l.Must(err)
		wantSaid(t, strings.Join(estimate.Notes, "\n"), "cannot list", words)
	}

	deny("GetDatabases")
	_, estimate, err := l.Process(func(call faults.Call) error {
		if call.Name == "List" && !store.Within(call.Object, l.Location()) {
			return store.ErrDenied
		}
		return nil
	}).Plan(ctx, dropped)
	l.Must(err)
	wantSaid(t, strings.Join(estimate.Notes, "\n"), "may not list s3://lake,")

	twin := l.named("twin")
	twin.Apply(twin.spec(withMail, "", at(l.Location())))
	l.refuseAny(dropped, evolution.SharedFiles, "sales.twin") // Its own database is searched all the same.
}

func TestThePlanSaysWhenTheCatalogIsTooLargeToSearch(t *testing.T) {
	l := inMemory(t).withOneFile()
	for i := range 205 {
		entry := catalog.Table{ID: l.named(fmt.Sprint("t", i)).ID, PartitionKeys: []catalog.Column{{Name: "dt", Type: "string"}}}
		entry.Storage.Location = fmt.Sprint("s3://other/", i)
		l.Must(l.Catalog.CreateTable(ctx, entry, nil))
	}
	wantSaid(t, l.change(l.spec("id int", "", drop("mail")), "drop mail: string"), "5 tables were judged by their locations alone")
}

func TestBackupsAndStagedFilesDoNotReachTheTableThroughALink(t *testing.T) {
	t.Parallel()
	for _, format := range []string{table.Parquet, table.Iceberg, table.Delta} {
		for name, link := range map[string]func(l lake) error{
			"to the table":               func(l lake) error { return os.Symlink(l.Location(), l.Root+"/way") },
			"to a folder yet to be made": func(l lake) error { return os.Symlink("orders/new", l.Root+"/way") },
			"from the table": func(l lake) error {
				l.Must(os.Mkdir(l.Root+"/way", 0o700))
				return os.Symlink(l.Root+"/way", l.url("more"))
			},
		} {
			t.Run(format+"/"+name, func(t *testing.T) {
				l, keys := onDisk(t), ""
				if format == table.Parquet {
					l.withOneFile()
				} else {
					l.withLog(format)
					keys = "dt string"
				}
				l.Must(link(l))
				s := l.spec("id int", keys, inFormat(format), drop("mail"), backupAt(l.Root+"/way"))
				l.refuseAny(s, evolution.InvalidSetting, "Backups", "symbolic link")

				s = l.spec("id bigint, mail string", keys, inFormat(format))
				s.Policy.WorkLocation = l.Root + "/way"
				l.refuseAny(s, evolution.InvalidSetting, "work_location", "symbolic link")
			})
		}
	}
}

func TestADataFileThatIsALinkIsNotChanged(t *testing.T) {
	t.Parallel()
	for _, format := range []string{table.Parquet, table.Iceberg, table.Delta} {
		l, keys := onDisk(t), ""
		file := l.url("a.parquet")
		if format == table.Parquet {
			l.withOneFile()
		} else {
			l.withLog(format)
			keys, file = "dt string", formatkit.Of(l.Lake, format).DataFiles()[0]
		}
		l.Must(os.Rename(file, l.Root+"/target.parquet"))
		l.Must(os.Symlink(l.Root+"/target.parquet", file))
		l.refuseAny(l.spec("id int", keys, inFormat(format), drop("mail")), evolution.SharedFiles, "symbolic link", file)
		l.refuseAny(l.spec(withMail, keys, inFormat(format), truncate), evolution.SharedFiles, "symbolic link", file)
	}
}

func TestALinkToAFolderHidesNoOwner(t *testing.T) {
	l := onDisk(t)
	l.Must(os.MkdirAll(l.Root+"/disk2", 0o700))
	l.Must(os.MkdirAll(l.Location(), 0o700))
	l.Must(os.Symlink(l.Root+"/disk2", l.url("dt=1")))
	l.Put(l.url("dt=1/a.parquet"), withMail, `[[1, "ada"]]`)
	l.applyAny(l.spec(withMail, "dt string"))
	l.Must(os.Symlink(l.Root+"/disk2", l.Root+"/other"))
	other := l.named("other")
	other.applyAny(other.spec(withMail, ""))

	l.refuseAny(l.spec("id int", "dt string", drop("mail")), evolution.SharedFiles, "sales.other")
	other.refuseAny(other.spec("id int", "", drop("mail")), evolution.SharedFiles, "sales.orders")
	l.applyAny(l.spec("id int", "dt string", drop("mail"), sharedWith("other")))
	other.want(`[[1, null]]`)
}

func TestATableWithACorruptFileCanBeTruncated(t *testing.T) {
	everywhere(t, func(t *testing.T, l lake) {
		l.withOneFile()
		l.PutBytes(l.url("cut.parquet"), []byte("PAR1 and no more"))
		l.change(l.spec(withMail, "", truncate), "truncate sales.orders")
		l.want(`[]`)
		if copied := l.backedUp()[l.url("cut.parquet")]; copied != "PAR1 and no more" {
			t.Errorf("the backup has %q for the corrupt file", copied)
		}
	})
}

func TestATableOverABackupDoesNotChangeIt(t *testing.T) {
	l := inMemory(t).withOneFile()
	l.Apply(l.spec(withMail, "", truncate))
	folder := table.BackupFolder(l.Root+"/backups", l.ID, l.Entry().Parameters[table.LastBackupParameter])
	look := l.named("look")
	look.refuseAny(look.spec(withMail+", rank int", "", at(folder+"/files")), evolution.SharedFiles, folder)
	look.Apply(look.spec(withMail, "", at(folder+"/files")))
	look.want(`[[1, "ada"]]`)
	look.refuseAny(look.spec(withMail, "", at(folder+"/files"), truncate), evolution.SharedFiles, folder)
}

func TestATableWithALogDoesNotStartWritingInsideAPlainOne(t *testing.T) {
	l := inMemory(t).withOneFile()
	guest := l.named("guest")
	for _, format := range []string{table.Iceberg, table.Delta} {
		guest.refuseAny(guest.spec(withMail, "", inFormat(format), at(l.url("sub"))), evolution.SharedFiles, "sales.orders")
	}
	guest.withLog(table.Iceberg)
	guest.refuseAny(guest.spec(withMail, "dt string", inFormat(table.Iceberg), at(l.url("sub"))), evolution.SharedFiles, "sales.orders")
}

func TestThePlanNamesTheFilesThatANewLocationLacks(t *testing.T) {
	l := inMemory(t).withOneFile()
	l.Put(l.url("b.parquet"), withMail, `[[2, "bo"]]`)
	l.Put(l.Root+"/copy/a.parquet", withMail, `[[1, "ada"]]`)
	_, estimate, err := l.plan(l.spec(withMail, "", at(l.Root+"/copy")))
	l.Must(err)
	wantSame(t, "the files left behind", estimate.LeftBehind, []string{l.url("b.parquet")})

	moved := l.named("logged")
	moved.withLog(table.Delta)
	l.named("unrelated").applyAny(l.named("unrelated").spec(withMail, "dt string", inFormat(table.Delta)))
	_, estimate, err = (logged{}).process(l, nil).Plan(ctx, moved.spec(withMail, "dt string", inFormat(table.Delta), at(l.Root+"/unrelated")))
	l.Must(err)
	wantSame(t, "the files left behind", estimate.LeftBehind, formatkit.Of(moved.Lake, table.Delta).DataFiles())
}

func TestAParentAfterALinkIsTheOneThatTheSystemReaches(t *testing.T) {
	l := onDisk(t)
	l.Must(os.MkdirAll(l.Root+"/far/x", 0o700))
	l.Must(os.Symlink(l.Root+"/far/x", l.Root+"/link"))
	cleaned := []string{must(store.Clean(l.Root + "/link/../q")), must(store.Clean(l.Root + "/far/x/../q"))}
	wantSame(t, "the locations", cleaned, []string{store.Resolve(l.Root) + "/far/q", l.Root + "/far/q"})
}
