package rows

import (
	"time"

	"github.com/google/uuid"

	"terraform.local/sneeze/internal/convert"
	"terraform.local/sneeze/internal/schema"
	"terraform.local/sneeze/internal/splice"
	"terraform.local/sneeze/internal/table"
	"terraform.local/sneeze/internal/vector"
)

// rememberedPartitions bounds a partitioner's memory where a transform gives many values one partition.
const rememberedPartitions = 1 << 14

// partitioner finds the partitions of rows. Each goroutine needs its own.
type partitioner struct {
	layout  *table.RowLayout
	columns []*vector.Vector
	known   map[string]*table.Partition
	encoded []byte
	speller speller
}

func (l *Load) newPartitioner() *partitioner {
	return &partitioner{layout: l.layout, known: map[string]*table.Partition{}}
}

func (p *partitioner) start(b splice.Batch) {
	p.columns = p.columns[:0]
	for _, path := range p.layout.PartitionedBy {
		p.columns = append(p.columns, vector.Find(p.layout.Fields, b.Columns, path))
	}
}

func (p *partitioner) of(row int) (*table.Partition, error) {
	p.encoded = p.encoded[:0]
	for _, v := range p.columns {
		p.encoded = v.AppendEncoded(p.encoded, row)
	}
	if known, ok := p.known[string(p.encoded)]; ok {
		return known, nil
	}
	values := make([]*string, len(p.columns))
	for i, v := range p.columns {
		if !v.Nulls[row] {
			values[i] = new(string(p.speller.text(v, row)))
		}
	}
	partition, err := p.layout.Partition(values)
	if err != nil {
		return nil, err
	}
	if len(p.known) == rememberedPartitions {
		clear(p.known)
	}
	p.known[string(p.encoded)] = &partition
	return &partition, nil
}

// speller gives the canonical text of scalars. The zero value is ready.
type speller struct {
	casters map[*vector.Vector]*convert.Caster
	out     convert.Values
}

// text is valid until the next call.
func (s *speller) text(v *vector.Vector, row int) []byte {
	switch {
	case v.Type.Iceberg == schema.UUID.Raw:
		return []byte(uuid.UUID(v.Bytes[row]).String())
	case v.Type.Iceberg == schema.TimeOfDay.Raw:
		return time.UnixMicro(v.Ints[row]).UTC().AppendFormat(nil, "15:04:05.999999")
	case len(v.Bytes) > 0:
		return v.Bytes[row]
	}
	if s.casters == nil {
		s.casters = map[*vector.Vector]*convert.Caster{}
	}
	if s.casters[v] == nil {
		s.casters[v], _ = convert.New(v.Type, schema.Type{Kind: schema.String}) // Every scalar has a text.
	}
	s.casters[v].Cast(v.At(row), &s.out)
	return s.out.Bytes[0]
}
