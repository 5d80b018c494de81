package resources

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"

	"github.com/hashicorp/terraform-plugin-framework/diag"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/table"
)

const (
	privateKey     = "snapshot"
	privateVersion = 1
)

// memory is what an apply or a refresh found. Terraform plans again at apply, and it is this that makes both plans come
// out the same when the table has drifted in between. A refresh replaces it only if the table is no longer
// evolution.Alike, because Terraform counts any change of private state as drift under -refresh-only.
type memory struct {
	ID       catalog.ID         `json:"id"`
	Observed evolution.Observed `json:"observed"`
	Seen     json.RawMessage    `json:"seen,omitempty"`
	// Reported is the latest event of the table's history when an apply last succeeded. A refresh keeps it.
	Reported string `json:"reported,omitempty"`
	// Interrupted is the table.Snapshot's.
	Interrupted []string `json:"interrupted,omitempty"`
}

// envelope is JSON because Terraform's private state has to be.
type envelope struct {
	Version int    `json:"version"`
	Gzip    []byte `json:"gzip"`
}

// privateState is the framework's type for it, which has no public name.
type privateState interface {
	GetKey(ctx context.Context, key string) ([]byte, diag.Diagnostics)
	SetKey(ctx context.Context, key string, value []byte) diag.Diagnostics
}

// recall finds nothing in what another version wrote, or in what is damaged. The table is then read afresh.
func recall(ctx context.Context, private privateState) (memory, bool) {
	data, _ := private.GetKey(ctx, privateKey)
	var e envelope
	if json.Unmarshal(data, &e) != nil || e.Version != privateVersion {
		return memory{}, false
	}
	var m memory
	unzipped, err := gzip.NewReader(bytes.NewReader(e.Gzip))
	if err != nil || json.NewDecoder(unzipped).Decode(&m) != nil {
		return memory{}, false
	}
	return m, true
}

func memoryOf(id catalog.ID, snapshot table.Snapshot) memory {
	return memory{ID: id, Observed: snapshot.Observed, Seen: snapshot.Seen, Reported: snapshot.Observed.History.Latest(), Interrupted: snapshot.Interrupted}
}

// refreshed is what to remember of a table that was read outside an apply.
func (m memory) refreshed(id catalog.ID, snapshot table.Snapshot) memory {
	next := memoryOf(id, snapshot)
	if m.ID != (catalog.ID{}) {
		next.Reported = m.Reported
	}
	return next
}

func remember(ctx context.Context, private privateState, m memory, diags *diag.Diagnostics) {
	data, err := m.seal()
	if err != nil {
		report(diags, "Cannot save what was read of "+m.ID.String(), err)
		return
	}
	diags.Append(private.SetKey(ctx, privateKey, data)...)
}

func forget(ctx context.Context, private privateState, diags *diag.Diagnostics) {
	diags.Append(private.SetKey(ctx, privateKey, nil)...)
}

func (m memory) seal() ([]byte, error) {
	var zipped bytes.Buffer
	w := gzip.NewWriter(&zipped)
	if err := errors.Join(json.NewEncoder(w).Encode(m), w.Close()); err != nil {
		return nil, err
	}
	return json.Marshal(envelope{Version: privateVersion, Gzip: zipped.Bytes()})
}
