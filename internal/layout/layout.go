// Package layout knows how Hive-style tables name their files and folders.
package layout

import (
	"net/url"
	"strings"

	"terraform.local/sneeze/internal/store"
)

// NullValue is how Hive spells a partition value that is null.
const NullValue = "__HIVE_DEFAULT_PARTITION__"

// Data reports whether query engines that read a folder would read this object below it.
func Data(folder string, o store.Object) bool {
	relative, ok := store.Rel(folder, o.URL)
	return ok && o.Size > 0 && !Hidden(relative)
}

// Hidden reports whether engines skip a path, which is relative to the folder that they read.
func Hidden(relative string) bool {
	for {
		segment, rest, folder := strings.Cut(relative, "/")
		marked := strings.HasPrefix(segment, "_") || strings.HasPrefix(segment, ".")
		if !folder {
			return marked || strings.HasSuffix(segment, "$folder$")
		}
		if marked && (segment[0] == '.' || !strings.Contains(segment, "=")) { // A key may be called _day.
			return true
		}
		relative = rest
	}
}

// Pair is one key=value folder.
type Pair struct{ Key, Value string }

// Pairs reads the key=value folders that a file's relative path starts with.
func Pairs(relative string) []Pair {
	var pairs []Pair
	segments := strings.Split(relative, "/")
	for _, segment := range segments[:len(segments)-1] {
		key, value, ok := strings.Cut(segment, "=")
		if !ok || key == "" {
			break
		}
		pairs = append(pairs, Pair{unescape(key), unescape(value)})
	}
	return pairs
}

// unescape leaves alone a text with a percent sign that starts no escape, since its writer did not escape at all.
func unescape(text string) string {
	if plain, err := url.PathUnescape(text); err == nil {
		return plain
	}
	return text
}

// SparkStreaming is the Owner of a sink's log.
const SparkStreaming = "spark streaming"

// MetadataFolders are the subfolders in which Owner knows a system's metadata.
var MetadataFolders = []string{"_delta_log", ".hoodie", "metadata", "_spark_metadata"}

// Owner names the system whose own metadata a path is part of: "delta", "hudi", "iceberg" or "spark streaming".
func Owner(relative string) (string, bool) {
	first, rest, _ := strings.Cut(relative, "/")
	switch {
	case strings.HasPrefix(first, ".hoodie_partition_metadata"):
		return "hudi", true
	case rest == "":
	case first == "_delta_log":
		return "delta", true
	case first == ".hoodie":
		return "hudi", true
	case first == "metadata" && !strings.Contains(rest, "/") &&
		(strings.HasSuffix(rest, ".metadata.json") || strings.HasSuffix(rest, ".metadata.json.gz")):
		return "iceberg", true
	case first == "_spark_metadata":
		return SparkStreaming, true
	}
	return "", false
}

// OwnerAbove is Owner for a URL, at any depth. It also gives the folder that the metadata speaks for.
func OwnerAbove(url string) (owner, folder string) {
	for rest, more := url, true; more; {
		_, rest, more = strings.Cut(rest, "/")
		if owner, ok := Owner(rest); ok {
			return owner, url[:len(url)-len(rest)-1]
		}
	}
	return "", ""
}
