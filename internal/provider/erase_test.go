package provider_test

import (
	"fmt"
	"testing"
)

func TestEraseFromPlanToRecord(t *testing.T) {
	t.Parallel()
	w := localLake(t).workspace()
	w.put("orders/a", "id int, email string", `[[1, "ada@example.com"]]`)
	w.apply(orders("id int; email string"))
	erasing := orders("id int", backup, evolve(`drop = ["email"]`+"\n"+`erase = ["email"]`))
	w.write(erasing).plan(1).says("invalid_setting", "an apply of its own")
	w.apply(orders("id int", backup, evolve(`drop = ["email"]`)))

	w.write(erasing).wantChanges("erase email").
		says("values can be lost (erase email)", "takes no backup", "keep their other columns").omits("First backs up", "ada@")
	w.applySaved().says("found no erased column").omits("Backed up")
	equal(t, "destructive", w.state()[address]["destructive"], any(true))
	w.plan(0)

	w.put("orders/b", "id int, email string", `[[2, "bob@example.com"]]`)
	w.wantChanges("erase email").says("Rewrites 1 live file")
	w.applySaved()
	w.wantFile("orders/b", "id int", `[[2]]`)
	w.apply(erasing + `data "sneeze_table" "found" {
		database = "sales"
		name     = "orders"
	}`)
	records, _ := w.state()["sneeze_table.found"]["erasures"].([]any)
	equal(t, "the number of records", len(records), 2)
	last, _ := records[1].(map[string]any)
	equal(t, "the last record", fmt.Sprint(last["path"], last["objects_searched"], last["finished_at"] != nil), "email4 true")
}
