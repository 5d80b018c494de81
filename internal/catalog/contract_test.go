package catalog_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	awsglue "github.com/aws/aws-sdk-go-v2/service/glue"
	"github.com/aws/aws-sdk-go-v2/service/glue/types"

	"terraform.local/sneeze/internal/awsconfig"
	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/glue"
	"terraform.local/sneeze/internal/testkit/gluefake"
	"terraform.local/sneeze/internal/testkit/memcatalog"
	"terraform.local/sneeze/internal/testkit/tools"
)

func TestContractOnTheLocalCatalog(t *testing.T) {
	runContract(t, catalog.NewLocal(t.TempDir()), func(string) {})
}

func TestContractInMemory(t *testing.T) { runContract(t, memcatalog.New(), func(string) {}) }

func TestContractOnStrictGlue(t *testing.T) {
	server := gluefake.Start(t)
	runContract(t, server.Catalog(), server.CreateDatabase)
}

func TestAccContractOnMoto(t *testing.T) {
	tools.Isolate(t)
	var settings awsconfig.Settings
	settings.Endpoints.Glue = tools.Moto(t)
	clients, err := awsconfig.Load(t.Context(), settings)
	if err != nil {
		t.Fatal(err)
	}
	createDatabase := func(name string) {
		if _, err := clients.Glue.CreateDatabase(t.Context(), &awsglue.CreateDatabaseInput{DatabaseInput: &types.DatabaseInput{Name: &name}}); err != nil {
			t.Error(err)
		}
	}
	// moto ignores VersionId and has no partition indexes.
	runContract(t, glue.New(clients.Glue), createDatabase, "versions", "racers", "indexes")
}

// runContract checks what every Catalog promises, each in a database of its own.
func runContract(t *testing.T, c catalog.Catalog, createDatabase func(string), except ...string) {
	for name, check := range map[string]func(subject){
		"definitions": definitions, "case": letterCase, "missing": missingTables, "listing": listing, "versions": versions,
		"racers": oneRacerWins, "limits": limits, "views": views, "partitions": partitions, "many": manyPartitions,
		"values": oddValues, "indexes": indexes, "copies": resultsAreCopies,
	} {
		if !slices.Contains(except, name) {
			createDatabase(name)
			t.Run(name, func(t *testing.T) { check(subject{t, c, catalog.ID{Database: name, Name: "orders"}}) })
		}
	}
}

func definitions(s subject) {
	got, want := s.create(), orders(s.id)
	want.Version = got.Version
	s.want("the new table", got, want)
	s.wantError("creating it again", s.CreateTable(s.Context(), want, nil), catalog.ErrExists)

	bare := catalog.Table{ID: s.id, Version: got.Version, Storage: catalog.Storage{Location: "s3://lake/bare", Columns: got.Storage.Columns[1:]}}
	s.must(s.UpdateTable(s.Context(), bare, true))
	got = s.read()
	s.want("whether the version moved", got.Version != bare.Version, true)
	bare.Version = got.Version
	s.want("the table after an update", got, bare)
}

func letterCase(s subject) {
	table := orders(catalog.ID{Database: strings.ToUpper(s.id.Database), Name: "Orders"})
	table.Storage.Columns[1].Name, table.PartitionKeys[0].Name = "Address", "REGION"
	s.must(s.CreateTable(s.Context(), table, nil))
	p := partition("s3://lake/p", "EU", "1")
	p.Storage.Columns[0].Name = "ID"
	s.must(s.CreatePartitions(s.Context(), table.ID, []catalog.Partition{p}))

	got, err := s.Table(s.Context(), table.ID)
	s.must(err)
	want := orders(s.id)
	want.Version = got.Version
	s.want("the table", got, want)
	s.wantPartitions([]catalog.Partition{partition("s3://lake/p", "EU", "1")})
}

func missingTables(s subject) {
	ctx, old := s.Context(), s.create()
	ps, values := days("s3://lake", 2)
	s.must(s.CreatePartitions(ctx, s.id, ps))
	s.must(s.DeleteTable(ctx, s.id))
	for _, id := range []catalog.ID{s.id, {Database: "absent", Name: "orders"}} {
		old.ID = id
		for what, err := range map[string]error{
			"Table": errorOf(s.Table(ctx, id)), "UpdateTable": s.UpdateTable(ctx, old, false),
			"Partitions": errorOf(s.Partitions(ctx, id)), "PartitionsAt": errorOf(s.PartitionsAt(ctx, id, values)),
			"CreatePartitions": s.CreatePartitions(ctx, id, ps), "UpdatePartitions": s.UpdatePartitions(ctx, id, ps),
			"DeletePartitions": s.DeletePartitions(ctx, id, values),
		} {
			s.wantError(what+" of "+id.String(), err, catalog.ErrNotFound)
		}
		s.must(s.DeleteTable(ctx, id))
	}
	s.create()
	s.wantPartitions(nil)
}

func listing(s subject) {
	names := []string{"../up", "a b", "a.json", "con", "x/y", "é", strings.Repeat("n", 254) + "1", strings.Repeat("n", 254) + "2"}
	for i := range 100 {
		names = append(names, fmt.Sprint("t", i))
	}
	for _, name := range names {
		s.must(s.CreateTable(s.Context(), orders(catalog.ID{Database: s.id.Database, Name: name}), nil))
	}
	tables, err := s.Tables(s.Context(), s.id)
	s.must(err)
	var got []string
	for _, table := range tables {
		got = append(got, table.ID.Name)
	}
	s.want("the names", got, slices.Sorted(slices.Values(names)))
	s.id.Name = names[0]
	s.want("a listed table", tables[0], s.read())
}

func versions(s subject) {
	table := s.create()
	s.want("the first version", table.Version, "0")
	table.Owner = "first"
	s.must(s.UpdateTable(s.Context(), table, false))
	table.Owner = "second"
	s.wantError("a stale update", s.UpdateTable(s.Context(), table, false), catalog.ErrConflict)
	table.Version = ""
	s.want("whether an update with no version is refused", s.UpdateTable(s.Context(), table, false) != nil, true)
	s.want("the owner", s.read().Owner, "first")
}

func oneRacerWins(s subject) {
	table, results := s.create(), make([]error, 8)
	var racers sync.WaitGroup
	for i := range results {
		mine := table
		mine.Owner = fmt.Sprint(i)
		racers.Go(func() { results[i] = s.UpdateTable(s.Context(), mine, false) })
	}
	racers.Wait()
	s.want("the owner", s.read().Owner, fmt.Sprint(slices.Index(results, nil)))
	s.want("those that did not lose", slices.DeleteFunc(results, func(err error) bool { return errors.Is(err, catalog.ErrConflict) }), []error{nil})
}

func limits(s subject) {
	before := s.create()
	for want, spoil := range map[string]func(*catalog.Table){
		`comment of column "id" has 256 characters`: func(t *catalog.Table) { t.Storage.Columns[0].Comment = strings.Repeat("é", 256) },
		"chomp()":                         func(t *catalog.Table) { t.PartitionKeys[0].Comment = "A heredoc\n" },
		"description has 2049":            func(t *catalog.Table) { t.Description = strings.Repeat("x", 2049) },
		`parameter "big" has 512001`:      func(t *catalog.Table) { t.Parameters["big"] = strings.Repeat("x", 512001) },
		`name of column "" is empty`:      func(t *catalog.Table) { t.Storage.Columns[0].Name = "" },
		"the location is not valid UTF-8": func(t *catalog.Table) { t.Storage.Location = "s3://lake/\xff" },
	} {
		table := before.Clone()
		spoil(&table)
		s.wantMessage(s.UpdateTable(s.Context(), table, false), want)
	}
	s.want("the table", s.read(), before)
	before.Storage.Columns[0].Comment = strings.Repeat("é", 255)
	s.must(s.UpdateTable(s.Context(), before, false))
	s.wantMessage(s.CreatePartitions(s.Context(), s.id, []catalog.Partition{partition("s3://lake/p", strings.Repeat("x", 1025), "1")}), "1025 characters")
}

func views(s subject) {
	view := orders(s.id)
	view.Type = "VIRTUAL_VIEW"
	s.must(s.CreateTable(s.Context(), view, nil))
	s.wantMessage(s.UpdateTable(s.Context(), s.read(), false), "it is a view")
}

func partitions(s subject) {
	ctx := s.Context()
	s.create()
	old, values := days("s3://old", 4)
	moved, _ := days("s3://new", 4)
	moved[1].Storage.Columns, moved[1].Parameters = moved[1].Storage.Columns[:1], nil

	s.must(s.CreatePartitions(ctx, s.id, []catalog.Partition{old[1], old[0], moved[0]}))
	s.must(s.CreatePartitions(ctx, s.id, moved[:3]))
	s.wantPartitions([]catalog.Partition{old[0], old[1], moved[2]})
	s.must(s.UpdatePartitions(ctx, s.id, []catalog.Partition{old[1], moved[3], moved[1]}))
	s.wantPartitions([]catalog.Partition{old[0], moved[1], moved[2]})
	got, err := s.PartitionsAt(ctx, s.id, [][]string{values[2], values[3], values[0], values[2]})
	s.must(err)
	s.want("the named partitions", got, []catalog.Partition{old[0], moved[2]})
	s.must(s.DeletePartitions(ctx, s.id, values[1:]))
	s.must(errors.Join(s.CreatePartitions(ctx, s.id, nil), s.UpdatePartitions(ctx, s.id, nil), s.DeletePartitions(ctx, s.id, nil)))
	s.wantPartitions(old[:1])
}

// manyPartitions has more than any batch or page holds.
func manyPartitions(s subject) {
	s.create()
	old, values := days("s3://old", 1300)
	s.must(s.CreatePartitions(s.Context(), s.id, old))
	moved, _ := days("s3://new", len(old))
	s.must(s.UpdatePartitions(s.Context(), s.id, moved))
	s.wantPartitions(moved)
	s.must(s.DeletePartitions(s.Context(), s.id, values[:101]))
	got, err := s.PartitionsAt(s.Context(), s.id, values)
	s.must(err)
	s.want("the named partitions", got, moved[101:])
}

func oddValues(s subject) {
	s.create()
	var ps []catalog.Partition
	for _, values := range [][]string{{"' OR 1=1", "\"\\\n"}, {"A", "b"}, {"__HIVE_DEFAULT_PARTITION__", "10%3A30"}, {"a", "b/c"}, {"a/b", "c"}, {"é ", "😀"}} {
		ps = append(ps, partition("s3://lake/p", values...))
	}
	s.must(s.CreatePartitions(s.Context(), s.id, ps))
	s.must(s.DeletePartitions(s.Context(), s.id, [][]string{{"a/b", "c"}, {"a", "b"}}))
	s.wantPartitions(slices.Delete(ps, 4, 5))
}

func indexes(s subject) {
	ctx := s.Context()
	byRegion, byDay := catalog.Index{Name: "by_region", Keys: []string{"region", "day"}}, catalog.Index{Name: "by_day", Keys: []string{"day"}}
	s.wantMessage(s.CreateTable(ctx, orders(s.id), []catalog.Index{{Name: "by_id", Keys: []string{"id"}}}), "not a partition")
	table := s.create(byRegion, catalog.Index{Name: "by_day", Keys: []string{"DAY"}})
	got, err := s.Indexes(ctx, s.id)
	s.must(err)
	s.want("the indexes", got, []catalog.Index{byDay, byRegion})

	table.PartitionKeys[1].Type = "string"
	s.wantMessage(s.UpdateTable(ctx, table, false), "index")
}

func resultsAreCopies(s subject) {
	table := s.create()
	table.Parameters["Team"], table.Storage.Columns[0].Parameters["pii"] = "changed", "changed"
	s.want("the parameters", s.read().Parameters, orders(s.id).Parameters)
	s.want("the storage", s.read().Storage, orders(s.id).Storage)

	given, _ := days("s3://lake", 2)
	s.must(s.CreatePartitions(s.Context(), s.id, given))
	got, err := s.Partitions(s.Context(), s.id)
	s.must(err)
	given[0].Storage.Columns[0].Type, got[0].Storage.Serde.Parameters["path"] = "changed", "changed"
	want, _ := days("s3://lake", 2)
	s.want("a neighbour of a changed partition", got[1], want[1])
	s.wantPartitions(want)
}
