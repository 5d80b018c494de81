package deltalog

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strconv"

	"terraform.local/sneeze/internal/store"
)

var (
	commitName = regexp.MustCompile(`^(\d{20})\.json$`)
	// Classic, multi-part (a part, and of how many) or named by a UUID.
	checkpointName = regexp.MustCompile(`^(\d{20})\.checkpoint(?:\.parquet|\.\d{10}\.(\d{10})\.parquet|\.[0-9a-fA-F-]{36}\.(?:json|parquet))$`)
)

// listing is what the log's folder holds. Checksums and compacted commits say nothing that the rest does not.
type listing struct {
	newest  int64
	commits map[int64]bool
	sets    map[string]checkpoint
}

type checkpoint struct {
	version int64
	parts   []store.Object
	needs   int
}

func scan(folder string, objects []store.Object) listing {
	found := listing{newest: -1, commits: map[int64]bool{}, sets: map[string]checkpoint{}}
	for _, o := range objects {
		name, _ := store.Rel(folder, o.URL)
		match := commitName.FindStringSubmatch(name)
		if match == nil {
			match = checkpointName.FindStringSubmatch(name)
		}
		if match == nil {
			continue
		}
		version, err := strconv.ParseInt(match[1], 10, 64)
		if err != nil {
			continue
		}
		found.newest = max(found.newest, version)
		if len(match) == 2 {
			found.commits[version] = true
			continue
		}
		needs := 1
		if match[2] != "" {
			name = match[1] + match[2]
			needs, _ = strconv.Atoi(match[2])
		}
		found.sets[name] = checkpoint{version: version, parts: append(found.sets[name].parts, o), needs: needs}
	}
	return found
}

// checkpoints lists the complete ones, newest first.
func (found listing) checkpoints() []checkpoint {
	all := slices.SortedFunc(maps.Values(found.sets), func(a, b checkpoint) int {
		return cmp.Or(cmp.Compare(b.version, a.version), cmp.Compare(a.parts[0].URL, b.parts[0].URL))
	})
	return slices.DeleteFunc(all, func(c checkpoint) bool { return len(c.parts) != c.needs })
}
