package hive

import (
	"encoding/json"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
)

// exclusionsParameter holds a crawler's exclude patterns as a JSON list. Glue's DynamicFrames skip the files that match.
const exclusionsParameter = "exclusions"

// checkExclusions refuses to send readers to staged files that Glue jobs would skip, and so read as no rows.
func (d *draft) checkExclusions(c *table.Changeset) error {
	var patterns []string
	_ = json.Unmarshal([]byte(table.Parameter(d.listing.entry, exclusionsParameter)), &patterns) // Anything else excludes nothing.
	if len(patterns) == 0 {
		return nil
	}
	paths := d.newRef(c.ID).paths(d.listing.roots)
	for _, r := range c.Rewrites {
		live := liveObject(r)
		if !d.switched.covers(live.URL) {
			continue
		}
		staged := paths.stagedFile(live, r.File.Object)
		for _, pattern := range patterns {
			if d.excludes(pattern, staged) && !d.excludes(pattern, live.URL) {
				return evolution.Refuse(evolution.InvalidSetting, "evolution.work_location", "%s has the pattern %q in its %s "+
					"parameter, and this change would send readers to staged files that match it, such as %s. Glue jobs would find "+
					"no rows there. Set work_location to a folder outside the table, in the same bucket, that the pattern does not "+
					"match, or first remove the pattern.", d.spec.Table, pattern, exclusionsParameter, staged).Err()
			}
		}
	}
	return nil
}

// excludes takes a pattern with no bucket to be relative to the table's location. In Glue, ** crosses folders also
// inside a name, as in **.json. Whether **/ can stand for no folder at all is not documented, so it is taken to.
func (d *draft) excludes(pattern, url string) bool {
	if !store.IsS3(pattern) {
		url = table.RelativeTo(d.listing.location, url)
	}
	return doublestar.MatchUnvalidated(pattern, url) ||
		doublestar.MatchUnvalidated(strings.ReplaceAll(pattern, "**", "{*,*/**/*}"), url)
}
