package hive

import (
	"context"
	"strings"
	"sync"

	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/store"
)

// chooseSpellings has the target settle on one spelling of each name, before any file's work is decided. It passes
// over a file that cannot be read, which examining it then reports.
func (f *Format) chooseSpellings(ctx context.Context, t *evolution.Target, location string, files []store.Object) error {
	var mu sync.Mutex
	var variants []evolution.Variant
	known, globs, unread := map[string]bool{}, t.Globs(), make(problems, len(files))
	err := f.env.Each(ctx, len(files), func(ctx context.Context, i int) error {
		summary, err := f.env.Files.Summary(ctx, files[i])
		if err != nil {
			return unread.note(i, files[i].URL, err)
		}
		relative, inside := store.Rel(location, files[i].URL)
		if !inside {
			relative = files[i].URL
		}
		v := evolution.Variant{Fields: summary.Fields, Globs: evolution.Matching(globs, relative)}
		key := summary.Shape + strings.Join(v.Globs, "\x00")
		mu.Lock()
		defer mu.Unlock()
		if !known[key] {
			known[key] = true
			variants = append(variants, v)
		}
		return nil
	})
	if err == nil {
		t.ChooseSpellings(variants)
	}
	return err
}
