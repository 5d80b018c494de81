package examples_test

import (
	"testing"

	"terraform.local/sneeze/internal/testkit/readers"
)

func TestAccDeclaredRows(t *testing.T) {
	t.Parallel()
	const page = "examples/declared-rows/README.md"
	s, py := newShell(t).with("examples/declared-rows"), readers.Python(t)
	s.follow(page, "Load the rows")
	s.wantEmptyPlan()
	s.follow(page, "Change them")
	query := readers.Query{OrderBy: []string{"code"}, Filter: readers.Where("joined", "!=", "date", "1945-11-27")}
	for _, engine := range readers.Engines {
		equal(t, engine+"'s rows", py.Read(t, engine, s.path("lake/countries"), query),
			[][]any{{"CH", "Switzerland", "2002-09-10"}, {"TR", "Türkiye", "1945-10-24"}})
	}
	equal(t, "the number of backups", len(s.glob("lake/backups/reference.countries/*/files")), 1)
	s.run(0, "terraform plan -detailed-exitcode -var file=countries-next.csv")
}
