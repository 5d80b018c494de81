package layout

import (
	"fmt"
	"strings"
)

// MaxFolderName is the most bytes that a disk allows in one.
const MaxFolderName = 255

// Folder names the key=value folder of a partition's value, as Hive does. A nil value is null.
func Folder(key string, value *string) string {
	if value == nil {
		return escape(key) + "=" + NullValue
	}
	return escape(key) + "=" + escape(*value)
}

func escape(text string) string {
	var b strings.Builder
	for _, c := range []byte(text) {
		if c < ' ' || strings.IndexByte("\"#%'*/:=?\\\x7f{[]^<>|", c) >= 0 {
			fmt.Fprintf(&b, "%%%02X", c)
		} else {
			b.WriteByte(c)
		}
	}
	return b.String()
}
