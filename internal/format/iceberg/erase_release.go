package iceberg

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"time"

	ice "github.com/apache/iceberg-go"
	icetable "github.com/apache/iceberg-go/table"
	"github.com/google/uuid"

	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
)

// expiry is the commit by which a table lets go of the files that hold erased columns.
type expiry struct {
	*storage
	held map[string]bool
	// snapshots are those that name such a file. If the current one is among them, a new one takes its place.
	snapshots []snapshot
	// statistics are the snapshots whose statistics files go.
	statistics []int64
}

// Release implements table.Storage.
func (s *storage) Release(_ context.Context, holders []store.Object) (r table.Release, err error) {
	e := &expiry{storage: s, held: map[string]bool{}}
	for _, o := range holders {
		e.held[o.URL] = true
	}
	holds := func(url string) bool { return e.held[url] }
	manifests := map[string]bool{}
	for url, files := range s.files {
		manifests[url] = holds(url) || slices.ContainsFunc(files, holds)
	}
	for _, snapshot := range s.base.Snapshots {
		list, _ := locate(snapshot.List)
		if slices.ContainsFunc(s.lists[list], func(url string) bool { return manifests[url] }) {
			e.snapshots = append(e.snapshots, snapshot)
		}
	}
	for _, f := range s.base.statisticsFiles() {
		if e.holds(f.Path) {
			e.statistics = append(e.statistics, f.Snapshot)
		}
	}
	if len(e.snapshots)+len(e.statistics) > 0 {
		r.Commit, r.TimeTravel = e.commit, e.timeTravel()
	}
	r.NeedsPurge, err = e.checkDeletes()
	return r, table.JoinRefusals(err, e.checkSettings(), e.checkRefs())
}

func (e *expiry) holds(path string) bool {
	url, _ := locate(path)
	return e.held[url]
}

func (e *expiry) expires(id int64) bool {
	return slices.ContainsFunc(e.snapshots, func(s snapshot) bool { return s.ID == id })
}

func (e *expiry) timeTravel() string {
	if len(e.snapshots) == 0 {
		return ""
	}
	var times []int64
	for _, s := range e.snapshots {
		times = append(times, s.Time)
	}
	spell := func(millis int64) string { return time.UnixMilli(millis).UTC().Format(time.RFC3339) }
	return fmt.Sprintf("Snapshots that expire: %d of %d, committed from %s to %s. Time travel and rollbacks to them are lost.",
		len(e.snapshots), len(e.base.Snapshots), spell(slices.Min(times)), spell(slices.Max(times)))
}

func (e *expiry) checkSettings() error {
	for _, id := range slices.Sorted(maps.Keys(e.ids[""])) {
		if e.base.partitionsBy(id) {
			return table.Protected("The table was partitioned by %s, so its values are in the names of folders and in every "+
				"manifest list. Write the data to a new table without it.", e.byID[id].names[0])
		}
	}
	if len(e.held) > 0 && strings.EqualFold(e.base.Properties["gc.enabled"], "false") {
		return table.Protected("The table has gc.enabled = false, which says that others may use its files. If none does, " +
			"set that to true first.")
	}
	return nil
}

func (e *expiry) checkRefs() error {
	var refs map[string]struct {
		Snapshot int64 `json:"snapshot-id"`
	}
	_ = json.Unmarshal(e.base.document["refs"], &refs) // Version 1 may have none.
	var names []string
	for _, name := range slices.Sorted(maps.Keys(refs)) {
		if name != icetable.MainBranch && e.expires(refs[name].Snapshot) {
			names = append(names, e.base.Refs[name].Type+" "+name)
		}
	}
	for _, text := range e.base.staged() {
		if id, _ := strconv.ParseInt(text, 10, 64); e.expires(id) {
			names = append(names, "staged snapshot "+text)
		}
	}
	if len(names) == 0 {
		return nil
	}
	return table.Protected("These keep files that hold an erased column: %s. Remove, publish or expire them first (in Spark: "+
		"DROP TAG, DROP BRANCH, expire_snapshots).", evolution.JoinFirst(names, 10))
}

// checkDeletes reports whether a purge has a delete file to rewrite, and refuses one that it cannot.
func (e *expiry) checkDeletes() (needsPurge bool, err error) {
	rewritesData := slices.ContainsFunc(e.current.data(), func(entry ice.ManifestEntry) bool { return e.holds(pathOf(entry)) })
	for _, entry := range e.current.all() {
		f := entry.DataFile()
		switch {
		case isData(entry) || !e.holds(pathOf(entry)):
		case slices.ContainsFunc(f.EqualityFieldIDs(), e.boundsToErase(nil)):
			return false, table.Protected("%s deletes rows by the value of an erased column. Apply the deletes first (in Spark: "+
				"rewrite_data_files with remove-dangling-deletes).", f.FilePath())
		case f.ContentType() == ice.EntryContentEqDeletes:
			needsPurge = true
		case !rewritesData: // Otherwise it may be written again, for the new data files.
			return false, table.Protected("%s stores the rows that it deletes, with an erased column. Write it again first (in "+
				"Spark: rewrite_position_delete_files with rewrite-all).", f.FilePath())
		}
	}
	return needsPurge, nil
}

// commit is one swap, or one request. It deletes no file that the table has had.
func (e *expiry) commit(ctx context.Context) (err error) {
	d := &draft{icebergTable: e.table}
	defer func() {
		if err != nil && !errors.Is(err, errUnknown) {
			d.out.markUnused()
			err = errors.Join(err, d.out.deleteUnused(ctx))
		}
	}()
	r, now := d.base.request(), d.commitTime()
	if current := d.base.current(); current != nil && e.expires(current.ID) {
		if r.Updates, err = e.writeSnapshot(ctx, current, now); err != nil {
			return err
		}
	}
	h := d.base.history.clone()
	h.Table, h.Commit = d.base.UUID, uuid.NewString()
	r.Updates = append(r.Updates, icetable.NewSetPropertiesUpdate(ice.Properties{historyProperty: string(encode(h))}))
	next, err := d.base.apply(r, d.base.schema, now)
	if err != nil {
		return err
	}
	if d.rest != nil {
		r.Updates = append(r.Updates, e.removals()...)
		return d.send(ctx, r, next)
	}
	e.removeFrom(next.document)
	if next.object, err = d.out.put(ctx, next.path, &d.base.object, encode(next.document)); err != nil {
		return err
	}
	if err := d.swap(ctx, next); err != nil {
		return err
	}
	return d.verifySwap(ctx, next)
}

func (e *expiry) removals() (updates icetable.Updates) {
	for _, id := range e.statistics {
		updates = append(updates, icetable.NewRemoveStatisticsUpdate(id))
	}
	for _, s := range e.snapshots { // Some catalogs take only one in an update.
		updates = append(updates, icetable.NewRemoveSnapshotsUpdate([]int64{s.ID}, false))
	}
	return updates
}

// removeFrom does to a document what removals ask of a catalog. The log of snapshots starts after the last one that goes,
// since a gap in it would send time travel to the wrong snapshot.
func (e *expiry) removeFrom(d document) {
	idOf := func(item json.RawMessage) int64 {
		var head snapshotLogEntry
		_ = json.Unmarshal(item, &head) // It is zero if there is none.
		return head.ID
	}
	expired := func(item json.RawMessage) bool { return e.expires(idOf(item)) }
	d.set("snapshots", slices.DeleteFunc(d.list("snapshots"), expired))
	log := d.list("snapshot-log")
	for i, item := range slices.Backward(log) {
		if expired(item) {
			d.set("snapshot-log", log[i+1:])
			break
		}
	}
	if d["statistics"] != nil {
		d.set("statistics", slices.DeleteFunc(d.list("statistics"), func(item json.RawMessage) bool {
			return expired(item) || slices.Contains(e.statistics, idOf(item))
		}))
	}
	if d["partition-statistics"] != nil {
		d.set("partition-statistics", slices.DeleteFunc(d.list("partition-statistics"), expired))
	}
}

// writeSnapshot stores one with the same files as the current one, and no bounds of the erased fields. Each new manifest
// has its old one's place in the list, from which its entries inherit their snapshot, sequence numbers and row ids.
func (e *expiry) writeSnapshot(ctx context.Context, current *snapshot, now int64) (icetable.Updates, error) {
	url, err := locate(current.List)
	if err != nil {
		return nil, err
	}
	list, _, err := e.readAvro(ctx, url)
	if err != nil {
		return nil, err
	}
	err = e.table.env.EachWrite(ctx, len(list.records), func(i int) error { return e.replaceManifest(ctx, list.records[i]) })
	if err != nil {
		return nil, err
	}
	w := snapshotWriter{m: e.base, id: 1 + rand.Int64N(math.MaxInt64-1)}
	s := icetable.Snapshot{SnapshotID: w.id, ParentSnapshotID: &current.ID, TimestampMs: now, SchemaID: &e.base.SchemaID,
		Summary:      summarise(e.current, &fileDelta{operation: icetable.OpReplace}),
		ManifestList: fmt.Sprintf("%s/snap-%d-1-%s.avro", e.base.folder("metadata"), w.id, uuid.NewString())}
	if e.base.Version > 1 {
		s.SequenceNumber = e.base.LastSequence + 1
	}
	data, err := relist(&w, &s, list, e.current)
	if err != nil {
		return nil, fmt.Errorf("encoding %s: %w", s.ManifestList, err)
	}
	_, err = e.table.out.put(ctx, s.ManifestList, &e.base.object, data)
	main := e.base.Refs[icetable.MainBranch]
	return icetable.Updates{icetable.NewAddSnapshotUpdate(&s), icetable.NewSetSnapshotRefUpdate(icetable.MainBranch, w.id,
		icetable.BranchRef, main.MaxAge, main.MaxSnapshotAge, main.MinSnapshots)}, err
}

// relist encodes an edited manifest list as that of a new snapshot. Old has the same manifests, before the edit.
func relist(w *snapshotWriter, s *icetable.Snapshot, list *avroRecords, old contents) ([]byte, error) {
	edited, err := list.encode()
	if err != nil {
		return nil, err
	}
	manifests, err := ice.ReadManifestList(bytes.NewReader(edited))
	if err != nil {
		return nil, err
	}
	if len(manifests) != len(old) {
		return nil, errMalformed
	}
	relisted := make(contents, len(old))
	for i, m := range manifests {
		relisted[i] = &manifest{ManifestFile: m, entries: old[i].entries}
	}
	return w.encodeList(s, relisted)
}

// replaceManifest points a record of a list at a copy of its manifest without the bounds, if that has any.
func (e *expiry) replaceManifest(ctx context.Context, record object) error {
	url := urlIn(record, "manifest_path")
	if !e.held[url] {
		return nil
	}
	manifest, old, err := e.readAvro(ctx, url)
	if err != nil {
		return err
	}
	manifest.deleteBounds(e.boundsToErase(nil))
	data, err := manifest.encode()
	if err != nil {
		return fmt.Errorf("encoding a copy of %s: %w", url, err)
	}
	path := fmt.Sprintf("%s/%s-m0.avro", e.base.folder("metadata"), uuid.NewString())
	record["manifest_path"], record["manifest_length"] = path, int64(len(data))
	_, err = e.table.out.put(ctx, path, &old, data)
	return err
}
