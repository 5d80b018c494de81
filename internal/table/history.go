package table

import (
	"strings"

	"terraform.local/sneeze/internal/evolution"
)

// HistoryParameter holds the table's evolution.History.
const HistoryParameter = "sneeze.events"

// Record is what one apply writes into the table's own parameters, in the same write as its change.
type Record struct {
	Event *evolution.Event `json:"event,omitempty"`
	// Truncate and Restore are the values of the triggers that acted.
	Truncate string `json:"truncate,omitempty"`
	Restore  string `json:"restore,omitempty"`
	// ChangesColumns means that restoring the same backup again could now bring something back.
	ChangesColumns bool `json:"changes_columns,omitempty"`
	// Loads is the table's new LoadHistory, if that changes.
	Loads string `json:"loads,omitempty"`
}

// NewRecord is given the id of the change, which is also that of its backup, and the fields that a restore brings back.
func (l *Env) NewRecord(s Spec, p evolution.Plan, id string, restored []evolution.RestoredField) Record {
	r := Record{ChangesColumns: p.ChangesColumns()}
	if e, ok := p.Event(s.Spec); ok {
		e.ID, e.Time, e.Restored = id, l.Now().UTC(), restored
		r.Event = &e
	}
	if p.Has(evolution.Truncate) {
		r.Truncate = s.Truncate.Value
	}
	if p.Has(evolution.Restore) {
		r.Restore = s.Restore.Value
	}
	return r
}

// WriteTo puts the record in a table's parameters. Doing so twice is the same as once. A history that cannot be read is
// started afresh; Describe has refused to plan on it.
func (r Record) WriteTo(parameters map[string]string) {
	if r.ChangesColumns || r.Event != nil {
		delete(parameters, RestoreParameter)
	}
	if r.Truncate != "" {
		parameters[TruncateParameter] = r.Truncate
	}
	if r.Restore != "" {
		parameters[RestoreParameter] = r.Restore
	}
	if r.Loads != "" {
		parameters[LoadsParameter] = r.Loads
	}
	if r.Event == nil {
		return
	}
	history, _ := evolution.ParseHistory(parameters[HistoryParameter])
	e := *r.Event
	if e.BackedUp && parameters[LastBackupParameter] != e.ID {
		e.PreviousBackup = parameters[LastBackupParameter]
		parameters[LastBackupParameter] = e.ID
	}
	parameters[HistoryParameter] = history.With(e).String()
}

// IsRecord reports whether a parameter is one that WriteTo or a conversion sets.
func IsRecord(key string) bool {
	switch strings.ToLower(key) {
	case TruncateParameter, RestoreParameter, LastBackupParameter, HistoryParameter, ConvertedParameter, LoadsParameter:
		return true
	}
	return false
}

// describeHistory reads the record into an observation.
func describeHistory(table string, parameters map[string]string, o *evolution.Observed) {
	var err error
	o.Truncated, o.Restored = parameters[TruncateParameter], parameters[RestoreParameter]
	if o.History, err = evolution.ParseHistory(parameters[HistoryParameter]); err != nil {
		o.Blockers.Add(evolution.DamagedJournal, "", "The parameter %s of %s cannot be used: %v. Upgrade the provider, or put "+
			"back an earlier value. If you remove it instead, restores need the rename blocks of every renamed column.", HistoryParameter, table, err)
	}
}
