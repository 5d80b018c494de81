package formatkit

import (
	"github.com/google/uuid"

	"terraform.local/sneeze/internal/format/delta/deltalog"
)

// RemoveFiles implements Table.
func (d Delta) RemoveFiles() {
	d.T.Helper()
	log := d.log(d.Location())
	var actions []deltalog.Action
	for _, add := range log.Files() {
		actions = append(actions, deltalog.Action{Remove: add.Removal(log.Version)})
	}
	d.Must(log.Commit(d.T.Context(), deltalog.CommitInfo{Operation: "DELETE", TxnID: uuid.NewString()}, actions))
}

// RemoveFiles implements Table.
func (i Iceberg) RemoveFiles() {
	i.T.Helper()
	m := i.load()
	i.Must(i.commit(m, m.nextSnapshotID(), nil))
}
