package delta_test

import (
	"testing"

	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/format/delta/deltalog"
	"terraform.local/sneeze/internal/store"
)

func TestAShallowCloneLeavesItsSourceAlone(t *testing.T) {
	for name, source := range map[string]string{"beside it": "s3://lake/source", "inside it": "s3://lake/orders/source"} {
		t.Run(name, func(t *testing.T) {
			l := newLake(t)
			l.apply(l.spec(oldColumns))
			url := store.Join(source, "a.parquet")
			l.Put(url, oldColumns, `[[1,"1.125","n1"]]`)
			l.commit(deltalog.Action{Add: &deltalog.Add{File: deltalog.File{Path: url}}})
			before := l.Files(source)

			emptied := l.clone(t)
			emptied.apply(emptied.spec(oldColumns, truncate("once")))
			emptied.wantRows()
			emptied.apply(emptied.spec(oldColumns, restore(emptied.lastBackup())))
			emptied.wantRows(rows(oldRow, 1)...)
			emptied.want("the source after a truncate and a restore", emptied.Files(source), before)

			s := l.spec("id bigint, amount decimal(10,3)", drop("note"))
			l.wantNote(s, "shallow clone")
			l.apply(s)
			l.wantRows(rows(droppedRow, 1)...)
			l.apply(l.spec(oldColumns, restore(l.lastBackup())))
			l.wantRows(rows(oldRow, 1)...)
			l.want("the source after a drop and a restore", l.Files(source), before)
		})
	}
}

func TestSymlinkManifestsAreNeverLeftStale(t *testing.T) {
	const enabled = "delta.compatibility.symlinkFormatManifest.enabled"
	for cause, setUp := range map[string]func(lake){
		enabled: redefined(nil, property(enabled, "true")),
		"s3://lake/orders/_symlink_format_manifest": func(l lake) {
			l.PutBytes(l.Location()+"/_symlink_format_manifest/dt=1/manifest", []byte(l.Files(l.Location())[0].URL))
		},
	} {
		t.Run(cause, func(t *testing.T) {
			l := newLake(t)
			l.twoFiles()
			setUp(l)
			l.wantRefused(stories[0].to(l), evolution.UnsupportedTable, cause)
			l.wantRefused(l.spec(oldColumns, truncate("once")), evolution.UnsupportedTable, cause)
			l.wantRefused(l.spec(oldColumns, parameter("delta.columnMapping.mode", "name")), evolution.UnsupportedTable, cause)
			l.apply(l.spec(oldColumns + ", n int"))
		})
	}
}
