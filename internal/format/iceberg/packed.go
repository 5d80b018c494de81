package iceberg

import (
	"encoding/binary"
	"slices"

	ice "github.com/apache/iceberg-go"
)

// packedFile is a manifest's record of a data file, in about a tenth of the memory of iceberg-go's own, which keeps
// each metric in a list and again in a map. iceberg-go's writer does not take it: see unpack.
type packedFile struct {
	path       string
	format     ice.FileFormat
	spec       int32
	rows, size int64
	partition  []keyValue
	sortOrder  *int
	firstRowID *int64
	// metrics has the sections below, each after its length. They are made of varints, and only ever by pack.
	metrics []byte
}

type keyValue struct {
	id    int
	value any
}

const (
	sizesSection = iota
	valuesSection
	nullsSection
	nansSection
	lowerSection
	upperSection
	offsetsSection
)

// pack gives an equal entry that takes less memory. It leaves alone those of delete files and of encrypted files.
func pack(e ice.ManifestEntry) ice.ManifestEntry {
	f := e.DataFile()
	if !isData(e) || len(f.KeyMetadata())+len(f.EqualityFieldIDs()) > 0 {
		return e
	}
	p := &packedFile{path: f.FilePath(), format: f.FileFormat(), spec: f.SpecID(), rows: f.Count(), size: f.FileSizeBytes(),
		sortOrder: f.SortOrderID(), firstRowID: f.FirstRowID()}
	for id, value := range f.Partition() {
		p.partition = append(p.partition, keyValue{id, value})
	}
	var offsets, all []byte
	for _, offset := range f.SplitOffsets() {
		offsets = binary.AppendVarint(offsets, offset)
	}
	for _, section := range [][]byte{
		sizesSection: packCounts(f.ColumnSizes()), valuesSection: packCounts(f.ValueCounts()),
		nullsSection: packCounts(f.NullValueCounts()), nansSection: packCounts(f.NaNValueCounts()),
		lowerSection: packBounds(f.LowerBoundValues()), upperSection: packBounds(f.UpperBoundValues()), offsetsSection: offsets,
	} {
		all = appendSized(all, section)
	}
	p.metrics = slices.Clone(all)
	return withFile(e, p)
}

// unpack gives an entry that iceberg-go can write.
func unpack(e ice.ManifestEntry, spec ice.PartitionSpec) (ice.ManifestEntry, error) {
	p, packed := e.DataFile().(*packedFile)
	if !packed {
		return e, nil
	}
	f, err := withMetrics(p, spec, metricsOf(p))
	return withFile(e, f), err
}

// withFile keeps a missing sequence number as -1, which iceberg-go reads and writes as missing.
func withFile(e ice.ManifestEntry, f ice.DataFile) ice.ManifestEntry {
	return ice.NewManifestEntry(e.Status(), new(e.SnapshotID()), new(e.SequenceNum()), e.FileSequenceNum(), f)
}

func packCounts(counts map[int]int64) (data []byte) {
	for id, n := range counts {
		data = binary.AppendVarint(binary.AppendVarint(data, int64(id)), n)
	}
	return data
}

func packBounds(bounds map[int][]byte) (data []byte) {
	for id, bound := range bounds {
		data = appendSized(binary.AppendVarint(data, int64(id)), bound)
	}
	return data
}

func appendSized(to, data []byte) []byte {
	return append(binary.AppendVarint(to, int64(len(data))), data...)
}

// varints is the part of some packed metrics that is yet to be read.
type varints []byte

func (v *varints) next() int64 {
	n, length := binary.Varint(*v)
	*v = (*v)[length:]
	return n
}

func (v *varints) sized() []byte {
	length := v.next()
	data := (*v)[:length]
	*v = (*v)[length:]
	return data
}

func (p *packedFile) section(n int) varints {
	rest := varints(p.metrics)
	for range n {
		rest.sized()
	}
	return rest.sized()
}

func (p *packedFile) counts(section int) map[int]int64 {
	counts := map[int]int64{}
	for rest := p.section(section); len(rest) > 0; {
		id := int(rest.next())
		counts[id] = rest.next()
	}
	return counts
}

func (p *packedFile) bounds(section int) map[int][]byte {
	bounds := map[int][]byte{}
	for rest := p.section(section); len(rest) > 0; {
		id := int(rest.next())
		bounds[id] = slices.Clone(rest.sized())
	}
	return bounds
}

// Partition is nil without partition fields, as for an entry that iceberg-go has read.
func (p *packedFile) Partition() (values map[int]any) {
	if len(p.partition) > 0 {
		values = make(map[int]any, len(p.partition))
	}
	for _, key := range p.partition {
		values[key.id] = key.value
	}
	return values
}

func (p *packedFile) SplitOffsets() (offsets []int64) {
	for rest := p.section(offsetsSection); len(rest) > 0; {
		offsets = append(offsets, rest.next())
	}
	return offsets
}

func (p *packedFile) ContentType() ice.ManifestEntryContent { return ice.EntryContentData }
func (p *packedFile) FilePath() string                      { return p.path }
func (p *packedFile) FileFormat() ice.FileFormat            { return p.format }
func (p *packedFile) SpecID() int32                         { return p.spec }
func (p *packedFile) Count() int64                          { return p.rows }
func (p *packedFile) FileSizeBytes() int64                  { return p.size }
func (p *packedFile) SortOrderID() *int                     { return p.sortOrder }
func (p *packedFile) FirstRowID() *int64                    { return p.firstRowID }
func (p *packedFile) ColumnSizes() map[int]int64            { return p.counts(sizesSection) }
func (p *packedFile) ValueCounts() map[int]int64            { return p.counts(valuesSection) }
func (p *packedFile) NullValueCounts() map[int]int64        { return p.counts(nullsSection) }
func (p *packedFile) NaNValueCounts() map[int]int64         { return p.counts(nansSection) }
func (p *packedFile) LowerBoundValues() map[int][]byte      { return p.bounds(lowerSection) }
func (p *packedFile) UpperBoundValues() map[int][]byte      { return p.bounds(upperSection) }
func (p *packedFile) DistinctValueCounts() map[int]int64    { return nil }
func (p *packedFile) KeyMetadata() []byte                   { return nil }
func (p *packedFile) EqualityFieldIDs() []int               { return nil }
func (p *packedFile) ReferencedDataFile() *string           { return nil }
func (p *packedFile) ContentOffset() *int64                 { return nil }
func (p *packedFile) ContentSizeInBytes() *int64            { return nil }
