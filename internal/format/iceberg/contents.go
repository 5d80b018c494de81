package iceberg

import (
	"bytes"
	"context"
	"errors"
	"io"
	"slices"
	"strconv"

	ice "github.com/apache/iceberg-go"
)

// contents are the files of one snapshot.
type contents []*manifest

type manifest struct {
	ice.ManifestFile
	entries []ice.ManifestEntry // The live ones, packed.
	// stored is the manifest's file, if it was read. A new manifest takes its entries from there, with all that they have.
	stored []byte
}

// read gives the live entries as iceberg-go reads them, one at a time.
func (m *manifest) read(each func(ice.ManifestEntry) error) (err error) {
	r, err := ice.NewManifestReader(m.ManifestFile, bytes.NewReader(m.stored))
	if err != nil {
		return err
	}
	for err == nil {
		var e ice.ManifestEntry
		switch e, err = r.ReadEntry(); {
		case errors.Is(err, io.EOF):
			return r.Close()
		case err == nil && e.Status() != ice.EntryStatusDELETED:
			err = each(e)
		}
	}
	return errors.Join(err, r.Close())
}

func (c contents) all() (entries []ice.ManifestEntry) {
	for _, m := range c {
		entries = append(entries, m.entries...)
	}
	return entries
}

func (c contents) data() []ice.ManifestEntry {
	return slices.DeleteFunc(c.all(), func(e ice.ManifestEntry) bool { return !isData(e) })
}

func isData(e ice.ManifestEntry) bool { return e.DataFile().ContentType() == ice.EntryContentData }

func (c contents) keys() map[string]bool {
	keys := map[string]bool{}
	for _, e := range c.all() {
		keys[keyOf(e)] = true
	}
	return keys
}

func pathOf(e ice.ManifestEntry) string { return e.DataFile().FilePath() }

// manifests reads the list of the current snapshot, and none of the entries.
func (s *source) manifests(ctx context.Context, m *metadata) (list []ice.ManifestFile, err error) {
	current := m.current()
	if current == nil {
		return nil, nil
	}
	if current.List == "" {
		return nil, unsupported("The table's current snapshot has no manifest list, as was usual before Iceberg 0.7. Commit " +
			"anything to it with a newer writer first.")
	}
	data, o, err := s.get(ctx, current.List)
	if err != nil {
		return nil, err
	}
	err = decoding(o.URL, "manifest list", func() (err error) {
		if list, err = ice.ReadManifestList(bytes.NewReader(data)); err == nil && !listsAll(list, current.Summary) {
			return errMalformed
		}
		return err
	})
	return list, err
}

// listsAll catches a list that was cut short after its header, where the snapshot's summary can tell.
func listsAll(list []ice.ManifestFile, summary map[string]string) bool {
	total, _ := strconv.Atoi(summary["total-data-files"])
	return len(list) > 0 || total == 0
}

func (s *source) contents(ctx context.Context, m *metadata) (contents, error) {
	list, err := s.manifests(ctx, m)
	if err != nil {
		return nil, err
	}
	c := make(contents, len(list))
	return c, s.env.Each(ctx, len(list), func(ctx context.Context, i int) (err error) {
		c[i], err = s.manifest(ctx, list[i])
		return err
	})
}

func (s *source) manifest(ctx context.Context, listed ice.ManifestFile) (*manifest, error) {
	if known, ok := s.known.Load(listed.FilePath()); ok {
		m, _ := known.(*manifest)
		return &manifest{listed, m.entries, m.stored}, nil
	}
	data, o, err := s.get(ctx, listed.FilePath())
	if err != nil {
		return nil, err
	}
	m := &manifest{ManifestFile: listed}
	err = decoding(o.URL, "manifest", func() (err error) {
		if m.stored, err = withOwnTypes(data); err != nil {
			return err
		}
		err = m.read(func(e ice.ManifestEntry) error {
			m.entries = append(m.entries, pack(e))
			return nil
		})
		// Avro that is cut short between two blocks reads without complaint, and files would be lost.
		if err == nil && !complete(listed, m.entries) {
			return errMalformed
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	s.known.Store(listed.FilePath(), m)
	return m, nil
}

// complete compares a manifest with its list's counts, which version 1 may lack.
func complete(m ice.ManifestFile, entries []ice.ManifestEntry) bool {
	return m.AddedDataFiles() < 0 || m.ExistingDataFiles() < 0 || len(entries) >= int(m.AddedDataFiles()+m.ExistingDataFiles())
}
