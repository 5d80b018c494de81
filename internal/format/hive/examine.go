package hive

import (
	"context"
	"errors"
	"strings"
	"sync"

	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/footer"
	"terraform.local/sneeze/internal/splice"
	"terraform.local/sneeze/internal/store"
)

// examiner decides the work of files under one target, once for all those that are alike.
type examiner struct {
	files    *footer.Reader
	target   *evolution.Target
	location string
	globs    []string
	verdicts sync.Map // From a verdict's key.
}

// verdict is shared by all the files that need the same work.
type verdict struct {
	evolution.Work
	key      string
	variant  evolution.Variant
	misreads bool
	// oldCalendar means that even a widening or a fill can fail.
	oldCalendar bool
}

func (f *Format) examiner(t *evolution.Target, location string) *examiner {
	return &examiner{files: f.env.Files, target: t, location: location, globs: t.Globs()}
}

// examine judges a file that is, or is to be, at the URL home.
func (e *examiner) examine(ctx context.Context, o footer.Source, home string) (*verdict, splice.Summary, error) {
	summary, err := e.files.Describe(ctx, o)
	if err != nil {
		return nil, summary, err
	}
	relative, inside := store.Rel(e.location, home)
	if !inside {
		relative = home
	}
	v := &verdict{variant: evolution.Variant{Fields: summary.Fields, Globs: evolution.Matching(e.globs, relative)}}
	v.oldCalendar = summary.OldCalendar
	v.key = summary.Shape + strings.Join(v.variant.Globs, "\x00")
	if known, ok := e.verdicts.Load(v.key); ok {
		v, _ = known.(*verdict)
		return v, summary, nil
	}
	probe := footer.Probe{Variant: &v.variant}
	v.Work, err = e.files.Work(ctx, o, e.target, summary.Fields, &probe)
	v.misreads = e.target.Misreads(v.Work)
	if probe.Asked {
		v.key += evolution.Digest(v.variant)
	} else {
		e.verdicts.Store(v.key, v)
	}
	return v, summary, err
}

// refusals says why the file cannot be given its work, if it cannot.
func (v *verdict) refusals(t *evolution.Target, where string) (refusals evolution.Refusals) {
	for _, finding := range v.Findings {
		if r, refused := t.Refusal(finding, where); refused {
			refusals = append(refusals, r)
		}
	}
	return refusals
}

// problemsShown is how many files are named for one cause.
const problemsShown = 5

// problems gathers what is wrong with files, by their place in a list, so that the report does not depend on timing.
type problems []evolution.Refusals

// note keeps an error that is about the file, forgets one that says the file has moved on, and returns any other.
func (ps problems) note(i int, url string, err error) error {
	var refusals evolution.Refusals
	if r, ok := footer.Refusal(url, err); ok {
		ps[i] = evolution.Refusals{r}
	} else if errors.As(err, &refusals) {
		ps[i] = refusals
	} else if !store.Moved(err) {
		return err
	}
	return nil
}

func (ps problems) report() (report evolution.Refusals) {
	counts := map[evolution.Code]int{}
	last := map[evolution.Code]int{}
	for _, refusals := range ps {
		for _, r := range refusals {
			if counts[r.Code]++; counts[r.Code] <= problemsShown {
				last[r.Code], report = len(report), append(report, r)
			}
		}
	}
	for code, i := range last {
		if more := counts[code] - problemsShown; more > 0 {
			report[i] = evolution.Refuse(code, report[i].Setting, "%s There are %d more like it.", report[i].Message, more)
		}
	}
	return report
}
