package evolution

import (
	"fmt"
	"slices"

	"terraform.local/sneeze/internal/schema"
)

// A file can hold the declared type in a form that only some readers take for it: a timestamp in nanoseconds, or text
// as bytes with no annotation. Such a file is left alone unless the configuration asks, and the plan says so.

// convertForm rewrites a field in the usual form of its type. Every value converts exactly or stops the change, so
// nothing is lost unless those that do not are to become null.
func (w *worker) convertForm(step *schema.Step, p schema.Path, stored, to schema.Type, nullOnError bool) {
	finding := Finding{Kind: NeedsConverting, Path: p, From: stored, To: to}
	otherUnit := w.Microseconds && stored.Nanoseconds || w.ForIceberg && stored.TimestampForm() != ""
	switch {
	case otherUnit && to.Kind == schema.Timestamp:
		finding.From = schema.Type{Kind: schema.Opaque, Raw: stored.TimestampForm()}
	case w.AnnotateStrings && stored.Kind == schema.Binary && to.Text():
	default:
		return
	}
	if nullOnError {
		finding.Kind = NeedsNarrowing
	}
	w.found(finding)
	step.Type, step.UTC, step.Cast = to, stored.UTC, &schema.Cast{From: stored, NullOnError: nullOnError}
}

// ConvertingForms returns a copy of the target under which every such field needs work.
func (t Target) ConvertingForms() *Target {
	t.Microseconds, t.AnnotateStrings, t.Repair, t.NullOnError = true, true, true, nil
	return &t
}

// UnconvertedNotes says which of the observed files' fields are in such a form, and are left so.
func (t Target) UnconvertedNotes(o Observed) (notes []string) {
	var times, texts []string
	for _, f := range t.ConvertingForms().findings(o) {
		where := fmt.Sprintf("%s in %s", f.Path, f.example)
		switch {
		case f.Kind != NeedsConverting:
		case f.To.Text() && !t.AnnotateStrings:
			texts = append(texts, where)
		case !f.To.Text() && !t.Microseconds:
			times = append(times, where)
		}
	}
	slices.Sort(times)
	slices.Sort(texts)
	if len(times) > 0 {
		notes = append(notes, fmt.Sprintf("Some files store timestamps in nanoseconds, which Spark cannot read: %s. To have "+
			"them converted, set evolution.timestamp_unit = %q.", JoinFirst(times, 5), Microseconds))
	}
	if len(texts) > 0 {
		notes = append(notes, fmt.Sprintf("Some files store text as bytes with no annotation, for which pyarrow and DuckDB "+
			"return bytes, and which may not be valid UTF-8: %s. To have them checked and converted, set "+
			"evolution.annotate_strings = true.", JoinFirst(texts, 5)))
	}
	return notes
}
