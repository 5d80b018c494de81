package expr

import (
	"bytes"
	"math"
	"slices"
	"unicode"
	"unicode/utf8"

	"terraform.local/sneeze/internal/convert"
	"terraform.local/sneeze/internal/schema"
)

var textFunctions = []Function{
	{Name: "length", Arguments: "text", Gives: "The number of characters, or of bytes in a `varbinary`", bind: forms(
		form(bigintType, unary(func(s []byte) (int64, State) { return int64(utf8.RuneCount(s)), Valid }), textType),
		form(bigintType, unary(func(s []byte) (int64, State) { return int64(len(s)), Valid }), binaryType))},
	{
		Name:      "lower",
		Arguments: "text",
		Gives:     "The text in lower case",
		bind:      form(textType, changeCase(unicode.ToLower, 'A', 'Z'), textType),
	},
	{
		Name:      "upper",
		Arguments: "text",
		Gives:     "The text in upper case",
		bind:      form(textType, changeCase(unicode.ToUpper, 'a', 'z'), textType),
	},
	{Name: "trim", Arguments: "text[, characters]", Gives: "The text without white space, or those characters, at either end",
		bind: bindTrim(bytes.TrimFunc)},
	{Name: "ltrim", Arguments: "text[, characters]", Gives: "The same, at the start only", bind: bindTrim(bytes.TrimLeftFunc)},
	{Name: "rtrim", Arguments: "text[, characters]", Gives: "The same, at the end only", bind: bindTrim(bytes.TrimRightFunc)},
	{Name: "substring", Alias: "substr", Arguments: "text, start[, length]",
		Gives: "Part of the text. The first character is 1, and a negative `start` counts from the end", bind: forms(
			form(
				textType,
				binary(func(s []byte, start int64) ([]byte, State) { return substring(s, start, int64(len(s))) }),
				textType,
				bigintType,
			),
			form(textType, ternary(substring), textType, bigintType, bigintType),
		)},
	{Name: "split_part", Arguments: "text, delimiter, index", Gives: "One part, counted from 1, or null if there are fewer",
		bind: form(textType, ternary(splitPart), textType, textType, bigintType)},
	{Name: "split", Arguments: "text, delimiter", Gives: "An array of the parts",
		bind: form(schema.ArrayOf(textType), split, textType, textType)},
	{Name: "strpos", Arguments: "text, part", Gives: "Where the part first starts, counted from 1, or 0",
		bind: form(bigintType, binary(position), textType, textType)},
	{
		Name:      "starts_with",
		Arguments: "text, part",
		Gives:     "Whether the text starts with the part",
		bind: form(
			booleanType,
			binary(func(s, part []byte) (int64, State) { return truth(bytes.HasPrefix(s, part)), Valid }),
			textType,
			textType,
		),
	},
	{Name: "replace", Arguments: "text, old[, new]", Gives: "The text with every `old` replaced or removed", bind: forms(
		form(textType, binary(func(s, old []byte) ([]byte, State) { return replace(s, old, nil) }), textType, textType),
		form(textType, ternary(replace), textType, textType, textType))},
	{Name: "concat", Arguments: "a, b, ...", Gives: "The texts, or the bytes, joined; null if any is null", bind: bindConcat},
	{
		Name:      "concat_ws",
		Arguments: "separator, a, ...",
		Gives:     "The texts that are not null, joined by the separator",
		bind:      bindConcatWith,
	},
	{
		Name:      "lpad",
		Arguments: "text, length, padding",
		Gives:     "The text padded at the start, or cut, to the length",
		bind: form(
			textType,
			pad(func(text, padding []byte) [2][]byte { return [2][]byte{padding, text} }),
			textType,
			bigintType,
			textType,
		),
	},
	{
		Name:      "rpad",
		Arguments: "text, length, padding",
		Gives:     "The same, padded at the end",
		bind: form(
			textType,
			pad(func(text, padding []byte) [2][]byte { return [2][]byte{text, padding} }),
			textType,
			bigintType,
			textType,
		),
	},
	{
		Name:      "reverse",
		Arguments: "text",
		Gives:     "The characters in reverse order",
		bind:      form(textType, spelling(reverse), textType),
	},
}

// offsetOf is where a text has had so many characters, or else its end.
func offsetOf(s []byte, characters int64) int {
	offset := 0
	for ; characters > 0 && offset < len(s); characters-- {
		_, size := utf8.DecodeRune(s[offset:])
		offset += size
	}
	return offset
}

// changeCase maps each character by itself, as Trino does. Of ASCII, only the letters from first to last change.
func changeCase(change func(rune) rune, first, last byte) kernel {
	var table [utf8.RuneSelf]byte
	for c := range table {
		table[c] = byte(change(rune(c)))
	}
	spell := func(b, s []byte) ([]byte, State) {
		if convert.ASCII(s) {
			b = append(b, s...)
			added := b[len(b)-len(s):]
			for i, c := range added {
				added[i] = table[c%utf8.RuneSelf]
			}
			return b, Valid
		}
		for len(s) > 0 {
			r, size := utf8.DecodeRune(s)
			changed := change(r)
			if changed != r && (!caseIsSettled(r) || !caseIsSettled(changed)) {
				return b, unsureText
			}
			b, s = utf8.AppendRune(b, changed), s[size:]
		}
		return b, Valid
	}
	return func(out *Vector, args []*Vector) {
		for row, s := range args[0].bytes {
			switch {
			case out.States[row] != Valid:
			case convert.ASCIIWithout(s, first, last):
				out.bytes[row] = s
			default:
				grown, state := spell(out.arena, s)
				out.setGrown(row, grown, state)
			}
		}
	}
}

// caseIsSettled excludes the blocks in which Unicode has added cases since version 13, which Java 17 follows.
func caseIsSettled(r rune) bool {
	return r < 0x1C89 || r >= 0x1C90 && r < 0x2C00 || r >= 0xFF00 && r <= 0xFFFF
}

// javaSpace is Character.isWhitespace, which leaves out the spaces that do not break.
func javaSpace(r rune) bool {
	if r < utf8.RuneSelf {
		return r >= '\t' && r <= '\r' || r >= 0x1C && r <= ' '
	}
	return unicode.Is(unicode.Z, r) && r != 0xA0 && r != 0x2007 && r != 0x202F
}

func bindTrim(trim func([]byte, func(rune) bool) []byte) binder {
	return forms(
		form(textType, unary(func(s []byte) ([]byte, State) { return trim(s, javaSpace), Valid }), textType),
		form(textType, binary(func(s, characters []byte) ([]byte, State) {
			return trim(s, func(r rune) bool { return bytes.ContainsRune(characters, r) }), Valid
		}), textType, textType))
}

func substring(s []byte, start, length int64) ([]byte, State) {
	if start < 0 && length > math.MaxInt32/2 {
		return nil, unsureRange // Trino adds the two as 32-bit numbers.
	}
	if start < 0 {
		start += int64(utf8.RuneCount(s)) + 1
	}
	if start <= 0 {
		return nil, Valid
	}
	s = s[offsetOf(s, start-1):]
	return s[:offsetOf(s, length)], Valid
}

func splitPart(s, delimiter []byte, index int64) ([]byte, State) {
	switch {
	case index <= 0:
		return nil, badArgument
	case len(delimiter) == 0 || index > math.MaxInt32:
		return nil, unsureRange
	}
	for ; index > 1; index-- {
		at := bytes.Index(s, delimiter)
		if at < 0 {
			return nil, Null
		}
		s = s[at+len(delimiter):]
	}
	part, _, _ := bytes.Cut(s, delimiter)
	return part, Valid
}

func split(out *Vector, args []*Vector) {
	for row, state := range out.States {
		s, delimiter := args[0].bytes[row], args[1].bytes[row]
		switch {
		case state != Valid:
		case len(delimiter) == 0:
			out.States[row] = badArgument
		default:
			at, parts := out.extend(row, bytes.Count(s, delimiter)+1), out.Parts[0]
			for part := range bytes.SplitSeq(s, delimiter) {
				parts.States[at], parts.bytes[at] = Valid, part
				at++
			}
		}
	}
}

func position(s, part []byte) (int64, State) {
	at := bytes.Index(s, part)
	if at < 0 {
		return 0, Valid
	}
	return int64(utf8.RuneCount(s[:at])) + 1, Valid
}

func replace(s, old, with []byte) ([]byte, State) {
	matches := bytes.Count(s, old)
	if matches == 0 {
		return s, Valid
	}
	if grows := len(with) - len(old); grows > 0 && len(s)+matches*grows > MaxText {
		return nil, textTooLong
	}
	return bytes.ReplaceAll(s, old, with), Valid
}

func bindConcat(args []*node) (*node, error) {
	if len(args) < 2 {
		return nil, errArguments
	}
	t := textType
	if args[0].typ.Kind == schema.Binary {
		t = binaryType
	}
	return form(t, building(func(b []byte, args []*Vector, row int) ([]byte, State) { return join(b, nil, args, row) }),
		slices.Repeat([]schema.Type{t}, len(args))...)(args)
}

// join passes over nulls.
func join(b, separator []byte, args []*Vector, row int) ([]byte, State) {
	start := len(b)
	var before []byte
	for _, arg := range args {
		if arg.States[row] != Valid {
			continue
		}
		if len(b)-start+len(before)+len(arg.bytes[row]) > MaxText {
			return b, textTooLong
		}
		b = append(append(b, before...), arg.bytes[row]...)
		before = separator
	}
	return b, Valid
}

func bindConcatWith(args []*node) (*node, error) {
	args, err := arguments(args, slices.Repeat([]schema.Type{textType}, max(len(args), 2))...)
	if err != nil {
		return nil, err
	}
	run := building(func(b []byte, args []*Vector, row int) ([]byte, State) {
		return join(b, args[0].bytes[row], args[1:], row)
	})
	return operation(textType, func(out *Vector, args []*Vector) {
		for row, separator := range args[0].States {
			out.States[row] = separator.and(failureOf(args[1:], row))
		}
		run(out, args)
	}, args...), nil
}

func pad(arrange func(text, padding []byte) [2][]byte) kernel {
	return building(func(b []byte, args []*Vector, row int) ([]byte, State) {
		s, length, padding := args[0].bytes[row], args[1].ints[row], args[2].bytes[row]
		switch {
		case length < 0 || length > math.MaxInt32 || len(padding) == 0:
			return b, badArgument
		case length > MaxText/utf8.UTFMax:
			return b, textTooLong
		}
		s = s[:offsetOf(s, length)]
		missing, each := int(length)-utf8.RuneCount(s), utf8.RuneCount(padding)
		padding = bytes.Repeat(padding, missing/each+1)
		parts := arrange(s, padding[:offsetOf(padding, int64(missing))])
		return append(append(b, parts[0]...), parts[1]...), Valid
	})
}

func reverse(b, s []byte) ([]byte, State) {
	for len(s) > 0 {
		_, size := utf8.DecodeLastRune(s)
		b, s = append(b, s[len(s)-size:]...), s[:len(s)-size]
	}
	return b, Valid
}
