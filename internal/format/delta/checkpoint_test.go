package delta_test

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"terraform.local/sneeze/internal/format/delta/deltalog"
	"terraform.local/sneeze/internal/testkit/faults"
)

func (l lake) checkpointURL(version int64) string {
	return fmt.Sprintf("%s/_delta_log/%020d.checkpoint.parquet", l.Location(), version)
}

// typedCheckpoint is another writer's, with the statistics of amount in its present type.
func (l lake) typedCheckpoint() {
	l.T.Helper()
	const columns = "add struct<path:string,size:bigint,stats_parsed:struct<numRecords:bigint,minValues:struct<amount:decimal(10,3)>>>, " +
		"metaData struct<id:string,schemaString:string,configuration:map<string,string>>, " +
		"protocol struct<minReaderVersion:int,minWriterVersion:int>"
	log := l.log()
	metadata := object{"id": log.Metadata.ID, "schemaString": log.Metadata.Schema, "configuration": log.Metadata.Configuration}
	actions := [][]any{{nil, metadata, nil}, {nil, nil, log.Protocol}}
	for _, add := range log.Files() {
		actions = append(actions, []any{object{"path": add.Path, "size": add.Size, "stats_parsed": object{"numRecords": 1}}, nil, nil})
	}
	l.Put(l.checkpointURL(log.Version), columns, asJSON(l.T, actions))
	l.PutBytes(l.Location()+"/_delta_log/_last_checkpoint", fmt.Appendf(nil, `{"version":%d,"size":%d}`, log.Version, len(actions)))
}

func TestARetypeIsFollowedByACheckpointWhateverWriteFails(t *testing.T) {
	eachMapping(t, func(t *testing.T, base lake) {
		base.twoFiles()
		base.typedCheckpoint()
		s := stories[0].to(base)
		sweep(t, func(n int, after bool) bool {
			l := base.clone(t)
			hook, crashed := faults.Crash(n, after)
			_, _ = l.process(hook).Apply(ctx, s)
			lines, _ := l.plan(s)
			missing := l.log().Version == 3 && l.lastCheckpoint() == 2
			l.want("the plan resumes the checkpoint", slices.Contains(lines, "resume checkpoint"), missing)
			l.apply(s)
			l.want("the last checkpoint", l.lastCheckpoint(), int64(3))
			l.want("the version", l.log().Version, int64(3))
			l.wantRows(rows(retypedRow, 1, 2)...)
			return crashed()
		})
	})
}

func TestACheckpointThatArrivesDuringARetypeIsReplaced(t *testing.T) {
	l := newLake(t)
	l.twoFiles()
	var once sync.Once
	_, err := l.process(func(c faults.Call) error {
		if c.Name == "Write" {
			once.Do(l.typedCheckpoint)
		}
		return nil
	}).Apply(ctx, stories[0].to(l))
	l.Must(err)
	l.want("the last checkpoint", l.lastCheckpoint(), int64(3))
}

func TestOnlySneezesOwnRetypeOfTypedStatisticsNeedsACheckpoint(t *testing.T) {
	l := newLake(t)
	l.twoFiles()
	l.typedCheckpoint()
	other := l.clone(t)
	l.apply(l.spec(oldColumns+", n int", fill("n", "7")))
	l.apply(l.spec("id bigint, note string, n int", drop("amount")))
	l.want("the checkpoint after an add and a drop", l.lastCheckpoint(), int64(2))
	l.apply(l.spec("id bigint, note string, n int, amount string"))
	l.want("the checkpoint once the name has another type", l.lastCheckpoint(), int64(5))
	l.apply(l.spec("id string, note string, n int, amount string"))
	l.want("the checkpoint after a further retype", l.lastCheckpoint(), int64(5))

	other.redefine(features("typeWidening"), func(m *deltalog.Metadata) {
		m.Schema = strings.Replace(m.Schema, "decimal(10,3)", "decimal(20,3)", 1)
	})
	other.apply(other.spec("id bigint, amount decimal(20,3), note string"))
	other.want("the checkpoint after another writer's retype", other.lastCheckpoint(), int64(2))
}

func TestACheckpointWaitsUntilItsCommitIsVerified(t *testing.T) {
	l := newLake(t)
	l.twoFiles()
	l.typedCheckpoint()
	add := l.write("[" + fmt.Sprintf(oldRow, 3) + "]")
	resumed := l.clone(t)
	l.Must(l.applyWhile(stories[0].to(l), func() error {
		l.overwrite(3, add)
		return nil
	}))
	l.wantRows(rows(retypedRow, 1, 2, 3)...)
	l.want("the last checkpoint", l.lastCheckpoint(), int64(4))

	s := stories[0].to(resumed)
	_ = resumed.applyWhile(s, func() error { return faults.ErrCrashed })
	_ = resumed.applyWhile(s, func() error {
		resumed.overwrite(3, add)
		return nil
	})
	resumed.apply(s)
	resumed.wantRows(rows(retypedRow, 1, 2, 3)...)
}

func TestADamagedCheckpointInTheWayIsNamed(t *testing.T) {
	l := newLake(t)
	l.twoFiles()
	l.typedCheckpoint()
	err := l.applyWhile(stories[0].to(l), func() error {
		l.PutBytes(l.checkpointURL(3), []byte("PAR1"))
		return nil
	})
	l.want("the error names it", strings.Contains(fmt.Sprint(err), l.checkpointURL(3)), true)
	l.want("the last checkpoint", l.lastCheckpoint(), int64(2))
}
