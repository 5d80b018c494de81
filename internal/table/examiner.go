package table

import (
	"context"
	"slices"
	"strings"
	"sync"

	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/footer"
	"terraform.local/sneeze/internal/schema"
	"terraform.local/sneeze/internal/splice"
)

// NameExaminer is the Examiner of a format that can give a file's fields by the table's names. It decides once for all
// the files that have one schema.
type NameExaminer struct {
	Files  *footer.Reader
	Target *evolution.Target
	// Open is the Table's. It is nil if the files need no opening.
	Open func(context.Context, *File) error
	// View gives a file's fields, in their order, as readers see them. If it is nil, that is as they are stored.
	View func(splice.Summary) schema.Fields
	// Translate turns the work for a view into that for the stored file. It may be nil.
	Translate func(w *Work, view schema.Fields, s splice.Summary)
	// Partition gives a file's values of the partition keys, for expressions. It may be nil if no recipe is to be used.
	Partition func(*File) schema.Partition

	known sync.Map // From a file's shape and the globs that match it to its *Work.
	bound sync.Map // From a boundKey to its *Work.
}

// Examine implements Examiner.
func (e *NameExaminer) Examine(ctx context.Context, f *File) (*Work, error) {
	w, err := e.workOfShape(ctx, f)
	if err != nil || e.Partition == nil || !w.Recipe.Computes() {
		return w, err
	}
	partition := e.Partition(f)
	key := boundKey{w, evolution.Digest(partition)}
	known, ok := e.bound.Load(key)
	if !ok {
		known, _ = e.bound.LoadOrStore(key, w.ForPartition(partition))
	}
	w, _ = known.(*Work)
	return w, nil
}

type boundKey struct {
	work      *Work
	partition string
}

// ForPartition gives the work for a file of one partition, whose values its expressions may read.
func (w *Work) ForPartition(partition schema.Partition) *Work {
	bound := *w
	var missing string
	bound.Recipe, missing = w.Recipe.ForPartition(partition)
	if missing != "" {
		bound.Key += " unbound"
		bound.Findings = append(slices.Clip(w.Findings), evolution.Finding{Kind: evolution.CannotCompute, Path: schema.Path{missing},
			Why: "it is a partition key that an expression reads, and the file is in no one partition whose values are known. " +
				"Register its partition, or compute from other columns"})
	}
	return &bound
}

func (e *NameExaminer) workOfShape(ctx context.Context, f *File) (*Work, error) {
	if e.Open != nil && f.Join == nil {
		if err := e.Open(ctx, f); err != nil {
			return nil, err
		}
	}
	summary, err := e.Files.Describe(ctx, f.Source())
	if err != nil {
		return nil, err
	}
	globs := evolution.Matching(e.Target.Globs(), f.Relative)
	key := summary.Shape + strings.Join(globs, "\x00")
	if known, ok := e.known.Load(key); ok {
		w, _ := known.(*Work)
		return w, nil
	}
	view := summary.Fields
	if e.View != nil {
		view = e.View(summary)
	}
	w := &Work{Target: e.Target, Variant: evolution.Variant{Fields: view, Globs: globs}}
	if e.Target.ForIceberg {
		w.Variant.Identified = summary.Identified()
	}
	probe := footer.Probe{Variant: &w.Variant, StoredPath: func(p schema.Path) schema.Path { return storedPath(view, summary.Fields, p) }}
	probe.ComputedBy = summary.ComputedBy
	if w.Work, err = e.Files.Work(ctx, f.Source(), e.Target, view, &probe); err != nil {
		return nil, err
	}
	if e.Translate != nil {
		e.Translate(w, view, summary)
	}
	w.Key = evolution.Digest([]any{key, w.Variant})
	w.MayFail = w.Recipe != nil && (summary.OldCalendar || w.Work.MayFail())
	if !probe.Asked { // Otherwise the work rests on this file's own values.
		e.known.Store(key, w)
	}
	return w, nil
}

// storedPath turns a path in a view into the file's own.
func storedPath(view, stored schema.Fields, p schema.Path) (path schema.Path) {
	for _, name := range p {
		i := slices.IndexFunc(view, func(f schema.Field) bool { return f.Name == name })
		if i < 0 {
			i = view.Index(name)
		}
		if i < 0 || i >= len(stored) {
			return nil
		}
		path = append(path, stored[i].Name)
		view, stored = view[i].Type.Fields, stored[i].Type.Fields
	}
	return path
}
