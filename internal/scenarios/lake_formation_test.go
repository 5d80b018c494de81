package scenarios

import (
	"encoding/json"
	"testing"

	awsglue "github.com/aws/aws-sdk-go-v2/service/glue"
	"github.com/aws/aws-sdk-go-v2/service/glue/types"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/table"
	"terraform.local/sneeze/internal/testkit/faults"
	"terraform.local/sneeze/internal/testkit/gluefake"
)

const sparkSchema = `{"type":"struct","fields":[{"name":"id","type":"integer","nullable":true,"metadata":{}},` +
	`{"name":"mail","type":"string","nullable":true,"metadata":{}}]}`

func grantsCheckedFor(texts ...string) setting {
	return func(s *table.Spec) { s.Policy.GrantsCheckedFor = paths(texts) }
}

// onGlueInEachFormat gives a test a table of one row, and a way to configure it.
func onGlueInEachFormat(t *testing.T, test func(t *testing.T, l lake, glue *gluefake.Server, spec func(string, ...setting) table.Spec)) {
	t.Parallel()
	for _, format := range []string{table.Parquet, table.Iceberg, table.Delta} {
		t.Run(format, func(t *testing.T) {
			l, glue := onGlue(t)
			keys := "dt string"
			if format == table.Parquet {
				l.withOneFile()
				keys = ""
			} else {
				l.withLog(format)
			}
			test(t, l, glue, func(columns string, settings ...setting) table.Spec {
				return l.spec(columns, keys, append(settings, inFormat(format))...)
			})
		})
	}
}

func TestLakeFormationsGrantsAreNotGotRound(t *testing.T) {
	onGlueInEachFormat(t, func(t *testing.T, l lake, glue *gluefake.Server, spec func(string, ...setting) table.Spec) {
		glue.RegisterLocation(l.Root)
		const renamed = "id int, email string"
		l.refuseAny(spec(renamed, rename("mail", "email")), evolution.LakeFormation, "grants_checked_for", `"email"`)
		l.refuseAny(spec(renamed, rename("mail", "email"), grantsCheckedFor("mail")), evolution.LakeFormation)
		l.refuseAny(spec("id int, mail string, copy string", compute("copy", "mail")), evolution.LakeFormation, "computed from", `"copy"`)
		l.refuseAny(spec("id int", drop("mail"), backupTable("before"), grantsCheckedFor("*")), evolution.LakeFormation, "sales.before")

		l.applyAny(spec(renamed, rename("mail", "email"), grantsCheckedFor("email")))
		if columns := table.Fields(l.Entry().Storage.Columns); columns.Index("email") < 0 {
			t.Errorf("the table has %s", columns)
		}
		l.applyAny(spec("id int", drop("email")))
	})
}

func TestAnEntryThatLakeFormationFilteredIsNotWrittenBack(t *testing.T) {
	onGlueInEachFormat(t, func(t *testing.T, l lake, glue *gluefake.Server, spec func(string, ...setting) table.Spec) {
		const key = "spark.sql.sources.schema"
		described := spec(withMail, describe("Orders"))
		l.edit(func(entry *catalog.Table) {
			entry.Parameters["spark.sql.sources.provider"], entry.Parameters[key] = described.Format, sparkSchema
		})
		l.applyAny(spec(withMail))
		stored := l.Entry().Parameters[key]
		glue.RegisterLocation(l.Root)

		glue.SetAccess(gluefake.Access{NoSelect: true})
		l.refuseAny(described, evolution.LakeFormation, "SELECT on all columns")

		glue.SetAccess(gluefake.Access{})
		l.applyAny(described)
		if entry := l.Entry(); entry.Description != "Orders" || stored == "" || entry.Parameters[key] != stored {
			t.Errorf("the entry has the description %q and the parameters %v", entry.Description, entry.Parameters)
		}
	})
}

func TestAKilledTruncateOfARegisteredTableIsFinished(t *testing.T) {
	t.Parallel()
	for n, killed := 0, true; killed; n++ {
		l, glue := onGlue(t)
		l.Put(l.url("dt=1/a.parquet"), withMail, `[[1, "ada"]]`)
		l.Apply(l.spec(withMail, "dt string"))
		glue.RegisterLocation(l.Root)
		emptied := l.spec(withMail, "dt string", truncate)
		hook, crashed := faults.Crash(n, true)
		_, _ = l.Process(hook).Apply(ctx, emptied)
		killed = crashed()
		l.Apply(emptied)
		l.want(`[]`)
	}
}

func TestResourceLinksAreRefusedInEveryFormat(t *testing.T) {
	onGlueInEachFormat(t, func(_ *testing.T, l lake, glue *gluefake.Server, spec func(string, ...setting) table.Spec) {
		s := spec("id int", drop("mail"))
		plan, _, err := logged{}.process(l, nil).Plan(ctx, s)
		l.Must(err)
		client := glue.Client()
		found := must(client.GetTable(ctx, &awsglue.GetTableInput{DatabaseName: &l.ID.Database, Name: &l.ID.Name}))
		var link types.TableInput
		l.Must(json.Unmarshal(must(json.Marshal(found.Table)), &link))
		link.TargetTable = &types.TableIdentifier{CatalogId: new(gluefake.OwnerAccount), DatabaseName: new("theirs"), Name: new("orders")}
		must(client.UpdateTable(ctx, &awsglue.UpdateTableInput{DatabaseName: &l.ID.Database, TableInput: &link}))

		snapshot := must(logged{}.process(l, l.readOnly).Read(ctx, s, nil))
		wantRefusal(l.T, snapshot.Observed.Blockers.Err(), evolution.UnsupportedTable, "resource link")
		_, err = logged{}.process(l, l.readOnly).Update(ctx, s, plan)
		wantRefusal(l.T, err, evolution.UnsupportedTable, "resource link")
	})
}

func TestAPartitionedTableInALinkedDatabase(t *testing.T) {
	l, glue := onGlue(t)
	glue.LinkDatabase("linked", "theirs")
	glue.LinkDatabase("linked_again", "theirs")
	l = l.inDatabase("linked", "orders")
	l.Put(l.url("dt=1/a.parquet"), withMail, `[[1, "ada"]]`)
	l.Apply(l.spec(withMail, "dt string"))
	l.change(l.spec("id int", "dt string", drop("mail")), "drop mail: string") // Its second name is no other owner.
	l.want(`[[1]]`)
}
