package engine

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/schema"
	"terraform.local/sneeze/internal/table"
)

// State is what an apply or a refresh found, and is kept in Terraform's private state. Terraform plans again at apply,
// and it is this that makes both plans come out the same when the table has drifted in between.
type State struct {
	ID          catalog.ID         `json:"id"`
	Observed    evolution.Observed `json:"observed"`
	FooterCache json.RawMessage    `json:"cached,omitempty"`
	// Reported is the latest event of the table's history when an apply last succeeded. A refresh keeps it.
	Reported string `json:"reported,omitempty"`
	// Tokens has the digest of each value of truncate that the table's history has ever shown.
	Tokens []string `json:"tokens,omitempty"`
	// Interrupted is the table.Snapshot's.
	Interrupted []string `json:"interrupted,omitempty"`
	// Applied are the columns that the last apply left, if Observed has others.
	Applied schema.Fields `json:"applied,omitempty"`
	// HadFiles and LossAccepted say whether that apply found data files, and found some to have disappeared.
	HadFiles     bool `json:"had_files,omitempty"`
	LossAccepted bool `json:"loss_accepted,omitempty"`
}

// next is the state after a reading of the table outside an apply. The receiver is nil if nothing was saved.
func (s *State) next(id catalog.ID, snapshot table.Snapshot) *State {
	next := &State{ID: id, Observed: snapshot.Observed, FooterCache: snapshot.FooterCache, Interrupted: snapshot.Interrupted,
		Reported: snapshot.Observed.History.Latest()}
	var known []string
	if s != nil {
		next.Reported, known = s.Reported, s.Tokens
		next.HadFiles, next.LossAccepted = s.HadFiles, s.LossAccepted
		if applied := s.applied(); !applied.Equal(snapshot.Observed.Columns) {
			next.Applied = applied
		}
	}
	next.Tokens = snapshot.Observed.History.TokensWith(known)
	return next
}

func (s *State) applied() schema.Fields {
	if s.Applied != nil {
		return s.Applied
	}
	return s.Observed.Columns
}

// inform tells a configuration what the state knows of earlier applies.
func (s *State) inform(spec table.Spec) table.Spec {
	if s != nil {
		spec.ReportedEvent, spec.Truncate.Used = &s.Reported, s.Tokens
		spec.Applied = s.applied()
	}
	return spec
}

func (s *State) footerCache() []byte {
	if s == nil {
		return nil
	}
	return s.FooterCache
}

// Status is a table as it is now, held against a configuration.
type Status struct {
	// Snapshot's entry has another ID than the configuration if an apply renamed it before it could save the state.
	table.Snapshot
	InSync   bool
	Retained []string
	// FileLoss says which data files have disappeared, if any have. It is drift until an apply has seen it.
	FileLoss string
	// Redefined means that the table's name or schema is not the saved one.
	Redefined bool
	// State is to be saved. It is nil if the saved one still asks the same of the configuration, because Terraform counts
	// any change of private state as drift under -refresh-only.
	State *State
}

// Refresh reads a table, and writes nothing. The error is catalog.ErrNotFound if the table is gone.
func (e Engine) Refresh(ctx context.Context, s table.Spec, saved *State) (Status, error) {
	snapshot, err := e.readRenamed(ctx, s, saved.footerCache())
	if err != nil {
		return Status{}, err
	}
	renamed := snapshot.Entry.ID != s.ID
	s.ID, s.Table = snapshot.Entry.ID, snapshot.Entry.ID.String()
	e.refreshed.Store(s.ID, snapshot.Observed)
	status := statusOf(s, snapshot)
	status.Redefined = saved == nil || renamed || saved.Observed.Schema() != snapshot.Observed.Schema()
	if status.Redefined || !evolution.SamePlan(s.Spec, saved.Observed, snapshot.Observed) ||
		!slices.Equal(saved.Interrupted, snapshot.Interrupted) ||
		evolution.Digest(saved.Observed.Backups) != evolution.Digest(snapshot.Observed.Backups) {
		status.State = saved.next(s.ID, snapshot)
	}
	files := e.findPresence(ctx, s, snapshot)
	status.FileLoss = files.loss(snapshot, saved)
	if saved == nil {
		status.State.accept(files, snapshot)
	} else if status.FileLoss != "" && !saved.LossAccepted {
		status.InSync = false
	}
	return status, nil
}

// ReadBack reads a table that has just been applied.
func (e Engine) ReadBack(ctx context.Context, s table.Spec, saved *State) (Status, error) {
	snapshot, err := e.Read(ctx, s, saved.footerCache())
	if err != nil {
		return Status{}, err
	}
	status := statusOf(s, snapshot)
	status.State = saved.next(s.ID, snapshot)
	status.State.Reported, status.State.Applied = snapshot.Observed.History.Latest(), nil
	status.State.accept(e.findPresence(ctx, s, snapshot), snapshot)
	return status, nil
}

func statusOf(s table.Spec, snapshot table.Snapshot) Status {
	plan := evolution.PlanUpdate(s.Spec, snapshot.Observed)
	return Status{Snapshot: snapshot, Retained: plan.Retained(),
		InSync: plan.Empty() && len(plan.Refusals) == 0 && len(snapshot.Interrupted) == 0 && !plan.UndeclaredDrift(s.Spec) &&
			evolution.PlanExpiry(s.Spec, snapshot.Observed).Empty()}
}

// readRenamed also finds a table that an apply renamed before it could save the state.
func (e Engine) readRenamed(ctx context.Context, s table.Spec, footerCache []byte) (table.Snapshot, error) {
	snapshot, err := e.Read(ctx, s, footerCache)
	if !errors.Is(err, catalog.ErrNotFound) {
		return snapshot, err
	}
	id, found := e.Successor(ctx, s)
	if !found {
		return snapshot, cmp.Or(context.Cause(ctx), err)
	}
	s.ID, s.Table = id, id.String()
	return e.Read(ctx, s, footerCache)
}
