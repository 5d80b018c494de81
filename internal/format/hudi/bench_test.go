package hudi_test

import (
	"fmt"
	"testing"

	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/testkit/lakekit"
	"terraform.local/sneeze/internal/testkit/parquetkit"
)

// BenchmarkManyFiles gives figures for bench/README.md: the provider's part in a retype, from the plan to the end of the
// apply. The store is in memory, and the clock stops while Hudi's writer is played. Run it with -benchtime 1x.
func BenchmarkManyFiles(b *testing.B) {
	for _, files := range []int{10_000, 100_000} {
		b.Run(fmt.Sprint(files), func(b *testing.B) {
			b.StopTimer()
			l := manyFiles(b, files)
			l.writer().Midway = func() (bool, error) { b.StopTimer(); return false, nil }
			l.writer().Afterwards = func(string) { b.StartTimer() }
			b.StartTimer()
			_, err := l.process(nil).Apply(ctx, l.spec("id bigint, ts bigint, amount decimal(28,6), code string | dt string"))
			b.StopTimer()
			l.Must(err)
			amounts := l.live("amount")
			l.want("the rows, and the first", []any{len(amounts), amounts[0]}, []any{files, "1234567.891000"})
		})
	}
}

func manyFiles(b *testing.B, files int) lake {
	const filesAPartition = 5
	l := lake{Lake: lakekit.New(b)}
	l.hudi().Create("hoodie.table.recordkey.fields=id", "hoodie.table.precombine.field=ts", "hoodie.table.partition.fields=dt")
	instant := l.hudi().NextInstant()
	for dt := range files / filesAPartition {
		folder := store.Join(l.Location(), fmt.Sprint("dt=", dt))
		data, err := parquetkit.Encode(meta+storedOrders, fmt.Sprintf(`[["", "", "key", "dt=%d", "", 1, 5, "1234567.891", "7", "%[1]d"]]`, dt))
		l.Must(err)
		l.PutBytes(store.Join(folder, ".hoodie_partition_metadata"), []byte("partitionDepth=1"))
		for i := range filesAPartition {
			l.PutBytes(store.Join(folder, fmt.Sprintf("%d-%d_0-0-0_%s.parquet", dt, i, instant)), data)
		}
	}
	l.hudi().Commit(l.Fields(storedOrders))
	l.apply(l.spec(orders))
	return l.withWriter()
}
