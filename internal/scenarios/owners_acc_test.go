package scenarios

import (
	"encoding/json"
	"testing"

	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/table"
	"terraform.local/sneeze/internal/testkit/readers"
)

func TestAccOtherTablesStillReadTheirRows(t *testing.T) {
	t.Parallel()
	py, l := readers.Python(t), onDisk(t)
	l.Put(l.url("dt=1/a.parquet"), withMail, `[[2, "bo"]]`)
	l.PutBytes(l.url("r-Manifest.json"), []byte("{}"))
	archive := l.named("archive").withOneFile(at(l.url("archive")))
	events, oneDay := l.named("orders/events"), l.named("one_day")
	folder := events.withLog(table.Delta)
	l.applyAny(l.spec(withMail, "dt string"))
	oneDay.Apply(oneDay.spec(withMail, "", at(folder)))
	twin := l.named("twin")
	twin.Apply(twin.spec(withMail, "", at(l.url("archive"))))

	oneDay.refuseAny(oneDay.spec(withMail+", rank int", "", at(folder), fill("rank", "1")), evolution.SharedFiles)
	archive.refuseAny(archive.spec("id int", "", at(l.url("archive")), drop("mail")), evolution.SharedFiles)
	l.applyAny(l.spec("id int, rank int", "dt string", drop("mail"), fill("rank", "7")))
	own := readers.Query{Columns: []string{"id", "rank"}, Filter: readers.Where("rank", "=", "int", "7")}
	wantRows(t, "the table", py.Read(t, "duckdb", l.url("dt=1"), own), `[[2, 7]]`)
	l.applyAny(l.spec("id int, rank int", "dt string", truncate))

	for _, engine := range readers.Engines {
		for _, q := range []readers.Query{{}, {Filter: readers.Where("mail", "=", "string", "ada")}} {
			wantRows(t, "the archive in "+engine, py.Read(t, engine, l.url("archive"), q), `[[1, "ada"]]`)
		}
	}
	var rows [][]any
	l.Must(json.Unmarshal([]byte(py.Run(t, readLogged, table.Delta, events.Location())), &rows))
	wantRows(t, "the Delta table", rows, `[[1, "ada", "1"]]`)
}
