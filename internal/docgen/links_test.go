package main

import (
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var (
	relativeLink = regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]+))?\)`)
	heading      = regexp.MustCompile(`(?m)^#+ (.+)$`)
	htmlAnchor   = regexp.MustCompile(`<a id="([^"]+)">`)
	punctuation  = regexp.MustCompile(`[^\w -]`)
)

// anchors lists the fragments that GitHub gives a page.
func anchors(text string) (names []string) {
	for _, match := range heading.FindAllStringSubmatch(text, -1) {
		words := punctuation.ReplaceAllString(strings.ToLower(match[1]), "")
		names = append(names, strings.ReplaceAll(words, " ", "-"))
	}
	for _, match := range htmlAnchor.FindAllStringSubmatch(text, -1) {
		names = append(names, match[1])
	}
	return names
}

func TestLinksResolve(t *testing.T) {
	repository := os.DirFS("../..")
	read := func(name string) string {
		text, err := fs.ReadFile(repository, name)
		if err != nil {
			t.Fatal(err)
		}
		return string(text)
	}
	for _, pattern := range []string{"*.md", "bench/*.md", "docs/*.md", "docs/*/*.md", "examples/*/*.md"} {
		names, err := fs.Glob(repository, pattern)
		if err != nil || len(names) == 0 {
			t.Fatalf("no page matches %s (%v)", pattern, err)
		}
		for _, name := range names {
			for _, link := range relativeLink.FindAllStringSubmatch(read(name), -1) {
				target, fragment := name, link[2]
				if link[1] != "" {
					target = path.Join(path.Dir(name), link[1])
				}
				if _, err := fs.Stat(repository, target); err != nil {
					t.Errorf("%s links to %s, which does not exist", name, target)
				} else if fragment != "" && !slices.Contains(anchors(read(target)), fragment) {
					t.Errorf("%s links to %s, which has no section %s", name, target, fragment)
				}
			}
		}
	}
}
