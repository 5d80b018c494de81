package provider_test

import "testing"

func TestALocationThatLacksFilesIsDestructive(t *testing.T) {
	t.Parallel()
	w := localLake(t).workspace()
	for _, name := range []string{"orders/a", "orders/b", "copy/a"} {
		w.put(name, "id int", "[[1]]")
	}
	w.apply(orders("id int"))
	w.write(located(orders("id int"), `"ROOT/copy"`)).wantChanges("update location").says("rows leave the table")
	w.applySaved()
	equal(t, "destructive", w.state()[address]["destructive"], any(true))
	w.apply(orders("id int"))
	equal(t, "destructive, where no file is lacking", w.state()[address]["destructive"], any(false))
}
