package splice

import (
	"fmt"
	"slices"
	"strings"

	"terraform.local/sneeze/internal/schema"
	"terraform.local/sneeze/internal/splice/page"
	"terraform.local/sneeze/internal/splice/thrift"
)

// writer is the program that made a file, which tells what its footer may have wrong.
type writer struct {
	name    string
	version [3]int
}

func writerOf(footer thrift.Struct) writer {
	name, version, _ := strings.Cut(footer.Text(fileCreatedBy), " version ")
	w := writer{name: name}
	_, _ = fmt.Sscanf(version, "%d.%d.%d", &w.version[0], &w.version[1], &w.version[2]) // The earliest gave no version.
	return w
}

func (w writer) before(name string, version ...int) bool {
	return w.name == name && slices.Compare(w.version[:], version) < 0
}

// misorders reports whether the writer is known to store wrong bounds for a column.
func (w writer) misorders(c *page.Column) bool {
	if c.Physical != page.ByteArray && c.Physical != page.FixedByteArray {
		return false
	}
	reusedBuffers := w.before("parquet-mr", 1, 8, 0)                                  // PARQUET-251.
	comparedAsBytes := w.before("parquet-cpp", 4) || w.before("parquet-cpp-arrow", 4) // PARQUET-1655.
	return reusedBuffers || comparedAsBytes && c.Type.Kind == schema.Decimal
}

// correct takes out of a chunk's statistics whatever the footer itself shows to be false or unreliable. Readers scan a
// chunk that has none, and skip rows on false ones.
func (w writer) correct(stored thrift.Value, n *node, entries int64) (_ thrift.Value, corrected bool) {
	stats := stored.Struct()
	var wrong []int16
	nulls := stats.Int64(statsNulls, 0)
	bounded := stats.Text(statsMax) != "" || stats.Text(statsSignedMax) != ""
	if nulls < 0 || nulls > entries || nulls > 0 && n.def == 0 {
		wrong = append(wrong, statsNulls)
	}
	onlyNullsYetBounded := nulls > 0 && nulls == entries && bounded // Either may be the false one.
	if onlyNullsYetBounded {
		wrong = append(wrong, statsNulls)
	}
	// A rewrite keeps the file's created_by, and the bounds that sneeze itself has written are marked as exact.
	unreliable := onlyNullsYetBounded || w.misorders(n.column) && !stats.Get(statsMinExact, thrift.True).Present()
	if unreliable || contradict(stats, statsMin, statsMax, n.column) {
		wrong = append(wrong, statsMin, statsMax, statsMinExact, statsMaxExact)
	}
	if unreliable || signedOrder(n.column) && contradict(stats, statsSignedMin, statsSignedMax, n.column) {
		wrong = append(wrong, statsSignedMin, statsSignedMax)
	}
	before := len(stats)
	for _, id := range wrong {
		stats.Set(id, thrift.Value{})
	}
	if len(stats) == before {
		return stored, false
	}
	return stats.Encode(), true
}

// contradict reports whether two bounds cannot be those of any values: one is NaN or malformed, or the least is greater.
func contradict(stats thrift.Struct, minID, maxID int16, c *page.Column) bool {
	least, greatest := stats.Get(minID, thrift.Binary), stats.Get(maxID, thrift.Binary)
	unordered := c.Physical == page.Int96 || c.Type.Kind == schema.Opaque || c.Type.Kind == schema.Void
	shortened := c.Physical == page.FixedByteArray && c.Type.Kind != schema.Decimal // Its bounds may be cut short.
	if !least.Present() || !greatest.Present() || unordered || shortened {
		return false
	}
	low, high := least.Bytes(), greatest.Bytes()
	return !c.IsBound(low) || !c.IsBound(high) || c.CompareBounds(low, high) > 0
}
