// Package deltalog reads the transaction log of a Delta Lake table, and adds commits to it.
package deltalog

// Action is one line of a commit, or one row of a checkpoint. Kinds that sneeze has no use for leave it empty.
type Action struct {
	CommitInfo  *CommitInfo  `json:"commitInfo,omitempty"`
	Protocol    *Protocol    `json:"protocol,omitempty"`
	Metadata    *Metadata    `json:"metaData,omitempty"`
	Remove      *Remove      `json:"remove,omitempty"`
	Add         *Add         `json:"add,omitempty"`
	Domain      *Domain      `json:"domainMetadata,omitempty"`
	Transaction *Transaction `json:"txn,omitempty"`
	Sidecar     *Sidecar     `json:"sidecar,omitempty"`
}

// Engine is the engineInfo of sneeze's commits.
const Engine = "sneeze"

// CommitInfo is what DESCRIBE HISTORY shows.
type CommitInfo struct {
	InCommitTimestamp int64             `json:"inCommitTimestamp,omitempty"`
	Timestamp         int64             `json:"timestamp"`
	Operation         string            `json:"operation"`
	Parameters        map[string]string `json:"operationParameters"`
	IsBlindAppend     bool              `json:"isBlindAppend"`
	Engine            string            `json:"engineInfo"`
	TxnID             string            `json:"txnId"`
}

// Metadata is the table's definition.
type Metadata struct {
	ID               string            `json:"id"`
	Name             string            `json:"name,omitempty"`
	Description      string            `json:"description,omitempty"`
	Format           FileFormat        `json:"format"`
	Schema           string            `json:"schemaString"`
	PartitionColumns []string          `json:"partitionColumns"`
	Configuration    map[string]string `json:"configuration"`
	CreatedTime      *int64            `json:"createdTime,omitempty"`
}

// FileFormat is always Parquet.
type FileFormat struct {
	Provider string            `json:"provider"`
	Options  map[string]string `json:"options"`
}

// File is what the actions that add and remove a file have in common.
type File struct {
	Path             string             `json:"path"` // A URI, usually relative to the table.
	PartitionValues  map[string]*string `json:"partitionValues"`
	Size             int64              `json:"size"`
	DataChange       bool               `json:"dataChange"`
	Tags             map[string]*string `json:"tags,omitempty"`
	Deletions        *DeletionVector    `json:"deletionVector,omitempty"`
	BaseRowID        *int64             `json:"baseRowId,omitempty"`
	RowCommitVersion *int64             `json:"defaultRowCommitVersion,omitempty"`
}

// Add makes a file part of the table.
type Add struct {
	File
	ModificationTime   int64  `json:"modificationTime"`
	Stats              string `json:"stats,omitempty"`
	ClusteringProvider string `json:"clusteringProvider,omitempty"`
}

// Remove takes a file out of the table. The file stays for older versions, until VACUUM.
type Remove struct {
	File
	DeletionTimestamp int64  `json:"deletionTimestamp"`
	Extended          bool   `json:"extendedFileMetadata"`
	Stats             string `json:"stats,omitempty"` // Only other writers set it.
}

// Removal is the action that undoes a, at a time in milliseconds.
func (a Add) Removal(at int64) *Remove {
	a.DataChange = true
	return &Remove{File: a.File, DeletionTimestamp: at, Extended: true}
}

// Domain is the configuration of one feature.
type Domain struct {
	Name          string `json:"domain"`
	Configuration string `json:"configuration"`
	Removed       bool   `json:"removed"`
}

// Transaction is how far a stream has got, by which it avoids writing a batch twice.
type Transaction struct {
	AppID       string `json:"appId"`
	Version     int64  `json:"version"`
	LastUpdated *int64 `json:"lastUpdated,omitempty"`
}

// Sidecar names a file that holds some of a checkpoint's files.
type Sidecar struct {
	Path string `json:"path"`
}
