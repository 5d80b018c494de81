package examples_test

import (
	"bytes"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/s3"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/schema"
	"terraform.local/sneeze/internal/table"
	"terraform.local/sneeze/internal/testkit/parquetkit"
	"terraform.local/sneeze/internal/testkit/s3fake"
)

// The first statements of the policy only read, and are all that a plan needs beside its own.
const readingStatements = 2

func TestTheErasePolicyAllowsExactlyTheFurtherCallsMade(t *testing.T) {
	a := &audit{cloud: newCloud(t), plan: map[need]bool{}, apply: map[need]bool{}}
	a.s3.SetRules("lake", s3fake.Rules{Versioned: true})
	a.s3.SetRules("backups", s3fake.Rules{Versioned: true})
	must(a.s3.Client().PutObject(t.Context(), &s3.PutObjectInput{Bucket: new("lake"), Key: new("sales/parquet/dt=1/a.parquet"),
		Body: bytes.NewReader(must(parquetkit.Encode("id int, email string", `[[1, "ada@example.com"]]`))(t))}))(t)
	a.create(a.spec(table.Parquet, "id int, email string"))
	check(t, a.tables.Edit(t.Context(), tableID(table.Parquet), table.Archive, func(entry *catalog.Table) error {
		entry.Parameters["spark.sql.statistics.colStats.email.min"] = "ada@example.com"
		return nil
	}))
	s := a.spec(table.Parquet, "id int")
	check(t, a.update(s))
	for _, url := range a.s3.Keys("s3://backups/") { // So that a backup has earlier versions too.
		a.s3.Put(url, a.s3.Get(url))
	}

	clear(a.plan)
	clear(a.apply)
	s.Policy.Erase = []schema.Path{{"email"}}
	check(t, a.update(s))
	records := must(evolution.ParseErasures(a.entry(table.Parquet).Parameters[table.ErasuresParameter]))(t)
	equal(t, "the erase has finished", len(records) == 1 && !records[0].Finished.IsZero(), true)
	own := policy(t, "erase.json")
	wantExactly(t, "the plan of an erase", a.plan, own[:readingStatements], policy(t, "plan.json"))
	wantExactly(t, "an erase", a.apply, own, append(policy(t, "plan.json"), policy(t, "apply.json")...))
}
