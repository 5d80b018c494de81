package store

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// maxLinks is how many symbolic links Resolve follows in one path, which ends a loop of them.
const maxLinks = 64

// Resolve returns where a URL really leads, through any symbolic links. The path need not exist, nor need a link's
// target. A URL in S3 comes back as it is.
func Resolve(url string) string {
	if IsS3(url) {
		return url
	}
	return filepath.ToSlash(resolvePath(filepath.FromSlash(url), maxLinks))
}

func resolvePath(path string, linksLeft int) string {
	resolved, err := filepath.EvalSymlinks(path)
	if err == nil {
		return resolved
	}
	parent := filepath.Dir(path)
	if parent == path || linksLeft == 0 {
		return path
	}
	parent = resolvePath(parent, linksLeft)
	target, err := os.Readlink(path)
	if err != nil {
		return filepath.Join(parent, filepath.Base(path))
	}
	if !filepath.IsAbs(target) {
		target = filepath.Join(parent, target)
	}
	return resolvePath(target, linksLeft-1)
}

// IsLink reports whether the last segment of a URL is a symbolic link.
func IsLink(url string) bool {
	if IsS3(url) {
		return false
	}
	info, err := os.Lstat(filepath.FromSlash(url))
	return err == nil && info.Mode()&fs.ModeSymlink != 0
}

// Places returns all that a listing of a folder reaches: where the folder itself leads, and where the symbolic links
// below it do. It passes over what cannot be read, which List reports.
func Places(folder string) []string {
	if IsS3(folder) {
		return []string{folder}
	}
	trees := []string{Resolve(folder)}
	known := map[string]bool{trees[0]: true}
	for i := 0; i < len(trees); i++ {
		_ = filepath.WalkDir(filepath.FromSlash(trees[i]), func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.Type()&fs.ModeSymlink != 0 {
				target := Resolve(filepath.ToSlash(path))
				if !known[target] {
					known[target] = true
					trees = append(trees, target)
				}
			}
			return nil
		})
	}
	return trees
}

// followParents resolves a path up to its last "..", if a symbolic link makes that lead elsewhere than its text suggests.
func followParents(path string) string {
	end := strings.LastIndex("/"+path+"/", "/../")
	if end < 0 {
		return path
	}
	start, rest := path[:end+len("..")], path[end+len(".."):]
	byText, _ := filepath.Abs(start) // The caller reports a failure.
	reached, err := os.Stat(start)
	if found, _ := os.Stat(byText); err != nil || os.SameFile(reached, found) {
		return path
	}
	if !filepath.IsAbs(start) {
		here, _ := os.Getwd()
		start = here + "/" + start
	}
	return Resolve(start) + rest
}
