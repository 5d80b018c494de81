package table

import (
	"context"

	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/footer"
	"terraform.local/sneeze/internal/schema"
	"terraform.local/sneeze/internal/store"
)

// File is a data file of a table, or a backup's copy of one.
type File struct {
	// Object may have no more than a URL, a size and a time until the file is opened.
	store.Object
	// Relative is its path under the table's location, or its URL if it lies elsewhere.
	Relative string
	// Origin names the first file that held its rows, and stays the same through every rewrite by sneeze.
	Origin string
	// OriginDigest is the FooterDigest of that first file, or zero. Unlike Origin it is the same for a copy of the table.
	OriginDigest uint64
	Rows         int64
	// PurgedBy is set if rows have been deleted that the file still holds. It names the command that takes them out.
	PurgedBy string
	// Join is set on a copy from which a restore takes columns.
	Join *footer.Join
	// Ref is the format's own record of the file.
	Ref any
}

// Source is what a rewrite of the file reads.
func (f *File) Source() footer.Source { return footer.Source{Object: f.Object, Join: f.Join} }

// URLs lists where files are.
func URLs(files []*File) []string {
	urls := make([]string, len(files))
	for i, f := range files {
		urls[i] = f.URL
	}
	return urls
}

// RelativeTo gives a File's Relative.
func RelativeTo(location, url string) string {
	if relative, inside := store.Rel(location, url); inside {
		return relative
	}
	return url
}

// Examiner decides what files need. It is safe for concurrent use.
type Examiner interface {
	// Examine gives nil for a file that needs nothing and was not read.
	Examine(ctx context.Context, f *File) (*Work, error)
}

// Work is what a file needs. Files that need the same share one, so it is never changed.
type Work struct {
	// Work's Recipe is in the file's stored names and ids. It is nil if the commit alone makes the file read rightly.
	evolution.Work
	// Target is what the findings were made against, and so what decides whether they are refused.
	Target *evolution.Target
	// Refusals are the format's own.
	Refusals evolution.Refusals
	// MayFail means that some value may not convert, so that a plan reads the values.
	MayFail bool
	// Declared gives, by the lower-case stored path of a field that is cast, the path that the configuration knows.
	Declared map[string]schema.Path
	// Variant describes the files to a refresh, and Key names it. Without a Key, a refresh says nothing of them.
	Variant evolution.Variant
	Key     string
	// Ref is the format's own.
	Ref any
}

// Refused says why the work cannot be done, if it cannot. Where names the files.
func (w *Work) Refused(where string) (refusals evolution.Refusals) {
	for _, finding := range w.Findings {
		if r, refused := w.Target.Refusal(finding, where); refused {
			refusals = append(refusals, r)
		}
	}
	return append(refusals, w.Refusals...)
}

// Rewrite makes one new data file. Without a recipe it copies.
type Rewrite struct {
	*Work
	// File is what is read: a live file, or its copy in a backup.
	File *File
	// Replaces leaves the table in the same commit. It is nil if a restore brings the file back from nothing.
	Replaces *File
	// Unrelated means that the new file only takes the name of Replaces, and so keeps the origin of File.
	Unrelated bool

	To    store.Target
	Stamp string

	// Out is the new file, once it is staged and verified.
	Out store.Object
	// Nulled counts the values that did not convert, by declared path.
	Nulled  map[string]int64
	Failure evolution.Refusals
}

// Restored reports whether the rewrite reads a backup.
func (r *Rewrite) Restored() bool { return r.File != r.Replaces }

// Like is the object whose encryption key, tags and storage class the new file takes. It is nil for a file that
// comes back from nothing, to which the engine gives those of its original.
func (r *Rewrite) Like() *store.Object {
	if r.Replaces == nil {
		return nil
	}
	return &r.Replaces.Object
}

// Changeset is what one commit does to a table's files.
type Changeset struct {
	// ID names the change and its backup.
	ID   string
	Plan evolution.Plan
	// Record goes into the table's parameters with the commit.
	Record Record

	// Live is every data file that the table has before the commit. It is nil if the draft needs no files.
	Live []*File
	// Works has what each of them needs, if it was examined.
	Works    map[*File]*Work
	Rewrites []*Rewrite
	// Removed leave the table with nothing in their place.
	Removed []*File
	// Load is nil unless the commit loads rows. It then has no Rewrites.
	Load *Load

	// Folders are the table's own, which a backup must stay out of. BacksUpAll has a repair back up every file.
	// Draft.Complete sets both.
	Folders    []string
	BacksUpAll bool
	// NeedsSpark is set by Draft.Complete if the commit itself is a Spark job, however small the change.
	NeedsSpark bool
	// BackedUp are the live files that the backup holds.
	BackedUp []*File

	// Committed means that the table may have changed, and so may name the staged files.
	Committed bool
	// Outcome is what the apply reports. The engine adds the counts of the rewrites' nulls.
	Outcome *Outcome
}

// SetID gives the changeset the id of the earlier apply that it goes on from.
func (c *Changeset) SetID(id string) {
	c.ID = id
	if c.Record.Event != nil {
		c.Record.Event.ID = id
	}
}

// TouchesData reports whether any file enters or leaves the table.
func (c *Changeset) TouchesData() bool { return len(c.Rewrites)+len(c.Removed) > 0 || c.Load != nil }

// Leaving lists the live files that are removed or replaced.
func (c *Changeset) Leaving() []*File {
	leaving := append([]*File{}, c.Removed...)
	for _, r := range c.Rewrites {
		if r.Replaces != nil {
			leaving = append(leaving, r.Replaces)
		}
	}
	return leaving
}

// Staying lists the live files that are not removed. A truncate leaves those that arrived while it ran.
func (c *Changeset) Staying() (staying []*File) {
	removed := make(map[*File]bool, len(c.Removed))
	for _, f := range c.Removed {
		removed[f] = true
	}
	for _, f := range c.Live {
		if !removed[f] {
			staying = append(staying, f)
		}
	}
	return staying
}
