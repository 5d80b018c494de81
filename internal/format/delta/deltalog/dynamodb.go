package deltalog

import (
	"context"
	"strings"

	"terraform.local/sneeze/internal/store"
)

// TempCommits are the copies that the DynamoDB log store makes of each commit before it writes it, and leaves behind.
type TempCommits []store.Object

// TempCommits lists them as they are now.
func (l *Log) TempCommits(ctx context.Context) (TempCommits, error) {
	return l.store.List(ctx, store.Join(folder(l.Location), ".tmp"))
}

// Of gives the URLs of those that were made for a version.
func (all TempCommits) Of(version int64) (urls []string) {
	for _, o := range all {
		if strings.HasPrefix(store.Base(o.URL), commitFile(version)+".") {
			urls = append(urls, o.URL)
		}
	}
	return urls
}
