package iceberg

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"sync"

	ice "github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/puffin"

	"terraform.local/sneeze/internal/layout"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
)

// storage implements table.Storage. Values are in data and delete files, in the bounds of manifests, and in the sketches
// of statistics files. Metadata files and manifest lists hold none, so they stay, and after a snapshot has expired they
// still show which files were the table's.
type storage struct {
	*fieldHistory
	table   *icebergTable
	memo    *table.Memo
	folders layout.Folders
	current contents
	claims  map[string]table.Claim
	// lists has the URLs of the manifests in each manifest list, and files those of each manifest's live entries.
	lists, files map[string][]string
	// ids has the erased ids by the id of a backup, and the table's own under "".
	ids map[string]map[int]bool
	// ages are by the text of an erased path.
	ages map[string]fileAges
	// byContent has, by URL, the table.Claim that Inspect has seen a manifest's entries to give it.
	byContent sync.Map
}

// Storage implements table.Table.
func (t *icebergTable) Storage(ctx context.Context, search table.Search) (_ table.Storage, err error) {
	erased, backups := search.Erased, search.Backups
	s := &storage{table: t, memo: search.Memo, folders: layout.Folders{}, claims: map[string]table.Claim{},
		lists: map[string][]string{}, files: map[string][]string{}}
	for _, folder := range []string{t.base.Location, t.base.folder("data"), t.base.folder("metadata")} {
		url, err := locate(folder)
		if err != nil {
			return nil, err
		}
		s.folders[url] = true
	}
	if s.fieldHistory, err = t.readFieldHistory(ctx, backups); err != nil {
		return nil, err
	}
	s.ids = map[string]map[int]bool{"": s.erasedIDs(erased, nil)}
	for _, b := range backups {
		s.ids[b.ID] = s.erasedIDs(erased, b)
	}
	if erased.Thorough() {
		if err := s.readHistory(ctx); err != nil {
			return nil, err
		}
	}
	s.current, err = t.live.contents(ctx, t.base)
	s.claim(t.base.path, table.ByHistory)
	for _, e := range s.current.all() {
		if isData(e) {
			s.claim(pathOf(e), table.Live)
		} else {
			s.claim(pathOf(e), table.ByHistory)
		}
	}
	s.dateFiles(erased.Paths())
	return s, err
}

func (s *storage) claim(path string, c table.Claim) {
	if url, err := locate(path); err == nil {
		s.claims[url] = c
	}
}

// statisticsFile is an item of the metadata's list of them.
type statisticsFile struct {
	Snapshot int64  `json:"snapshot-id"`
	Path     string `json:"statistics-path"`
}

func (m *metadata) statisticsFiles() (files []statisticsFile) {
	_ = json.Unmarshal(m.document["statistics"], &files) // What is not a list is a list of nothing.
	return files
}

// readHistory claims all that the table's metadata names, and all that the earlier metadata in its log does.
func (s *storage) readHistory(ctx context.Context) error {
	var mu sync.Mutex
	note := func(m *metadata) {
		mu.Lock()
		defer mu.Unlock()
		for _, snapshot := range m.Snapshots {
			if url, err := locate(snapshot.List); err == nil {
				s.lists[url] = nil
			}
		}
		for _, f := range m.statisticsFiles() {
			s.claim(f.Path, table.ByHistory)
		}
	}
	note(s.base)
	err := s.table.env.Each(ctx, len(s.base.Log), func(ctx context.Context, i int) error {
		m, err := s.table.live.metadata(ctx, s.base.Log[i].File)
		if err == nil && s.isOwn(m) {
			note(m)
		}
		if table.IsRefusal(err) { // Writers delete old metadata files. What only that one named stays unclaimed.
			return nil
		}
		return err
	})
	if err != nil {
		return err
	}
	err = s.eachOutline(ctx, slices.Collect(maps.Keys(s.lists)), func(url string, list outline) {
		s.lists[url] = list.manifests
		for _, manifest := range list.manifests {
			s.claims[manifest], s.files[manifest] = table.ByHistory, nil
		}
	})
	if err != nil {
		return err
	}
	return s.eachOutline(ctx, slices.Collect(maps.Keys(s.files)), func(url string, manifest outline) {
		s.files[url] = manifest.live
		for _, file := range slices.Concat(manifest.live, manifest.deleted) {
			s.claims[file] = table.ByHistory
		}
	})
}

// outline is what a search needs of a manifest, a manifest list or a Puffin file.
type outline struct {
	// These are URLs, and "" stands for one that sneeze cannot reach.
	manifests, live, deleted []string
	// fields are the ids that it has bounds or blobs of.
	fields []int
}

// eachOutline visits the files that are still there, one at a time.
func (s *storage) eachOutline(ctx context.Context, urls []string, visit func(url string, o outline)) error {
	var mu sync.Mutex
	return s.table.env.Each(ctx, len(urls), func(ctx context.Context, i int) error {
		if urls[i] == "" {
			return nil
		}
		var found outline
		o, err := s.table.env.Store.Stat(ctx, urls[i])
		if err == nil {
			found, err = s.outline(ctx, store.Version{Object: o, Current: true})
		}
		if errors.Is(err, store.ErrNotFound) {
			return nil
		}
		mu.Lock()
		defer mu.Unlock()
		visit(urls[i], found)
		return err
	})
}

// outline refuses a file that cannot be decoded, and a data file in Avro.
func (s *storage) outline(ctx context.Context, v store.Version) (outline, error) {
	return table.Remember(s.memo, v.Object, func() (o outline, err error) {
		data, err := store.GetVersion(ctx, s.table.env.Store, v, maxMetadataBytes)
		if err != nil {
			return o, err
		}
		if path.Ext(v.URL) == ".stats" || path.Ext(v.URL) == ".puffin" {
			err = decoding(v.URL, "Puffin file", func() error { return o.readPuffin(data) })
		} else {
			err = decoding(v.URL, "manifest or manifest list", func() error { return o.readAvro(data) })
		}
		return o, err
	})
}

func (o *outline) readPuffin(data []byte) error {
	r, err := puffin.NewReader(bytes.NewReader(data))
	if err != nil {
		return err
	}
	for _, blob := range r.Blobs() {
		for _, id := range blob.Fields {
			o.fields = append(o.fields, int(id))
		}
	}
	return nil
}

func (o *outline) readAvro(data []byte) error {
	file, err := decodeRecords(data)
	if err != nil || !file.isMetadata() {
		return errMalformed
	}
	o.fields = slices.Collect(maps.Keys(file.boundedIDs()))
	for _, record := range file.records {
		switch named, isEntry := record["data_file"].(object); {
		case !isEntry:
			o.manifests = append(o.manifests, urlIn(record, "manifest_path"))
		case record["status"] == int32(ice.EntryStatusDELETED):
			o.deleted = append(o.deleted, urlIn(named, "file_path"))
		default:
			o.live = append(o.live, urlIn(named, "file_path"))
		}
	}
	return nil
}

func (s *storage) readAvro(ctx context.Context, url string) (file *avroRecords, o store.Object, err error) {
	data, o, err := s.table.env.Store.Get(ctx, url, maxMetadataBytes)
	if err != nil {
		return nil, o, err
	}
	err = decoding(url, "manifest or manifest list", func() (err error) {
		file, err = decodeRecords(data)
		return err
	})
	return file, o, err
}

// Folders implements table.Storage.
func (s *storage) Folders() []string { return slices.Sorted(maps.Keys(s.folders)) }

// Elsewhere implements table.Storage.
func (s *storage) Elsewhere() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(s.claims)), func(url string) bool { return url == "" || s.folders.Covers(url) })
}

// Claim implements table.Storage.
func (s *storage) Claim(url string) table.Claim {
	if claim, named := s.claims[url]; named {
		return claim
	}
	if seen, ok := s.byContent.Load(url); ok {
		claim, _ := seen.(table.Claim)
		return claim
	}
	switch data, _ := locate(s.base.folder("data")); {
	case store.Within(url, data) && strings.HasPrefix(store.Base(url), namePrefix):
		return table.ByName
	case s.folders.Covers(url):
		return table.ByPlace
	}
	return table.Unclaimed
}

// Inspect implements table.Storage.
func (s *storage) Inspect(ctx context.Context, v store.Version, backup *table.Manifest) (table.Content, error) {
	switch path.Ext(v.URL) {
	case ".json", ".gz", ".text", ".crc":
		return table.Clean, nil
	case ".orc":
		return table.Opaque, nil
	case ".avro", ".stats", ".puffin":
		return s.inspectMetadata(ctx, v, backup)
	}
	return table.Data, nil
}

func (s *storage) inspectMetadata(ctx context.Context, v store.Version, backup *table.Manifest) (table.Content, error) {
	o, err := s.outline(ctx, v)
	if table.IsRefusal(err) {
		return table.Opaque, nil
	}
	if err != nil {
		return table.Clean, err
	}
	s.claimByContent(v.URL, slices.Concat(o.live, o.deleted))
	erased := s.idsOf(backup)
	switch {
	case slices.ContainsFunc(o.fields, func(id int) bool { return erased[id] }):
		return table.Holds, nil
	case slices.ContainsFunc(o.fields, s.forgotten):
		return table.Suspect, nil
	}
	return table.Clean, nil
}

func (s *storage) idsOf(backup *table.Manifest) map[int]bool {
	if backup == nil || s.ids[backup.ID] == nil {
		return s.ids[""]
	}
	return s.ids[backup.ID]
}

// claimByContent judges a manifest that no snapshot names, as a failed commit leaves them. If it has bounds of an erased
// field, so has each file that it has them for. A commit that is still to come would then either bring a file that stops
// the erase, or one that the erase has replaced, and fail.
func (s *storage) claimByContent(url string, files []string) {
	own := 0
	for _, file := range files {
		if s.folders.Covers(file) {
			own++
		}
	}
	folder, _ := locate(s.base.folder("metadata")) // Storage has checked it.
	switch {
	case store.Dir(url) != folder || len(files) == 0:
	case own == len(files):
		s.byContent.Store(url, table.ByHistory)
	case own == 0:
		s.byContent.Store(url, table.Unclaimed)
	}
}

// boundsToErase picks the ids whose bounds go.
func (s *storage) boundsToErase(backup *table.Manifest) func(id int) bool {
	erased := s.idsOf(backup)
	return func(id int) bool { return erased[id] || s.forgotten(id) }
}

// EraseDetails implements table.Storage.
func (*storage) EraseDetails(*table.Manifest) bool { return false }

// EraseBackup implements table.Storage. The manifests of backup.table have the copies' sizes, and its list theirs.
func (s *storage) EraseBackup(ctx context.Context, m *table.Manifest, objects []store.Object) error {
	sizes := map[string]int64{}
	for _, o := range objects {
		sizes[o.URL] = o.Size
	}
	resize := func(record object, pathKey, sizeKey string) bool {
		size, copied := sizes[urlIn(record, pathKey)]
		changed := copied && record[sizeKey] != size
		if changed {
			record[sizeKey] = size
		}
		return changed
	}
	editManifest := func(file *avroRecords) bool {
		changed := file.deleteBounds(s.boundsToErase(m))
		for _, f := range file.dataFiles() {
			if resize(f, "file_path", "file_size_in_bytes") {
				f["split_offsets"], changed = nil, true
			}
		}
		return changed
	}
	editList := func(file *avroRecords) (changed bool) {
		for _, record := range file.records {
			changed = resize(record, "manifest_path", "manifest_length") || changed
		}
		return changed
	}
	for _, edit := range []func(*avroRecords) bool{editManifest, editList} {
		for _, o := range objects {
			if path.Ext(o.URL) != ".avro" {
				continue
			}
			edited, err := s.editInPlace(ctx, o.URL, edit)
			if err != nil {
				return err
			}
			sizes[o.URL] = edited.Size
		}
	}
	return nil
}

func (s *storage) editInPlace(ctx context.Context, url string, edit func(*avroRecords) bool) (store.Object, error) {
	file, o, err := s.readAvro(ctx, url)
	if err != nil || !edit(file) {
		return o, err
	}
	data, err := file.encode()
	if err != nil {
		return o, fmt.Errorf("encoding %s: %w", url, err)
	}
	return store.PutOnce(ctx, s.table.env.Store, store.Target{URL: url, Replace: o.Version, Like: &o}, data)
}
