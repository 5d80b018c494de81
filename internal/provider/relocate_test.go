package provider_test

import (
	"testing"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/table"
)

func (l *lake) wantPartitionsAt(folders ...string) {
	l.t.Helper()
	var got []string
	for _, p := range l.partitions() {
		got = append(got, p.Storage.Location[len(l.root)+1:])
	}
	equal(l.t, "the partitions' folders", got, folders)
}

func TestPartitionsFollowALocationThatHasTheirFiles(t *testing.T) {
	onBoth(t, func(t *testing.T, l *lake) {
		w := l.workspace()
		for _, name := range []string{"dt=1/a", "dt=2/a", "dt=2/b"} {
			w.put("orders/"+name, "id int", "[[1]]")
		}
		w.apply(orders("id int", byDay))
		w.put("copy/dt=1/a", "id int", "[[1]]")
		w.put("copy/dt=2/a", "id int", "[[1]]")
		w.write(located(orders("id bigint", byDay, evolve()), `"ROOT/copy"`))
		w.wantChanges("widen id: int -> bigint", "update location").says("still read from there: ROOT/orders/dt=2.", "which has their files: 1")
		w.applySaved()
		w.wantPartitionsAt("copy/dt=1", "orders/dt=2")
		w.wantFile("copy/dt=1/a", "id bigint", "[[1]]")
		w.wantFile("orders/dt=2/b", "id bigint", "[[1]]")
		w.wantFile("orders/dt=1/a", "id int", "[[1]]")
	})
}

func TestAProjectionFollowsTheLocation(t *testing.T) {
	t.Parallel()
	const template = "storage.location.template"
	w := localLake(t).workspace()
	w.apply(orders("id int", byDay))
	w.edit(func(e *catalog.Table) {
		e.Parameters["projection.enabled"], e.Parameters["projection.dt.type"] = "true", "injected"
		e.Parameters[template] = w.root + "/orders/${dt}/"
	})
	w.put("orders/1/a", "id int", "[[1]]")
	w.write(located(orders("id int", byDay), `"ROOT/copy"`)).plan(2).says("stay where they are", "ROOT/orders/${dt}/")
	w.put("copy/1/a", "id int", "[[1]]")
	w.plan(2).omits("stay where they are")
	w.applySaved()
	equal(t, "the template", w.entry().Parameters[template], w.root+"/copy/${dt}/")
}

func TestHudisPartitionsFollowTheLocation(t *testing.T) {
	t.Parallel()
	w := glueLake(t).workspace()
	config := w.used(table.Hudi)
	w.addPartition("2")
	w.putHudi("copy")
	for _, name := range []string{"orders/dt=1/a", "orders/dt=2/a", "copy/dt=1/a"} {
		w.put(name, "id bigint", "[[1]]")
	}
	w.write(located(config, `"ROOT/copy"`)).wantChanges("update location").says("still read from there: ROOT/orders/dt=2.")
	w.applySaved()
	w.wantPartitionsAt("copy/dt=1", "orders/dt=2")
	equal(t, "Spark's path", w.partitions()[0].Storage.Serde.Parameters["path"], w.root+"/copy")
}
