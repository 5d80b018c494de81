package deltalog

import "slices"

// The protocol versions from which features are listed by name.
const (
	ListingReader = 3
	ListingWriter = 7
)

// ColumnMapping is the feature that lets a column's name differ from its name in the files.
const ColumnMapping = "columnMapping"

// Protocol is what a program must implement to read and to write the table.
type Protocol struct {
	Reader         int      `json:"minReaderVersion"`
	Writer         int      `json:"minWriterVersion"`
	ReaderFeatures []string `json:"readerFeatures,omitzero"`
	WriterFeatures []string `json:"writerFeatures,omitzero"`
}

// impliedFrom is the writer version from which each of the older features is supported without being named.
var impliedFrom = map[string]int{
	"appendOnly": 2, "invariants": 2, "checkConstraints": 3, "changeDataFeed": 4, "generatedColumns": 4,
	ColumnMapping: 5, "identityColumns": 6,
}

// Supports reports whether the protocol names a feature or implies it.
func (p Protocol) Supports(feature string) bool {
	if p.Writer >= ListingWriter {
		return slices.Contains(p.WriterFeatures, feature)
	}
	from, old := impliedFrom[feature]
	return old && p.Writer >= from
}

// WithColumnMapping is the lowest protocol that supports column mapping and all that p does.
func (p Protocol) WithColumnMapping() Protocol {
	with := func(features []string) []string {
		if slices.Contains(features, ColumnMapping) {
			return features
		}
		return append(slices.Clip(features), ColumnMapping)
	}
	if p.Reader >= ListingReader {
		p.ReaderFeatures = with(p.ReaderFeatures)
	}
	if p.Writer >= ListingWriter {
		p.WriterFeatures = with(p.WriterFeatures)
	}
	p.Reader, p.Writer = max(p.Reader, 2), max(p.Writer, impliedFrom[ColumnMapping])
	return p
}
