package engine

import (
	"fmt"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/table"
)

const crawlerParameter = "UPDATED_BY_CRAWLER"

// crawlerNotes warns of a Glue crawler that keeps the entry. The entry is nil for a creation.
func crawlerNotes(entry *catalog.Table, p evolution.Plan) []string {
	if entry == nil || !p.TouchesFiles() {
		return nil
	}
	crawler := table.Parameter(*entry, crawlerParameter)
	if crawler == "" {
		return nil
	}
	return []string{fmt.Sprintf("The crawler %q has updated this table. Pause it until the apply has finished: a crawl can put "+
		"old types and locations back, and make tables of the staged files. Jobs with bookmarks read rewritten files again.", crawler)}
}
