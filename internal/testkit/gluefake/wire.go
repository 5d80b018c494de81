package gluefake

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"
)

const (
	codeMissing    = "EntityNotFoundException"
	codeExists     = "AlreadyExistsException"
	codeInvalid    = "InvalidInputException"
	codeValidation = "ValidationException"
	codeConcurrent = "ConcurrentModificationException"
	codeInternal   = "InternalServiceException"
	codeDenied     = "AccessDeniedException"
)

// apiError is encoded as the ErrorDetail of an item in a batch.
type apiError struct {
	Code    string `json:"ErrorCode"`
	Message string `json:"ErrorMessage"`
}

func fail(code, format string, args ...any) *apiError {
	return &apiError{code, fmt.Sprintf(format, args...)}
}

type object = map[string]any

// request has the fields of every operation. Pointers tell an absent text from an empty one.
type request struct {
	operation string
	fault     Fault
	jobRequest

	CatalogID                     *string
	DatabaseName, TableName, Name string
	DatabaseInput                 object
	TableInput                    *tableInput
	VersionID                     *string
	SkipArchive                   bool

	Expression          string
	NextToken           string
	MaxResults          *int
	Segment             *struct{ SegmentNumber, TotalSegments int }
	ExcludeColumnSchema bool

	PartitionValues, PartitionValueList []string
	PartitionInput                      partitionInput
	PartitionInputList                  []partitionInput
	PartitionsToGet, PartitionsToDelete []valueList
	Entries                             []struct {
		PartitionValueList []string
		PartitionInput     partitionInput
	}

	PartitionIndexes []indexInput

	ColumnName           string
	ColumnNames          []string
	ColumnStatisticsList []object
}

func (in *request) tableName() string {
	if in.TableInput != nil {
		return strings.ToLower(in.TableInput.Name)
	}
	return strings.ToLower(cmp.Or(in.TableName, in.Name))
}

func (in *request) subject(operation string) string {
	if in.tableName() == "" || strings.Contains(operation, "Database") {
		return ""
	}
	return strings.ToLower(in.DatabaseName) + "." + in.tableName()
}

// spoils reports whether an injected fault takes the item at this place in a batch.
func (in *request) spoils(item int) bool {
	return in.fault == FailBatch || in.fault == PartialBatch && item%2 == 1
}

type valueList struct{ Values []string }

type indexInput struct {
	IndexName string
	Keys      []string
}

type tableInput struct {
	Name              string
	Description       *string           `json:",omitzero"`
	Owner             *string           `json:",omitzero"`
	TableType         *string           `json:",omitzero"`
	LastAccessTime    json.Number       `json:",omitzero"`
	LastAnalyzedTime  json.Number       `json:",omitzero"`
	StorageDescriptor *storage          `json:",omitzero"`
	PartitionKeys     []column          `json:",omitzero"`
	ViewOriginalText  *string           `json:",omitzero"`
	ViewExpandedText  *string           `json:",omitzero"`
	Parameters        map[string]string `json:",omitzero"`
	TargetTable       json.RawMessage   `json:",omitzero"`
	FederatedTable    json.RawMessage   `json:",omitzero"`
	ViewDefinition    json.RawMessage   `json:",omitzero"`
	Retention         int
}

type partitionInput struct {
	Values            []string
	StorageDescriptor *storage          `json:",omitzero"`
	Parameters        map[string]string `json:",omitzero"`
	LastAccessTime    json.Number       `json:",omitzero"`
	LastAnalyzedTime  json.Number       `json:",omitzero"`
}

type storage struct {
	// Columns stay as text, so that a list repeated by thousands of partitions is parsed once.
	Columns             json.RawMessage   `json:",omitzero"`
	Location            *string           `json:",omitzero"`
	AdditionalLocations []string          `json:",omitzero"`
	InputFormat         *string           `json:",omitzero"`
	OutputFormat        *string           `json:",omitzero"`
	SerdeInfo           *serde            `json:",omitzero"`
	BucketColumns       []string          `json:",omitzero"`
	Parameters          map[string]string `json:",omitzero"`
	SkewedInfo          json.RawMessage   `json:",omitzero"`
	SchemaReference     json.RawMessage   `json:",omitzero"`

	SortColumns            []order
	Compressed             bool
	NumberOfBuckets        int
	StoredAsSubDirectories bool
}

type order struct {
	Column    string
	SortOrder int
}

type serde struct {
	Name                 *string           `json:",omitzero"`
	SerializationLibrary *string           `json:",omitzero"`
	Parameters           map[string]string `json:",omitzero"`
}

type column struct {
	Name       string
	Type       string            `json:",omitzero"`
	Comment    *string           `json:",omitzero"`
	Parameters map[string]string `json:",omitzero"`
}

// encode is for values that came from JSON, which always go back.
func encode(value any) json.RawMessage {
	data, _ := json.Marshal(value)
	return data
}
