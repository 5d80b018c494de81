package main

import (
	"os"
	"path/filepath"
	"testing"
)

func TestGuidesMatchTheCode(t *testing.T) {
	for _, p := range pages {
		path := p.path(filepath.Join("..", "..", "docs"))
		if stored, err := os.ReadFile(path); err != nil || string(stored) != p.render() {
			t.Errorf("%s is out of date (%v); run make generate", path, err)
		}
	}
}
