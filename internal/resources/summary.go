package resources

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/hashicorp/terraform-plugin-framework/diag"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/engine"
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

const losesNothing = "Loses nothing:"

// warnPlan gives a table's one warning. Its title names the table because Terraform folds warnings that share one.
// It starts with the summary: what is lost, what is rewritten, which queries fail, and how long it takes.
func warnPlan(diags *diag.Diagnostics, s table.Spec, proposal engine.Proposal, diffNotes []string) {
	p, f := proposal.Plan, proposal.Estimate
	heading, notes, harmless := title(s, p), p.Notes, losesNothing
	parts := slices.Clone(proposal.Missing)
	if len(parts) > 0 {
		heading += ": the apply may fail"
	}
	if f != nil && len(f.LeftBehind) > 0 {
		heading, harmless = "Plan for "+s.Table+": rows leave the table", "Deletes nothing:"
		parts = append(parts, fmt.Sprintf("The new location or projection lacks %s of the table's: %s. Queries "+
			"will no longer return their rows. No file is deleted.", count(len(f.LeftBehind), "file"), evolution.JoinFirst(f.LeftBehind, 3)))
	}
	if f != nil {
		notes = slices.Concat(notes, f.Notes)
	}
	var safe []string
	if !p.Empty() {
		var lossy []string
		lossy, safe = changeLists(p, harmless)
		if len(lossy) == 0 && harmless == losesNothing {
			lossy = []string{"No stored value is lost."}
		}
		own := p.WithoutExpiry()
		summary := slices.Concat(lossy, workload(s, own, f), backupPlace(s, own, f), expiring(proposal.Expiry), queries(proposal),
			timeTaken(own, f))
		parts = append(parts, strings.Join(summary, "\n"))
	}
	parts = slices.Concat(parts, safe, diffNotes, capped(notes, maxNotes, maxNoteLength), declarations(s, p))
	if len(parts) > 0 {
		diags.AddWarning(heading, strings.Join(parts, "\n\n"))
	}
}

// warnPartialPlan is warnPlan for the part of a plan that unknown values leave certain.
func warnPartialPlan(diags *diag.Diagnostics, s table.Spec, p evolution.Plan, diffNotes []string) {
	lossy, safe := changeLists(p, losesNothing)
	diags.AddWarning(title(s, p), strings.Join(slices.Concat(lossy, safe, diffNotes, capped(p.Notes, maxNotes, maxNoteLength)), "\n\n"))
}

// warnRemoval has one title for all tables, so that Terraform shows it once.
func warnRemoval(diags *diag.Diagnostics, id catalog.ID) {
	diags.AddWarning("Destroying a table keeps its files", "The catalog's entry for "+id.String()+" is removed, with its "+
		"partitions and grants. No file or backup is deleted.")
}

// title names the losses, since -compact-warnings shows nothing else.
// warnStaying is warnRemoval for a table that cannot be removed without its files.
func warnStaying(diags *diag.Diagnostics, id catalog.ID) {
	diags.AddWarning("A table in S3 Tables only leaves the state", "S3 Tables would delete the files of "+id.String()+
		" with it, so it stays in the catalog, and is still billed. To delete it and its data, use aws s3tables delete-table.")
}

func title(s table.Spec, p evolution.Plan) string {
	var losses []string
	for _, c := range p.Changes {
		if c.Destructive {
			losses = append(losses, strings.TrimSpace(string(c.Verb)+" "+c.Path.String()))
		}
	}
	switch {
	case len(losses) > 0:
		return "Plan for " + s.Table + ": values can be lost (" + evolution.JoinFirst(slices.Compact(losses), 3) + ")"
	case p.Empty():
		return "Notes on " + s.Table
	}
	return "Plan for " + s.Table
}

// changeLists gives two paragraphs, either of which may be absent, so that a cap never hides a loss behind what is safe.
func changeLists(p evolution.Plan, harmless string) (lossy, safe []string) {
	for _, c := range p.Changes {
		switch {
		case c.Destructive:
			lossy = append(lossy, c.String()+" ("+loss(c, p.Target.NullOnError)+")")
		default:
			safe = append(safe, c.String())
		}
	}
	if len(lossy) > 0 {
		lossy = []string{indented("Can lose values:", lossy)}
	}
	if len(safe) > 0 {
		safe = []string{indented(harmless, safe)}
	}
	return lossy, safe
}

// declarations gives the lines that would declare the retained columns.
func declarations(s table.Spec, p evolution.Plan) []string {
	quote := func(text string) string {
		return strings.NewReplacer("${", "$${", "%{", "%%{").Replace(strconv.Quote(text))
	}
	var lines []string
	for _, c := range p.Declarations(s.Spec) {
		lines = append(lines, fmt.Sprintf("{ name = %s, type = %s },", quote(c.Name), quote(c.Type.String())))
	}
	if len(lines) == 0 {
		return nil
	}
	heading := "To declare what is retained, put this in columns:"
	if s.Policy.OnUndeclaredColumn != evolution.ReportColumn {
		heading = `With evolution.on_undeclared_column = "drift", a retained column counts as drift. ` + heading
	}
	return []string{heading + "\n  " + strings.Join(capped(lines, maxLines, maxNoteLength), "\n  ")}
}

func loss(c evolution.Change, nulled evolution.PathSet) string {
	switch {
	case c.Verb == evolution.Erase:
		return "all its values, for good, from history and backups too"
	case c.Verb == evolution.Truncate:
		return "every row is removed"
	case c.Verb == evolution.Restore:
		return "what was written in place of lost values, such as a fill, is replaced"
	case c.Verb == evolution.Expire:
		return "the backup is deleted, and can no longer be restored"
	case c.Verb == evolution.Resume:
		return "it finishes a change that can"
	case c.Verb == evolution.Drop || c.Subject == evolution.DroppedField:
		return "all its values"
	case c.Subject == evolution.Computed:
		return "its values are replaced by the expression's"
	case nulled.Covers(c.Path):
		return "values that do not convert become null"
	}
	return "stops if a value does not convert exactly"
}

func workload(s table.Spec, p evolution.Plan, f *table.Estimate) []string {
	switch {
	case p.Has(evolution.Erase):
		return erasing(f)
	case f != nil && p.Has(evolution.Convert) && s.Format == table.Parquet:
		return []string{fmt.Sprintf("Registers %s in the catalog again. No data file changes.", count(f.Partitions, "partition"))}
	case f != nil && p.Has(evolution.Convert) && s.Backup != nil:
		return []string{fmt.Sprintf("Rewrites %d of %s (%s), and takes the rest as they are. The catalog's entry and %s are backed "+
			"up to %s, and the partitions then leave the catalog.", f.Rewritten.Count, count(f.Files.Count, "file"),
			size(f.Rewritten.Bytes), count(f.Partitions, "partition"), s.Backup.Location)}
	case p.About(evolution.LateFiles) && !p.TouchesFiles():
		return []string{"Adds files to the table as they are; no file is rewritten."}
	case f != nil && p.Has(evolution.Create) && f.Files.Count == 0 && s.Format == table.Parquet:
		return []string{"The table starts empty: no data files were found in " + s.Location + "."}
	case f != nil && p.Has(evolution.Truncate) && f.Rewritten.Count == 0:
		return []string{fmt.Sprintf("Takes %s (%s) out of the table.", count(f.Files.Count, "file"), size(f.Files.Bytes))}
	case f != nil && p.Has(evolution.Restore):
		return []string{fmt.Sprintf("Restores %s (%s) and updates %s in the catalog.", count(f.Rewritten.Count, "file"),
			size(f.Rewritten.Bytes), count(f.Partitions, "partition"))}
	case f != nil && p.TouchesFiles():
		return []string{fmt.Sprintf("Rewrites %d of %s (%s) and updates %s in the catalog.", f.Rewritten.Count,
			count(f.Files.Count, "file"), size(f.Rewritten.Bytes), count(f.Partitions, "partition"))}
	case p.Has(evolution.Resume), p.Empty():
		return nil
	}
	return []string{"Only the catalog changes; no file is rewritten."}
}

func backupPlace(s table.Spec, p evolution.Plan, f *table.Estimate) []string {
	switch {
	case !p.WithoutErase().Destructive() || s.Backup == nil:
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
