package iceberg

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/apache/arrow-go/v18/arrow/decimal128"
	ice "github.com/apache/iceberg-go"

	"terraform.local/sneeze/internal/convert"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/schema"
	"terraform.local/sneeze/internal/splice"
	"terraform.local/sneeze/internal/splice/page"
	"terraform.local/sneeze/internal/table"
)

// firstSpecID is that of a converted table's first partition spec, which has the identity of each partition key.
const firstSpecID = 0

// plainFiles makes manifest entries for the files of a Parquet table, which have no field ids and get their partition
// values from their folders. iceberg-go's AddFiles would take those from the footers. It is safe for concurrent use.
type plainFiles struct {
	env  *table.Env
	m    *metadata
	spec ice.PartitionSpec
	keys []fieldAtPath
	// changing are the paths at which the files are still to be rewritten.
	changing evolution.PathSet
	modes    sync.Map // From a file's shape to the metricsMode of each of its leaves.
}

func newPlainFiles(env *table.Env, m *metadata, changing evolution.PathSet) (_ *plainFiles, err error) {
	p := &plainFiles{env: env, m: m, changing: changing}
	spec, _ := m.spec(firstSpecID)
	for _, f := range spec.Fields {
		p.keys = append(p.keys, m.schema.byID[f.Source])
	}
	p.spec, err = m.librarySpec(firstSpecID)
	return p, err
}

// check opens only a file that holds a partition key or bytes, or whose table has identifier fields.
func (p *plainFiles) check(ctx context.Context, f table.PartitionedFile) error {
	summary, err := p.env.Files.Summary(ctx, f.Object)
	if err != nil {
		return err
	}
	holdsKey := slices.ContainsFunc(p.keys, func(key fieldAtPath) bool { return summary.Fields.Has(key.Path) })
	if summary.Rows == 0 || !holdsKey && !holdsBytes(summary.Fields) && len(p.m.schema.Identifiers) == 0 {
		return nil
	}
	file, err := p.env.Files.Open(ctx, f.Object)
	if err != nil {
		return err
	}
	leaves := file.Statistics()
	return table.JoinRefusals(p.checkStoredKeys(f, leaves), p.checkIdentifiers(f, leaves), p.checkFixed(f, leaves))
}

func holdsBytes(stored schema.Fields) bool {
	return slices.ContainsFunc(stored, func(f schema.Field) bool {
		return f.Type.Kind == schema.Binary || holdsBytes(f.Type.Fields)
	})
}

// checkFixed refuses bytes of a fixed length in a binary field. To Iceberg they are another type, and pyiceberg fails.
func (p *plainFiles) checkFixed(f table.PartitionedFile, leaves []splice.LeafStatistics) error {
	for _, leaf := range leaves {
		if leaf.Physical != page.FixedByteArray || leaf.Type.Kind != schema.Binary || p.changing.Covers(leaf.Path) {
			continue
		}
		if chain := p.m.schema.Fields.along(leaf.Path); chain != nil && chain[len(chain)-1].Type == "binary" {
			return evolution.Refuse(evolution.IncompatibleType, "columns", "%s stores %s as bytes of a fixed length, which some "+
				"of Iceberg's readers cannot read as binary. Write that file again with bytes of any length, or convert to delta.",
				f.URL, leaf.Path).Err()
		}
	}
	return nil
}

func leafAt(leaves []splice.LeafStatistics, path schema.Path) (splice.LeafStatistics, bool) {
	i := slices.IndexFunc(leaves, func(leaf splice.LeafStatistics) bool { return leaf.Path.Within(path) })
	if i < 0 {
		return splice.LeafStatistics{}, false
	}
	return leaves[i], true
}

// checkStoredKeys refuses a file whose own column of a partition key contradicts its partition. Readers of a Parquet
// table ignore that column, and some of Iceberg's read it or skip rows by it.
func (p *plainFiles) checkStoredKeys(f table.PartitionedFile, leaves []splice.LeafStatistics) error {
	for i, key := range p.keys {
		leaf, stored := leafAt(leaves, key.Path)
		switch {
		case !stored:
		case !leaf.Type.Equal(key.hiveType()):
			return evolution.Refuse(evolution.IncompatibleType, "partition_keys", "%s also holds the partition key %s as a column, of "+
				"type %s, and Iceberg's readers need it to be a %s. Declare the key as the stored type, or write that file again "+
				"without the column.", f.URL, key.Path, leaf.Type, key.hiveType()).Err()
		case !holdsOnly(leaf, key.field, f.Values[i]):
			return evolution.Refuse(evolution.PartitionValue, "partition_keys", "%s also holds the partition key %s as a column, with "+
				"other values than its partition's, and Iceberg's readers would disagree on them. Write that file again without "+
				"the column, or convert to delta.", f.URL, key.Path).Err()
		}
	}
	return nil
}

// holdsOnly reports whether a leaf's statistics allow that all its values are the given one.
func holdsOnly(leaf splice.LeafStatistics, key field, text *string) bool {
	if text == nil {
		return leaf.Min == nil && (leaf.Nulls < 0 || leaf.Nulls == leaf.Values)
	}
	if leaf.Nulls > 0 {
		return false
	}
	lower, upper := bounds(leaf, key, len(leaf.Min)+len(leaf.Max))
	value, err := partitionValue(key, *text)
	if lower == nil || err != nil {
		return true
	}
	encoded, err := value.MarshalBinary()
	return err != nil || bytes.Equal(lower, encoded) && bytes.Equal(upper, encoded)
}

func (p *plainFiles) checkIdentifiers(f table.PartitionedFile, leaves []splice.LeafStatistics) error {
	for _, id := range p.m.schema.Identifiers {
		path := p.m.schema.byID[id].Path
		leaf, stored := leafAt(leaves, path)
		neverNull := stored && leaf.Nulls == 0 || !stored && p.changing.Touches(path)
		if key := p.keyIndex(id); key >= 0 {
			neverNull = f.Values[key] != nil
		}
		if !neverNull {
			return evolution.Refuse(evolution.KeyColumn, "key_columns", "Iceberg's identifier fields are required, and %s is "+
				"null, or not known never to be, in %s. Take it out of key_columns.", path, f.URL).Err()
		}
	}
	return nil
}

func (p *plainFiles) keyIndex(id int) int {
	return slices.IndexFunc(p.keys, func(key fieldAtPath) bool { return key.ID == id })
}

// entries reads each file's footer.
func (p *plainFiles) entries(ctx context.Context, files []table.PartitionedFile) ([]ice.ManifestEntry, error) {
	entries := make([]ice.ManifestEntry, len(files))
	return entries, p.env.EachPartitionedFile(ctx, files, func(ctx context.Context, i int) (err error) {
		entries[i], err = p.entry(ctx, files[i])
		return err
	})
}

func (p *plainFiles) entry(ctx context.Context, f table.PartitionedFile) (ice.ManifestEntry, error) {
	partition := make(map[int]any, len(p.keys))
	for i, key := range p.keys {
		id := p.spec.Field(i).FieldID
		partition[id] = nil
		if f.Values[i] == nil {
			continue
		}
		value, err := partitionValue(key.field, *f.Values[i])
		if err != nil {
			return nil, fmt.Errorf("reading the key %s of %s: %w", key.Path, f.URL, err)
		}
		partition[id] = value.Any()
	}
	file, err := p.env.Files.Open(ctx, f.Object)
	if err != nil {
		return nil, err
	}
	b, err := ice.NewDataFileBuilder(p.spec, ice.EntryContentData, f.URL, ice.ParquetFile, partition, nil, nil, file.Rows, f.Size)
	if err != nil {
		return nil, err
	}
	p.measure(file).describe(b)
	return pack(ice.NewManifestEntry(ice.EntryStatusADDED, nil, nil, nil, b.Build())), nil
}

func (p *plainFiles) measure(file *splice.File) metrics {
	leaves := file.Statistics()
	n := len(leaves)
	stats := metrics{sizes: make(map[int]int64, n), values: make(map[int]int64, n), nulls: make(map[int]int64, n),
		lower: make(map[int][]byte, n), upper: make(map[int][]byte, n), offsets: file.RowGroupOffsets()}
	for i, mode := range p.modesOf(file.Shape, leaves) {
		if mode.ID != 0 {
			stats.add(mode, leaves[i])
		}
	}
	return stats
}

// modesOf gives the zero mode for a partition key, whose value is in the manifest.
func (p *plainFiles) modesOf(shape string, leaves []splice.LeafStatistics) []metricsMode {
	if known, ok := p.modes.Load(shape); ok {
		modes, _ := known.([]metricsMode)
		return modes
	}
	mapping, _ := parseMapping(p.m.Properties)
	modes := make([]metricsMode, len(leaves))
	for i, leaf := range leaves {
		if id := mappedID(mapping, leaf.Path); p.m.schema.has(id) && p.keyIndex(id) < 0 {
			modes[i] = p.m.metricsMode(id)
		}
	}
	p.modes.Store(shape, modes)
	return modes
}

// mappedID is zero for a path that the mapping lacks.
func mappedID(mapping []ice.MappedField, path schema.Path) (id int) {
	for _, name := range path {
		mapped := mappedAs(mapping, name)
		if mapped == nil {
			return 0
		}
		id, mapping = mapped.ID(), mapped.Fields
	}
	return id
}

// partitionValue reads the canonical text of a key's value.
func partitionValue(key field, text string) (ice.Literal, error) {
	t := key.hiveType()
	if t.Kind == schema.String {
		return ice.StringLiteral(text), nil
	}
	v, err := convert.Parse(text, t)
	if err != nil {
		return nil, err
	}
	switch t.Kind {
	case schema.Boolean:
		return ice.BoolLiteral(v.Ints[0] != 0), nil
	case schema.Int:
		return ice.Int32Literal(v.Ints[0]), nil
	case schema.BigInt:
		return ice.Int64Literal(v.Ints[0]), nil
	case schema.Float:
		return ice.Float32Literal(v.Floats[0]), nil
	case schema.Double:
		return ice.Float64Literal(v.Floats[0]), nil
	case schema.Date:
		return ice.DateLiteral(v.Ints[0]), nil
	case schema.Timestamp:
		return ice.TimestampLiteral(v.Times[0].Seconds*1e6 + int64(v.Times[0].Nanos)/1e3), nil
	case schema.Decimal:
		if len(v.Decimals) == 0 {
			v.Decimals = []decimal128.Num{decimal128.FromI64(v.Ints[0])}
		}
		return ice.DecimalLiteral{Val: v.Decimals[0], Scale: t.Scale}, nil
	}
	return nil, fmt.Errorf("a key of type %s has no one spelling", t)
}
