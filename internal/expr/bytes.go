package expr

import (
	"crypto/hmac"
	"crypto/md5"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"encoding/hex"
	"hash/crc32"
	"unicode/utf8"
)

var byteFunctions = []Function{
	{Name: "to_utf8", Arguments: "text", Gives: "The text's bytes", bind: form(binaryType, copying, textType)},
	{Name: "from_utf8", Arguments: "bytes", Gives: "The text that valid UTF-8 spells",
		bind: form(textType, unary(func(s []byte) ([]byte, State) { return s, unless(utf8.Valid(s), unsureText) }), binaryType)},
	{Name: "md5", Arguments: "bytes", Gives: "The hash, as 16 bytes", bind: bindBytes(func(b, s []byte) []byte {
		sum := md5.Sum(s)
		return append(b, sum[:]...)
	})},
	{Name: "sha1", Arguments: "bytes", Gives: "The hash, as 20 bytes", bind: bindBytes(func(b, s []byte) []byte {
		sum := sha1.Sum(s)
		return append(b, sum[:]...)
	})},
	{Name: "sha256", Arguments: "bytes", Gives: "The hash, as 32 bytes", bind: bindBytes(func(b, s []byte) []byte {
		sum := sha256.Sum256(s)
		return append(b, sum[:]...)
	})},
	{Name: "sha512", Arguments: "bytes", Gives: "The hash, as 64 bytes", bind: bindBytes(func(b, s []byte) []byte {
		sum := sha512.Sum512(s)
		return append(b, sum[:]...)
	})},
	{Name: "hmac_sha256", Arguments: "bytes, key", Gives: "The keyed hash, as 32 bytes",
		bind: form(binaryType, building(hmacSHA256), binaryType, binaryType)},
	{Name: "crc32", Arguments: "bytes", Gives: "The checksum, as a `bigint`",
		bind: form(bigintType, unary(func(s []byte) (int64, State) { return int64(crc32.ChecksumIEEE(s)), Valid }), binaryType)},
	{Name: "to_hex", Arguments: "bytes", Gives: "Two hexadecimal digits for each byte, in upper case",
		bind: form(textType, spelling(toHex), binaryType)},
	{
		Name:      "from_hex",
		Arguments: "text",
		Gives:     "The bytes that the digits spell",
		bind:      form(binaryType, spelling(fromHex), textType),
	},
	{Name: "to_base64", Arguments: "bytes", Gives: "The bytes in Base64", bind: form(textType, spelling(toBase64), binaryType)},
	{
		Name:      "from_base64",
		Arguments: "text",
		Gives:     "The bytes that Base64 spells",
		bind:      form(binaryType, spelling(fromBase64), textType),
	},
}

func bindBytes(f func(b, s []byte) []byte) binder {
	return form(binaryType, spelling(func(b, s []byte) ([]byte, State) { return f(b, s), Valid }), binaryType)
}

func hmacSHA256(b []byte, args []*Vector, row int) ([]byte, State) {
	key := args[1].bytes[row]
	if len(key) == 0 {
		return b, unsureRange // Java refuses it, with an error that try does not catch.
	}
	mac := hmac.New(sha256.New, key)
	mac.Write(args[0].bytes[row])
	return mac.Sum(b), Valid
}

func toHex(b, s []byte) ([]byte, State) {
	const digits = "0123456789ABCDEF"
	if 2*len(s) > MaxText {
		return b, textTooLong
	}
	for _, c := range s {
		b = append(b, digits[c>>4], digits[c&15])
	}
	return b, Valid
}

func fromHex(b, s []byte) ([]byte, State) {
	b, err := hex.AppendDecode(b, s)
	return b, unless(err == nil, badArgument)
}

func toBase64(b, s []byte) ([]byte, State) {
	if base64.StdEncoding.EncodedLen(len(s)) > MaxText {
		return b, textTooLong
	}
	return base64.StdEncoding.AppendEncode(b, s), Valid
}

// fromBase64 is Java's decoder, which needs no padding and takes no line breaks.
func fromBase64(b, s []byte) ([]byte, State) {
	encoding := base64.RawStdEncoding
	for _, c := range s {
		switch c {
		case '\r', '\n':
			return b, badArgument
		case '=':
			encoding = base64.StdEncoding
		}
	}
	b, err := encoding.AppendDecode(b, s)
	return b, unless(err == nil, badArgument)
}
