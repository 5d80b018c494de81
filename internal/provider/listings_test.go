package provider_test

import "testing"

// An apply lists for the refresh, for the plan that Terraform repeats in a new process, after staging, and after
// publishing. A filled column enters the catalog after that, and one more listing finds the files written without it.
func TestAnApplyThatAddsAColumnListsTheTableFewTimes(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		settings      string
		columns, rows string
		listings      int
	}{
		"no rewrite": {evolve(`backfill = "never"`), "id bigint", "[[1]]", 3},
		"null":       {evolve(), "id bigint, rank int", "[[1, null]]", 4},
		"fill":       {evolve() + "\nfill { columns = { rank = \"7\" } }", "id bigint, rank int", "[[1, 7]]", 5},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := glueLake(t).workspace()
			w.put("orders/dt=1/a.parquet", "id bigint", "[[1]]")
			w.apply(orders("id bigint", byDay, evolve()))
			w.s3.ResetCalls()
			w.apply(orders("id bigint; rank int", byDay, c.settings))
			listings := 0
			for _, call := range w.s3.Calls() {
				if call.Operation == "ListObjectsV2" && call.Key == "orders/" {
					listings++
				}
			}
			equal(t, "listings of the table", listings, c.listings)
			w.wantColumns("id bigint; rank int")
			w.wantFile("orders/dt=1/a.parquet", c.columns, c.rows)
			w.plan(0)
		})
	}
}
