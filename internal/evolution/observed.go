package evolution

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"

	"terraform.local/sneeze/internal/schema"
)

// Observed is what a refresh found. It holds no counts, so that a plan made from it comes out the same at apply.
// It is stored in private state.
type Observed struct {
	Format        string            `json:"format"`
	Location      string            `json:"location"`
	Columns       schema.Fields     `json:"columns"`
	PartitionKeys schema.Fields     `json:"partition_keys,omitempty"`
	Description   string            `json:"description,omitempty"`
	Parameters    map[string]string `json:"parameters,omitempty"` // The Digest of each value.
	Truncated     string            `json:"truncated,omitempty"`  // The last Trigger values that were acted on.
	Restored      string            `json:"restored,omitempty"`
	History       History           `json:"history,omitzero"`

	// Partitioning and Identifiers are Iceberg's transforms and identifier fields. HasIdentifiers is set if the format keeps any.
	Partitioning   []string `json:"partitioning,omitempty"`
	Identifiers    PathSet  `json:"identifiers,omitempty"`
	HasIdentifiers bool     `json:"has_identifiers,omitempty"`
	// SortOrder and FormatVersion are Iceberg's too. Required are the columns and partition keys that may hold no null.
	SortOrder     []SortField `json:"sort_order,omitempty"`
	FormatVersion int         `json:"format_version,omitempty"`
	Required      PathSet     `json:"required,omitempty"`

	// Pinned are the columns that cannot be dropped, renamed or retyped, by lower-case name, each with the reason.
	Pinned map[string]string `json:"pinned,omitempty"`
	// IndexedKeys are the partition keys that cannot be retyped, each with its index.
	IndexedKeys map[string]string `json:"indexed_keys,omitempty"`
	// ReadOnlyReason is why no column can change, if there is a reason.
	ReadOnlyReason *Refusal `json:"frozen,omitempty"`
	// MayAppend exempts from it the adding of last columns to the catalog alone.
	MayAppend bool `json:"may_append,omitempty"`
	// StreamingSink means that a Spark streaming job's log lists the files, so that none can be rewritten.
	StreamingSink bool `json:"streaming_sink,omitempty"`
	// RepeatedKeys are the partition keys that the catalog lists as columns too. Columns leaves them out.
	RepeatedKeys []string `json:"repeated_keys,omitempty"`
	// Blockers refuse every plan.
	Blockers Refusals `json:"obstacles,omitempty"`

	// FilesAt is set if Files and FileProblems are those that the table will read at another location than its present one.
	FilesAt string    `json:"files_at,omitempty"`
	Files   []Variant `json:"files,omitempty"`
	// AllFiles means that the files were examined, and that Files stands for every one that can be read.
	AllFiles bool     `json:"all_files,omitempty"`
	Globs    []string `json:"globs,omitempty"` // The rename globs that Files were matched against.
	// FileProblems are files that could not be read. They count as drift, and matter only as much as drift does.
	FileProblems    Refusals `json:"file_problems,omitempty"`
	StalePartitions bool     `json:"stale_partitions,omitempty"` // Their own columns differ from the table's.
	NewFolders      bool     `json:"new_folders,omitempty"`      // There are key=value folders with no partition.

	Open []OpenMigration `json:"open,omitempty"`
	// Erasing is nil unless a refresh has looked for the paths of Policy.Erase.
	Erasing *Erasing `json:"erasing,omitempty"`
	// Converted is nil unless sneeze has converted the table from Parquet.
	Converted *Converted `json:"converted,omitempty"`
	// Backups is nil unless backup.expire_after is set.
	Backups *Backups `json:"backups,omitempty"`
}

// Variant stands for all the files that need the same work.
type Variant struct {
	Fields schema.Fields `json:"fields"`
	Nulls  PathSet       `json:"nulls,omitempty"` // Paths found to hold only nulls, where that mattered.
	Globs  []string      `json:"globs,omitempty"` // Which of Observed.Globs match.
	// Identified names the columns that have field ids, where that matters.
	Identified []string `json:"identified,omitempty"`
	Example    string   `json:"example"`
}

// OpenMigration is one that an earlier apply did not finish.
type OpenMigration struct {
	ID string `json:"id"`
	// Committed means that it can only go forward. The rest of Observed then describes the table as it will leave it.
	Committed   bool     `json:"committed,omitempty"`
	Destructive bool     `json:"destructive,omitempty"`
	Changes     []string `json:"changes,omitempty"`
	Subject     Subject  `json:"subject,omitempty"`
}

// Schema identifies the columns and partition keys, without their comments.
func (o Observed) Schema() string { return schemaDigest(o.Columns, o.PartitionKeys) }

// Committed reports whether a migration that is past its point of no return is still open.
func (o Observed) Committed() bool {
	for _, m := range o.Open {
		if m.Committed {
			return true
		}
	}
	return false
}

func schemaDigest(columns, keys schema.Fields) string {
	return Digest([]string{fold(columns.String()), fold(keys.String())})
}

// Digest is a short name for any plain value.
func Digest(v any) string {
	h := sha256.New()
	_ = json.NewEncoder(h).Encode(v) // Plain values always encode, and a hash takes any bytes.
	return hex.EncodeToString(h.Sum(nil)[:8])
}
