package iceberg

import (
	"fmt"
	"testing"

	"terraform.local/sneeze/internal/evolution"
)

func TestBoundsOfNewColumns(t *testing.T) {
	const long = "ééééééééééééééé"
	for _, tc := range []struct{ to, rows, lower, upper string }{
		{"int", `[["-2"],["258"],[null]]`, "\xfe\xff\xff\xff", "\x02\x01\x00\x00"},
		{"decimal(9,2)", `[["-1.28"],["1.28"],[null]]`, "\x80", "\x00\x80"},
		{"decimal(18,2)", `[["-1.29"],["0"],[null]]`, "\xff\x7f", "\x00"},
		{"decimal(38,0)", `[["-1"],["65536"],[null]]`, "\xff", "\x01\x00\x00"},
		{"date", `[["1969-12-31"],["1970-01-02"],[null]]`, "\xff\xff\xff\xff", "\x01\x00\x00\x00"},
		{"timestamp", `[["1970-01-01 00:00:00"],["1970-01-01 00:00:00.000256"],[null]]`, "\x00\x00\x00\x00\x00\x00\x00\x00", "\x00\x01\x00\x00\x00\x00\x00\x00"},
		{"boolean", `[["false"],["true"],[null]]`, "\x00", "\x01"},
		{"double", `[["NaN"],["1"],[null]]`, "", ""},
		{"string", `[["` + long + `abc"],["` + long + `\ud7ffz"],[null]]`, long + "a", long[2:] + "ê"},
	} {
		from := "n string"
		if tc.to == "string" {
			from = "n binary"
		}
		w := newWorld(t, from, tc.rows)
		w.become("n " + tc.to)
		f, id := w.contents().data()[0].DataFile(), w.metadata().schema.Fields[0].ID
		got := fmt.Sprintf("%q %q %d %d", f.LowerBoundValues()[id], f.UpperBoundValues()[id], f.ValueCounts()[id], f.NullValueCounts()[id])
		if want := fmt.Sprintf("%q %q 3 1", tc.lower, tc.upper); got != want {
			t.Errorf("%s has the metrics %s, want %s", tc.to, got, want)
		}
	}
}

func TestARefreshOpensNoFileThatItsManifestVouchesFor(t *testing.T) {
	w := newWorld(t, "n int", `[[1]]`)
	w.spec.Fill, w.spec.Policy.Backfill = fill("p", "1"), evolution.Always
	w.become("n string, p int")
	var opened []string
	must(w.tables(w.noting(&opened, ".parquet")).Read(t.Context(), w.spec, nil))
	if len(opened) > 0 {
		t.Errorf("opened %q", opened)
	}
}
