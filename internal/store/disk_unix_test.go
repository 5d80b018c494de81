//go:build unix

package store_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"terraform.local/sneeze/internal/store"
)

func onDisk(t *testing.T) place { return place{t, store.NewDisk(), t.TempDir()} }

// everything lists files and folders without the store, which hides its temporary files.
func everything(p place) (names []string) {
	p.must(fs.WalkDir(os.DirFS(p.root), ".", func(path string, _ fs.DirEntry, err error) error {
		names = append(names, path)
		return err
	}))
	return names[1:]
}

func info(p place, name string) fs.FileInfo {
	info, err := os.Stat(p.url(name))
	p.must(err)
	return info
}

// withRoomFor has the kernel refuse writes past a size, partway through as on a disk that fills up.
func withRoomFor(p place, size uint64, do func()) {
	var usual syscall.Rlimit
	p.must(syscall.Getrlimit(syscall.RLIMIT_FSIZE, &usual))
	p.must(syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: size, Max: usual.Max}))
	defer func() { p.must(syscall.Setrlimit(syscall.RLIMIT_FSIZE, &usual)) }()
	do()
}

func TestAFullDiskLosesNothing(t *testing.T) {
	p, data := onDisk(t), noise(1, 3<<20)
	old := p.put("a", data)
	to := store.Target{URL: old.URL, Replace: old.Version}
	withRoomFor(p, 2<<20, func() {
		p.wantError("Put", errorOf(store.Put(t.Context(), p, to, noise(2, 3<<20))), syscall.EFBIG)
		p.wantError("CopyRange", errorOf(p.splice(old, to)), syscall.EFBIG)
		p.wantError("Copy", errorOf(p.Copy(t.Context(), old, store.Target{URL: p.url("b")})), syscall.EFBIG)
	})
	withRoomFor(p, 3<<20+5, func() { p.wantError("the last bytes", errorOf(p.splice(old, to)), syscall.EFBIG) })
	p.wantContent("a", data)
	p.want("the files", everything(p), []string{"a"})
	p.must(errorOf(p.splice(old, to)))
}

func TestAFullTemporaryFolderFailsAnUpload(t *testing.T) {
	p, server := onS3(t, store.AWSLimits())
	old := p.put("a", []byte("old"))
	withRoomFor(p, 2<<20, func() {
		_, err := store.Put(t.Context(), p, store.Target{URL: old.URL, Replace: old.Version}, noise(1, 3<<20))
		p.wantError("Put", err, syscall.EFBIG)
	})
	p.want("the object", string(server.Get(old.URL)), "old")
}

func TestFilesKeepTheirModeAndShareBytesOnlyWhenAsked(t *testing.T) {
	p := onDisk(t)
	source, private := p.put("source", []byte("data")), p.put("private", nil)
	p.must(os.Chmod(source.URL, 0o640))
	p.must(os.Chmod(private.URL, 0o600))
	for name, c := range map[string]struct {
		to     store.Target
		mode   fs.FileMode
		shares bool
	}{
		"backup":       {store.Target{}, 0o640, false},
		"shared":       {store.Target{Share: true}, 0o640, true},
		"another mode": {store.Target{Share: true, Like: &private}, 0o600, false},
	} {
		c.to.URL = p.url(name)
		p.must(errorOf(p.Copy(t.Context(), source, c.to)))
		p.want(name, []any{info(p, name).Mode(), os.SameFile(info(p, name), info(p, "source"))}, []any{c.mode, c.shares})
	}
	p.want("the source's version", p.stat("source").Version, source.Version)
	p.replace(source, []byte("new"))
	p.wantContent("shared", []byte("data"))
}

func TestAFileEditedInPlaceIsANewVersion(t *testing.T) {
	p := onDisk(t)
	old := p.put("a", []byte("one"))
	p.must(os.WriteFile(old.URL, []byte("two"), 0o600))
	p.wantError("ReadAt", p.ReadAt(t.Context(), old, make([]byte, 3), 0), store.ErrChanged)
	p.wantError("Delete", p.Delete(t.Context(), old), store.ErrChanged)
}

func TestTidyRemovesWhatACrashLeft(t *testing.T) {
	p := onDisk(t)
	p.put("work/kept/x", nil)
	p.put("outside/x", nil)
	p.must(os.MkdirAll(p.url("work/empty/deep"), 0o700))
	p.must(os.Mkdir(p.url("outside/empty"), 0o700))
	p.must(os.Symlink(p.url("outside"), p.url("work/link")))
	p.must(os.WriteFile(p.url("work/empty/.sneeze-ABC.tmp"), []byte("half"), 0o600))
	p.must(syscall.Mkfifo(p.url("work/pipe"), 0o600))
	place{t, p.Store, p.url("work")}.wantNames("kept/x", "link/x")
	p.must(p.Tidy(t.Context(), p.url("work")))
	p.want("what is left", everything(p), strings.Fields("outside outside/empty outside/x work work/kept work/kept/x work/link work/pipe"))
}

func TestLinksThatHideOrDoubleFilesAreRefused(t *testing.T) {
	for _, c := range []struct{ targets, want string }{
		{"absent", "does not exist"},
		{"t/dt=1", "read twice"},
		{"t/dt=1/x", "read twice"},
		{".", "read twice"},
		{"outside outside", "read twice"},
		{"outside/x outside/x", "read twice"},
		{"outside/x outside", "read twice"},
	} {
		p := onDisk(t)
		p.put("t/dt=1/x", nil)
		p.put("outside/x", nil)
		for i, target := range strings.Fields(c.targets) {
			p.must(os.Symlink(filepath.Join(p.root, target), p.url("t/link"+strings.Repeat("s", i))))
		}
		if _, err := p.List(t.Context(), p.url("t")); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("links to %s gave %v, want %q", c.targets, err, c.want)
		}
	}
}

func TestAWriteStartsAgainIfAnotherProcessRemovesItsTemporaryFile(t *testing.T) {
	p, fills := onDisk(t), 0
	p.must(errorOf(p.Write(t.Context(), store.Target{URL: p.url("a")}, func(w store.Sink) error {
		fills++
		if fills == 1 {
			place{t, store.NewDisk(), p.root}.put("b", nil)
		}
		return errorOf(w.Write([]byte("data")))
	})))
	p.want("the fills", fills, 2)
	p.wantContent("a", []byte("data"))
	p.want("the files", everything(p), []string{"a", "b"})
}
