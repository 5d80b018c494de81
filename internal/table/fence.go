package table

import (
	"strings"

	"terraform.local/sneeze/internal/catalog"
)

const (
	// FencedClassPrefix makes a serde, an input format or a Spark provider one that no engine has, while a change keeps
	// queries out. It names Parquet, so that FormatOf still recognises the table.
	FencedClassPrefix = ParameterPrefix + "fenced.parquet."
	// ProviderParameter names the class by which Spark reads a table.
	ProviderParameter = "spark.sql.sources.provider"

	// offlineParameter makes Trino refuse every query, with its value as the reason.
	offlineParameter = "presto_offline"
	offlineReason    = "sneeze is changing this table. If no apply is running, apply again to finish the change."
)

// Fence makes every query through an entry fail. The entry holds all that Unfence needs.
func Fence(entry *catalog.Table) {
	Unfence(entry)
	if loggedFormat(*entry) == Hudi { // Hudi connectors go by the input format alone.
		entry.Storage.InputFormat = FencedClassPrefix + entry.Storage.InputFormat
	}
	entry.Storage.Serde.Library = FencedClassPrefix + entry.Storage.Serde.Library
	entry.Parameters[ProviderParameter] = FencedClassPrefix + entry.Parameters[ProviderParameter]
	if entry.Parameters[offlineParameter] == "" {
		entry.Parameters[offlineParameter] = offlineReason
	}
}

// Unfence undoes Fence, and leaves any other entry as it is.
func Unfence(entry *catalog.Table) {
	UnfenceStorage(&entry.Storage)
	provider, fenced := strings.CutPrefix(entry.Parameters[ProviderParameter], FencedClassPrefix)
	if fenced && provider == "" {
		delete(entry.Parameters, ProviderParameter)
	} else if fenced {
		entry.Parameters[ProviderParameter] = provider
	}
	if entry.Parameters[offlineParameter] == offlineReason {
		delete(entry.Parameters, offlineParameter)
	}
}

// IsFenced reports whether an entry has any part of a fence, since another tool may have put some back.
func IsFenced(entry catalog.Table) bool {
	return IsFencedStorage(entry.Storage) || entry.Parameters[offlineParameter] == offlineReason ||
		strings.HasPrefix(entry.Parameters[ProviderParameter], FencedClassPrefix)
}

// UnfenceStorage also serves a partition that a writer has made as a copy of the fenced table.
func UnfenceStorage(s *catalog.Storage) {
	s.InputFormat = strings.TrimPrefix(s.InputFormat, FencedClassPrefix)
	s.Serde.Library = strings.TrimPrefix(s.Serde.Library, FencedClassPrefix)
}

// IsFencedStorage reports whether UnfenceStorage has anything to do.
func IsFencedStorage(s catalog.Storage) bool {
	return strings.HasPrefix(s.Serde.Library, FencedClassPrefix) || strings.HasPrefix(s.InputFormat, FencedClassPrefix)
}
