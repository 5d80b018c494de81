package hive

import (
	"cmp"
	"context"
	"strconv"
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
	// originDigest is that of the first original's footer. A stamp of version 1 has none.
	originDigest uint64
}

func (s stamp) String() string {
	return strings.Join([]string{"2", s.origin, s.migration, s.parent, strconv.FormatUint(s.originDigest, 16)}, " ")
}

// stampOf takes a file with no stamp for its own origin.
func stampOf(o store.Object, summary splice.Summary) stamp {
	switch parts := strings.Split(summary.Stamp, " "); {
	case parts[0] == "1" && len(parts) == 4:
		return stamp{origin: parts[1], migration: parts[2], parent: parts[3]}
	case parts[0] == "2" && len(parts) == 5:
		digest, _ := strconv.ParseUint(parts[4], 16, 64) // Zero stands for one that is not known.
		return stamp{origin: parts[1], migration: parts[2], parent: parts[3], originDigest: digest}
	}
	return stamp{origin: identity(o.URL, o.Version), originDigest: summary.FooterDigest}
}

func identity(url, version string) string { return evolution.Digest([]string{url, version}) }

// readOrigin sets a file's Origin, also if it cannot be read, and its Rows.
func readOrigin(ctx context.Context, env *table.Env, f *table.File) error {
	summary, err := env.Files.Summary(ctx, f.Object)
	s := stampOf(f.Object, summary)
	f.Origin, f.OriginDigest, f.Rows = s.origin, s.originDigest, summary.Rows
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
	if r.Unrelated {
		from = r.File
	}
	r.To.Like = r.Like()
	r.Stamp = stamp{origin: from.Origin, migration: m.ref.ID, parent: identity(live.URL, live.Version),
		originDigest: from.OriginDigest}.String()
}

func targetsOf(rewrites []*table.Rewrite) []string {
	urls := make([]string, len(rewrites))
	for i, r := range rewrites {
		urls[i] = r.To.URL
	}
	return urls
}
