package store

import (
	"cmp"
	"encoding/json"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
)

// Past these limits an object's headers are asked for when they are needed.
const (
	maxRememberedObjects = 2_000_000
	maxDistinctHeaders   = 1000
)

// headerCache holds what downloads have said of their objects, so that a write which is like one needs no HEAD.
type headerCache struct {
	mu       sync.Mutex
	objects  map[Key]seenHeaders
	distinct map[string]*s3.HeadObjectOutput // Most objects of a table have the same.
}

type seenHeaders struct {
	head     *s3.HeadObjectOutput
	modified int64 // In Unix seconds, which is all that a header gives.
}

// put keeps the headers that traitsFor and the inputs of a write use.
func (c *headerCache) put(o Object, out *s3.GetObjectOutput) {
	head := &s3.HeadObjectOutput{
		ServerSideEncryption: out.ServerSideEncryption, SSEKMSKeyId: out.SSEKMSKeyId, BucketKeyEnabled: out.BucketKeyEnabled,
		StorageClass: out.StorageClass, Metadata: out.Metadata,
		CacheControl: out.CacheControl, ContentDisposition: out.ContentDisposition, ContentEncoding: out.ContentEncoding,
		ContentLanguage: out.ContentLanguage, ContentType: out.ContentType, ExpiresString: out.ExpiresString,
	}
	text, err := json.Marshal(head)
	key := o.Key()
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.objects == nil {
		c.objects, c.distinct = map[Key]seenHeaders{}, map[string]*s3.HeadObjectOutput{}
	}
	if err == nil && c.distinct[string(text)] == nil && len(c.distinct) < maxDistinctHeaders {
		c.distinct[string(text)] = head
	}
	head = c.distinct[string(text)]
	if head == nil || len(c.objects) >= maxRememberedObjects {
		delete(c.objects, key)
		return
	}
	c.objects[key] = seenHeaders{head: head, modified: aws.ToTime(out.LastModified).Unix()}
}

// get gives nil if nothing is known of that very version.
func (c *headerCache) get(o Object) *s3.HeadObjectOutput {
	key := o.Key()
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.objects[key].head
}

// noteListed forgets an object whose headers have changed under the same ETag: a lifecycle rule changes its class,
// and a copy onto itself, which is how the others are edited, its time.
func (c *headerCache) noteListed(o Object, class types.StorageClass) {
	key := o.Key()
	c.mu.Lock()
	defer c.mu.Unlock()
	seen, ok := c.objects[key]
	const standard = types.StorageClassStandard
	if ok && (seen.modified != o.Modified.Unix() || cmp.Or(seen.head.StorageClass, standard) != cmp.Or(class, standard)) {
		delete(c.objects, key)
	}
}
