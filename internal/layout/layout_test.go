package layout_test

import (
	"slices"
	"testing"

	"terraform.local/sneeze/internal/layout"
	"terraform.local/sneeze/internal/store"
)

func TestData(t *testing.T) {
	for key, want := range map[string]bool{
		"orders/a.parquet": true, "orders/000000_0": true, "orders/dt=1/sub/a": true, "orders/_day=1/a": true, "orders/dt=_x/a_b": true,
		"orders/dt=__HIVE_DEFAULT_PARTITION__/a": true,
		"orders_v2/a.parquet":                    false, "orders/_SUCCESS": false, "orders/dt=1/.a.parquet.crc": false,
		"orders/dt=1_$folder$": false, "orders/_temporary/0/dt=1/a": false, "orders/.hive-staging=1/a": false, "orders/dt=1/_a=b": false,
	} {
		if got := layout.Data("s3://lake/orders", store.Object{URL: "s3://lake/" + key, Size: 1}); got != want {
			t.Errorf("%s is data: %t", key, got)
		}
	}
	if layout.Data("s3://lake/orders", store.Object{URL: "s3://lake/orders/empty.parquet"}) {
		t.Error("an empty file is data")
	}
	if !layout.Data("s3://lake/_raw/.orders", store.Object{URL: "s3://lake/_raw/.orders/a", Size: 1}) {
		t.Error("the folder's own name hid a file")
	}
}

func TestPairs(t *testing.T) {
	for relative, want := range map[string][]layout.Pair{
		"a.parquet":             nil,
		"dt=1":                  nil,
		"raw/dt=1/a":            nil,
		"=1/a":                  nil,
		"y=2024/m=01/sub/d=1/a": {{"y", "2024"}, {"m", "01"}},
		"at=10%3A30%2F1/a":      {{"at", "10:30/1"}},
		"city=São Paulo+1/a":    {{"city", "São Paulo+1"}},
		"city=S%C3%A3o/a":       {{"city", "São"}},
		"rate=100%/a":           {{"rate", "100%"}},
		"order%20day=a=b/a":     {{"order day", "a=b"}},
	} {
		if got := layout.Pairs(relative); !slices.Equal(got, want) {
			t.Errorf("%s: got %v, want %v", relative, got, want)
		}
	}
}

func TestOwner(t *testing.T) {
	for relative, want := range map[string]string{
		"_delta_log/00000000000000000000.json": "delta",
		".hoodie/hoodie.properties":            "hudi",
		"metadata/00001-a.metadata.json":       "iceberg",
		"metadata/v1.gz.metadata.json":         "iceberg",
		"metadata/v1.metadata.json.gz":         "iceberg",
		"_spark_metadata/0":                    "spark streaming",
		"metadata/a.parquet":                   "",
		"_delta_log":                           "",
	} {
		if got, ok := layout.Owner(relative); got != want || ok != (want != "") {
			t.Errorf("%s: got %q, want %q", relative, got, want)
		}
	}
}
