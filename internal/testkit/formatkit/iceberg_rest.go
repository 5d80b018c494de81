package formatkit

import (
	"context"
	"encoding/json"

	icetable "github.com/apache/iceberg-go/table"

	"terraform.local/sneeze/internal/catalog"
)

type restCatalog interface {
	Commit(ctx context.Context, id catalog.ID, requirements icetable.Requirements, updates icetable.Updates) error
}

// send commits a snapshot to a REST catalog, if the table still has the one that m has.
func (i Iceberg) send(to restCatalog, m metadata, snapshot object) error {
	var added icetable.Snapshot
	data, err := json.Marshal(snapshot)
	i.Must(err)
	i.Must(json.Unmarshal(data, &added))
	return to.Commit(i.T.Context(), i.ID,
		icetable.Requirements{icetable.AssertRefSnapshotID(icetable.MainBranch, added.ParentSnapshotID), icetable.AssertCurrentSchemaID(m.SchemaID)},
		icetable.Updates{icetable.NewAddSnapshotUpdate(&added),
			icetable.NewSetSnapshotRefUpdate(icetable.MainBranch, added.SnapshotID, icetable.BranchRef, 0, 0, 0)})
}
