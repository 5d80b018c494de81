package table

import (
	"context"
	"errors"

	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/footer"
)

// ProblemsShown is how many files are named for one cause.
const ProblemsShown = 5

// Problems gathers what is wrong with files, by their place in a list, so that the report does not depend on timing.
type Problems []evolution.Refusals

// Note keeps an error that is a refusal or is about the file's content, and returns any other.
func (ps Problems) Note(i int, f *File, err error) error {
	if errors.As(err, &ps[i]) {
		return nil
	}
	refusal, ok := footer.Refusal(f.URL, err)
	if !ok {
		return err
	}
	if (refusal.Code == evolution.ValueDoesNotFit || refusal.Code == evolution.ComputeFailed) && f.PurgedBy != "" {
		refusal.Message += " Deleted rows count too while the file holds them; " + f.PurgedBy + " removes them."
	}
	ps[i] = evolution.Refusals{refusal}
	return nil
}

// Report gives the first few refusals of each code, and counts the rest.
func (ps Problems) Report() (report evolution.Refusals) {
	counts, last := map[evolution.Code]int{}, map[evolution.Code]int{}
	seen := map[evolution.Refusal]bool{}
	for _, refusals := range ps {
		for _, r := range refusals {
			if seen[r] {
				continue
			}
			seen[r] = true
			counts[r.Code]++
			if counts[r.Code] <= ProblemsShown {
				last[r.Code] = len(report)
				report = append(report, r)
			}
		}
	}
	for code, i := range last {
		if more := counts[code] - ProblemsShown; more > 0 {
			report[i] = evolution.Refuse(code, report[i].Setting, "%s There are %d more like it.", report[i].Message, more)
		}
	}
	return report
}

// EachFile visits files, several at a time, and reports what is wrong with all of them together. An error that is not
// about a file's content stops it.
func (l *Env) EachFile(ctx context.Context, files []*File, visit func(ctx context.Context, i int) error) error {
	return eachFile(ctx, l.Each, files, visit)
}

// EachFooter is EachFile with EachRequest's parallelism, for visits that need a file's summary and seldom more.
func (l *Env) EachFooter(ctx context.Context, files []*File, visit func(ctx context.Context, i int) error) error {
	return eachFile(ctx, l.EachRequest, files, visit)
}

type visitor = func(ctx context.Context, i int) error

func eachFile(ctx context.Context, each func(context.Context, int, visitor) error, files []*File, visit visitor) error {
	problems := make(Problems, len(files))
	err := each(ctx, len(files), func(ctx context.Context, i int) error {
		err := visit(ctx, i)
		return problems.Note(i, files[i], err)
	})
	return JoinRefusals(err, problems.Report().Err())
}

// JoinRefusals joins refusals into one list. Any other error comes first, since it may be what caused them.
func JoinRefusals(errs ...error) error {
	var all evolution.Refusals
	for _, err := range errs {
		var refusals evolution.Refusals
		if err != nil && !errors.As(err, &refusals) {
			return err
		}
		all = append(all, refusals...)
	}
	return all.Err()
}

// IsRefusal reports whether an error would only be met again.
func IsRefusal(err error) bool { return errors.As(err, new(evolution.Refusals)) }
