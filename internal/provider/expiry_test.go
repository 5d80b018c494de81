package provider_test

import (
	"fmt"
	"testing"
	"time"
)

func TestABackupExpires(t *testing.T) {
	t.Parallel()
	w := glueLake(t).workspace()
	w.put("orders/dt=1/a", "id int, note string", `[[1, "one"]]`)
	keeping := func(retention string) string {
		block := fmt.Sprintf("backup {\nlocation = \"ROOT/backups\"\ntable = \"before\"\nexpire_after = %q\n}", retention)
		return orders("id int", byDay, block, evolve("auto_shrink = true"))
	}
	w.apply(orders("id int; note string", byDay))
	w.apply(keeping("30d") + `data "sneeze_table" "found" {
		database            = "sales"
		name                = "orders"
		backup_location     = "ROOT/backups"
		backup_expire_after = "30 days"
		depends_on          = [sneeze_table.orders]
	}`)
	backups, _ := w.state()["sneeze_table.found"]["backups"].([]any)
	listed, _ := backups[0].(map[string]any)
	when := func(key string) time.Time { return must(time.Parse(time.RFC3339, fmt.Sprint(listed[key])))(t) }
	equal(t, "the backup's life", when("expires_at").Sub(when("taken_at")), 30*24*time.Hour)

	w.write(keeping("6m")).plan(1).says("minutes or months")
	time.Sleep(time.Until(when("taken_at").Add(2 * time.Second)))
	w.write(keeping("1s")).wantChanges(fmt.Sprint("expire ", listed["id"])).
		says("values can be lost (expire)", "Deletes 1 backup, with 1 file", "leaves the catalog: sales.before", "versioned bucket").
		omits("First backs up", "Only the catalog changes")
	w.applySaved().omits("Backed up")
	equal(t, "destructive", w.state()[address]["destructive"], any(true))
	equal(t, "the files in backups", len(w.list("backups")), 0)
}
