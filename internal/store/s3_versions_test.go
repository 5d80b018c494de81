package store_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/testkit/s3fake"
)

// versionsIn gives each version's URL and content, with a star if it is current.
func versionsIn(t *testing.T, s store.Store, folder string) (versions []store.Version, lines []string) {
	t.Helper()
	versions, err := s.Versions(t.Context(), folder)
	if err != nil {
		t.Fatal(err)
	}
	for _, v := range versions {
		data, err := store.GetVersion(t.Context(), s, v, 100)
		if err != nil {
			t.Fatal(err)
		}
		lines = append(lines, fmt.Sprintf("%s %s%s", store.Base(v.URL), data, map[bool]string{true: "*"}[v.Current]))
	}
	return versions, lines
}

func TestEarlierVersionsAreListedReadAndDeleted(t *testing.T) {
	server := s3fake.Start(t)
	server.SetPageSize(1)
	server.Put("s3://lake/t/a +%", []byte("before versioning"))
	server.SetRules("lake", s3fake.Rules{Versioned: true})
	server.Put("s3://lake/t/a +%", []byte("second"))
	server.Put("s3://lake/t/a +%", []byte("third"))
	server.Put("s3://lake/t/b", []byte("deleted"))
	server.Remove("s3://lake/t/b")
	server.Put("s3://lake/t2/c", []byte("beside"))
	s := server.Store()

	versions, lines := versionsIn(t, s, "s3://lake/t")
	if want := []string{"a +% third*", "a +% second", "a +% before versioning", "b deleted"}; !slices.Equal(lines, want) {
		t.Fatalf("got %q, want %q", lines, want)
	}
	for _, v := range slices.Concat(versions, versions) {
		if err := s.DeleteVersion(t.Context(), v); v.Current != (err != nil) {
			t.Errorf("deleting %v gave %v", v, err)
		}
	}
	if _, lines = versionsIn(t, s, "s3://lake/t"); !slices.Equal(lines, []string{"a +% third*"}) {
		t.Errorf("left: %q", lines)
	}
	if _, err := store.GetVersion(t.Context(), s, versions[1], 100); !errors.Is(err, store.ErrNotFound) {
		t.Errorf("reading a deleted version gave %v", err)
	}
}

func TestANullVersionThatHasBeenReplacedIsNotDeleted(t *testing.T) {
	server := s3fake.Start(t)
	server.Put("s3://lake/t/a", []byte("old"))
	versions, _ := versionsIn(t, server.Store(), "s3://lake/t")
	versions[0].Current = false // As it was listed before versioning was suspended.
	server.Put("s3://lake/t/a", []byte("new"))
	if err := server.Store().DeleteVersion(t.Context(), versions[0]); err != nil || string(server.Get("s3://lake/t/a")) != "new" {
		t.Errorf("the delete gave %v, and left %q", err, server.Get("s3://lake/t/a"))
	}
}

func TestObjectLockIsShownAndNeverBypassed(t *testing.T) {
	server := s3fake.Start(t)
	server.SetRules("lake", s3fake.Rules{Versioned: true})
	server.Put("s3://lake/t/a", []byte("kept"))
	server.Remove("s3://lake/t/a")
	until := time.Now().Add(time.Hour).UTC().Truncate(time.Second)
	server.SetHeader("s3://lake/t/a", s3fake.RetainUntilHeader, until.Format(time.RFC3339))
	server.SetHeader("s3://lake/t/a", s3fake.LegalHoldHeader, "ON")
	server.SetHeader("s3://lake/t/a", s3fake.ReplicationHeader, "COMPLETED")
	versions, _ := versionsIn(t, server.Store(), "s3://lake/t")
	got, err := server.Store().Retention(t.Context(), versions[0])
	if err != nil || !got.LegalHold || !got.Replicated || !got.RetainUntil.Equal(until) {
		t.Errorf("got %+v, %v", got, err)
	}
	if err := server.Store().DeleteVersion(t.Context(), versions[0]); !errors.Is(err, store.ErrDenied) {
		t.Errorf("the delete gave %v", err)
	}
}
