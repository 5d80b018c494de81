package resources

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/hashicorp/terraform-plugin-framework/diag"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/table"
)

// These keep a warning to a small part of a pull request's comment, however large the change.
const (
	maxLines      = 25
	maxLineLength = 160
	maxNotes      = 12
	maxNoteLength = 1000
)

// warnPlan gives a table's one warning. Its title names the table because Terraform folds warnings that share one.
// The estimate is nil if the files were not looked at.
func warnPlan(diags *diag.Diagnostics, s table.Spec, p evolution.Plan, f *table.Estimate) {
	var parts []string
	notes := p.Notes
	if !p.Empty() {
		parts = slices.Concat(changeLists(p, f), workload(s, p, f), backupPlace(s, p, f))
	}
	heading := title(s, p)
	if f != nil && len(f.LeftBehind) > 0 {
		heading = "Plan for " + s.Table + ": rows leave the table"
		parts = slices.Insert(parts, 0, fmt.Sprintf("The new location lacks %s of the table's: %s. Queries will no longer "+
			"return their rows. No file is deleted.", count(len(f.LeftBehind), "file"), evolution.JoinFirst(f.LeftBehind, 3)))
	}
	if f != nil {
		notes = slices.Concat(notes, f.Notes)
	}
	if parts = append(parts, capped(notes, maxNotes, maxNoteLength)...); len(parts) > 0 {
		diags.AddWarning(heading, strings.Join(parts, "\n\n"))
	}
}

// warnPartialPlan is warnPlan for the part of a plan that unknown values leave certain.
func warnPartialPlan(diags *diag.Diagnostics, s table.Spec, p evolution.Plan) {
	diags.AddWarning(title(s, p), strings.Join(slices.Concat(changeLists(p, nil), capped(p.Notes, maxNotes, maxNoteLength)), "\n\n"))
}

// warnRemoval has one title for all tables, so that Terraform shows it once.
func warnRemoval(diags *diag.Diagnostics, id catalog.ID) {
	diags.AddWarning("Destroying a table keeps its files", "The catalog's entry for "+id.String()+" is removed, with its "+
		"partitions and grants. No file or backup is deleted.")
}

func title(s table.Spec, p evolution.Plan) string {
	switch {
	case p.Destructive():
		return "Plan for " + s.Table + ": values can be lost"
	case p.Empty():
		return "Notes on " + s.Table
	}
	return "Plan for " + s.Table
}

// changeLists puts what can lose values first, so that a cap never hides it behind what cannot.
func changeLists(p evolution.Plan, f *table.Estimate) []string {
	var lossy, safe, lists []string
	for _, c := range p.Changes {
		switch {
		case c.Destructive:
			lossy = append(lossy, c.String()+" ("+loss(c, p.Target.NullOnError)+")")
		case c.Subject == evolution.Location && f != nil && len(f.LeftBehind) > 0:
			lossy = append(lossy, c.String()+" (the rows that stay at the old one)")
		default:
			safe = append(safe, c.String())
		}
	}
	if len(lossy) > 0 {
		lists = append(lists, indented("Can lose values:", lossy))
	}
	if len(safe) > 0 {
		lists = append(lists, indented("Loses nothing:", safe))
	}
	return lists
}

func loss(c evolution.Change, nulled evolution.PathSet) string {
	switch {
	case c.Verb == evolution.Truncate:
		return "every row is removed"
	case c.Verb == evolution.Restore:
		return "what was written in place of lost values, such as a fill, is replaced"
	case c.Verb == evolution.Resume:
		return "it finishes a change that can"
	case c.Verb == evolution.Drop || c.Subject == evolution.DroppedField:
		return "all its values"
	case nulled.Covers(c.Path):
		return "values that do not convert become null"
	}
	return "stops if a value does not convert exactly"
}

func workload(s table.Spec, p evolution.Plan, f *table.Estimate) []string {
	switch {
	case f != nil && p.Has(evolution.Create) && f.Files.Count == 0 && s.Format == table.Parquet:
		return []string{"The table starts empty: no data files were found in " + s.Location + "."}
	case f != nil && p.Has(evolution.Truncate) && f.Rewritten.Count == 0:
		return []string{fmt.Sprintf("Takes %s (%s) out of the table.", count(f.Files.Count, "file"), size(f.Files.Bytes))}
	case f != nil && p.TouchesFiles():
		return []string{fmt.Sprintf("Rewrites %d of %s (%s) and updates %s in the catalog.", f.Rewritten.Count,
			count(f.Files.Count, "file"), size(f.Rewritten.Bytes), count(f.Partitions, "partition"))}
	case p.Has(evolution.Resume):
		return nil
	}
	return []string{"Only the catalog changes; no file is rewritten."}
}

func backupPlace(s table.Spec, p evolution.Plan, f *table.Estimate) []string {
	switch {
	case !p.Destructive() || s.Backup == nil:
		return nil
	case f == nil:
		return []string{"The backup goes to " + s.Backup.Location + "."}
	}
	return []string{fmt.Sprintf("First backs up %s (%s) to %s.", count(f.BackedUp.Count, "file"), size(f.BackedUp.Bytes), s.Backup.Location)}
}

// warnResult gives what an apply has to report, whether or not it succeeded.
func warnResult(diags *diag.Diagnostics, s table.Spec, o table.Outcome) {
	var nulled, parts []string
	for _, path := range slices.Sorted(maps.Keys(o.Nulled)) {
		if n := o.Nulled[path]; n > 0 {
			nulled = append(nulled, path+": "+count(n, "value"))
		}
	}
	if len(nulled) > 0 {
		parts = append(parts, indented("Made null by null_on_cast_error, and still in the backup:", nulled))
	}
	if parts = append(parts, capped(o.Notes, maxNotes, maxNoteLength)...); len(parts) > 0 {
		diags.AddWarning("Result for "+s.Table, strings.Join(parts, "\n\n"))
	}
}

// warnBackup gives the id of a backup that an apply has just taken, since Terraform prints no attribute afterwards.
func warnBackup(diags *diag.Diagnostics, s table.Spec, id string) {
	if s.Backup != nil && id != "" {
		diags.AddWarning("Backed up "+s.Table, fmt.Sprintf("The backup is in %s. To bring its values back, declare the columns "+
			"that should hold them, and set:\n  restore_from = %q", table.BackupFolder(s.Backup.Location, s.ID, id), id))
	}
}

// indented keeps Terraform from wrapping the lines.
func indented(heading string, lines []string) string {
	return heading + "\n  " + strings.Join(capped(lines, maxLines, maxLineLength), "\n  ")
}

// capped shortens a long item in its middle, since both a change and a note end with what matters most.
func capped(items []string, most, length int) []string {
	var shown []string
	for _, item := range items[:min(len(items), most)] {
		if letters := []rune(item); len(letters) > length {
			item = string(letters[:length/2]) + " ... " + string(letters[len(letters)-length/2:])
		}
		shown = append(shown, item)
	}
	if len(items) > most {
		shown = append(shown, fmt.Sprintf("... and %d more", len(items)-most))
	}
	return shown
}

func count[N int | int64](n N, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return humanize.Comma(int64(n)) + " " + noun
}

func size(bytes int64) string { return humanize.IBytes(uint64(max(bytes, 0))) }
