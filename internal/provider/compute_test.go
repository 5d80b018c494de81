package provider_test

import "testing"

func TestComputeFromPlanToEmptyPlan(t *testing.T) {
	t.Parallel()
	const (
		columns = "created timestamp; email string; domain string"
		created = "compute {\npath = \"created\"\nusing = \"from_unixtime(created)\"\n}"
	)
	domain := func(using string) string { return "compute {\npath = \"domain\"\nusing = \"" + using + "\"\n}" }
	w := localLake(t).workspace()
	w.put("orders/a", "created bigint, email string", `[[86400, "Ada@Example.com"]]`)
	w.apply(orders("created bigint; email string"))
	w.write(orders(columns, backup, created, domain("soundex(email)"))).run(1, "validate").says("invalid_expression", "soundex")
	w.write(orders(columns, backup, created, domain("CAST(CAST(email AS integer) AS varchar)"))).plan(1).
		says("compute_failed", "rows that fail: 1").omits("Ada@")
	w.write(orders(columns, backup, created, domain("lower(split_part(email, '@', 2))"))).
		wantChanges("compute created: bigint -> timestamp", "compute domain: string").
		says("Can lose values: compute created: bigint -> timestamp (its values are replaced", "Loses nothing: compute domain: string")
	w.applySaved()
	w.wantFile("orders/a", "created timestamp, email string, domain string", `[["1970-01-02 00:00:00", "Ada@Example.com", "example.com"]]`)
	w.plan(0).omits("does nothing")
}
