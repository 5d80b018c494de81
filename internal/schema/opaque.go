package schema

import "fmt"

// The stored types with no Hive name whose values can be read.
var (
	UUID      = Type{Kind: Opaque, Raw: "uuid"}
	TimeOfDay = Type{Kind: Opaque, Raw: "time"}
	Float16   = Type{Kind: Opaque, Raw: "float16"}
)

// MaxStoredPrecision is the most digits of a stored decimal that can be read.
const MaxStoredPrecision = 1000

// The lengths of a UUID's text, and of a time of day's to the nanosecond.
const (
	uuidLength = 36
	timeLength = 18
)

// LargeDecimal returns a stored decimal of more than MaxPrecision digits.
func LargeDecimal(precision, scale int) Type {
	return Type{Kind: Opaque, Raw: fmt.Sprintf("decimal(%d,%d)", precision, scale)}
}

// LargeDecimalScale reports whether t is a LargeDecimal that can be read, and gives its scale.
func (t Type) LargeDecimalScale() (scale int, ok bool) {
	var precision int
	if t.Kind != Opaque {
		return 0, false
	}
	if _, err := fmt.Sscanf(t.Raw, "decimal(%d,%d)", &precision, &scale); err != nil {
		return 0, false
	}
	return scale, precision <= MaxStoredPrecision && scale >= 0 && scale <= precision
}

// ReadAs gives the type in which the values of t are decoded. It differs from t only for the Opaque types that can be
// read: a float16 is decoded as a float, and the others as their text.
func (t Type) ReadAs() Type {
	switch _, large := t.LargeDecimalScale(); {
	case t.Equal(Float16):
		return Type{Kind: Float}
	case large || t.Equal(UUID) || t.Equal(TimeOfDay):
		return Type{Kind: String}
	}
	return t
}

// AnnotatedBytes reports whether t is an Opaque type whose stored bytes are its usual binary form.
func (t Type) AnnotatedBytes() bool {
	return t.Kind == Opaque && (t.Raw == UUID.Raw || t.Raw == "interval" || t.Raw == "geometry" || t.Raw == "geography")
}

// classifyOpaque is Classify from an Opaque type to a scalar one.
func classifyOpaque(from, to Type) Conversion {
	switch _, large := from.LargeDecimalScale(); {
	case from.ReadAs().Kind == Opaque:
		return Impossible
	case from.Equal(Float16):
		return max(Classify(from.ReadAs(), to), Widening)
	case to.Kind == String,
		to.Text() && from.Equal(UUID) && to.Length >= uuidLength,
		to.Text() && from.Equal(TimeOfDay) && to.Length >= timeLength:
		return Widening
	case to.Text(), large && to.Number():
		return Narrowing
	}
	return Impossible
}
