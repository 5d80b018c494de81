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

// privateState is what an apply or a refresh found. Terraform plans again at apply, and it is this that makes both plans come
// out the same when the table has drifted in between. A refresh replaces it only if the table is no longer
// evolution.SamePlan, because Terraform counts any change of private state as drift under -refresh-only.
type privateState struct {
	ID          catalog.ID         `json:"id"`
	Observed    evolution.Observed `json:"observed"`
	FooterCache json.RawMessage    `json:"seen,omitempty"`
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

// privateStore is the framework's type for it, which has no public name.
type privateStore interface {
	GetKey(ctx context.Context, key string) ([]byte, diag.Diagnostics)
	SetKey(ctx context.Context, key string, value []byte) diag.Diagnostics
}

// loadPrivate finds nothing in what another version wrote, or in what is damaged. The table is then read afresh.
func loadPrivate(ctx context.Context, private privateStore) (privateState, bool) {
	data, _ := private.GetKey(ctx, privateKey)
	var e envelope
	if json.Unmarshal(data, &e) != nil || e.Version != privateVersion {
		return privateState{}, false
	}
	var m privateState
	unzipped, err := gzip.NewReader(bytes.NewReader(e.Gzip))
	if err != nil || json.NewDecoder(unzipped).Decode(&m) != nil {
		return privateState{}, false
	}
	return m, true
}

func privateStateOf(id catalog.ID, snapshot table.Snapshot) privateState {
	return privateState{ID: id, Observed: snapshot.Observed, FooterCache: snapshot.FooterCache, Reported: snapshot.Observed.History.Latest(), Interrupted: snapshot.Interrupted}
}

// refreshed is what to remember of a table that was read outside an apply.
func (m privateState) refreshed(id catalog.ID, snapshot table.Snapshot) privateState {
	next := privateStateOf(id, snapshot)
	if m.ID != (catalog.ID{}) {
		next.Reported = m.Reported
	}
	return next
}

func savePrivate(ctx context.Context, private privateStore, m privateState, diags *diag.Diagnostics) {
	data, err := m.encode()
	if err != nil {
		report(diags, "Cannot save what was read of "+m.ID.String(), err)
		return
	}
	diags.Append(private.SetKey(ctx, privateKey, data)...)
}

func clearPrivate(ctx context.Context, private privateStore, diags *diag.Diagnostics) {
	diags.Append(private.SetKey(ctx, privateKey, nil)...)
}

func (m privateState) encode() ([]byte, error) {
	var zipped bytes.Buffer
	w := gzip.NewWriter(&zipped)
	if err := errors.Join(json.NewEncoder(w).Encode(m), w.Close()); err != nil {
		return nil, err
	}
	return json.Marshal(envelope{Version: privateVersion, Gzip: zipped.Bytes()})
}
