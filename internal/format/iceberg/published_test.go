package iceberg

import (
	"testing"

	"terraform.local/sneeze/internal/backup"
	"terraform.local/sneeze/internal/table"
	"terraform.local/sneeze/internal/testkit/faults"
)

func TestAKilledExpiryStillFindsTheFilesOfTheBackupTable(t *testing.T) {
	start := newWorld(t, "id int, note string")
	start.deleteRows(positions{start.append(`[[1,"a"],[2,"b"],[3,"c"]]`): {0}})
	start.deleteWhere("id", `[[2]]`)
	start.spec.Policy.Drop, start.spec.Backup.Table = paths("note"), "before"
	start.become("id int")
	folder := table.BackupFolder(backups, start.spec.ID, start.lastBackup())
	for n, killed := 0, true; killed; n++ {
		w := start.clone()
		hook, crashed := faults.Crash(n, true)
		_, _ = backup.Expire(t.Context(), w.tables(hook).Env, folder, w.tables().Formats)
		killed = crashed()
		must(backup.Expire(t.Context(), w.tables().Env, folder, w.tables().Formats))
		if left := w.files(folder); len(left) > 0 {
			t.Fatalf("a kill at write %d leaves %q", n, left)
		}
		w.wantRows(`[[3]]`)
	}
}
