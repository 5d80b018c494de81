package resources

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"terraform.local/sneeze/internal/engine"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/table"
)

// queries says which fail during the apply, and which from then on.
func queries(p engine.Proposal) (lines []string) {
	f := p.Estimate
	if f != nil && !p.Has(evolution.Create) {
		for _, o := range f.Outages {
			lines = append(lines, outage(o, f))
		}
		throughCatalog := func(o table.Outage) bool { return o.Readers != table.PathReaders }
		if !slices.ContainsFunc(f.Outages, throughCatalog) && !p.Has(evolution.Resume) && !p.Renames {
			lines = slices.Insert(lines, 0, "Queries through the catalog keep working meanwhile.")
		}
	}
	gone := p.Vanishing()
	if p.Renames {
		gone = slices.Insert(gone, 0, "the old table")
	}
	if len(gone) > 0 {
		lines = append(lines, "Afterwards, queries that name "+evolution.JoinFirst(gone, 5)+" fail.")
	}
	return lines
}

func outage(o table.Outage, f *table.Estimate) string {
	who := "All queries"
	if len(o.Columns) > 0 {
		who = "Queries that read " + evolution.JoinFirst(o.Columns, 5)
	}
	switch o.Readers {
	case table.PathReaders:
		return "Readers by path, such as pyarrow, fail while the files are replaced."
	case table.TrinoReaders:
		who += " in Trino"
	}
	lasts := time.Duration(o.Waits) * f.Waits.Each
	if o.Copying {
		lasts += engine.CopyingTime(table.Estimate{Copied: f.Copied})
	}
	return fmt.Sprintf("%s fail for %s.", who, roughly(lasts))
}

// timeTaken says how long the apply takes, and what that assumes.
func timeTaken(p evolution.Plan, f *table.Estimate) []string {
	if f == nil {
		return nil
	}
	var parts []string
	if f.Waits.Total() > 0 {
		parts = append(parts, fmt.Sprintf("%s of %s (reader_grace)", count(f.Waits.Count, "wait"), spellDuration(f.Waits.Each)))
	}
	copying := engine.CopyingTime(*f)
	if copying > 0 {
		parts = append(parts, fmt.Sprintf("%s of copying, assuming %s and %d files a second", roughly(copying),
			size(engine.AssumedBytesPerSecond), engine.AssumedFilesPerSecond))
	}
	line := "The apply takes " + roughly(f.Waits.Total()+copying)
	if f.UsesSpark {
		line += ", plus Spark's time to start and commit"
	}
	if p.Has(evolution.Resume) {
		line += ", plus what is left of the unfinished change"
	}
	if len(parts) > 0 {
		line += ": " + strings.Join(parts, ", and ")
	}
	return []string{line + "."}
}

// roughly gives no more precision than an estimate has.
func roughly(d time.Duration) string {
	switch {
	case d < 5*time.Second:
		return "a few seconds"
	case d < time.Minute:
		return "about " + spellDuration(d.Round(5*time.Second))
	case d < time.Hour:
		return "about " + spellDuration(d.Round(time.Minute))
	}
	return "about " + spellDuration(d.Round(10*time.Minute))
}

func spellDuration(d time.Duration) string {
	var parts []string
	if hours := d / time.Hour; hours > 0 {
		parts = append(parts, fmt.Sprintf("%d h", hours))
	}
	if minutes := d % time.Hour / time.Minute; minutes > 0 {
		parts = append(parts, fmt.Sprintf("%d min", minutes))
	}
	if seconds := d % time.Minute; seconds > 0 {
		parts = append(parts, fmt.Sprintf("%g s", seconds.Seconds()))
	}
	return strings.Join(parts, " ")
}
