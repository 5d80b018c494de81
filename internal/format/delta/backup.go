package delta

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/google/uuid"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/format/delta/deltalog"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
)

const detailsVersion = 1

// details is what a backup's manifest keeps of the log: the version just before the change.
type details struct {
	Version  int               `json:"version"`
	Location string            `json:"location"`
	Commit   int64             `json:"commit"`
	Protocol deltalog.Protocol `json:"protocol"`
	Metadata deltalog.Metadata `json:"metadata"`
	Domains  map[string]string `json:"domains,omitempty"`
	Files    []deltalog.Add    `json:"files"`
	// Spared are the origins that arrived while a truncation ran, and so stayed in the table.
	Spared []string `json:"spared,omitempty"`
}

// Export implements table.Draft. The objects are the files that hold deletion vectors.
func (d *draft) Export(ctx context.Context, c *table.Changeset) (export table.Export, err error) {
	saved := details{Version: detailsVersion, Location: d.log.Location, Commit: d.log.Version,
		Protocol: d.before.protocol, Metadata: d.before.metadata, Domains: d.log.Domains}
	vectors := map[string]bool{}
	for _, f := range c.BackedUp {
		add := recordOf(f).Add
		saved.Files = append(saved.Files, *add)
		url, err := add.Deletions.URL(d.log.Location)
		if err != nil {
			return export, outOfReach(d.log.Location, err)
		}
		vectors[url] = true
	}
	if d.plan.Has(evolution.Truncate) {
		for _, f := range c.Staying() {
			saved.Spared = append(saved.Spared, f.Origin)
		}
	}
	export.Entry = d.currentEntry().Clone()
	export.Entry.Storage.Location = d.log.Location
	if export.Details, err = json.Marshal(saved); err != nil {
		return export, err
	}
	delete(vectors, "")
	urls := slices.Sorted(maps.Keys(vectors))
	export.Objects = make([]store.Object, len(urls))
	return export, d.env.Each(ctx, len(urls), func(ctx context.Context, i int) (err error) {
		export.Objects[i], err = d.stat(ctx, urls[i])
		return err
	})
}

// PublishBackup implements table.Draft. It gives the backup's folder a log of its own.
func (d *draft) PublishBackup(ctx context.Context, _ *table.Changeset, m *table.Manifest) (catalog.Table, []catalog.Partition, error) {
	b, err := readBackup(m)
	if err != nil {
		return catalog.Table{}, nil, err
	}
	actions := []deltalog.Action{{Protocol: &b.Protocol}, {Metadata: new(b.ownMetadata(m.Folder))}}
	for _, name := range slices.Sorted(maps.Keys(b.Domains)) {
		actions = append(actions, deltalog.Action{Domain: &deltalog.Domain{Name: name, Configuration: b.Domains[name]}})
	}
	for _, f := range b.files {
		r := recordOf(f)
		add := *r.Add
		add.Path, add.DataChange = deltalog.Escape(b.copies[f.URL].Copy), true
		if r.vectorCopy != "" {
			add.Deletions = add.Deletions.At(r.vectorCopy)
		}
		actions = append(actions, deltalog.Action{Add: &add})
	}
	info := deltalog.CommitInfo{Timestamp: m.Taken.UnixMilli(), Operation: "BACKUP", Engine: deltalog.Engine, TxnID: m.ID}
	err = deltalog.New(d.env.Store, m.Folder).Commit(ctx, info, actions)
	if errors.Is(err, deltalog.ErrTaken) {
		err = nil
	}
	entry := catalog.Table{Type: "EXTERNAL_TABLE", Parameters: map[string]string{"EXTERNAL": "TRUE"}}
	b.definition.asDelta(&entry, m.Folder)
	return entry, nil, err
}

// Published implements table.BackupPublisher.
func (*Format) Published(_ context.Context, m *table.Manifest, _ []store.Object) ([][]string, error) {
	return [][]string{{deltalog.FirstCommitURL(m.Folder)}}, nil
}

// loadedBackup is a backup whose details have been read.
type loadedBackup struct {
	details
	definition *definition
	files      []*table.File
	copies     map[string]table.BackupFile // By the URL of the original.
}

func readBackup(m *table.Manifest) (*loadedBackup, error) {
	b := &loadedBackup{copies: map[string]table.BackupFile{}}
	err := json.Unmarshal(m.Details, &b.details)
	if b.Version > detailsVersion {
		return nil, m.Damaged("it is from a newer release. Upgrade the provider")
	}
	if err == nil {
		b.definition, err = define(b.Protocol, b.Metadata)
	}
	if err != nil {
		return nil, m.Damaged("it holds no Delta schema. Use another backup")
	}
	for _, f := range m.Files {
		b.copies[f.URL] = f
	}
	for _, add := range b.Files {
		f := newFile(b.Location, &add)
		vector, err := add.Deletions.URL(b.Location)
		if err != nil || b.copies[f.URL].Copy == "" || vector != "" && b.copies[vector].Copy == "" {
			return nil, m.Damaged("its manifest lists no copy of " + add.Path + " or of its deletions. Use another backup")
		}
		if vector != "" {
			recordOf(f).vectorCopy = store.Join(m.Folder, b.copies[vector].Copy)
		}
		f.Origin, f.Rows = b.copies[f.URL].Origin, b.copies[f.URL].Rows
		b.files = append(b.files, f)
	}
	return b, nil
}

// ownMetadata is for the backup as a table of its own, which has none of the original's history.
func (b *loadedBackup) ownMetadata(folder string) deltalog.Metadata {
	m := b.Metadata
	m.ID, m.Name = uuid.NewSHA1(uuid.NameSpaceURL, []byte(folder)).String(), ""
	m.Configuration = maps.Clone(m.Configuration)
	maps.DeleteFunc(m.Configuration, func(key, _ string) bool {
		return table.IsRecord(key) || strings.Contains(strings.ToLower(key), "incommittimestamp")
	})
	return m
}
