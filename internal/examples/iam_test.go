package examples_test

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/s3"

	"terraform.local/sneeze/internal/backup"
	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/engine"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/format/delta"
	"terraform.local/sneeze/internal/format/hive"
	"terraform.local/sneeze/internal/format/iceberg"
	"terraform.local/sneeze/internal/schema"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
	"terraform.local/sneeze/internal/testkit/gluefake"
	"terraform.local/sneeze/internal/testkit/parquetkit"
	"terraform.local/sneeze/internal/testkit/s3fake"
)

// need is an IAM action on one resource.
type need struct{ action, resource string }

type statement struct {
	Effect           string
	Action, Resource []string
}

func policy(t *testing.T, name string) []statement {
	var document struct{ Statement []statement }
	check(t, json.Unmarshal([]byte(source(t, "examples/iam/"+name)), &document))
	return document.Statement
}

func matches(pattern, resource string) bool {
	prefix, wild := strings.CutSuffix(pattern, "*")
	return pattern == resource || wild && strings.HasPrefix(resource, prefix)
}

func (s statement) allows(n need) bool {
	return s.Effect == "Allow" && slices.Contains(s.Action, n.action) &&
		slices.ContainsFunc(s.Resource, func(pattern string) bool { return matches(pattern, n.resource) })
}

// wantExactly fails for a need that neither list of statements allows, and for any action or resource of own that
// no need uses.
func wantExactly(t *testing.T, role string, needs map[need]bool, own, inherited []statement) {
	for n := range needs {
		if !slices.ContainsFunc(slices.Concat(own, inherited), func(s statement) bool { return s.allows(n) }) {
			t.Errorf("%s needs %s on %s", role, n.action, n.resource)
		}
	}
	for _, s := range own {
		unused := slices.Concat(s.Action, s.Resource)
		for n := range needs {
			unused = slices.DeleteFunc(unused, func(word string) bool { return s.allows(n) && (word == n.action || matches(word, n.resource)) })
		}
		if len(unused) > 0 {
			t.Errorf("%s is granted %v, and never uses that", role, unused)
		}
	}
}

// audit takes tables through plans and applies, and keeps what each of the two needed.
type audit struct {
	cloud
	tables      engine.Engine
	plan, apply map[need]bool
	expiry      map[need]bool
}

// startRun forgets what has been read, as a new run of the provider does.
func (a *audit) startRun() {
	lake := table.NewEnv(a.glue.Catalog(), a.s3.Store(), 4)
	a.tables = engine.New(lake, map[string]table.Format{
		table.Parquet: hive.New(lake), table.Iceberg: iceberg.New(lake), table.Delta: delta.New(lake),
	})
}

// record gives the servers' own mapping of calls to actions the resources that AWS checks them against.
func (a *audit) record(needs map[need]bool, do func() error) error {
	a.resetCalls()
	a.startRun()
	err := do()
	const glueARN = "arn:aws:glue:eu-west-1:" + gluefake.Account + ":"
	for _, call := range a.glue.Calls() {
		database, name, _ := strings.Cut(cmp.Or(call.Table, "sales."), ".")
		for _, action := range call.Actions {
			for _, resource := range []string{"catalog", "database/" + database, "table/" + database + "/" + name} {
				needs[need{action, glueARN + resource}] = true
			}
		}
	}
	for _, call := range a.s3.Calls() {
		for _, action := range call.Actions {
			resource := "arn:aws:s3:::" + call.Bucket
			if !strings.HasPrefix(action, "s3:ListBucket") {
				resource += "/" + call.Key
			}
			needs[need{action, resource}] = true
		}
	}
	return err
}

func (a *audit) create(s table.Spec) {
	ctx := a.t.Context()
	check(a.t, a.record(a.plan, func() error { return second(a.tables.CheckCreate(ctx, s, evolution.PlanCreate(s.Spec), false)) }))
	check(a.t, a.record(a.apply, func() error { return second(a.tables.Create(ctx, s)) }))
}

func (a *audit) update(s table.Spec) error {
	ctx := a.t.Context()
	var p evolution.Plan
	check(a.t, a.record(a.plan, func() error {
		snapshot, err := a.tables.Read(ctx, s, nil)
		if p = evolution.PlanUpdate(s.Spec, snapshot.Observed); err != nil || len(p.Refusals) > 0 || snapshot.Observed.Committed() {
			return errors.Join(err, p.Refusals.Err())
		}
		return second(a.tables.CheckUpdate(ctx, s, p))
	}))
	return a.record(a.apply, func() error { return second(a.tables.Update(ctx, s, p)) })
}

func second[T any](_ T, err error) error { return err }

func (a *audit) spec(format, columns string) table.Spec {
	s := table.Spec{ID: tableID(format), Spec: evolution.Spec{
		Table: "sales." + format, Format: format, Location: "s3://lake/sales/" + format, Discovery: evolution.OnCreate,
		Columns: must(parquetkit.Fields(columns))(a.t), Policy: evolution.DefaultPolicy(),
		Backup: &evolution.Backup{Location: "s3://backups/sales"},
	}}
	s.Policy.AutoShrink = true
	if format == table.Parquet {
		s.PartitionKeys = schema.Fields{{Name: "dt", Type: schema.Type{Kind: schema.String}}}
		s.Backup.Table = "parquet_before"
	}
	return s
}

// live gives a table every kind of change that has calls of its own.
func (a *audit) live(format string) {
	t := a.t
	a.create(a.spec(format, "id int, email string"))
	if format == table.Parquet {
		check(t, a.glue.SetStatistics("sales", format, []string{"1"}, "id"))
		a.failOneUpload(func() { equal(t, "the apply failed", a.update(a.spec(format, "id bigint")) != nil, true) })
	}
	s := a.spec(format, "id bigint")
	check(t, a.update(s))

	s = a.spec(format, "id bigint, email string")
	s.Restore = evolution.Trigger{Value: a.entry(format).Parameters[table.LastBackupParameter], Changed: true}
	check(t, a.update(s))

	s.Restore.Changed, s.Truncate = false, evolution.Trigger{Value: "once", Changed: true}
	check(t, a.update(s))

	check(t, a.record(a.plan, func() error { // The list resource, and the data source's backups.
		return errors.Join(second(a.tables.Catalog.Tables(t.Context(), s.ID)), second(backup.List(t.Context(), a.tables.Store, s.Backup.Location, s.ID)))
	}))
	a.expire(a.spec(format, "id bigint, email string"))
	check(t, a.record(a.apply, func() error { return a.tables.Destroy(t.Context(), s.ID) }))
}

// expire deletes all of a table's backups.
func (a *audit) expire(s table.Spec) {
	s.Backup.ExpireAfter = time.Nanosecond
	var p engine.Proposal
	check(a.t, a.record(a.plan, func() (err error) {
		p, err = a.tables.PlanUpdate(a.t.Context(), engine.Update{Spec: s, Prior: s})
		return err
	}))
	check(a.t, a.record(a.expiry, func() error { return second(a.tables.ApplyUpdate(a.t.Context(), s, s.ID, p.State)) }))
}

func (a *audit) failOneUpload(during func()) {
	var failed atomic.Bool
	a.s3.SetFault(func(call s3fake.Call) s3fake.Fault {
		if call.Operation == "CompleteMultipartUpload" && !failed.Swap(true) {
			return s3fake.Deny
		}
		return s3fake.None
	})
	defer a.s3.SetFault(nil)
	during()
}

func TestIAMPoliciesAllowExactlyTheCallsMade(t *testing.T) {
	a := &audit{cloud: newCloud(t), plan: map[need]bool{}, apply: map[need]bool{}, expiry: map[need]bool{}}
	must(a.s3.Client().PutObject(t.Context(), &s3.PutObjectInput{
		Bucket: new("lake"), Key: new("sales/parquet/dt=1/a.parquet"), Tagging: new("team=sales"),
		Body: bytes.NewReader(must(parquetkit.Encode("id int, email string", `[[1, "ada@example.com"]]`))(t)),
	}))(t)
	a.s3.SetLimits(store.Limits{MinPart: 64, MaxPart: 256, MaxParts: 1000}) // So that files go in parts.
	a.glue.CreateDatabase("marketing")                                      // A table that only the search for other owners looks at.
	check(t, a.glue.Catalog().CreateTable(t.Context(), catalog.Table{
		ID:            catalog.ID{Database: "marketing", Name: "visits"},
		PartitionKeys: []catalog.Column{{Name: "dt", Type: "string"}}, Storage: catalog.Storage{Location: "s3://lake/marketing/visits"},
	}, nil))
	a.startRun()
	for format := range a.tables.Formats {
		a.live(format)
	}
	wantExactly(t, "a plan", a.plan, policy(t, "plan.json"), nil)
	wantExactly(t, "an expiry", a.expiry, policy(t, "expire.json"), policy(t, "plan.json"))
	wantExactly(t, "an apply", a.apply, policy(t, "apply.json"), policy(t, "plan.json"))
}
