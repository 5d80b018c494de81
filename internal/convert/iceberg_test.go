package convert

import (
	"fmt"
	"strings"
	"testing"

	"terraform.local/sneeze/internal/schema"
)

func TestTextBecomesIcebergsOwnTypesExactly(t *testing.T) {
	const id = "[f23e4567e89b12d3a456426614174000]"
	for _, c := range []struct{ to, text, want string }{
		{"uuid", "f23e4567-e89b-12d3-a456-426614174000", id},
		{"uuid", " F23E4567E89B12D3A456426614174000\n", id},
		{"uuid", "{f23e4567-e89b-12d3-a456-426614174000}", id},
		{"uuid", "1f23e4567-e89b-12d3-a456-4266141740001", "is not a UUID"},
		{"uuid", "sixteen letters!", "is not a UUID"},
		{"uuid", " ", "blank"},
		{"time", "5:06", "[18360000000]"},
		{"time", "23:59:59.999999000", "[86399999999]"},
		{"time", "23:59:59.9999999", "finer than a microsecond"},
		{"time", "24:00:00", "does not exist"},
		{"time", "1230", "is not a time of day"},
		{"time", "05:06:07Z", "with no zone"},
		{"time", "05:06 PM", "is not a time of day"},
		{"fixed(2)", "é", "[c3a9]"},
		{"fixed(2)", "a", "exactly as many bytes"},
		{"fixed(2)", "abc", "exactly as many bytes"},
	} {
		to, err := schema.ParseDeclared(c.to)
		if err != nil {
			t.Fatal(err)
		}
		v, err := Parse(c.text, to)
		if got := fmt.Sprintf("%x %d %v", v.Bytes, v.Ints, err); !strings.Contains(got, c.want) {
			t.Errorf("%q as %s gives %s, want %s", c.text, c.to, got, c.want)
		}
	}
}
