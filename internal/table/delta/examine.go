package delta

import (
	"context"
	"strings"
	"sync"

	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/schema"
	"terraform.local/sneeze/internal/table/footer"
)

// examiner decides what files that were written under one definition need under another, once for all that are alike.
type examiner struct {
	files    *footer.Reader
	from, to *definition
	target   *evolution.Target
	pinned   map[string]string
	// widened leaves the narrower types of Delta's own type widening as they are.
	widened bool
	// restores means that the files' fields have the names of the schema, whatever their physical ones.
	restores bool
	verdicts sync.Map // By a file's shape and the globs that match it.
}

// verdict is shared by the files that need the same work.
type verdict struct {
	evolution.Work
	translation
	variant evolution.Variant
	key     string // Names the variant.
}

func (e *examiner) examine(ctx context.Context, f dataFile) (*verdict, error) {
	globs := evolution.Matching(e.target.Globs(), f.relative)
	key := f.summary.Shape + strings.Join(globs, "\x00")
	if known, ok := e.verdicts.Load(key); ok {
		return as[*verdict](known), nil
	}
	seen := e.from.view(e.from.root, f.summary.Fields, f.summary.IDs, e.widened)
	if e.restores {
		seen = f.summary.Fields
	}
	v := &verdict{variant: evolution.Variant{Fields: visible(seen), Globs: globs}}
	probe := footer.Probe{Variant: &v.variant, StoredPath: func(p schema.Path) schema.Path { return storedPath(seen, f.summary.Fields, p) }}
	var err error
	v.Work, err = e.files.Work(ctx, f.source(), e.target, seen, &probe)
	v.translation, v.key = e.translate(v.Recipe, seen, f.summary), evolution.Digest(v.variant)
	if !probe.Asked {
		e.verdicts.Store(key, v)
	}
	return v, refuseFile(f, err)
}

// admit gives the work of a file, or refuses it.
func (e *examiner) admit(ctx context.Context, f dataFile) (*verdict, error) {
	v, err := e.examine(ctx, f)
	if err != nil {
		return nil, err
	}
	var refusals evolution.Refusals
	for _, finding := range v.Findings {
		if r, refused := e.target.Refusal(finding, f.object.URL); refused {
			refusals = append(refusals, r)
		}
	}
	if v.needed {
		refusals = append(refusals, v.refusals...)
	}
	return v, refusals.Err()
}
