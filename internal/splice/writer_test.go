package splice

import (
	"bytes"
	"encoding/binary"
	"testing"

	"github.com/apache/arrow-go/v18/parquet/file"

	"terraform.local/sneeze/internal/splice/thrift"
	"terraform.local/sneeze/internal/testkit/parquetkit"
)

func TestTheNewFooterIsTrueWhateverTheOldOneSaid(t *testing.T) {
	bound := func(n uint32) thrift.Value { return thrift.NewBinary(string(binary.LittleEndian.AppendUint32(nil, n))) }
	statistics := func(nulls int64, low, high thrift.Value) func(*thrift.Struct) {
		return inMeta(metaStatistics, thrift.Fields{statsNulls: thrift.NewI64(nulls), statsMin: low, statsMax: high}.Encode())
	}
	inFile := func(id int16, v thrift.Value) func(*thrift.Struct) { return func(f *thrift.Struct) { f.Set(id, v) } }
	type kept struct{ bounds, nulls, textBounds bool }
	all := kept{true, true, true}
	for name, c := range map[string]struct {
		edit func(*thrift.Struct)
		want kept
	}{
		"no rows":                 {inFile(fileRows, thrift.NewI64(0)), all},
		"too few rows":            {inFile(fileRows, thrift.NewI64(2)), all},
		"too many rows":           {inFile(fileRows, thrift.NewI64(900)), all},
		"a row group's size":      {inGroup(groupSize, thrift.NewI64(1)), all},
		"a row group's offset":    {inGroup(groupOffset, thrift.NewI64(77)), all},
		"bounds the wrong way":    {statistics(0, bound(300), bound(1)), kept{nulls: true, textBounds: true}},
		"a bound of another type": {statistics(0, bound(1), thrift.NewBinary("300")), kept{nulls: true, textBounds: true}},
		"more nulls than values":  {statistics(4, bound(1), bound(300)), kept{bounds: true, textBounds: true}},
		"only nulls, and bounds":  {statistics(3, bound(1), bound(300)), kept{textBounds: true}},
		"parquet-mr 1.6":          {inFile(fileCreatedBy, thrift.NewBinary("parquet-mr version 1.6.0")), kept{bounds: true, nulls: true}},
	} {
		t.Run(name, func(t *testing.T) {
			data := editFooter(t, small(), c.edit)
			written, _ := apply(t, data, withAdded(keepAll(open(t, data).Fields)))
			r := must(file.NewParquetReader(bytes.NewReader(written)))
			group := r.MetaData().RowGroup(0)
			var size int64
			for i := range group.NumColumns() {
				size += must(group.ColumnChunk(i)).TotalUncompressedSize()
			}
			if r.NumRows() != 3 || group.TotalByteSize() != size || group.FileOffset() != int64(len(magic)) {
				t.Errorf("%d rows, in a row group of %d bytes at %d", r.NumRows(), group.TotalByteSize(), group.FileOffset())
			}
			chunks := r.MetaData().RowGroups[0].Columns
			number, text := chunks[0].MetaData.Statistics, chunks[1].MetaData.Statistics
			if got := (kept{number.IsSetMinValue(), number.IsSetNullCount(), text.IsSetMinValue()}); got != c.want {
				t.Errorf("the footer keeps %+v, want %+v", got, c.want)
			}
		})
	}
}

func TestDecimalBoundsOfOldArrowWritersAreNotBelieved(t *testing.T) {
	data := must(parquetkit.Encode("d decimal(28,2)", `[["-1.00"], ["2.00"]]`))
	for createdBy, believed := range map[string]bool{"parquet-cpp version 1.5.1-SNAPSHOT": false, "parquet-cpp-arrow version 4.0.0": true} {
		old := editFooter(t, data, func(f *thrift.Struct) { f.Set(fileCreatedBy, thrift.NewBinary(createdBy)) })
		if got := open(t, old).Statistics()[0].Min != nil; got != believed {
			t.Errorf("the bounds of %s are believed: %t", createdBy, got)
		}
	}
}
