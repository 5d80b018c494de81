package hive_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/table"
	"terraform.local/sneeze/internal/testkit/lakekit"
)

// projecting declares a table whose key y is projected. The template is under the lake's root, and may be empty.
func projecting(l *lakekit.Lake, columns, template string, settings ...string) table.Spec {
	s := l.Spec(columns, "y string")
	s.Parameters = map[string]*string{"projection.enabled": new("true")}
	if template != "" {
		s.Parameters["storage.location.template"] = new(l.Root + "/" + template)
	}
	for i := 0; i < len(settings); i += 2 {
		s.Parameters["projection.y."+settings[i]] = new(settings[i+1])
	}
	return s
}

func truncating(s table.Spec) table.Spec {
	s.Truncate = evolution.Trigger{Value: "once", Changed: true}
	return s
}

func wantStored(l *lakekit.Lake, url, columns string) {
	l.T.Helper()
	if fields, _ := l.Decode(url); !fields.Equal(l.Fields(columns)) {
		l.T.Fatalf("%s holds %s, want %s", url, fields, columns)
	}
}

func TestFoldersOutsideAProjectionsRangeAreLeftAlone(t *testing.T) {
	for template, prefix := range map[string]string{"orders/${y}": "/", "orders/y=${y}/": "/y=", "": "/y="} {
		l := lakekit.New(t)
		file := func(year string) string { return l.Location() + prefix + year + "/a.parquet" }
		spec := func(columns string) table.Spec {
			return projecting(l, columns, template, "type", "integer", "range", "2020,2030")
		}
		for _, year := range []string{"2019", "02024", "2024"} {
			l.Put(file(year), "n int", "[[1]]")
		}
		outside := append(find(l, file("02024")), find(l, file("2019"))...)
		l.Apply(spec("n int"))
		l.Apply(spec("n string"))
		wantStored(l, file("2024"), "n string")
		l.Apply(truncating(spec("n string")))
		if left := l.Files(l.Location()); !slices.Equal(left, outside) {
			t.Errorf("with the template %q, a retype and a truncate left %v, want %v", template, left, outside)
		}
	}
}

func TestTablesWithOneTemplateShareOnlyWhatBothRangesHold(t *testing.T) {
	hot := lakekit.New(t)
	cold := *hot
	cold.ID.Name = "cold"
	spec := func(l *lakekit.Lake, years string) table.Spec {
		return projecting(l, "n int", "events/${y}", "type", "integer", "range", years)
	}
	hot.Put(hot.Root+"/events/2019/a.parquet", "n int", "[[2019]]")
	hot.Put(hot.Root+"/events/2024/a.parquet", "n int", "[[2024]]")
	hot.Apply(spec(hot, "2020,2030"))
	cold.Apply(spec(&cold, "2010,2024"))
	wantRefused(hot, truncating(spec(hot, "2020,2030")), evolution.SharedFiles, "sales.cold")
	cold.Apply(spec(&cold, "2010,2019"))
	hot.Apply(truncating(spec(hot, "2020,2030")))
	cold.WantRows("[2019]")
}

func TestARangeThatMovesWithTheDate(t *testing.T) {
	l, today := lakekit.New(t), time.Date(2024, time.June, 10, 12, 0, 0, 0, time.UTC)
	file := func(day string) string { return l.Location() + "/2024-06-" + day + "/a.parquet" }
	spec := func(columns string) table.Spec {
		s := projecting(l, columns, "orders/${y}", "type", "date", "format", "yyyy-MM-dd", "range", "NOW-3DAYS,NOW")
		s.Policy.AutoShrink = true
		return s
	}
	apply := func(s table.Spec) {
		p := l.Process(nil)
		p.Now = func() time.Time { return today }
		_, err := p.Apply(t.Context(), s)
		l.Must(err)
	}
	for _, day := range []string{"06", "07", "20"} {
		l.Put(file(day), "n int, x int", "[[1, 2]]")
	}
	apply(spec("n int, x int"))
	apply(spec("n string"))
	wantStored(l, file("06"), "n int, x int")
	wantStored(l, file("07"), "n string")
	wantStored(l, file("20"), "n string") // It comes into range by itself.

	today = today.AddDate(0, 0, 1) // A file of the backup leaves the range, and does not stop the restore.
	apply(restoring(spec("n string, x int"), lastBackup(l)))
	wantStored(l, file("07"), "n string")
	wantStored(l, file("20"), "n string, x int")
}

func TestANewRangeNamesTheFilesThatLeaveAndAdmitsNoneThatIsMisread(t *testing.T) {
	l := lakekit.New(t)
	ranged := func(columns, bounds string) table.Spec {
		return projecting(l, columns, "", "type", "integer", "range", bounds)
	}
	for _, y := range []string{"1", "2", "5"} {
		l.Put(l.Location()+"/y="+y+"/a.parquet", "n int", "[[1]]")
	}
	l.Apply(ranged("n int", "1,2"))
	l.Apply(ranged("n string", "1,2"))
	_, estimate, err := l.Process(nil).Plan(t.Context(), ranged("n string", "1,1"))
	l.Must(err)
	if want := []string{l.Location() + "/y=2/a.parquet"}; !slices.Equal(estimate.LeftBehind, want) {
		t.Errorf("the plan leaves %q behind, want %q", estimate.LeftBehind, want)
	}
	_, _, err = l.Process(nil).Plan(t.Context(), ranged("n string", "1,9"))
	if err == nil || !strings.Contains(err.Error(), "/y=5/a.parquet") {
		t.Fatalf("got %v, want a refusal that names the unconverted file", err)
	}
	l.Put(l.Location()+"/y=5/a.parquet", "n string", `[["1"]]`)
	l.Apply(ranged("n string", "1,9"))
}
