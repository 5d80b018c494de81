package iceberg

import (
	"slices"

	ice "github.com/apache/iceberg-go"

	"terraform.local/sneeze/internal/evolution"
)

// findTruncated notes the files that a truncate removes: those that the first attempt found. It gives the data files
// that other writers have committed since, which stay.
func (r *run) findTruncated(w *work) (later []ice.ManifestEntry, err error) {
	if r.truncated == nil {
		r.truncated = &w.contents
	}
	first, live := r.truncated.paths(), w.contents.paths()
	if slices.ContainsFunc(r.truncated.data(), func(e ice.ManifestEntry) bool { return !live[pathOf(e)] }) {
		return nil, evolution.Refuse(evolution.WriterConflict, "evolution.truncate", "Another writer replaced files of %s while "+
			"it was being truncated, so old rows cannot be told from new. Nothing was changed. Pause that job, and apply again.", r.spec.Table).Err()
	}
	for path := range live {
		if first[path] {
			w.emptied[path] = true
		}
	}
	return w.spared(), nil
}

// staying lists the data and delete files that no truncate removes.
func (w *work) staying() []ice.ManifestEntry {
	return slices.DeleteFunc(w.contents.all(), func(e ice.ManifestEntry) bool { return w.emptied[pathOf(e)] })
}

// spared lists the data files among them.
func (w *work) spared() []ice.ManifestEntry {
	return slices.DeleteFunc(w.contents.data(), func(e ice.ManifestEntry) bool { return w.emptied[pathOf(e)] })
}

// rolledBack reports whether the main branch has been set back to before a truncate, which leaves the table's
// properties as they are. Once the snapshots from before it have expired there is no telling.
func (m *metadata) rolledBack(truncate event) (older bool) {
	byID := make(map[int64]snapshot, len(m.Snapshots))
	for _, s := range m.Snapshots {
		byID[s.ID] = s
	}
	for id := m.SnapshotID; id != nil; {
		s, kept := byID[*id]
		if *id == truncate.Snapshot {
			return false
		}
		delete(byID, *id)
		older, id = older || kept && s.Time < truncate.Time, s.Parent
	}
	return older
}
