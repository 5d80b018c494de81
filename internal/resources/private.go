package resources

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"

	"github.com/hashicorp/terraform-plugin-framework/diag"

	"terraform.local/sneeze/internal/engine"
)

const (
	privateKey     = "snapshot"
	privateVersion = 1
)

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

// loadPrivate gives nil for what another version wrote, and for what is damaged. The table is then read afresh.
func loadPrivate(ctx context.Context, private privateStore) *engine.State {
	data, _ := private.GetKey(ctx, privateKey)
	var e envelope
	if json.Unmarshal(data, &e) != nil || e.Version != privateVersion {
		return nil
	}
	var state engine.State
	unzipped, err := gzip.NewReader(bytes.NewReader(e.Gzip))
	if err != nil || json.NewDecoder(unzipped).Decode(&state) != nil {
		return nil
	}
	return &state
}

// savePrivate leaves the private state as it is if state is nil.
func savePrivate(ctx context.Context, private privateStore, state *engine.State, diags *diag.Diagnostics) {
	if state == nil {
		return
	}
	data, err := encodeState(state)
	if err != nil {
		report(diags, "Cannot save what was read of "+state.ID.String(), err)
		return
	}
	diags.Append(private.SetKey(ctx, privateKey, data)...)
}

func clearPrivate(ctx context.Context, private privateStore, diags *diag.Diagnostics) {
	diags.Append(private.SetKey(ctx, privateKey, nil)...)
}

func encodeState(state *engine.State) ([]byte, error) {
	var zipped bytes.Buffer
	w := gzip.NewWriter(&zipped)
	if err := errors.Join(json.NewEncoder(w).Encode(state), w.Close()); err != nil {
		return nil, err
	}
	return json.Marshal(envelope{Version: privateVersion, Gzip: zipped.Bytes()})
}
