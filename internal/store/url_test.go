//go:build unix

package store_test

import (
	"strings"
	"testing"

	"terraform.local/sneeze/internal/store"
)

func TestCleanGivesOneFormForEachPlace(t *testing.T) {
	here := t.TempDir()
	t.Chdir(here)
	for want, spellings := range map[string][]string{
		"s3://lake/Sales/at=10%3A30": {"s3://lake/Sales/at=10%3A30/", " S3A://lake/Sales/at=10%3A30//\n", "s3n://lake/Sales/at=10%3A30"},
		"s3://lake/t/p=a ":           {"s3://lake/t/p=a ", "s3://lake/t/p=a /"},
		"s3://lake":                  {"s3://lake", "s3://lake/"},
		"/data/my t":                 {"/data//my t/", "file:///data/my t", "file:/data/my t", "FILE://localhost/data/x/../my t"},
		here + "/lake/t":             {"lake/t", "./lake/t/", `.\lake\t`},
	} {
		for _, location := range spellings {
			if got, err := store.Clean(location); got != want || err != nil {
				t.Errorf("Clean(%q) = %q, %v; want %q", location, got, err, want)
			}
		}
	}
}

func TestCleanNamesTheCauseAndNoSecret(t *testing.T) {
	for location, want := range map[string]string{
		" ": "empty", "a\x00b": "NUL", "arn:aws:s3:::lake": "ARN", "s3:/lake/t": "s3://bucket/folder", "s3:///t": "s3://bucket/folder",
		"s3://key:hunter2@lake/t": "no credentials", "https://me:hunter2@host/t": "https:// locations", "file://host/t": "cannot name a host",
		`C:\lake`: "Windows drive", "~/lake": "pathexpand", "/": "root of a disk",
	} {
		if _, err := store.Clean(location); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("Clean(%q) gave %v, want %q", location, err, want)
		}
	}
}

func TestWithinIsNotFooledByPrefixesOrDots(t *testing.T) {
	for url, want := range map[string]bool{
		"s3://lake/t": true, "s3://lake/t/a/b": true, "s3://lake/t/..a": true,
		"s3://lake/t2/a": false, "s3://lake": false, "s3://lake/t/../u": false, "s3://lake/t/a/..": false, "/lake/t": false,
	} {
		if got := store.Within(url, "s3://lake/t"); got != want {
			t.Errorf("Within(%q) = %v", url, got)
		}
	}
}
