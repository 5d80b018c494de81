package evolution

import (
	"fmt"
	"slices"
	"strings"
)

// Code names a kind of refusal. Codes are stable: people search for them, and policies match on them.
type Code string

// The codes. Explanations has the meaning of each.
const (
	InvalidSetting    Code = "invalid_setting"
	UnknownPath       Code = "unknown_path"
	ExpandDisabled    Code = "expand_disabled"
	BackupRequired    Code = "backup_required"
	KeyColumn         Code = "key_column"
	RequiredIsNull    Code = "required_is_null"
	PinnedColumn      Code = "pinned_column"
	IncompatibleType  Code = "incompatible_type"
	ValueDoesNotFit   Code = "value_does_not_convert"
	InvalidExpression Code = "invalid_expression"
	ComputeFailed     Code = "compute_failed"
	RenameConflict    Code = "rename_conflict"
	AmbiguousName     Code = "ambiguous_name"
	PartitionKeys     Code = "partition_keys_changed"
	PartitionValue    Code = "partition_value"
	FormatMismatch    Code = "format_mismatch"
	UnsupportedTable  Code = "unsupported_table"
	UnreadableFile    Code = "unreadable_file"
	EncryptedFile     Code = "encrypted_file"
	ArchivedFile      Code = "archived_file"
	AccessDenied      Code = "access_denied"
	RewriteTooLarge   Code = "rewrite_too_large"
	CreateWouldNarrow Code = "create_would_narrow"
	TableExists       Code = "table_exists"
	WouldLose         Code = "replacement_loses_partitions"
	StalePlan         Code = "stale_plan"
	MigrationOpen     Code = "migration_open"
	TableBusy         Code = "table_busy"
	LateFile          Code = "late_file"
	WriterConflict    Code = "writer_conflict"
	DamagedJournal    Code = "damaged_journal"
	BackupNotFound    Code = "backup_not_found"
	DamagedBackup     Code = "damaged_backup"
	RestoreConflict   Code = "restore_conflict"
	RestoreRequired   Code = "restore_required"
	SharedFiles       Code = "shared_files"
	UnsafeWriters     Code = "unsafe_writers"
	LakeFormation     Code = "lake_formation"
	CannotErase       Code = "cannot_erase"
	UnlistedFiles     Code = "unlisted_files"
)

// Refusal is one reason not to go on. Its message gives the cause and the way out, and never a stored value.
type Refusal struct {
	Code    Code   `json:"code"`
	Setting string `json:"setting,omitempty"` // The attribute to point at, such as "evolution.drop".
	Message string `json:"message"`
}

// Refuse makes a Refusal.
func Refuse(code Code, setting, format string, args ...any) Refusal {
	return Refusal{Code: code, Setting: setting, Message: fmt.Sprintf(format, args...)}
}

// Err returns the refusal as an error, which is always of type Refusals.
func (r Refusal) Err() error { return Refusals{r} }

// Refusals are reported together.
type Refusals []Refusal

// Add appends a refusal, unless it is there already.
func (rs *Refusals) Add(code Code, setting, format string, args ...any) {
	if r := Refuse(code, setting, format, args...); !slices.Contains(*rs, r) {
		*rs = append(*rs, r)
	}
}

// Err is nil if there are none.
func (rs Refusals) Err() error {
	if len(rs) == 0 {
		return nil
	}
	return rs
}

func (rs Refusals) Error() string {
	lines := make([]string, len(rs))
	for i, r := range rs {
		lines[i] = fmt.Sprintf("%s (%s)", r.Message, r.Code)
	}
	return strings.Join(lines, "\n")
}

// JoinFirst lists the first few items and counts the rest, so that no message grows with the table.
func JoinFirst(items []string, limit int) string {
	if len(items) <= limit {
		return strings.Join(items, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(items[:limit], ", "), len(items)-limit)
}
