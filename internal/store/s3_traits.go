package store

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
)

// traits are all that a write says of a new object. S3 would otherwise reset those of the object that it is like.
type traits struct {
	Encryption
	bucketKey *bool // Nil is the bucket's default.
	class     types.StorageClass
	acl       types.ObjectCannedACL
	tags      *string
	// like has the metadata and the content headers.
	like    s3.HeadObjectOutput
	expires *time.Time
	// checksum is the algorithm for an upload in parts, if not S3's default.
	checksum types.ChecksumAlgorithm
}

// Traits implements Store.
func (s *S3) Traits(ctx context.Context, o Object) (*Traits, error) {
	head, err := s.headVersion(ctx, o, "")
	if err != nil {
		return nil, err
	}
	t := traitsIn(head)
	t.Tags, err = s.tagsOf(ctx, o.URL)
	return &t, err
}

// traitsIn leaves out the tags. Their count in head is no help: it is missing both when there are none and when they
// may not be read.
func traitsIn(head *s3.HeadObjectOutput) Traits {
	return Traits{
		Encryption:   Encryption{Algorithm: string(head.ServerSideEncryption), KMSKeyID: aws.ToString(head.SSEKMSKeyId)},
		BucketKey:    aws.ToBool(head.BucketKeyEnabled),
		StorageClass: string(head.StorageClass),
	}
}

// traitsFor decides on those of a target, given what HEAD says of its Like.
func (s *S3) traitsFor(ctx context.Context, to Target, like *s3.HeadObjectOutput) traits {
	if InS3Tables(to.URL) {
		return traits{}
	}
	given := *cmp.Or(to.Traits, new(traitsIn(like)))
	t := traits{
		Encryption: given.Encryption, class: types.StorageClass(given.StorageClass), tags: optional(given.Tags),
		acl: types.ObjectCannedACL(s.defaults.ACL), like: *like,
	}
	// Only a restored object gets this far, and in its class the new one could not be read, not even to verify it.
	if isArchiveClass(t.class) || to.Temporary {
		t.class = ""
	}
	if t.Algorithm == string(types.ServerSideEncryptionAwsKms) {
		t.bucketKey = &given.BucketKey
	}
	if expires, err := http.ParseTime(aws.ToString(like.ExpiresString)); err == nil {
		t.expires = &expires
	}
	s.chooseEncryption(ctx, to.URL, &t)
	return t
}

// readTraits is traitsFor with the requests that it needs.
func (s *S3) readTraits(ctx context.Context, to Target) (traits, error) {
	if to.Like == nil || InS3Tables(to.URL) {
		return s.traitsFor(ctx, to, &s3.HeadObjectOutput{}), nil
	}
	head, err := s.headOfLike(ctx, to)
	if err != nil {
		return traits{}, goneIsChanged(err)
	}
	t := s.traitsFor(ctx, to, head)
	if to.Traits != nil {
		return t, nil
	}
	tags, err := s.tagsOf(ctx, to.Like.URL)
	t.tags = optional(tags)
	return t, goneIsChanged(err)
}

func (s *S3) headOfLike(ctx context.Context, to Target) (*s3.HeadObjectOutput, error) {
	if head := s.headers.get(*to.Like); head != nil && to.LikeAsRead {
		return head, nil
	}
	return s.headVersion(ctx, *to.Like, "")
}

func optional(text string) *string {
	if text == "" {
		return nil
	}
	return &text
}

// tagsOf returns an object's tags as the header that sets them.
func (s *S3) tagsOf(ctx context.Context, object string) (_ string, err error) {
	defer describe(&err, "reading the tags of", object)
	at, err := objectAddress(object)
	if err != nil || InS3Tables(object) {
		return "", err
	}
	out, err := call(ctx, s, at.bucket, 0, s.client.GetObjectTagging, &s3.GetObjectTaggingInput{Bucket: at.bucket, Key: at.key})
	if errorCode(err) == "NotImplemented" { // A server without tags has none to lose.
		return "", nil
	}
	if s.vended && errors.Is(err, ErrDenied) {
		return "", nil
	}
	if err != nil || len(out.TagSet) == 0 {
		return "", err
	}
	tags := url.Values{}
	for _, tag := range out.TagSet {
		tags.Set(aws.ToString(tag.Key), aws.ToString(tag.Value))
	}
	return strings.ReplaceAll(tags.Encode(), "+", "%20"), nil
}

func (t *traits) putInput(at address) *s3.PutObjectInput {
	return &s3.PutObjectInput{
		Bucket: at.bucket, Key: at.key,
		ServerSideEncryption: types.ServerSideEncryption(t.Algorithm), SSEKMSKeyId: optional(t.KMSKeyID),
		BucketKeyEnabled: t.bucketKey, ACL: t.acl,
		StorageClass: t.class, Tagging: t.tags, Metadata: t.like.Metadata,
		CacheControl: t.like.CacheControl, ContentDisposition: t.like.ContentDisposition,
		ContentEncoding: t.like.ContentEncoding, ContentLanguage: t.like.ContentLanguage,
		ContentType: t.like.ContentType, Expires: t.expires,
	}
}

func (t *traits) uploadInput(at address) *s3.CreateMultipartUploadInput {
	in := &s3.CreateMultipartUploadInput{
		Bucket: at.bucket, Key: at.key,
		ServerSideEncryption: types.ServerSideEncryption(t.Algorithm), SSEKMSKeyId: optional(t.KMSKeyID),
		BucketKeyEnabled: t.bucketKey, ACL: t.acl,
		StorageClass: t.class, Tagging: t.tags, Metadata: t.like.Metadata,
		CacheControl: t.like.CacheControl, ContentDisposition: t.like.ContentDisposition,
		ContentEncoding: t.like.ContentEncoding, ContentLanguage: t.like.ContentLanguage,
		ContentType: t.like.ContentType, Expires: t.expires,
	}
	if t.checksum != "" {
		in.ChecksumAlgorithm, in.ChecksumType = t.checksum, types.ChecksumTypeFullObject
	}
	return in
}

// copyInput leaves tags and metadata to S3 if they are the source's own.
func (t *traits) copyInput(at address, from Object, to Target) *s3.CopyObjectInput {
	in := &s3.CopyObjectInput{
		Bucket: at.bucket, Key: at.key,
		ServerSideEncryption: types.ServerSideEncryption(t.Algorithm), SSEKMSKeyId: optional(t.KMSKeyID),
		BucketKeyEnabled: t.bucketKey, ACL: t.acl,
		StorageClass: t.class,
	}
	if !to.isLike(from) || to.Traits != nil {
		in.TaggingDirective, in.Tagging = types.TaggingDirectiveReplace, t.tags
	}
	if !to.isLike(from) {
		in.MetadataDirective, in.Metadata = types.MetadataDirectiveReplace, t.like.Metadata
		in.CacheControl, in.ContentDisposition = t.like.CacheControl, t.like.ContentDisposition
		in.ContentEncoding, in.ContentLanguage = t.like.ContentEncoding, t.like.ContentLanguage
		in.ContentType, in.Expires = t.like.ContentType, t.expires
	}
	return in
}

// isLike reports whether a copy's Like is its source.
func (t Target) isLike(source Object) bool {
	return t.Like == nil || t.Like.URL == source.URL && t.Like.Version == source.Version
}
