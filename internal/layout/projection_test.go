package layout_test

import (
	"strings"
	"testing"
	"time"

	"terraform.local/sneeze/internal/layout"
	"terraform.local/sneeze/internal/store"
)

func TestAProjectionReadsTheFoldersInItsRange(t *testing.T) {
	now := func() time.Time { return time.Date(2024, time.March, 31, 12, 30, 0, 0, time.UTC) }
	for _, c := range []struct{ template, settings, reads, skips string }{
		{"${k}", "k.type=integer; k.range=2020, 2030", "2020 2024 2030 2024/below", "2019 2031 02024 -2024 x"},
		{"${k}", "k.type=INTEGER; k.range=-5,20; k.interval=5; k.digits=3", "-05 000 020", "0 20 0020 001 025"},
		{"${k}", "k.type=integer", "1 007", "x"},
		{"${k}${j}", "k.type=integer; k.range=1,9; j.type=integer; j.range=10,31", "111 931", "11 932"},
		{"${k}/${j}", "k.type=injected; j.type=integer; j.range=0,23; j.digits=2", "a/00 b/23", "a/0 a/24"},
		{"${k}", "k.type=date; k.format=yyyy-MM-dd; k.range=2024-01-01,2024-02-29", "2024-01-01 2024-02-29",
			"2023-12-31 2024-03-01 2024-1-5 2024-01-32"},
		{"${k}", "k.type=date; k.format=yyyy/MM/dd/HH; k.range=2024/01/01/05,NOW", "2024/01/01/05 2031/01/01/00", "2024/01/01/04"},
		{"${k}", "k.type=date; k.format=yyyyMMdd; k.range=NOW - 1 MONTH,NOW+1DAYS", "20240229 20250101", "20240228"},
		{"${k}", "k.type=date; k.format='y1='yyyy/MMM; k.range=now-2days,NOW", "y1=2024/Mar", "y1=2024/Feb"},
		{"${k}", "k.type=date; k.format=yyMMdd; k.range=200101,991231", "240101 991231", "191231"},
		{"${k}", "k.type=integer; k.range=9,1", "5 12", "x"},                           // A range that runs backwards excludes nothing.
		{"${k}", "k.type=date; k.format=yyyy-ww; k.range=2024-10,NOW", "2020-01", "x"}, // Weeks are not compared.
	} {
		parameters := map[string]string{}
		for setting := range strings.SplitSeq(c.settings, "; ") {
			key, value, _ := strings.Cut(setting, "=")
			parameters["projection."+key] = value
		}
		p, err := layout.NewProjection("s3://lake/"+c.template, nil, func(key string) string { return parameters[key] }, now)
		if err != nil {
			t.Fatal(err)
		}
		for want, folders := range map[bool]string{true: c.reads, false: c.skips} {
			for folder := range strings.FieldsSeq(folders) {
				if got := p.Reads(store.Object{URL: "s3://lake/" + folder + "/a.parquet", Size: 1}); got != want {
					t.Errorf("with %s, %s is read: %t", c.settings, folder, got)
				}
			}
		}
	}
}
