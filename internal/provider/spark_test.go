package provider_test

import (
	"runtime"
	"testing"
)

func TestMistakesInTheSparkBlockAreNamedAndChangeNothing(t *testing.T) {
	t.Parallel()
	w := glueLake(t).workspace()
	w.put("orders/a", "id int", "[[1]]")
	w.apply(orders("id int", evolve()))
	base, widen := w.settings, orders("id bigint", evolve())
	for block, want := range map[string]string{
		"": "set either glue_job or submit_command",
		"glue_job = \"a\"\nsubmit_command = [\"b\"]":      "set either glue_job or submit_command",
		"glue_job = \"a\"\nworker_path = \"./no-worker\"": "there is no file at",
	} {
		w.settings = base + "\nspark {\nabove_bytes = 0\n" + block + "\n}"
		w.unwritten(func() { w.write(widen).plan(1).says(want) })
	}
	if runtime.GOOS != "linux" || runtime.GOARCH != "amd64" { // Only there is this program one for Glue.
		return
	}
	w.settings = base + "\nspark {\nabove_bytes = 0\nglue_job = \"absent\"\n}"
	w.write(widen).plan(2).says(`The rewrite runs on Spark, as the Glue job "absent"`, "Apply stops before it writes")
	w.unwritten(func() { w.run(1, "apply saved").says("create it, or check spark.glue_job") })
	w.wantFile("orders/a", "id int", "[[1]]")

	w.settings = base
	w.apply(widen)
	w.wantFile("orders/a", "id bigint", "[[1]]")
}
