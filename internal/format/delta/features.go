package delta

import (
	"slices"
	"strings"

	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/format/delta/deltalog"
)

// supportedFeatures are those whose rules for writers sneeze keeps, if need be by refusing a change.
var supportedFeatures = []string{
	"allowColumnDefaults", "appendOnly", "changeDataFeed", "checkConstraints", "checkpointProtection", "clustering",
	deltalog.ColumnMapping, "deletionVectors", "domainMetadata", "generatedColumns", "identityColumns",
	"inCommitTimestamp", "invariants", "rowTracking", "timestampNtz", "typeWidening", "typeWidening-preview",
	"v2Checkpoint", "vacuumProtocolCheck", "variantType", "variantType-preview",
}

const (
	appendOnlyProperty = "delta.appendOnly"
	changeFeedProperty = "delta.enableChangeDataFeed"
	uniformProperty    = "delta.universalFormat.enabledFormats"
)

func unsupported(features []string) string {
	return strings.Join(slices.DeleteFunc(slices.Clone(features), func(f string) bool {
		return slices.Contains(supportedFeatures, f)
	}), ", ")
}

func checkReadable(log *deltalog.Log) error {
	if log.Protocol.Reader > deltalog.ListingReader {
		return evolution.Refuse(evolution.UnsupportedTable, "name", "The Delta table at %s needs reader version %d, and "+
			"sneeze reads up to %d. Manage it with the program that wrote it.", log.Location, log.Protocol.Reader, deltalog.ListingReader).Err()
	}
	if names := unsupported(log.Protocol.ReaderFeatures); names != "" {
		return evolution.Refuse(evolution.UnsupportedTable, "name", "The Delta table at %s has reader features that sneeze "+
			"does not implement: %s. Drop them (ALTER TABLE ... DROP FEATURE), or manage it with the program that wrote it.",
			log.Location, names).Err()
	}
	return nil
}

// readOnlyReason says why sneeze may not commit to a table that it can read, if it may not.
func readOnlyReason(log *deltalog.Log) *evolution.Refusal {
	const wayOut = "or make the change with the program that wrote it."
	names := unsupported(log.Protocol.WriterFeatures)
	switch {
	case log.Protocol.Writer > deltalog.ListingWriter:
		return new(evolution.Refuse(evolution.UnsupportedTable, "columns", "The Delta table at %s needs writer version %d, "+
			"and sneeze writes up to %d. Leave it as it is, "+wayOut, log.Location, log.Protocol.Writer, deltalog.ListingWriter))
	case names != "":
		return new(evolution.Refuse(evolution.UnsupportedTable, "columns", "The Delta table at %s has writer features that "+
			"sneeze does not implement: %s. Drop them (ALTER TABLE ... DROP FEATURE), "+wayOut, log.Location, names))
	case log.Metadata.Configuration[uniformProperty] != "":
		return new(evolution.Refuse(evolution.UnsupportedTable, "columns", "The Delta table at %s sets %s, and sneeze would "+
			"leave the other format's metadata stale. Unset it, "+wayOut, log.Location, uniformProperty))
	}
	return nil
}

// checkFileActions refuses to replace or remove files where a feature forbids it.
func checkFileActions(log *deltalog.Log, removes, adds bool) (refusals evolution.Refusals) {
	if removes && log.Enabled("appendOnly", appendOnlyProperty) {
		refusals.Add(evolution.UnsupportedTable, "columns", "This change replaces or removes files, and the Delta table at "+
			"%s has %s = true (feature appendOnly). Set it to false in an apply of its own first.", log.Location, appendOnlyProperty)
	}
	if adds && log.Protocol.Supports("rowTracking") {
		refusals.Add(evolution.UnsupportedTable, "columns", "This change writes new files, and the Delta table at %s has the "+
			"feature rowTracking, whose row ids sneeze does not assign. Drop the feature, or make the change with the "+
			"program that wrote the table.", log.Location)
	}
	return refusals
}
