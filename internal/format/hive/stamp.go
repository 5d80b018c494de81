package hive

import (
	"cmp"
	"context"
	"strings"

	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/footer"
	"terraform.local/sneeze/internal/splice"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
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

// readOrigin sets a file's Origin, also if it cannot be read, and its Rows.
func readOrigin(ctx context.Context, env *table.Env, f *table.File) error {
	summary, err := env.Files.Summary(ctx, f.Object)
	f.Origin, f.Rows = stampOf(f.Object, summary).origin, summary.Rows
	return err
}

// isUnreadable reports whether an error is about a file's content or storage class, and so would only be met again.
func isUnreadable(err error) bool {
	_, refused := footer.Refusal("", err)
	return refused
}

// place gives a rewrite its target and its stamp. A staged file needs no storage class if it is published over a live
// one, whose class it takes then.
func (m *migration) place(r *table.Rewrite, url string) {
	r.To = store.Target{URL: url, Temporary: r.Replaces != nil}
	if r.Recipe == nil {
		return
	}
	from, live := cmp.Or(r.Replaces, r.File), liveObject(r)
	r.To.Like = r.Like()
	r.Stamp = stamp{origin: from.Origin, migration: m.ref.ID, parent: identity(live.URL, live.Version)}.String()
}

func targetsOf(rewrites []*table.Rewrite) []string {
	urls := make([]string, len(rewrites))
	for i, r := range rewrites {
		urls[i] = r.To.URL
	}
	return urls
}
