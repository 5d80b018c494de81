package timeline

import (
	"context"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"terraform.local/sneeze/internal/store"
)

// File is a base file: one version of a file group.
type File struct {
	store.Object
	Partition string // The partition path, which is empty in a table without partitions.
	Group     string // The file id.
	Time      string // Of the instant that wrote it.
}

// Marker starts the name of the file that makes a folder a partition.
const Marker = ".hoodie_partition_metadata"

// baseName is a file id, a write token and an instant.
var baseName = regexp.MustCompile(`^([^._][^_]*)_[^_]+_(\d+)\.parquet$`)

// FileGroup is a file id in a partition path.
type FileGroup struct{ partition, id string }

// FileGroup is the group that the file is a version of.
func (f File) FileGroup() FileGroup { return FileGroup{f.Partition, f.Group} }

// GroupOf gives the group of a base file's name.
func GroupOf(partition, name string) FileGroup {
	id, _, _ := strings.Cut(name, "_")
	return FileGroup{partition, id}
}

// Partitions lists the partition paths, in order. It leaves out those of another Hudi table in a subfolder.
func (t *Table) Partitions() (paths []string) {
	foreign := []string{Folder + "/"}
	for _, o := range t.Objects {
		folder, name := t.split(o)
		if strings.HasPrefix(name, Marker) {
			paths = append(paths, folder)
		}
		if root, nested := strings.CutSuffix(folder, "/"+Folder); nested && name == "hoodie.properties" {
			foreign = append(foreign, root+"/")
		}
	}
	paths = slices.DeleteFunc(paths, func(p string) bool {
		return slices.ContainsFunc(foreign, func(root string) bool { return strings.HasPrefix(p+"/", root) })
	})
	slices.Sort(paths)
	return slices.Compact(paths)
}

func (t *Table) split(o store.Object) (partition, name string) {
	partition, name = path.Split(strings.TrimPrefix(o.URL, t.Location+"/"))
	return strings.TrimSuffix(partition, "/"), name
}

// Versions returns every base file in the table's partitions, live or not.
func (t *Table) Versions() (files []File) {
	partitions := t.Partitions()
	for _, o := range t.Objects {
		partition, name := t.split(o)
		if parts := baseName.FindStringSubmatch(name); parts != nil && holds(partitions, partition) {
			files = append(files, File{Object: o, Partition: partition, Group: parts[1], Time: parts[2]})
		}
	}
	return files
}

// Files returns the live base files, sorted by URL: the newest committed version of each group that is not replaced.
func (t *Table) Files(ctx context.Context) ([]File, error) {
	replaced, err := t.Replaced(ctx)
	if err != nil || len(t.Completed()) == 0 {
		return nil, err
	}
	versions := map[FileGroup][]File{}
	for _, f := range t.Versions() {
		g := f.FileGroup()
		if replaced[g] || !t.Committed(f.Time) {
			continue
		}
		if held := versions[g]; len(held) == 0 || held[0].Time < f.Time {
			versions[g] = []File{f}
		} else if held[0].Time == f.Time {
			versions[g] = append(held, f)
		}
	}
	return t.choose(ctx, slices.Collect(maps.Values(versions)))
}

func holds(sorted []string, s string) bool {
	_, found := slices.BinarySearch(sorted, s)
	return found
}

// choose takes one file of each group. A task that was retried can leave a second, and only its commit tells them apart.
func (t *Table) choose(ctx context.Context, groups [][]File) ([]File, error) {
	files := make([]File, len(groups))
	for i, candidates := range groups {
		first := candidates[0]
		if at, active := t.findWrite(first.Time); active && len(candidates) > 1 {
			c, err := t.Commit(ctx, t.Writes[at])
			if err != nil {
				return nil, err
			}
			candidates = slices.DeleteFunc(candidates, func(f File) bool {
				return !slices.ContainsFunc(c.Written[f.Partition], func(s WriteStat) bool { return path.Base(s.Path) == store.Base(f.URL) })
			})
		}
		if len(candidates) != 1 {
			return nil, damaged(first.URL, "has a twin from the same write, and no commit says which of them counts")
		}
		files[i] = candidates[0]
	}
	slices.SortFunc(files, func(a, b File) int { return strings.Compare(a.URL, b.URL) })
	return files, nil
}

// Replaced gives the file groups that an overwrite or a clustering has taken out of the table.
func (t *Table) Replaced(ctx context.Context) (map[FileGroup]bool, error) {
	gone := map[FileGroup]bool{}
	for _, w := range t.Writes {
		if !w.Completed || !w.Replaces() {
			continue
		}
		c, err := t.Commit(ctx, w)
		if err != nil {
			return nil, err
		}
		maps.Copy(gone, c.ReplacedGroups())
	}
	return gone, nil
}

// ReplacedGroups gives the file groups that the commit takes out of the table.
func (c Commit) ReplacedGroups() map[FileGroup]bool {
	groups := map[FileGroup]bool{}
	for partition, ids := range c.Replaced {
		for _, id := range ids {
			groups[FileGroup{partition, id}] = true
		}
	}
	return groups
}

// Unlisted gives the instants that have base files, are newer than the oldest active write, and are not active. Each
// is either a failed write or a commit that was archived past a savepoint, and Hudi's readers skip the files of both.
func (t *Table) Unlisted() []string {
	unlisted := []string{}
	completed, pending := t.Completed(), t.Pending()
	for _, f := range t.Versions() {
		if len(t.Writes) > 0 && f.Time > t.Writes[0].Time && !holds(completed, f.Time) && !holds(pending, f.Time) {
			unlisted = append(unlisted, f.Time)
		}
	}
	slices.Sort(unlisted)
	return slices.Compact(unlisted)
}
