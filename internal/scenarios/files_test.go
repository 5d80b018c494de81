package scenarios

import (
	"testing"

	"github.com/apache/arrow-go/v18/arrow"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/testkit/parquetkit"
)

func TestMarkersAndNeighboursAreLeftAlone(t *testing.T) {
	everywhere(t, func(t *testing.T, l lake) {
		l.Put(l.url("dt=1/000000_0"), "n int, x int", `[[1, 0]]`)
		l.Put(l.url("dt=1/no rows.parquet"), "n int, x int", `[]`)
		others := []string{l.url("_SUCCESS"), l.url("dt=1_$folder$"), l.url("dt=1/empty.parquet"), l.url("dt=2/empty.parquet")}
		for _, url := range others {
			l.PutBytes(url, nil)
		}
		for _, url := range []string{l.url("dt=1/._SUCCESS.crc"), l.url("_temporary/0/dt=1/a.parquet"), l.Root + "/orders_v2/a.parquet", l.Root + "/orders.csv"} {
			l.PutBytes(url, []byte("not Parquet"))
			others = append(others, url)
		}
		l.PutBytes(l.url("dt=1/.000000_0.crc"), []byte("of the old bytes"))
		defer l.keeps(others...)()
		l.Apply(l.spec("n int, x int", "dt string"))
		l.change(l.spec("n string", "dt string", drop("x")), "widen n: int -> string", "drop x: int")
		l.wantPartitions("1")
		l.want(`[["1"]]`)
		if fields, _ := l.Decode(l.url("dt=1/no rows.parquet")); !fields.Equal(l.Fields("n string")) {
			t.Errorf("the file with no rows has %s", fields)
		}
		if _, stale := l.contents(l.Location())[l.url("dt=1/.000000_0.crc")]; stale {
			t.Error("the old checksum is left, and Hadoop would refuse the new file")
		}
	})
}

func TestAFileThatIsNotParquetIsNamed(t *testing.T) {
	t.Parallel()
	whole := must(parquetkit.Encode("n int", `[[1]]`))
	for name, content := range map[string][]byte{"stray.csv": []byte("n\n1\n"), "cut off.parquet": whole[:len(whole)-9], "headless.parquet": whole[len(whole)-30:]} {
		t.Run(name, func(t *testing.T) {
			everywhere(t, func(t *testing.T, l lake) {
				l.PutBytes(l.url("a.parquet"), whole)
				l.Apply(l.spec("n int", ""))
				l.PutBytes(l.url(name), content)
				for _, mode := range []string{evolution.RepairDrift, evolution.WarnDrift, evolution.IgnoreDrift} {
					l.refuse(l.spec("n bigint", "", onDrift(mode)), evolution.UnreadableFile, name)
				}
				l.refuse(l.named("new").spec("n bigint", "", at(l.Location())), evolution.UnreadableFile, name)
				wantSaid(t, l.change(l.spec("n int", "", onDrift(evolution.WarnDrift), describe("Orders")), "update description"), name)
			})
		})
	}
}

func TestAwkwardPaths(t *testing.T) {
	everywhere(t, func(t *testing.T, l lake) {
		l = l.named("my örders 100%")
		for _, value := range []string{"São Paulo", "10%3A30%2F1", "100%", "a+b&c#d", "__HIVE_DEFAULT_PARTITION__"} {
			l.Put(l.url("k="+value+"/part 1 (é)%20.parquet"), "n int, x int", `[[1, 0]]`)
		}
		l.Apply(l.spec("n int, x int", "k string"))
		l.change(l.spec("n string", "k string", drop("x"), backupTable("before")), "widen n: int -> string", "drop x: int")
		l.wantPartitions("100%", "10:30/1", "São Paulo", "__HIVE_DEFAULT_PARTITION__", "a+b&c#d")
		l.want(`[["1"], ["1"], ["1"], ["1"], ["1"]]`)
		l.named("before").want(`[[1, 0], [1, 0], [1, 0], [1, 0], [1, 0]]`)
	})
}

func TestALocationKeepsItsSpelling(t *testing.T) {
	t.Parallel()
	for _, spelling := range []string{"s3://lake/orders/", "s3a://lake/orders", "s3n://lake/orders/"} {
		l := inMemory(t)
		l.Put(l.url("a.parquet"), "n int", `[[1]]`)
		l.Apply(l.spec("n int", ""))
		l.edit(func(e *catalog.Table) { e.Storage.Location = spelling })
		l.change(l.spec("n string", ""), "widen n: int -> string")
		if l.want(`[["1"]]`); l.Entry().Storage.Location != spelling {
			t.Errorf("%s has become %s", spelling, l.Entry().Storage.Location)
		}
	}
}

func TestAPartitionKeyThatIsAlsoInTheFile(t *testing.T) {
	everywhere(t, func(t *testing.T, l lake) {
		l.Put(l.url("dt=1/a.parquet"), "DT bigint, n int, x int", `[[1, 2, 3]]`)
		l.Apply(l.spec("n int, x int", "dt string"))
		if notes := l.change(l.spec("n int, x int", "dt string")); notes != "" {
			t.Errorf("the plan says: %s", notes)
		}
		l.change(l.spec("n string", "dt int", autoShrink), "widen n: int -> string", "drop x: int", "update dt: string -> int")
		if fields, _ := l.Decode(l.url("dt=1/a.parquet")); !fields.Equal(l.Fields("dt bigint, n string")) {
			t.Errorf("the file has %s", fields)
		}
	})
}

func TestFilesThatConformInAnyStorage(t *testing.T) {
	everywhere(t, func(t *testing.T, l lake) {
		const columns = "userid int, at timestamp, name varchar(9)"
		l.Put(l.url("a.parquet"), "name string, AT timestamp, UserId int", `[["a", "2024-01-02 03:04:05", 1]]`, parquetkit.TimestampUnit(arrow.Millisecond))
		l.Put(l.url("b.parquet"), "UserId int, AT timestamp, name binary", `[[2, "2024-01-02 03:04:05.000000001", "b"]]`,
			parquetkit.TimestampUnit(arrow.Nanosecond), parquetkit.Required("UserId", "name"))
		untouched := l.keeps(l.Location())
		l.Apply(l.spec(columns, ""))
		untouched()
		l.Apply(l.spec("userid int, at string, name varchar(1)", ""))
		l.want(`[[1, "2024-01-02 03:04:05", "a"], [2, "2024-01-02 03:04:05.000000001", "b"]]`)
	})
}

func TestUnsignedIntegers(t *testing.T) {
	everywhere(t, func(t *testing.T, l lake) {
		l.Put(l.url("a.parquet"), "a uint8, b uint32, c uint64", `[[255, 4294967295, 18446744073709551615]]`)
		l.Apply(l.spec("a smallint, b bigint, c decimal(20,0)", ""))
		l.want(`[[255, 4294967295, "18446744073709551615"]]`)
		l.Put(l.url("late.parquet"), "b uint64", `[[9223372036854775808]]`)
		l.refuse(l.spec("a smallint, b bigint, c decimal(20,0)", ""), evolution.ValueDoesNotFit, "late.parquet")
	})
}
