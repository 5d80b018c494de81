package scenarios

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/format/delta/deltalog"
	"terraform.local/sneeze/internal/table"
	"terraform.local/sneeze/internal/testkit/bytesearch"
	"terraform.local/sneeze/internal/testkit/faults"
	"terraform.local/sneeze/internal/testkit/formatkit"
	"terraform.local/sneeze/internal/testkit/gluefake"
	"terraform.local/sneeze/internal/testkit/parquetkit"
)

const withEmail = "id int, email string"

func TestARenameThatOnlyFilesNeededOutlivesItsBlock(t *testing.T) {
	t.Parallel()
	block := rename("mail", "email")
	start := func(t *testing.T) erasing {
		e := erasing{versionedInMemory(t), hiveFormat("", "dt string", inMemory)}
		e.seed(withEmail+", x string", `[[1, "SECRET-1", "x"], [2, "SECRET-2", "x"]]`)
		e.append("id int, mail string, x string", `[[3, "SECRET-3", "x"]]`)
		return e
	}
	finish := func(e erasing) {
		e.apply("id int", drop("email", "x"))
		e.apply("id int", erase("email"))
		bytesearch.WantGone(e.T, e.everything(), secret)
	}
	t.Run("with a backup", func(t *testing.T) {
		e := start(t)
		e.apply(withEmail, drop("x"), block)
		finish(e)
	})
	t.Run("by itself", func(t *testing.T) {
		e := start(t)
		e.apply(withEmail+", x string", block)
		finish(e)
	})
	t.Run("with the drop", func(t *testing.T) {
		e := start(t)
		e.apply("id int", drop("email", "x"), block)
		finish(e)
	})
	t.Run("at creation", func(t *testing.T) {
		e := erasing{versionedInMemory(t), hiveFormat("", "", inMemory)}
		e.Put(e.url("a.parquet"), "id int, mail string", `[[1, "SECRET-1"]]`, parquetkit.Codec(0))
		e.apply(withEmail, block)
		finish(e)
	})
	t.Run("in a restore", func(t *testing.T) {
		e := start(t)
		backup := e.apply(withEmail, drop("x"), block)
		e.apply("id int", drop("email"))
		e.apply(withEmail, restoreFrom(backup))
		e.want(`[[1, "SECRET-1"], [2, "SECRET-2"], [3, "SECRET-3"]]`)
	})
}

func TestBackupsUnderAFormerNameOutliveAReplacement(t *testing.T) {
	t.Parallel()
	for _, f := range []format{hiveFormat("Parquet", "", inMemory), iceberg2.on("memory", inMemory), plainDelta.on("memory", inMemory)} {
		// start gives the table under its new name.
		start := func(t *testing.T) (e erasing, location setting, backup string) {
			e = erasing{versionedInMemory(t), f}
			e.seed(withEmail+", x string", `[[1, "SECRET-1", "a"], [2, "SECRET-2", "b"]]`)
			backup = e.apply("id int", drop("email", "x"))
			old, location := e.ID, at(e.Location())
			e.lake = e.named("purchases")
			e.Must(f.process(e.lake, nil).Rename(ctx, old, e.declare("id int", location)))
			return e, location, backup
		}
		t.Run(f.name+", in one run", func(t *testing.T) {
			e, location, backup := start(t)
			p := f.process(e.lake, nil)
			e.Must(p.Destroy(ctx, e.ID))
			must(p.Apply(ctx, e.declare("id int", location)))
			e.apply("id int", erase("email"), location)
			bytesearch.WantGone(t, e.everything(), secret)
			e.apply("id int, x string", restoreFrom(backup), location)
			s := e.declare("id int, x string", location)
			s.Backup.ExpireAfter = time.Hour
			if _, expires := must(p.Expiries(ctx, must(p.Read(ctx, s, nil)), *s.Backup))[table.BackupFolder(s.Backup.Location,
				e.named("orders").ID, backup)]; !expires {
				t.Error("the backup under the former name never expires")
			}
		})
		t.Run(f.name+", in two", func(t *testing.T) {
			e, location, backup := start(t)
			e.Must(f.process(e.lake, nil).Destroy(ctx, e.ID))
			e.apply("id int", location)
			e.apply("id int", erase("email"), location)
			bytesearch.WantGone(t, e.everything(), secret)
			e.apply("id int, x string", restoreFrom(backup), location)
		})
	}
}

// readdElsewhere drops email and adds another column of that name, as other tools do, and leaves the files as they are.
func (e erasing) readdElsewhere(between func()) {
	if e.is(table.Delta) {
		was := must(deltalog.Read(ctx, e.Store, e.Location())).Metadata
		e.dropElsewhere("email", "id int")
		between()
		e.Must(must(deltalog.Read(ctx, e.Store, e.Location())).Commit(ctx, deltalog.CommitInfo{}, []deltalog.Action{{Metadata: &was}}))
		return
	}
	e.dropElsewhere("email", "id int")
	between()
	e.editIceberg(func(document map[string]any) {
		schemas, _ := document["schemas"].([]any)
		next := maps.Clone(objectOf(schemas[len(schemas)-1]))
		fields, _ := next["fields"].([]any)
		next["fields"] = slices.Insert(slices.Clone(fields), 1, any(map[string]any{"id": 9, "name": "email", "type": "string", "required": false}))
		next["schema-id"] = len(schemas)
		document["schemas"], document["current-schema-id"], document["last-column-id"] = append(schemas, next), len(schemas), 9
		properties := objectOf(document["properties"])
		text, _ := properties["schema.name-mapping.default"].(string)
		var mapping []map[string]any
		e.Must(json.Unmarshal([]byte(text), &mapping))
		mapping[1]["field-id"] = 9
		properties["schema.name-mapping.default"] = string(must(json.Marshal(mapping)))
	})
}

// withoutIDs gives a table whose files have no field ids, since a conversion has kept them.
func withoutIDs(t *testing.T, g logged) erasing {
	e := erasing{versionedInMemory(t), converting("dt string", g)}
	e.seed(withEmail, `[[1, "SECRET-1"], [2, "SECRET-2"]]`)
	e.format = *e.format.convertsTo
	e.apply(withEmail, func(s *table.Spec) { s.Policy.WritersMoved = true })
	return e
}

func TestALaterColumnThatHasReadTheValuesIsErasedWithThem(t *testing.T) {
	t.Parallel()
	for _, g := range []logged{iceberg2, plainDelta} {
		e := withoutIDs(t, g)
		e.readdElsewhere(func() {})
		formatkit.Of(e.Lake, e.declare(withEmail).Format).Append(`[[3, "kept"]]`, []string{"2"}, parquetkit.Codec(0))
		e.refuse(e.declare(withEmail, erase("email")), evolution.CannotErase, "dt=1/part.parquet", "has read its values")

		const copied = withEmail + ", contact string"
		e.apply(copied, compute("contact", "IF(id > 2, email)")) // The first files now leave the table, and their values do not.
		e.refuse(e.declare(copied, erase("email")), evolution.CannotErase, "dt=1/part.parquet", "has read its values")

		e.apply("id int, contact string", drop("email"))
		e.apply("id int, contact string", erase("email"))
		bytesearch.WantGone(t, e.everything(), secret)
		e.want(`[[1, null], [2, null], [3, "kept"]]`)
	}
}

func TestEraseKnowsAMappedFieldAfterItHasDeletedTheLog(t *testing.T) {
	t.Parallel()
	e := erasing{versionedInMemory(t), mappedDelta.on("memory", inMemory)}
	e.seed(withEmail, `[[1, "SECRET-1"], [2, "SECRET-2"]]`)
	log := must(deltalog.Read(ctx, e.Store, e.Location()))
	_, stored := formatkit.Delta{Lake: e.Lake}.Columns(log)
	bounded := log.Files()[0] // With a bound in it, the log must go, up to the last commit that has the field's name.
	bounded.Stats = `{"numRecords": 1, "minValues": {"` + stored[1].Name + `": "SECRET-1"}}`
	e.Must(log.Commit(ctx, deltalog.CommitInfo{Operation: "COMPUTE STATS"}, []deltalog.Action{{Add: bounded}}))
	e.dropElsewhere("email", "id int")
	log = must(deltalog.Read(ctx, e.Store, e.Location()))
	readded := log.Metadata
	readded.Schema = strings.TrimSuffix(readded.Schema, "]}") + `, {"name": "email", "type": "string", "nullable": true, ` +
		`"metadata": {"delta.columnMapping.id": 9, "delta.columnMapping.physicalName": "col-later"}}]}`
	readded.Configuration["delta.columnMapping.maxColumnId"] = "9"
	e.Must(log.Commit(ctx, deltalog.CommitInfo{Operation: "ADD COLUMNS"}, []deltalog.Action{{Metadata: &readded}}))
	e.append(withEmail, `[[3, "kept"]]`)
	e.sweepErase(`[[1, null], [2, null], [3, "kept"]]`)
}

// sweepErase kills the erase of email after each of its writes, among them those that delete what shows the drop.
func (e erasing) sweepErase(rows string) {
	for n := 0; ; n++ {
		killed := erasing{lake{e.Clone(e.T)}, e.format}
		hook, crashed := faults.Crash(n, true)
		_, err := e.format.process(killed.lake, hook).Apply(ctx, e.declare(withEmail, erase("email")))
		killed.want(rows)
		killed.apply(withEmail, erase("email"))
		bytesearch.WantGone(e.T, killed.everything(), secret)
		killed.want(rows)
		if !crashed() {
			e.Must(err)
			return
		}
	}
}

func TestEraseFollowsAnotherToolsDropWhenTheNameIsTakenAgain(t *testing.T) {
	t.Parallel()
	for _, g := range []logged{iceberg2, plainDelta} {
		e := withoutIDs(t, g)
		s := e.declare(withEmail, erase("email"))
		e.readdElsewhere(func() { formatkit.Of(e.Lake, s.Format).RemoveFiles() })
		formatkit.Of(e.Lake, s.Format).Append(`[[3, "kept"]]`, []string{"1"}, parquetkit.Codec(0))
		e.sweepErase(`[[3, "kept"]]`)
	}
}

func TestEraseOfAPresentColumnDoesNotJustAdviseADrop(t *testing.T) {
	t.Parallel()
	e := erasing{inMemory(t), hiveFormat("", "dt string", inMemory)}
	e.seed(withEmail, `[[1, "SECRET-1"], [2, "SECRET-2"]]`)
	e.refuse(e.declare(withEmail, erase("email")), evolution.InvalidSetting, "If you mean an earlier column", "do not drop")
}

func TestEraseAsksForStatisticsOnlyWhereAnEntryListsTheColumn(t *testing.T) {
	t.Parallel()
	l, glue := onGlue(t)
	e := erasing{l, hiveFormat("", "dt string", inMemory)}
	e.seed(withEmail+", x string", `[[1, "SECRET-1", "a"], [2, "SECRET-2", "b"]]`)
	e.apply("id int, x string", drop("email"))
	e.apply("id int", drop("x"), backupTable("orders_before"))
	glue.SetFault(func(c gluefake.Call) gluefake.Fault {
		if strings.Contains(c.Operation, "ColumnStatistics") {
			return gluefake.Deny
		}
		return gluefake.None
	})
	e.apply("id int", erase("email"))
	_, err := e.Process(nil).Apply(ctx, e.declare("id int", erase("x")))
	if err == nil || !strings.Contains(err.Error(), "statistics of "+catalog.ID{Database: "sales", Name: "orders_before"}.String()) {
		t.Errorf("the backup's entry lists x, and the erase gives %v", err)
	}
}
