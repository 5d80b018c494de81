package s3fake

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"
)

const nullVersion = "null"

var noSuchVersion = failure(http.StatusNotFound, "NoSuchVersion")

// keep makes the current object of a key an earlier version, if the bucket is versioned. Delete markers are not stored:
// a key that has earlier versions and no object has one.
func (b *bucket) keep(key string) {
	if o := b.objects[key]; o != nil && b.rules.Versioned {
		b.earlier[key] = append(b.earlier[key], o)
	}
}

func (b *bucket) newVersionID() string {
	if !b.rules.Versioned {
		return nullVersion
	}
	b.serial++
	return fmt.Sprintf("v%09d", b.serial)
}

// versions gives those of a key, newest first.
func (b *bucket) versions(key string) (all []*object) {
	if o := b.objects[key]; o != nil {
		all = append(all, o)
	}
	for _, o := range slices.Backward(b.earlier[key]) {
		all = append(all, o)
	}
	return all
}

func (b *bucket) versionedKeys(prefix string) []string {
	keys := slices.AppendSeq(slices.Clone(b.sortedKeys()), maps.Keys(b.earlier))
	slices.Sort(keys)
	return slices.DeleteFunc(slices.Compact(keys), func(key string) bool { return !strings.HasPrefix(key, prefix) })
}

func (s *Server) version(req *request) *object {
	for _, o := range s.bucket(req.Bucket).versions(req.Key) {
		if o.id == req.query.Get("versionId") {
			return o
		}
	}
	return nil
}

func (s *Server) getVersion(req *request) reply {
	o := s.version(req)
	if o == nil {
		return noSuchVersion
	}
	return o.get(req)
}

// deleteVersion makes the newest earlier version current, if it is the current one that goes.
func (s *Server) deleteVersion(req *request) reply {
	b, o := s.bucket(req.Bucket), s.version(req)
	switch earlier := b.earlier[req.Key]; {
	case o == nil:
	case o.locked():
		return faultReplies[Deny]
	case o != b.objects[req.Key]:
		b.earlier[req.Key] = slices.DeleteFunc(earlier, func(other *object) bool { return other == o })
	case len(earlier) > 0:
		b.objects[req.Key], b.earlier[req.Key] = earlier[len(earlier)-1], earlier[:len(earlier)-1]
	default:
		b.keys = nil
		delete(b.objects, req.Key)
	}
	return reply{status: http.StatusNoContent}
}

func (s *Server) listVersions(req *request) reply {
	type entry struct {
		listEntry
		ID       string `xml:"VersionId"`
		IsLatest bool
	}
	var result struct {
		EncodingType  string `xml:",omitempty"`
		IsTruncated   bool
		NextKeyMarker string
		NextID        string `xml:"NextVersionIdMarker"`
		Version       []entry
	}
	result.EncodingType = req.query.Get("encoding-type")
	b, afterKey := s.bucket(req.Bucket), req.query.Get("key-marker")
	for _, key := range b.versionedKeys(req.Key) {
		versions := b.versions(key)
		switch {
		case key < afterKey:
			continue
		case key == afterKey:
			last := slices.IndexFunc(versions, func(o *object) bool { return o.id == req.query.Get("version-id-marker") })
			versions = versions[last+1:]
		}
		for _, o := range versions {
			result.IsTruncated = len(result.Version) == s.pageSize
			if result.IsTruncated {
				return xmlReply(http.StatusOK, "ListVersionsResult", result)
			}
			result.Version = append(result.Version, entry{req.entry(key, o), o.id, o == b.objects[key]})
			result.NextKeyMarker, result.NextID = req.encode(key), o.id
		}
	}
	return xmlReply(http.StatusOK, "ListVersionsResult", result)
}

// The headers by which S3 tells what keeps a version.
const (
	LegalHoldHeader   = "X-Amz-Object-Lock-Legal-Hold"
	RetainUntilHeader = "X-Amz-Object-Lock-Retain-Until-Date"
	ReplicationHeader = "X-Amz-Replication-Status"
)

func (o *object) locked() bool {
	until, _ := time.Parse(time.RFC3339, o.header.Get(RetainUntilHeader)) // It is zero without a lock.
	return o.header.Get(LegalHoldHeader) == "ON" || until.After(time.Now())
}

// SetHeader gives every version of an object a header, or takes it away if the value is empty.
func (s *Server) SetHeader(url, name, value string) {
	s.at(url, func(b *bucket, key string) {
		for _, o := range b.versions(key) {
			o.header.Del(name)
			if value != "" {
				o.header.Set(name, value)
			}
		}
	})
}

// EveryVersion returns the content of each version below a prefix, by its URL and then, after a space, its id.
func (s *Server) EveryVersion(prefix string) map[string][]byte {
	all := map[string][]byte{}
	name, _, _ := strings.Cut(strings.TrimPrefix(prefix, "s3://"), "/")
	s.at(prefix, func(b *bucket, start string) {
		for _, key := range b.versionedKeys(start) {
			for _, o := range b.versions(key) {
				all["s3://"+name+"/"+key+" "+cmp.Or(o.id, nullVersion)] = bytes.Join(o.data, nil)
			}
		}
	})
	return all
}
