package s3fake

import (
	"cmp"
	"crypto/md5"
	"encoding/xml"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
)

const encryptionHeader = "X-Amz-Server-Side-Encryption"

var (
	noSuchKey    = failure(http.StatusNotFound, "NoSuchKey")
	precondition = failure(http.StatusPreconditionFailed, "PreconditionFailed")
	archived     = failure(http.StatusForbidden, "InvalidObjectState")

	contentHeaders = []string{
		"Cache-Control", "Content-Disposition", "Content-Encoding", "Content-Language", "Content-Type", "Expires",
	}
)

func isMetadata(name string) bool {
	return strings.HasPrefix(name, "X-Amz-Meta-") || slices.Contains(contentHeaders, name)
}

// newObject takes its encryption, class and tags from the request alone, and its metadata from the given headers.
func newObject(req *request, metadata http.Header) *object {
	o := &object{header: http.Header{}, tags: req.header.Get("X-Amz-Tagging")}
	for name, values := range metadata {
		if isMetadata(name) && values[0] != "aws-chunked" {
			o.header[name] = values
		}
	}
	for name, values := range req.header {
		if strings.HasPrefix(name, encryptionHeader) && values[0] != "false" ||
			name == "X-Amz-Storage-Class" && values[0] != "STANDARD" {
			o.header[name] = values
		}
	}
	return o
}

func (o *object) usesKMS() bool { return strings.HasPrefix(o.header.Get(encryptionHeader), "aws:kms") }

// save stores an object. Under KMS its ETag says nothing of its content, and differs each time.
func (s *Server) save(req *request, o *object, etag string) {
	if o.usesKMS() {
		s.serial++
		etag = fmt.Sprintf("%x%s", md5.Sum(fmt.Append(nil, etag, s.serial)), etag[2*md5.Size:])
	}
	o.etag = `"` + etag + `"`
	o.algorithm = cmp.Or(o.algorithm, defaultAlgorithm)
	o.checksum = o.data.checksum(o.algorithm)
	s.bucket(req.Bucket).set(req.Key, o)
}

func matches(condition, etag string) bool {
	return condition == "" || condition == "*" || strings.Trim(condition, `"`) == strings.Trim(etag, `"`)
}

func (s *Server) checkConditions(req *request) reply {
	o, ifMatch, ifNoneMatch := s.bucket(req.Bucket).objects[req.Key], req.header.Get("If-Match"), req.header.Get("If-None-Match")
	switch {
	case len(req.Key) > 1024:
		return invalid("KeyTooLongError")
	case ifNoneMatch != "" && ifNoneMatch != "*":
		return failure(http.StatusNotImplemented, "NotImplemented")
	case o == nil && ifMatch != "":
		return noSuchKey
	case o != nil && (ifNoneMatch != "" || !matches(ifMatch, o.etag)):
		return precondition
	}
	return reply{}
}

func (s *Server) touchBucket(req *request) reply {
	s.bucket(req.Bucket)
	return reply{status: http.StatusOK}
}

func (s *Server) putObject(req *request) reply {
	if out := s.checkConditions(req); out.failed() {
		return out
	}
	if req.BytesIn > s.limits.MaxPart {
		return invalid("EntityTooLarge")
	}
	o := newObject(req, req.header)
	o.data = content{req.body}
	for name := range algorithms {
		if req.header.Get("X-Amz-Checksum-"+name) != "" {
			o.algorithm = name
		}
	}
	s.save(req, o, fmt.Sprintf("%x", req.md5))
	return reply{status: http.StatusOK, header: http.Header{"Etag": {o.etag}}}
}

func (s *Server) copySource(req *request) (*object, reply) {
	// S3 reads a plus in this header as a space.
	path, err := url.QueryUnescape(req.header.Get("X-Amz-Copy-Source"))
	if err != nil {
		return nil, invalid("InvalidArgument")
	}
	name, key, _ := strings.Cut(strings.TrimPrefix(path, "/"), "/")
	source := s.bucket(name).objects[key]
	switch {
	case source == nil:
		return nil, noSuchKey
	case !matches(req.header.Get("X-Amz-Copy-Source-If-Match"), source.etag):
		return nil, precondition
	case source.archived():
		return nil, archived
	}
	return source, reply{}
}

// largestHashed spares the server's CPU. A larger copy gets an ETag that is no MD5 of its content, as under KMS.
const largestHashed = 8 << 20

type copyResult struct{ ETag, LastModified string }

func (s *Server) copyObject(req *request) reply {
	source, out := s.copySource(req)
	if out.failed() {
		return out
	}
	if out := s.checkConditions(req); out.failed() {
		return out
	}
	if source.data.size() > s.limits.MaxPart {
		return invalid("InvalidRequest")
	}
	metadata := source.header
	if req.header.Get("X-Amz-Metadata-Directive") == "REPLACE" {
		metadata = req.header
	}
	o := newObject(req, metadata)
	if req.header.Get("X-Amz-Tagging-Directive") != "REPLACE" {
		o.tags = source.tags
	}
	o.data, o.algorithm = source.data, cmp.Or(req.header.Get("X-Amz-Checksum-Algorithm"), source.algorithm)
	etag := strings.Trim(source.etag, `"`)
	if req.corrupt {
		o.data = append(content{{^o.data[0][0]}}, o.data.slice(1, o.data.size()-1)...)
	}
	switch changes := source.usesKMS() || strings.Contains(etag, "-"); { // A copy is in one piece, whatever its source was.
	case req.corrupt || changes && o.data.size() <= largestHashed:
		etag = fmt.Sprintf("%x", o.data.sum(md5.New()))
	case changes:
		etag = fmt.Sprintf("%x", md5.Sum([]byte(etag)))
	}
	s.save(req, o, etag)
	return xmlReply(http.StatusOK, "CopyObjectResult", copyResult{o.etag, o.modified.Format(time.RFC3339)})
}

// parseRange reads "bytes=a-b", "bytes=a-" and "bytes=-n". The end may lie past the size.
func parseRange(header string, size int64) (first, last int64, ok bool) {
	from, to, _ := strings.Cut(strings.TrimPrefix(header, "bytes="), "-")
	first, firstErr := strconv.ParseInt(from, 10, 64)
	last, lastErr := strconv.ParseInt(to, 10, 64)
	switch {
	case from == "":
		first, last, firstErr = max(size-last, 0), size-1, nil
	case to == "":
		last, lastErr = size-1, nil
	}
	return first, last, firstErr == nil && lastErr == nil && first <= last && first < size
}

func (s *Server) getObject(req *request) reply { return s.bucket(req.Bucket).objects[req.Key].get(req) }

func (o *object) get(req *request) reply {
	switch {
	case o == nil:
		return noSuchKey
	case !matches(req.header.Get("If-Match"), o.etag):
		return precondition
	case o.archived() && req.Operation == "GetObject":
		return archived
	}
	out := reply{status: http.StatusOK, header: o.describe(), body: o.data}
	if header := req.header.Get("Range"); header != "" {
		size := o.data.size()
		first, last, ok := parseRange(header, size)
		if !ok {
			return failure(http.StatusRequestedRangeNotSatisfiable, "InvalidRange")
		}
		last = min(last, size-1)
		out.status, out.body = http.StatusPartialContent, o.data.slice(first, last-first+1)
		out.header.Set("Content-Range", fmt.Sprintf("bytes %d-%d/%d", first, last, size))
	} else if o.algorithm != "" && req.header.Get("X-Amz-Checksum-Mode") == "ENABLED" {
		out.finish = o.addChecksum
	}
	return out
}

func (o *object) describe() http.Header {
	header := http.Header{
		"Etag":           {o.etag},
		"Last-Modified":  {o.modified.Format(http.TimeFormat)},
		"Accept-Ranges":  {"bytes"},
		"Content-Type":   {"binary/octet-stream"},
		encryptionHeader: {"AES256"},
	}
	maps.Copy(header, o.header)
	if o.restored {
		header.Set("X-Amz-Restore", `ongoing-request="false", expiry-date="Fri, 01 Jan 2100 00:00:00 GMT"`)
	}
	return header
}

func (o *object) addChecksum(out *reply) {
	kind, value := "FULL_OBJECT", o.checksum
	if o.composite { // Not the value that S3 gives, but like that one it depends on the parts.
		_, parts, _ := strings.Cut(strings.Trim(o.etag, `"`), "-")
		kind, value = "COMPOSITE", func() string { return content{[]byte(o.etag)}.checksum(o.algorithm)() + "-" + parts }
	}
	out.header.Set("X-Amz-Checksum-Type", kind)
	out.header.Set("X-Amz-Checksum-"+o.algorithm, value())
}

func (s *Server) getTags(req *request) reply {
	o := s.bucket(req.Bucket).objects[req.Key]
	if o == nil {
		return noSuchKey
	}
	type tag struct{ Key, Value string }
	var result struct {
		Tags []tag `xml:"TagSet>Tag"`
	}
	tags, _ := url.ParseQuery(o.tags)
	for _, key := range slices.Sorted(maps.Keys(tags)) {
		result.Tags = append(result.Tags, tag{key, tags.Get(key)})
	}
	return xmlReply(http.StatusOK, "Tagging", result)
}

func (s *Server) deleteObject(req *request) reply {
	if out := s.checkConditions(req); out.failed() {
		return out
	}
	s.bucket(req.Bucket).remove(req.Key)
	return reply{status: http.StatusNoContent}
}

type batchItem struct{ Key, ETag string }

// batch is empty if the body is malformed.
func (req *request) batch() []batchItem {
	var in struct{ Object []batchItem }
	if xml.Unmarshal(req.body, &in) != nil {
		return nil
	}
	return in.Object
}

func (s *Server) deleteObjects(req *request) reply {
	items, b := req.batch(), s.bucket(req.Bucket)
	if len(items) == 0 || len(items) > 1000 {
		return invalid("MalformedXML")
	}
	type outcome struct {
		Key  string
		Code string `xml:",omitempty"`
	}
	var result struct{ Deleted, Error []outcome }
	for _, item := range items {
		switch o, judged := b.objects[item.Key], item.ETag != "" && !b.rules.IgnoresBatchETags; {
		case judged && o == nil:
			result.Error = append(result.Error, outcome{item.Key, "NoSuchKey"})
		case judged && !matches(item.ETag, o.etag):
			result.Error = append(result.Error, outcome{item.Key, "PreconditionFailed"})
		default:
			b.remove(item.Key)
			result.Deleted = append(result.Deleted, outcome{Key: item.Key})
		}
	}
	return xmlReply(http.StatusOK, "DeleteResult", result)
}
