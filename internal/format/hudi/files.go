package hudi

import (
	"context"
	"encoding/json"
	"errors"
	"path"
	"slices"

	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/footer"
	"terraform.local/sneeze/internal/format/hudi/timeline"
	"terraform.local/sneeze/internal/schema"
	"terraform.local/sneeze/internal/splice"
	"terraform.local/sneeze/internal/store"
)

const (
	seenVersion = 1
	// problemsShown is how many refusals about files are spelt out.
	problemsShown = 5
)

// file is a base file of the table, or a backup's copy of one, with what it needs.
type file struct {
	timeline.File
	evolution.Work
	summary splice.Summary
	variant evolution.Variant
	staged  store.Object
}

// examine reads a file's footer.
func (f *Format) examine(ctx context.Context, target *evolution.Target, base timeline.File) (*file, error) {
	summary, err := f.env.Files.Summary(ctx, base.Object)
	if err != nil {
		return nil, err
	}
	globs := evolution.Matching(target.Globs(), path.Join(base.Partition, store.Base(base.URL)))
	fields := timesAsNumbers(summary.Fields, target.Columns)
	found := &file{File: base, summary: summary,
		variant: evolution.Variant{Fields: without(fields, metaFields), Globs: globs, Nulls: evolution.PathSet{}}}
	found.Work = target.Work(evolution.File{Fields: fields, Globs: globs, OnlyNulls: func(p schema.Path) bool {
		opened, failure := f.env.Files.Open(ctx, base.Object)
		if err = errors.Join(err, failure); failure != nil || !opened.OnlyNulls(p) {
			return false
		}
		found.variant.Nulls.Add(p)
		return true
	}})
	return found, err
}

// timesAsNumbers gives a file's times of day the integer type that the table has for them, as Hudi's readers do.
func timesAsNumbers(stored, columns schema.Fields) schema.Fields {
	fields := slices.Clone(stored)
	for i, f := range fields {
		j := columns.Index(f.Name)
		if j < 0 {
			continue
		}
		switch want := columns[j].Type; {
		case f.Type.Nested():
			fields[i].Type.Fields = timesAsNumbers(f.Type.Fields, want.Fields)
		case f.Type.Equal(schema.TimeOfDay) && (want.Kind == schema.Int || want.Kind == schema.BigInt):
			fields[i].Type = want
		}
	}
	return fields
}

func holdsTimeOfDay(fields schema.Fields) bool {
	return slices.ContainsFunc(fields, func(f schema.Field) bool { return f.Type.Equal(schema.TimeOfDay) || holdsTimeOfDay(f.Type.Fields) })
}

// refuseFile turns an error that is about a file's content into a refusal, and returns any other as it is.
func refuseFile(url string, err error) error {
	refusal, ok := footer.Refusal(url, err)
	switch {
	case !ok:
		return err
	case errors.Is(err, splice.ErrNotParquet):
		refusal = evolution.Refuse(refusal.Code, refusal.Setting, "Failed %v. Put a sound copy in its place, or have Hudi "+
			"roll back the commit that wrote it.", err)
	}
	return refusal.Err()
}

// each visits files, and reports the refusals of the first few together. Any other error stops it.
func (f *Format) each(ctx context.Context, n int, visit func(ctx context.Context, i int) error) error {
	found := make([]evolution.Refusals, n)
	err := f.env.Each(ctx, n, func(ctx context.Context, i int) error {
		if err := visit(ctx, i); !errors.As(err, &found[i]) {
			return err
		}
		return nil
	})
	if err != nil {
		return err
	}
	all := slices.Concat(found...)
	return all[:min(len(all), problemsShown)].Err()
}

// memory is what a refresh learnt of the files.
type memory struct {
	Version  int                          `json:"version"`
	Basis    string                       `json:"basis"`    // What the files were judged against.
	Variants map[string]evolution.Variant `json:"variants"` // Without their examples.
	// Partitions gives, by the digest of a partition's files, the first of them that is of each variant.
	Partitions map[string]map[string]int `json:"partitions"`
}

// variants reads the footers of the partitions that are not in seen.
func (f *Format) variants(ctx context.Context, target *evolution.Target, live []timeline.File, seen []byte) ([]evolution.Variant, []byte, error) {
	now := memory{Version: seenVersion, Basis: evolution.Digest(target), Variants: map[string]evolution.Variant{}, Partitions: map[string]map[string]int{}}
	var old memory
	if json.Unmarshal(seen, &old) != nil || old.Version != now.Version || old.Basis != now.Basis {
		old = memory{}
	}
	digests, starts := digestPartitions(live)
	files := make([]*file, len(live))
	problems := f.each(ctx, len(live), func(ctx context.Context, i int) error {
		if old.Partitions[digests[i]] != nil || live[i].Archived { // Nothing can be learnt of an archived file.
			return nil
		}
		found, err := f.examine(ctx, target, live[i])
		if err == nil {
			files[i] = found
		}
		return refuseFile(live[i].URL, err)
	})
	var variants []evolution.Variant
	var unread []string
	for i, found := range files {
		name, variant, known := old.recall(digests[i], i-starts[i])
		if found != nil {
			name, variant, known = evolution.Digest(found.variant), found.variant, true
		} else if old.Partitions[digests[i]] == nil {
			unread = append(unread, digests[i])
		}
		if known && now.learn(digests[i], i-starts[i], name, variant) {
			variant.Example = live[i].URL
			variants = append(variants, variant)
		}
	}
	for _, digest := range unread {
		delete(now.Partitions, digest)
	}
	text, err := json.Marshal(now)
	return variants, text, errors.Join(problems, err)
}

// digestPartitions gives each file the digest of its partition's files, and the index of the first of those.
func digestPartitions(live []timeline.File) (digests []string, starts []int) {
	for start := 0; start < len(live); start = len(digests) {
		var facts []string
		for _, f := range live[start:] {
			if f.Partition != live[start].Partition {
				break
			}
			facts = append(facts, f.URL+" "+f.Version)
		}
		digests = append(digests, slices.Repeat([]string{evolution.Digest(facts)}, len(facts))...)
		starts = append(starts, slices.Repeat([]int{start}, len(facts))...)
	}
	return digests, starts
}

func (m memory) recall(partition string, index int) (name string, v evolution.Variant, known bool) {
	for name, first := range m.Partitions[partition] {
		if first == index {
			return name, m.Variants[name], true
		}
	}
	return "", v, false
}

// learn reports whether the variant is new to the table.
func (m memory) learn(partition string, index int, name string, v evolution.Variant) bool {
	if m.Partitions[partition] == nil {
		m.Partitions[partition] = map[string]int{}
	}
	if _, listed := m.Partitions[partition][name]; !listed {
		m.Partitions[partition][name] = index
	}
	_, listed := m.Variants[name]
	m.Variants[name] = v
	return !listed
}
