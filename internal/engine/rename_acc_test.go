package engine_test

import (
	"fmt"
	"testing"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
	"terraform.local/sneeze/internal/testkit/faults"
	"terraform.local/sneeze/internal/testkit/gluefake"
	"terraform.local/sneeze/internal/testkit/lakekit"
	"terraform.local/sneeze/internal/testkit/readers"
	"terraform.local/sneeze/internal/testkit/tools"
)

func TestAccTrinoIsRightOrFailsWhileATableMoves(t *testing.T) {
	endpoint := tools.SeaweedFS(t)
	tools.CreateBucket(t, endpoint, "lake")
	glue := gluefake.Start(t)
	glue.CreateDatabase("sales")
	trino := readers.Trino(t, glue.URL, endpoint, "iceberg", "delta_lake")
	open := func(name, format string) lake {
		empty := lakekit.On(t, store.NewS3(tools.S3(endpoint), 8), glue.Catalog(), "s3://lake")
		empty.ID.Name = name
		return fill(empty, format)
	}
	const query = "SELECT count(*), count_if(dt = '2') FROM %s.%s WHERE id > 0"

	for format, connector := range map[string]string{table.Parquet: "hive", table.Iceberg: "iceberg", table.Delta: "delta_lake"} {
		l, rows := open(format, format), 2
		to := catalog.ID{Database: "sales", Name: format + "_renamed"}
		l.Must(l.process(func(c faults.Call) error {
			if !c.Writes || !c.After {
				return nil
			}
			if format == table.Iceberg {
				_, err := trino.Query(fmt.Sprintf("INSERT INTO iceberg.%s VALUES (9, '9')", l.ID))
				if err == nil {
					rows++
				}
			}
			for _, id := range []catalog.ID{l.ID, to} {
				got, err := trino.Query(fmt.Sprintf(query, connector, id))
				if err == nil && fmt.Sprint(got) != fmt.Sprintf("[[%d 1]]", rows) {
					t.Errorf("after %s of %s, %s gives %v, and has %d rows", c.Name, c.Object, id, got, rows)
				}
			}
			return nil
		}).Rename(ctx, l.ID, l.named(to)))
		got := fmt.Sprint(trino.SQL(t, fmt.Sprintf(query, connector, to)))
		if got != fmt.Sprintf("[[%d 1]]", rows) || format == table.Iceberg && rows == 2 {
			t.Errorf("%s gives %s, and %d rows were written", to, got, rows)
		}
	}

	l := open("relocated", table.Parquet)
	originals := l.Files(l.Location())
	l.Put("s3://lake/copy/dt=1/a.parquet", "id int", "[[1]]")
	l.Put("s3://lake/copy/dt=2/a.parquet", "id int", "[[2]]")
	l.spec.Location = "s3://lake/copy"
	l.Apply(l.spec)
	for _, file := range originals {
		l.Must(l.Store.Delete(ctx, file))
	}
	if got := fmt.Sprint(trino.SQL(t, fmt.Sprintf(query, "hive", l.ID))); got != "[[2 1]]" {
		t.Errorf("with the old files deleted, %s gives %s", l.ID, got)
	}
}
