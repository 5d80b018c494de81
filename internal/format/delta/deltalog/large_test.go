package deltalog_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"

	"terraform.local/sneeze/internal/format/delta/deltalog"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/testkit/faults"
)

// secondCommit is of 10 MiB in these tests, and so is read in ranges.
const secondCommit = location + "/_delta_log/00000000000000000001.json"

func TestALargeCommitIsVerifiedToItsLastByte(t *testing.T) {
	s := logOf(t, map[string]string{"0.json": first})
	lostReply := faults.Store(s, func(c faults.Call) error {
		if c.Name == "Write" && c.After {
			return errors.New("the reply was lost")
		}
		return nil
	})
	log, err := deltalog.Read(ctx, lostReply, location)
	if err != nil {
		t.Fatal(err)
	}
	actions := make([]deltalog.Action, 10)
	for i := range actions {
		actions[i].Add = &deltalog.Add{File: deltalog.File{Path: fmt.Sprint(i)}, Stats: strings.Repeat("x", 1<<20)}
	}
	if err := log.Commit(ctx, deltalog.CommitInfo{}, actions); err != nil {
		t.Fatal(err)
	}
	if again, err := deltalog.Read(ctx, s, location); err != nil || len(again.Files()) != len(actions) {
		t.Fatalf("the commit does not read back whole: %v", err)
	}
	data, _, _ := s.Get(ctx, secondCommit, 1<<30)
	edited := bytes.Clone(data)
	edited[len(edited)-10] = 'y'
	for i, stored := range [][]byte{data, edited, data[:len(data)-1], data[:100], append(bytes.Clone(data), '\n')} {
		s.Set(secondCommit, stored)
		if overwritten, err := log.Overwritten(ctx); err != nil || overwritten != (i > 0) {
			t.Errorf("case %d: overwritten is %t, with the error %v", i, overwritten, err)
		}
	}
}

// A connection that is closed early gives an error that wraps io.EOF, and a range may end where an action does.
func TestAFailedRangeIsNotTheEndOfACommit(t *testing.T) {
	var commit strings.Builder
	for i := range 10 {
		line := addLine(fmt.Sprint(i))
		commit.WriteString(strings.Repeat(" ", 1<<20-len(line)) + line)
	}
	for _, failure := range []error{fmt.Errorf("reading: %w", io.EOF), store.ErrDenied} {
		ranges := 0
		s := faults.Store(logOf(t, map[string]string{"0.json": first, "1.json": commit.String()}), func(c faults.Call) error {
			if c.Name == "ReadAt" && !c.After {
				if ranges++; ranges > 1 {
					return failure
				}
			}
			return nil
		})
		if _, err := deltalog.Read(ctx, s, location); !errors.Is(err, failure) {
			t.Errorf("got %v, want %v", err, failure)
		}
	}
}
