package scenarios

import (
	"reflect"
	"testing"

	"terraform.local/sneeze/internal/backup"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/table"
	"terraform.local/sneeze/internal/testkit/gluefake"
)

// twoDays makes a table of two files, which has two partitions if it has keys.
func (l lake) twoDays(keys string) {
	l.Put(l.url("dt=1/part-1.parquet"), "id bigint, n int", `[[1, 10]]`)
	l.Put(l.url("dt=2/part-2.parquet"), "id bigint, n int", `[[2, 20]]`)
	l.Apply(l.spec("id bigint, n int", keys))
}

// deniedThenGranted applies without a right, which must leave the table as it was, and then with it.
func (l lake) deniedThenGranted(glue *gluefake.Server, lacking gluefake.Access, s table.Spec, code evolution.Code, says string) {
	l.T.Helper()
	entry, partitions, keepsFiles := l.Entry(), l.partitions(), l.keeps(l.Location())
	glue.SetAccess(lacking)
	_, err := l.Process(nil).Apply(ctx, s)
	wantRefusal(l.T, err, code, says)
	now := l.Entry()
	now.Version = entry.Version
	if !reflect.DeepEqual(now, entry) || !reflect.DeepEqual(l.partitions(), partitions) {
		l.T.Fatalf("the catalog has changed to\n%+v\n%+v", now, l.partitions())
	}
	keepsFiles()
	for _, manifest := range must(backup.List(ctx, l.Store, s.Backup.Location, l.ID)) {
		if manifest.Applied {
			l.T.Fatalf("the backup %s says that the change went ahead", manifest.ID)
		}
	}
	glue.SetAccess(gluefake.Access{})
	l.Apply(s)
}

func TestARoleThatMayNotWritePartitionsChangesNothing(t *testing.T) {
	for columns, want := range map[string]string{
		"id bigint, n bigint":      `[[1, 10], [2, 20]]`,
		"n int, id bigint":         `[[10, 1], [20, 2]]`, // The catalog alone changes.
		"id bigint, n int, x date": `[[1, 10, null], [2, 20, null]]`,
	} {
		l, glue := onGlue(t)
		l.twoDays("dt int")
		l.deniedThenGranted(glue, gluefake.Access{NoPartitionWrites: true}, l.spec(columns, "dt int"), evolution.AccessDenied, "partitions")
		l.want(want)
	}
}

func TestARoleThatMayNotSetALocationChangesNothing(t *testing.T) {
	for _, keys := range []string{"", "dt int"} {
		for want, change := range map[string][]setting{`[[1, 10], [2, 20]]`: nil, `[]`: with(truncate)} {
			l, glue := onGlue(t)
			l.twoDays(keys)
			glue.RegisterLocation(l.Root)
			s := l.spec("id bigint, n bigint", keys, change...)
			l.deniedThenGranted(glue, gluefake.Access{NoDataLocationAccess: true}, s, evolution.LakeFormation, "DATA_LOCATION_ACCESS")
			l.want(want)
		}
	}
}

func TestAWorkLocationOutsideALakeFormationTableIsRefused(t *testing.T) {
	l, glue := onGlue(t)
	l.twoDays("dt int")
	glue.RegisterLocation(l.Root)
	outside := func(s *table.Spec) { s.Policy.WorkLocation = l.Root + "/work" }
	_, _, err := l.plan(l.spec("id bigint, n bigint", "dt int", outside))
	wantRefusal(t, err, evolution.LakeFormation, "work_location")

	l.Apply(l.spec("id bigint, n int, x int", "dt int", outside, fill("x", "7"))) // No reader is moved.
	l.Apply(l.spec("id bigint, n bigint, x int", "dt int"))
	l.want(`[[1, 10, 7], [2, 20, 7]]`)
}
