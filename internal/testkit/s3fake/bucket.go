package s3fake

import (
	"bytes"
	"crypto/md5"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"
)

type object struct {
	id       string // Of the version.
	data     content
	etag     string // In quotes.
	modified time.Time
	header   http.Header // What HEAD gives back: content headers, metadata, encryption and class.
	tags     string      // As a query.
	restored bool

	algorithm string // Empty if the object has no checksum.
	checksum  func() string
	composite bool
}

func (o *object) class() string { return o.header.Get("X-Amz-Storage-Class") }

func (o *object) archived() bool {
	return (o.class() == "GLACIER" || o.class() == "DEEP_ARCHIVE") && !o.restored
}

type bucket struct {
	earlier map[string][]*object // The versions of each key that are not current, oldest first.
	serial  int
	rules   Rules
	objects map[string]*object
	keys    []string // Sorted, or nil once a key has come or gone.
}

// sortedKeys sorts only when asked, so that filling a large bucket takes linear time.
func (b *bucket) sortedKeys() []string {
	if b.keys == nil {
		b.keys = slices.Sorted(maps.Keys(b.objects))
	}
	return b.keys
}

func (s *Server) bucket(name string) *bucket {
	if s.buckets[name] == nil {
		s.buckets[name] = &bucket{objects: map[string]*object{}, earlier: map[string][]*object{}}
	}
	return s.buckets[name]
}

func (b *bucket) set(key string, o *object) {
	if b.objects[key] == nil {
		b.keys = nil
	}
	o.modified = time.Now().UTC().Truncate(time.Second)
	b.keep(key)
	o.id = b.newVersionID()
	b.objects[key] = o
}

func (b *bucket) remove(key string) {
	b.keys = nil
	b.keep(key)
	delete(b.objects, key)
}

func (s *Server) at(url string, do func(b *bucket, key string)) {
	name, key, _ := strings.Cut(strings.TrimPrefix(url, "s3://"), "/")
	s.locked(func() { do(s.bucket(name), key) })
}

// Put stores an object with no request. Like those that S3 took before it had a default checksum, it has only an ETag.
func (s *Server) Put(url string, data []byte) {
	o := &object{data: content{bytes.Clone(data)}, etag: fmt.Sprintf(`"%x"`, md5.Sum(data)), header: http.Header{}}
	s.at(url, func(b *bucket, key string) { b.set(key, o) })
}

// PutRepeated stores a large object in little memory, as if it had been uploaded in equal parts with no checksum.
func (s *Server) PutRepeated(url string, part []byte, times int) {
	o := &object{
		data:   slices.Repeat(content{bytes.Clone(part)}, times),
		etag:   fmt.Sprintf(`"%x-%d"`, md5.Sum(part), times),
		header: http.Header{},
	}
	s.at(url, func(b *bucket, key string) { b.set(key, o) })
}

// Get returns an object's content with no request, or nil if there is none.
func (s *Server) Get(url string) (data []byte) {
	s.at(url, func(b *bucket, key string) {
		if o := b.objects[key]; o != nil {
			data = bytes.Join(o.data, nil)
			if data == nil {
				data = []byte{}
			}
		}
	})
	return data
}

// Remove deletes an object with no request.
func (s *Server) Remove(url string) { s.at(url, (*bucket).remove) }

// Keys returns the URLs that start with prefix, sorted.
func (s *Server) Keys(prefix string) (urls []string) {
	name, _, _ := strings.Cut(strings.TrimPrefix(prefix, "s3://"), "/")
	s.at(prefix, func(b *bucket, start string) {
		keys := b.sortedKeys()
		for i, _ := slices.BinarySearch(keys, start); i < len(keys) && strings.HasPrefix(keys[i], start); i++ {
			urls = append(urls, "s3://"+name+"/"+keys[i])
		}
	})
	return urls
}

// Archive moves an object to the class GLACIER, as a lifecycle rule would.
func (s *Server) Archive(url string) {
	s.at(url, func(b *bucket, key string) {
		b.objects[key].header.Set("X-Amz-Storage-Class", "GLACIER")
		b.objects[key].restored = false
	})
}

// Restore makes an archived object readable. It keeps its class.
func (s *Server) Restore(url string) {
	s.at(url, func(b *bucket, key string) { b.objects[key].restored = true })
}

// Uploads returns the URLs of the uploads that are neither completed nor aborted, sorted.
func (s *Server) Uploads() (urls []string) {
	s.locked(func() {
		for _, u := range s.uploads {
			urls = append(urls, "s3://"+u.bucket+"/"+u.key)
		}
	})
	slices.Sort(urls)
	return urls
}
