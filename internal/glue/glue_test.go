package glue_test

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	awsglue "github.com/aws/aws-sdk-go-v2/service/glue"
	"github.com/aws/aws-sdk-go-v2/service/glue/types"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/testkit/gluefake"
)

// What Glue has in common with the other catalogs is tested in package catalog.

var orders = catalog.ID{Database: "sales", Name: "orders"}

func start(t *testing.T) (*gluefake.Server, catalog.Catalog, catalog.Table) {
	server := gluefake.Start(t)
	server.CreateDatabase("sales")
	c := server.Catalog()
	table := catalog.Table{ID: orders, Version: "0", PartitionKeys: []catalog.Column{{Name: "day", Type: "int"}}, Storage: storage("s3://lake")}
	must(t, c.CreateTable(t.Context(), table, nil))
	server.ResetCalls()
	return server, c, table
}

func storage(location string) catalog.Storage {
	return catalog.Storage{Location: location, Columns: []catalog.Column{{Name: "id", Type: "bigint"}, {Name: "n", Type: "int"}}}
}

func days(location string, n int) (ps []catalog.Partition, values [][]string) {
	for i := range n {
		values = append(values, []string{fmt.Sprint(100000 + i)})
		ps = append(ps, catalog.Partition{Values: values[i], Storage: storage(location)})
	}
	return ps, values
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func want(t *testing.T, what string, got, want any) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s:\n got %.500s\nwant %.500s", what, fmt.Sprint(got), fmt.Sprint(want))
	}
}

func wantMessage(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want an error that says %q", err, want)
	}
}

func always(fault gluefake.Fault) func(gluefake.Call) gluefake.Fault {
	return func(gluefake.Call) gluefake.Fault { return fault }
}

func count(server *gluefake.Server, operation string) int {
	return len(slices.DeleteFunc(server.Calls(), func(c gluefake.Call) bool { return c.Operation != operation }))
}

// movePartitions uses every batch operation, and checks the result in both ways of reading.
func movePartitions(t *testing.T, c catalog.Catalog, n int) {
	t.Helper()
	old, values := days("s3://old", n)
	moved, _ := days("s3://new", n)
	must(t, c.CreatePartitions(t.Context(), orders, old))
	must(t, c.UpdatePartitions(t.Context(), orders, moved))
	must(t, c.DeletePartitions(t.Context(), orders, values[:30]))
	all, err := c.Partitions(t.Context(), orders)
	must(t, err)
	named, err := c.PartitionsAt(t.Context(), orders, values)
	must(t, err)
	want(t, "all partitions", all, moved[30:])
	want(t, "the named partitions", named, moved[30:])
}

func TestAFaultInAnyOneCallIsSurvived(t *testing.T) {
	for name, fault := range map[string]gluefake.Fault{
		"throttled": gluefake.Throttle, "server error": gluefake.ServerError, "timeout": gluefake.Timeout, "busy": gluefake.Busy,
		"lost reply": gluefake.LoseReply, "cut reply": gluefake.CutReply, "failed batch": gluefake.FailBatch,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var calls atomic.Int64
			for n := int64(1); n <= calls.Swap(0)+1 && !t.Failed(); n++ {
				server, c, table := start(t)
				server.SetFault(func(gluefake.Call) gluefake.Fault {
					if calls.Add(1) == n {
						return fault
					}
					return gluefake.None
				})
				// An update that has taken effect conflicts with its own retry.
				err := c.UpdateTable(t.Context(), table, false)
				if tookEffect := fault == gluefake.LoseReply || fault == gluefake.CutReply; !tookEffect || !errors.Is(err, catalog.ErrConflict) {
					must(t, err)
				}
				movePartitions(t, c, 110)
				table, err = c.Table(t.Context(), orders)
				must(t, err)
				want(t, fmt.Sprint("the version after a fault in call ", n), table.Version, "1")
			}
		})
	}
}

func TestBatchesThatHalfFailAreFinished(t *testing.T) {
	server, c, _ := start(t)
	server.SetFault(always(gluefake.PartialBatch))
	movePartitions(t, c, 250)
}

func TestBatchesAreAsLargeAsGlueAllows(t *testing.T) {
	server, c, _ := start(t)
	movePartitions(t, c, 1250)
	want(t, "calls to create, update and delete",
		[]int{count(server, "BatchCreatePartition"), count(server, "BatchUpdatePartition"), count(server, "BatchDeletePartition")}, []int{13, 13, 2})
}

func TestFailuresInsideASuccessfulReplyAreReported(t *testing.T) {
	server, c, _ := start(t)
	wantMessage(t, c.CreatePartitions(t.Context(), orders, []catalog.Partition{{Values: []string{"1", "2"}}}), `partition ["1" "2"]`)
	want(t, "calls for a failure that is final", count(server, "BatchCreatePartition"), 1)

	ps, values := days("s3://lake", 3)
	server.SetFault(always(gluefake.FailBatch))
	_, readErr := c.PartitionsAt(t.Context(), orders, values)
	for _, err := range []error{
		readErr, c.CreatePartitions(t.Context(), orders, ps), c.UpdatePartitions(t.Context(), orders, ps),
		c.DeletePartitions(t.Context(), orders, values), c.DeleteStatistics(t.Context(), orders, []string{"id"}, nil),
	} {
		wantMessage(t, err, "gave up after 10 attempts")
	}
}

func TestErrorsAreOfTheRightKind(t *testing.T) {
	server, c, table := start(t)
	elsewhere, foreign := table, table
	elsewhere.ID.Database, foreign.ID.Catalog = "absent", "999999999999"
	_, listErr := c.Tables(t.Context(), elsewhere.ID)
	want(t, "listing a missing database", errors.Is(listErr, catalog.ErrNoDatabase), true)
	want(t, "creating in a missing database", errors.Is(c.CreateTable(t.Context(), elsewhere, nil), catalog.ErrNoDatabase), true)
	want(t, "another account's catalog", errors.Is(c.DeleteTable(t.Context(), foreign.ID), catalog.ErrDenied), true)

	server.SetFault(always(gluefake.Throttle))
	_, err := c.Table(t.Context(), orders)
	wantMessage(t, err, "ThrottlingException")
	want(t, "whether lasting throttling passes for a missing table", errors.Is(err, catalog.ErrNotFound), false)
}

func TestOldVersionsAreArchivedOnlyWhenAsked(t *testing.T) {
	server, c, table := start(t)
	for i, archive := range []bool{false, true, false} {
		table.Version = fmt.Sprint(i)
		must(t, c.UpdateTable(t.Context(), table, archive))
	}
	want(t, "archived versions", server.ArchivedVersions("sales", "orders"), 1)
}

func TestEntriesWithoutADefinitionOfTheirOwnAreNotWrittenBack(t *testing.T) {
	server, c, _ := start(t)
	for kind, in := range map[string]types.TableInput{
		"resource link":   {TargetTable: &types.TableIdentifier{DatabaseName: new("shared"), Name: new("orders")}},
		"view":            {ViewDefinition: &types.ViewDefinitionInput{IsProtected: new(true)}},
		"schema registry": {StorageDescriptor: &types.StorageDescriptor{SchemaReference: &types.SchemaReference{SchemaVersionNumber: new(int64(1))}}},
	} {
		in.Name = &kind
		_, err := server.Client().CreateTable(t.Context(), &awsglue.CreateTableInput{DatabaseName: new("sales"), TableInput: &in})
		must(t, err)
		table, err := c.Table(t.Context(), catalog.ID{Database: "sales", Name: kind})
		must(t, err)
		wantMessage(t, c.UpdateTable(t.Context(), table, false), kind+": change it with the tool that made it")
	}
	want(t, "updates", count(server, "UpdateTable"), 0)
}

func TestStatisticsAreDeletedOnlyWhereThereAreAny(t *testing.T) {
	server, c, _ := start(t)
	ps, values := days("s3://lake", 80)
	must(t, c.CreatePartitions(t.Context(), orders, ps))
	server.ResetCalls()
	must(t, c.DeleteStatistics(t.Context(), orders, []string{"N"}, values))
	want(t, "calls when there are none", len(server.Calls()), 33)

	places := append(values[:80:80], nil)
	for _, partition := range places {
		must(t, server.SetStatistics("sales", "orders", partition, "id", "n"))
	}
	must(t, c.DeleteStatistics(t.Context(), orders, []string{"N", "absent"}, values))
	for _, partition := range places {
		want(t, fmt.Sprint("the statistics of ", partition), server.Statistics("sales", "orders", partition), []string{"id"})
	}
}
