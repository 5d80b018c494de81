package schema

// Conversion says what going from one scalar type to another means for the stored values.
type Conversion uint8

// The conversions, from harmless to impossible.
const (
	Same       Conversion = iota
	Widening              // Every value fits and can be got back.
	Narrowing             // Some values may not convert exactly.
	Impossible            // No value has a meaning in the other type.
)

// Classify is the conversion matrix. Nested types are compared part by part by the caller; here they are Impossible
// unless equal.
func Classify(from, to Type) Conversion {
	switch {
	case to.Restricted():
		return classifyRestricted(from, to)
	case from.Equal(to):
		return Same
	case to.Kind == Void || to.Kind == Opaque:
		return Impossible
	case from.Kind == Void:
		return Widening
	case from.Nested() || to.Nested():
		return Impossible
	case from.Kind == Opaque:
		return classifyOpaque(from, to)
	case widens(from, to):
		return Widening
	case from.Text() || to.Text() || numeric(from) && numeric(to) || from.Kind == Timestamp && to.Kind == Date:
		return Narrowing
	}
	return Impossible
}

func numeric(t Type) bool { return t.Number() || t.Kind == Boolean }

func widens(from, to Type) bool {
	switch to.Kind {
	case TinyInt, SmallInt, Int, BigInt:
		return from.Integer() && from.Kind < to.Kind && (from.Unsigned || !to.Unsigned)
	case Float:
		return from.Integer() && from.Kind <= SmallInt
	case Double:
		return from.Kind == Float || from.Integer() && from.Kind <= Int
	case Decimal:
		return (from.Integer() || from.Kind == Decimal) && to.Scale >= from.Scale && wholeDigits(to) >= wholeDigits(from)
	case String:
		return from.Kind != Binary
	case Varchar, Char:
		// A varchar's trailing spaces mean something, and a char's do not.
		return (from.Kind == Char || from.Kind == to.Kind) && from.Length <= to.Length
	case Binary:
		return from.Text()
	case Timestamp:
		return from.Kind == Date
	default:
		return false
	}
}

// wholeDigits is how many digits an integer or a decimal can have before the point.
func wholeDigits(t Type) int {
	switch {
	case t.Kind == Decimal:
		return t.Precision - t.Scale
	case t.Kind == BigInt && t.Unsigned:
		return 20
	}
	return [...]int{3, 5, 10, 19}[t.Kind-TinyInt]
}

// Declarable returns the narrowest type that can be declared and holds every value of a file's scalar type.
// A column of nulls becomes a string.
func Declarable(t Type) Type {
	switch {
	case t.Kind == Void:
		return Type{Kind: String}
	case t.Unsigned && t.Kind == BigInt:
		return Type{Kind: Decimal, Precision: 20}
	case t.Unsigned:
		return Type{Kind: t.Kind + 1}
	}
	return t
}

// Join returns the narrowest scalar type that both widen to, if there is one. It is text only where one of them is.
func Join(a, b Type) (Type, bool) {
	if Classify(a, b) == Same || b.Kind == Void {
		return a, true
	}
	if a.Kind == Void {
		return b, true
	}
	candidates := []Type{Declarable(b), Declarable(a), {Kind: Double}}
	if exact := func(t Type) bool { return t.Integer() || t.Kind == Decimal }; exact(a) && exact(b) {
		scale := max(a.Scale, b.Scale)
		candidates[2] = Type{Kind: Decimal, Precision: max(wholeDigits(a), wholeDigits(b)) + scale, Scale: scale}
	} else if a.Text() && b.Text() {
		candidates[2] = Type{Kind: Varchar, Length: max(a.Length, b.Length)}
	} else if a.Text() || b.Text() {
		candidates[2] = Type{Kind: String}
	}
	for _, c := range candidates {
		if c.Precision <= MaxPrecision && Classify(a, c) <= Widening && Classify(b, c) <= Widening {
			return c, true
		}
	}
	return Type{}, false
}
