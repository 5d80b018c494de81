package hive

import (
	"regexp"
	"strings"

	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
)

// A migration keeps its files in folders called _sneeze/<id>, or sneeze-staging/<id> in a work_location that is
// outside the table. The first release used _sneeze there too. Below one:
//
//	data/<path>   mirrors the folder that _sneeze is in
//	root/<key>    mirrors the whole bucket or disk, in a work_location
//	late/<name>   holds rewrites of late files, where no reader is ever sent
//	spark/        holds the manifest, receipts and files of a Spark job, where none is sent either
//	markers/      holds a marker for each mirrored folder: see marker.go
//
// So a staged location says what its live path is, and can be pointed back even if the journal is lost.
const (
	workName   = "_sneeze"
	lateFolder = "late"
)

// stagingPaths is the work folders of one migration.
type stagingPaths struct {
	id    string
	work  string    // The work folder in the work_location, if there is one.
	roots folderSet // Each has a work folder, for the files in it that cannot go to work.
}

func (m *migration) paths() stagingPaths { return m.ref.paths(m.staged.Roots) }

func (r migrationRef) paths(roots folderSet) stagingPaths {
	p := stagingPaths{id: r.ID, roots: roots}
	if r.InWorkLocation {
		p.work = r.folder()
	}
	return p
}

// workFolders starts with the one that holds the journal.
func (m *migration) workFolders() []string {
	folders := []string{m.ref.folder()}
	for root := range m.staged.Roots {
		if folder := workFolder(root, m.ref.ID); folder != folders[0] {
			folders = append(folders, folder)
		}
	}
	return folders
}

func workFolder(parent, id string) string { return store.Join(parent, workName, id) }

// staged mirrors a file or a folder, always in its own bucket.
func (p stagingPaths) staged(url string) string {
	key, ok := strings.CutPrefix(url+"/", store.Root(url)+"/")
	if ok && p.work != "" && store.Root(p.work) == store.Root(url) {
		return store.Join(p.work, "root", strings.TrimSuffix(key, "/"))
	}
	root, _ := p.roots.nearest(url)
	relative, _ := store.Rel(root, url)
	return store.Join(workFolder(root, p.id), "data", relative)
}

// stagedFile names the staged form of those very versions, so that a later attempt knows what it can reuse.
func (p stagingPaths) stagedFile(live, source store.Object) string {
	return withFittingName(p.staged(live.URL) + "." + evolution.Digest([]string{live.Version, source.URL, source.Version}) + ".staged")
}

// withFittingName replaces the middle of a name that is too long for a disk by a digest. Both ends stay, since engines
// read a bucket's number from one or the other.
func withFittingName(url string) string {
	const maxName, kept = 255, 110
	name := store.Base(url)
	if len(name) <= maxName {
		return url
	}
	short := name[:kept] + "-" + evolution.Digest([]byte(name)) + "-" + name[len(name)-kept:]
	return store.Join(store.Dir(url), strings.ToValidUTF8(short, ""))
}

func (p stagingPaths) lateFile(live store.Object) string {
	folder, _ := workFolderOf(p.staged(live.URL))
	return store.Join(folder, lateFolder, "file."+evolution.Digest([]string{live.URL, live.Version})+".staged")
}

var stagedName = regexp.MustCompile(`\.[0-9a-f]{16}\.staged$`)

// workFolderOf returns the work folder that a URL is in, and its migration.
func workFolderOf(url string) (folder, id string) {
	end, previous := 0, ""
	for segment := range strings.SplitSeq(url, "/") {
		end += len(segment)
		if (previous == workName || previous == table.VisibleWorkName) && table.ValidID(segment) {
			return url[:end], segment
		}
		end, previous = end+len("/"), segment
	}
	return "", ""
}

// livePathOf undoes staged. Any other URL comes back as it is, with no id.
func livePathOf(url string) (live, id string) {
	folder, id := workFolderOf(url)
	if id == "" {
		return url, ""
	}
	switch mirror, relative, _ := strings.Cut(strings.TrimPrefix(url[len(folder):], "/"), "/"); {
	case mirror == "data":
		return store.Join(store.Dir(store.Dir(folder)), relative), id
	case mirror == "root" && store.IsS3(url):
		return store.Join(store.Root(url), relative), id
	case mirror == "root":
		return "/" + relative, id
	}
	return url, ""
}

func toLivePath(url string) string {
	live, _ := livePathOf(url)
	return live
}

// folderInWorkLocation gives the work folder that a staged URL is in, if that is in a work_location.
func folderInWorkLocation(url string) string {
	if folder, id := workFolderOf(url); id != "" && store.Within(url, store.Join(folder, "root")) {
		return folder
	}
	return ""
}

// repoint moves a location of the catalog's, and keeps its scheme and its last slash as they were written.
func repoint(location string, move func(url string) string) string {
	url, err := store.Clean(location)
	if err != nil {
		return location
	}
	moved := move(url)
	if moved == url {
		return location
	}
	trimmed := strings.TrimRight(location, "/")
	if scheme, ok := strings.CutSuffix(trimmed, strings.TrimPrefix(url, "s3://")); ok && store.IsS3(url) == store.IsS3(moved) {
		moved = scheme + strings.TrimPrefix(moved, "s3://")
	}
	return moved + location[len(trimmed):]
}
