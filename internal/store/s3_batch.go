package store

import (
	"context"
	"slices"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
)

// StatBatch implements Batcher. It lists from one wanted key to the next for as long as a page finds several. It
// leaves out the objects in Intelligent-Tiering, since a listing does not show which of them are archived.
func (s *S3) StatBatch(ctx context.Context, urls []string) (found []Object) {
	root := Root(urls[0])
	at, err := objectAddress(urls[0])
	if err != nil || InS3Tables(root) || Root(urls[len(urls)-1]) != root {
		return nil
	}
	prefix := commonPrefix(urls)
	prefix = prefix[:strings.LastIndex(prefix, "/")+1] // A policy may allow only the listing of whole folders.
	for len(urls) >= minBatch {
		in := listInput(prefix)
		first := urls[0][len(root)+1:]
		_, width := utf8.DecodeLastRuneInString(first)
		in.StartAfter = optional(first[:len(first)-width])
		out, err := call(ctx, s, at.bucket, 0, s.client.ListObjectsV2, in)
		if err != nil || decodeKeys(out) != nil {
			break
		}
		before := len(found)
		for _, item := range out.Contents {
			o := s.listedObject(root, item)
			i, wanted := slices.BinarySearch(urls, o.URL)
			if wanted && item.StorageClass != types.ObjectStorageClassIntelligentTiering {
				o.URL, urls = urls[i], urls[i+1:]
				found = append(found, o)
			}
		}
		if len(found)-before < minBatch || !aws.ToBool(out.IsTruncated) {
			break
		}
	}
	return found
}

// DeleteBatch implements Batcher.
func (s *S3) DeleteBatch(ctx context.Context, objects []Object) (left []Object) {
	root := Root(objects[0].URL)
	var batch []Object
	for _, o := range objects {
		if _, err := objectAddress(o.URL); err == nil && Root(o.URL) == root && o.Version != "" && fitsXML(o.URL) {
			batch = append(batch, o)
		} else {
			left = append(left, o)
		}
	}
	if len(batch) == 0 || InS3Tables(root) || !s.honoursBatchConditions(ctx, batch[0]) {
		return objects
	}
	out, err := s.deleteObjects(ctx, batch)
	if err != nil {
		return objects
	}
	deleted := make(map[string]bool, len(out.Deleted))
	for _, item := range out.Deleted {
		deleted[root+"/"+aws.ToString(item.Key)] = true
	}
	return append(left, slices.DeleteFunc(batch, func(o Object) bool { return deleted[o.URL] })...)
}

// fitsXML is false of a key that would reach the server as another.
func fitsXML(url string) bool {
	return !strings.ContainsFunc(url, func(r rune) bool { return r == utf8.RuneError || !unicode.IsPrint(r) }) &&
		!strings.HasSuffix(url, " ") && !strings.HasPrefix(url, Root(url)+"/ ")
}

// deleteObjects takes objects of one bucket.
func (s *S3) deleteObjects(ctx context.Context, objects []Object) (*s3.DeleteObjectsOutput, error) {
	in := &s3.DeleteObjectsInput{Delete: &types.Delete{}}
	for _, o := range objects {
		at, err := objectAddress(o.URL)
		if err != nil {
			return nil, err
		}
		in.Bucket = at.bucket
		in.Delete.Objects = append(in.Delete.Objects, types.ObjectIdentifier{Key: at.key, ETag: etagOf(o.Version)})
	}
	return call(ctx, s, in.Bucket, bulkSize, s.client.DeleteObjects, in)
}

// batchSupport is what has been learnt of a server.
type batchSupport struct {
	mu             sync.Mutex
	known, honours bool
}

// honoursBatchConditions finds out once whether the server judges the ETags in a batch, which some ignore. It names a
// wrong one for an object that is to be deleted anyway, and that it has just seen to be unchanged.
func (s *S3) honoursBatchConditions(ctx context.Context, doomed Object) bool {
	s.batches.mu.Lock()
	defer s.batches.mu.Unlock()
	if s.batches.known {
		return s.batches.honours
	}
	if _, err := s.headVersion(ctx, doomed, ""); err != nil {
		return false
	}
	doomed.Version = strings.Repeat("0", 32)
	out, err := s.deleteObjects(ctx, []Object{doomed})
	s.batches.known = ctx.Err() == nil
	s.batches.honours = err == nil && len(out.Errors) == 1 && aws.ToString(out.Errors[0].Code) == "PreconditionFailed"
	return s.batches.honours
}
