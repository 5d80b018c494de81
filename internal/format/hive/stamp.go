package hive

import (
	"strings"

	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/splice"
	"terraform.local/sneeze/internal/store"
)

// stamp is in the footer of every file that a migration writes.
type stamp struct {
	origin    string // The identity of the first original, carried through every rewrite.
	migration string
	parent    string // The identity of the version that this one replaced.
}

const stampVersion = "1"

func (s stamp) String() string {
	return strings.Join([]string{stampVersion, s.origin, s.migration, s.parent}, " ")
}

// stampOf takes a file with no stamp for its own origin.
func stampOf(o store.Object, summary splice.Summary) stamp {
	if parts := strings.Split(summary.Stamp, " "); len(parts) == 4 && parts[0] == stampVersion {
		return stamp{origin: parts[1], migration: parts[2], parent: parts[3]}
	}
	return stamp{origin: identity(o.URL, o.Version)}
}

func identity(url, version string) string { return evolution.Digest([]string{url, version}) }
