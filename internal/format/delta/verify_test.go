package delta_test

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/format/delta"
	"terraform.local/sneeze/internal/format/delta/deltalog"
	"terraform.local/sneeze/internal/table"
	"terraform.local/sneeze/internal/testkit/faults"
)

func (l lake) commitURL(version int64) string {
	return fmt.Sprintf("%s/_delta_log/%020d.json", l.Location(), version)
}

// prepareCommit leaves what the DynamoDB log store writes before it makes a commit.
func (l lake) prepareCommit(version int64) string {
	url := fmt.Sprintf("%s/_delta_log/.tmp/%020d.json.80a083e8-7026-4e79-81be-64bd76c43a11", l.Location(), version)
	l.PutBytes(url, []byte(`{"commitInfo":{}}`))
	return url
}

// overwrite replaces a commit by an append, as a writer does that looked before the commit was there.
func (l lake) overwrite(version int64, add *deltalog.Add) {
	l.T.Helper()
	data, err := json.Marshal(deltalog.Action{Add: add})
	l.Must(err)
	l.PutBytes(l.commitURL(version), data)
}

// applyWhile calls meanwhile in place of the first wait for reader_grace.
func (l lake) applyWhile(s table.Spec, meanwhile func() error) error {
	s.Policy.ReaderGrace = time.Minute
	p := l.process(nil)
	format := delta.New(p.Env)
	p.Formats[table.Delta] = format
	waited := false
	format.Sleep = func(_ context.Context, d time.Duration) error {
		l.want("the wait", d, time.Minute)
		if waited {
			return nil
		}
		waited = true
		return meanwhile()
	}
	_, err := p.Apply(ctx, s)
	l.want("the apply has waited", waited, true)
	return err
}

func pausedFor(paths ...string) option {
	return func(s *table.Spec) {
		for _, p := range paths {
			s.Policy.WritersPausedFor = append(s.Policy.WritersPausedFor, path(p))
		}
	}
}

func TestTheDynamoDBLogStoreNeedsPausedWriters(t *testing.T) {
	const changed = "id bigint, amount decimal(28,6), note string, n int"
	l := newLake(t)
	l.twoFiles()
	l.prepareCommit(2)
	l.apply(l.spec(oldColumns, parameter("team", "sales"))) // It needs no commit.

	l.wantRefused(l.spec(oldColumns+", n int"), evolution.UnsafeWriters, `writers_paused_for = ["n"]`)
	l.wantRefused(l.spec(changed, pausedFor("n")), evolution.UnsafeWriters, `writers_paused_for = ["amount"]`)
	l.wantRefused(l.spec(oldColumns, truncate("once"), pausedFor("id")), evolution.UnsafeWriters, `writers_paused_for = ["*"]`)
	l.apply(l.spec(changed, fill("n", "7"), pausedFor("amount", "n")))
	l.wantRows(rows(retypedRow, 1, 2)...)

	unfinished := l.prepareCommit(4)
	s := l.spec(changed, truncate("once"), pausedFor("*"))
	l.wantRefused(s, evolution.UnsafeWriters, unfinished)
	l.insertRow(retypedRow, 3)
	l.apply(s)
	l.wantRows()
}

func TestTheDynamoDBLogStoreIsLookedForAgainBeforeTheCommit(t *testing.T) {
	l := newLake(t)
	l.twoFiles()
	_, err := l.process(func(c faults.Call) error {
		if c.Name == "Write" && c.After && strings.HasSuffix(c.Object, "manifest.json") {
			l.prepareCommit(3)
		}
		return nil
	}).Apply(ctx, stories[1].to(l))
	l.wantRefusal(err, evolution.UnsafeWriters, "_delta_log/.tmp")
	l.want("the version", l.log().Version, int64(2))
	l.wantNoStrays()
}

func TestAnOverwrittenCommitIsMadeAgain(t *testing.T) {
	eachStory(t, func(_ *testing.T, l lake, st story, s table.Spec) {
		version, entry, before := l.log().Version, l.Entry(), l.rowsAt(l.Location())
		add := l.write("[" + fmt.Sprintf(oldRow, 3) + "]")
		l.Must(l.applyWhile(s, func() error {
			l.want("the entry before the commit is verified", l.Entry(), entry)
			l.overwrite(version+1, add)
			return nil
		}))
		l.wantRows(append(rows(st.old, 1, 2), rows(st.young, 3)...)...)
		l.want("the version", l.log().Version, version+2)
		l.wantSettled(s)
		l.wantNoStrays()
		if id := l.lastBackup(); id != "" {
			l.want("the backup's rows", l.rowsAt(table.BackupFolder(s.Backup.Location, l.ID, id)), append(before, rows(oldRow, 3)...))
		}
	})
}

func TestAnOverwrittenCommitThatOthersBuiltOnIsAConflict(t *testing.T) {
	for name, build := range map[string]func(l lake){
		"by removing one of its files": func(l lake) { l.commit(deltalog.Action{Remove: l.log().Files()[0].Removal(1)}) },
		"by keeping its schema":        func(l lake) { l.redefine(nil, property("other", "writer")) },
	} {
		t.Run(name, func(t *testing.T) {
			l := newLake(t)
			l.twoFiles()
			add := l.write("[" + fmt.Sprintf(oldRow, 3) + "]")
			err := l.applyWhile(stories[0].to(l), func() error {
				build(l)
				l.overwrite(3, add)
				return nil
			})
			l.wantRefusal(err, evolution.WriterConflict, "RESTORE TABLE ... TO VERSION AS OF 3")
			l.want("the files, new ones included", len(l.Files(l.Location())), 5)
		})
	}
}

func TestACommitThatTookTheDynamoDBLogStoresPlaceIsReported(t *testing.T) {
	l := newLake(t)
	l.twoFiles()
	var displaced string
	err := l.applyWhile(stories[0].to(l), func() error {
		displaced = l.prepareCommit(3)
		return nil
	})
	l.wantRefusal(err, evolution.WriterConflict, displaced)
	l.wantRows(rows(retypedRow, 1, 2)...)
	l.apply(stories[0].to(l))
}

func TestAnInterruptedWaitKeepsTheCommitsFiles(t *testing.T) {
	l := newLake(t)
	l.twoFiles()
	err := l.applyWhile(stories[0].to(l), func() error { return context.Canceled })
	l.want("the advice", strings.Contains(fmt.Sprint(err), "applying again is safe"), true)
	l.wantRows(rows(retypedRow, 1, 2)...)
	l.apply(stories[0].to(l))
}

func TestNewFilesThatVacuumRemovedAreNotCommitted(t *testing.T) {
	l := newLake(t)
	l.twoFiles()
	_, err := l.process(func(c faults.Call) error {
		if c.Name == "Write" && c.After && strings.HasSuffix(c.Object, "manifest.json") {
			l.vacuum()
		}
		return nil
	}).Apply(ctx, stories[1].to(l))
	l.wantRefusal(err, evolution.WriterConflict, "VACUUM")
	l.wantRows(rows(oldRow, 1, 2)...)
	l.want("the files", len(l.Files(l.Location())), 2)
}
