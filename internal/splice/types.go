package splice

import (
	"math"
	"math/bits"

	"terraform.local/sneeze/internal/schema"
	"terraform.local/sneeze/internal/splice/page"
	"terraform.local/sneeze/internal/splice/thrift"
)

// annotation is a logical type, or the one that an older converted type stands for.
type annotation struct {
	id               int16 // Zero if there is none.
	precision, scale int
	bits             int
	unsigned         bool
	unit             int16
	utc              bool
}

const unknownAnnotation = -1

var convertedAnnotations = map[int]annotation{
	convertedUTF8: {id: logicalString}, convertedEnum: {id: logicalEnum}, convertedJSON: {id: logicalJSON},
	convertedBSON: {id: logicalBSON}, convertedDate: {id: logicalDate}, convertedInterval: {id: logicalInterval},
	convertedList: {id: logicalList}, convertedMap: {id: logicalMap}, convertedMapKeyValue: {id: logicalMap},
	convertedTimeMillis: {id: logicalTime, unit: unitMillis}, convertedTimeMicros: {id: logicalTime, unit: unitMicros},
	convertedTimestampMillis: {id: logicalTimestamp, unit: unitMillis, utc: true},
	convertedTimestampMicros: {id: logicalTimestamp, unit: unitMicros, utc: true},
}

func annotationOf(element thrift.Struct) annotation {
	if logical := element.Child(elementLogical); len(logical) > 0 {
		return logicalAnnotation(logical[0].ID, logical[0].Struct())
	}
	switch converted := element.Int32(elementConverted, -1); {
	case converted == -1:
		return annotation{}
	case converted == convertedDecimal:
		return annotation{id: logicalDecimal, precision: element.Int32(elementPrecision, 0), scale: element.Int32(elementScale, 0)}
	case converted >= convertedUint8 && converted <= convertedInt64:
		return annotation{id: logicalInteger, bits: 8 << ((converted - convertedUint8) % 4), unsigned: converted <= convertedUint64}
	default:
		if a, ok := convertedAnnotations[converted]; ok {
			return a
		}
		return annotation{id: unknownAnnotation}
	}
}

func logicalAnnotation(id int16, detail thrift.Struct) annotation {
	a := annotation{id: id}
	switch id {
	case logicalDecimal:
		a.scale, a.precision = detail.Int32(1, 0), detail.Int32(2, 0)
	case logicalInteger:
		a.bits, a.unsigned = int(detail.Get(1, thrift.I8).Int()), detail.Get(2, thrift.False).Present()
	case logicalTime, logicalTimestamp:
		a.utc = detail.Get(1, thrift.True).Present()
		if unit := detail.Child(2); len(unit) > 0 {
			a.unit = unit[0].ID
		}
	}
	return a
}

var (
	unitsPerSecond = map[int16]int64{unitMillis: 1e3, unitMicros: 1e6, unitNanos: 1e9}
	plainKinds     = [...]schema.Kind{
		page.Boolean: schema.Boolean, page.Int32: schema.Int, page.Int64: schema.BigInt, page.Int96: schema.Timestamp,
		page.Float: schema.Float, page.Double: schema.Double, page.ByteArray: schema.Binary, page.FixedByteArray: schema.Binary,
	}
	opaqueNames = map[int16]string{
		0: "struct<>", logicalMap: "irregular_map", logicalList: "irregular_list",
		logicalInterval: "interval", logicalVariant: "variant", logicalGeometry: "geometry", logicalGeography: "geography",
	}
)

func opaque(annotation int16) schema.Type {
	name, ok := opaqueNames[annotation]
	if !ok {
		name = "unknown"
	}
	return schema.Type{Kind: schema.Opaque, Raw: name}
}

func readColumn(element thrift.Struct, at levels) (*page.Column, error) {
	c := &page.Column{
		Physical: page.Physical(element.Int32(elementPhysical, -1)), Length: element.Int32(elementLength, 0),
		MaxDef: at.def, MaxRep: at.rep,
	}
	if c.Physical < page.Boolean || c.Physical > page.FixedByteArray || c.Physical == page.FixedByteArray && c.Length < 1 {
		return nil, unreadable("a column has an unknown physical type, or a fixed length of nothing")
	}
	a := annotationOf(element)
	c.Type, c.PerSecond = a.lakeType(c.Physical), unitsPerSecond[a.unit]
	return c, nil
}

// lakeType calls opaque whatever has no Hive name, or annotates a physical type that it should not.
func (a annotation) lakeType(p page.Physical) schema.Type {
	integer, bytes := p == page.Int32 || p == page.Int64, p == page.ByteArray || p == page.FixedByteArray
	decimal := a.id == logicalDecimal && a.precision > 0 && a.scale >= 0 && a.scale <= a.precision
	switch {
	case a.id == 0 && p == page.Int96:
		return schema.Type{Kind: schema.Timestamp, Int96: true, UTC: true}
	case a.id == 0, a.id == logicalBSON && bytes:
		return schema.Type{Kind: plainKinds[p]}
	case a.id == logicalNull:
		return schema.Type{Kind: schema.Void}
	case bytes && (a.id == logicalString || a.id == logicalEnum || a.id == logicalJSON):
		return schema.Type{Kind: schema.String}
	case a.id == logicalDate && p == page.Int32:
		return schema.Type{Kind: schema.Date}
	case a.id == logicalTimestamp && p == page.Int64 && a.unit == unitNanos:
		return schema.Type{Kind: schema.Timestamp, Nanoseconds: true, UTC: a.utc}
	case a.id == logicalTimestamp && p == page.Int64 && a.unit == unitMillis:
		return schema.Type{Kind: schema.Timestamp, Milliseconds: true, UTC: a.utc}
	case a.id == logicalTimestamp && p == page.Int64 && a.unit == unitMicros:
		return schema.Type{Kind: schema.Timestamp}
	case a.id == logicalInteger && (p == page.Int64 && a.bits == 64 || p == page.Int32 && (a.bits == 8 || a.bits == 16 || a.bits == 32)):
		return schema.Type{Kind: schema.TinyInt + schema.Kind(bits.TrailingZeros(uint(a.bits/8))), Unsigned: a.unsigned}
	case decimal && a.precision <= schema.MaxPrecision && (integer || bytes):
		return schema.Type{Kind: schema.Decimal, Precision: a.precision, Scale: a.scale}
	case decimal && bytes:
		return schema.LargeDecimal(a.precision, a.scale)
	case a.id == logicalTime && integer && unitsPerSecond[a.unit] > 0:
		return schema.TimeOfDay
	case a.id == logicalUUID && bytes:
		return schema.UUID
	case a.id == logicalFloat16 && bytes:
		return schema.Float16
	}
	return opaque(a.id)
}

// scalarElement stores a type in the way that most readers understand. It reports false if the type cannot be declared.
func scalarElement(t schema.Type, utc bool) (thrift.Fields, bool) {
	if t.Restricted() {
		return restrictedElement(t), true
	}
	e := thrift.Fields{}
	physical := page.Int32
	switch t.Kind {
	case schema.Boolean:
		physical = page.Boolean
	case schema.TinyInt, schema.SmallInt:
		annotate(e, convertedInt8+int(t.Kind-schema.TinyInt), logicalInteger, thrift.Fields{1: thrift.NewI8(t.Bits()), 2: thrift.NewBool(true)})
	case schema.Int:
	case schema.BigInt:
		physical = page.Int64
	case schema.Float:
		physical = page.Float
	case schema.Double:
		physical = page.Double
	case schema.Decimal:
		physical = storeDecimal(e, t)
	case schema.String, schema.Varchar, schema.Char:
		physical = page.ByteArray
		annotate(e, convertedUTF8, logicalString, nil)
	case schema.Binary:
		physical = page.ByteArray
	case schema.Date:
		annotate(e, convertedDate, logicalDate, nil)
	case schema.Timestamp:
		physical = page.Int64
		annotate(e, convertedTimestampMicros, logicalTimestamp, thrift.Fields{1: thrift.NewBool(utc), 2: union(unitMicros, nil)})
	case schema.Void:
		e[elementLogical] = union(logicalNull, nil)
	default:
		return nil, false
	}
	e[elementPhysical] = thrift.NewI32(physical)
	return e, !t.Unsigned
}

// restrictedElement stores a uuid, a time or a fixed as Iceberg's specification says.
func restrictedElement(t schema.Type) thrift.Fields {
	const uuidLength = 16
	e := thrift.Fields{elementPhysical: thrift.NewI32(page.FixedByteArray)}
	switch t.Iceberg {
	case schema.TimeOfDay.Raw:
		e[elementPhysical] = thrift.NewI32(page.Int64)
		annotate(e, convertedTimeMicros, logicalTime, thrift.Fields{1: thrift.NewBool(false), 2: union(unitMicros, nil)})
	case schema.UUID.Raw:
		e[elementLength], e[elementLogical] = thrift.NewI32(uuidLength), union(logicalUUID, nil)
	default:
		e[elementLength] = thrift.NewI32(t.FixedLength())
	}
	return e
}

func storeDecimal(e thrift.Fields, t schema.Type) page.Physical {
	e[elementScale], e[elementPrecision] = thrift.NewI32(t.Scale), thrift.NewI32(t.Precision)
	annotate(e, convertedDecimal, logicalDecimal, thrift.Fields{1: e[elementScale], 2: e[elementPrecision]})
	switch {
	case t.Precision <= 9:
		return page.Int32
	case t.Precision <= 18:
		return page.Int64
	}
	e[elementLength] = thrift.NewI32(int(math.Ceil((float64(t.Precision)*math.Log2(10) + 1) / 8)))
	return page.FixedByteArray
}

func annotate(e thrift.Fields, converted int, logical int16, detail thrift.Fields) {
	e[elementConverted], e[elementLogical] = thrift.NewI32(converted), union(logical, detail)
}

func union(member int16, detail thrift.Fields) thrift.Value {
	return thrift.Fields{member: detail.Encode()}.Encode()
}
