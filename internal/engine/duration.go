package engine

import (
	"time"

	"terraform.local/sneeze/internal/table"
)

// The speed that a plan assumes for every copy of a file. It is a round figure, and nothing measures it.
const (
	AssumedBytesPerSecond = 100 << 20
	AssumedFilesPerSecond = 100
)

// CopyingTime is about how long an apply takes to write its files: the rewritten ones, the backup, and the format's copies.
func CopyingTime(f table.Estimate) time.Duration {
	var seconds float64
	for _, written := range []table.Amount{f.Rewritten, f.BackedUp, f.Copied} {
		seconds += float64(written.Bytes)/AssumedBytesPerSecond + float64(written.Count)/AssumedFilesPerSecond
	}
	return time.Duration(seconds * float64(time.Second))
}
