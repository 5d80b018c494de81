package store

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
)

// nullVersion is the id of what is written while a bucket's versioning is off. Each such write takes the id over.
const nullVersion = "null"

var errCurrent = errors.New("the current version of an object cannot be deleted by its id")

// Versions implements Versioned.
func (s *S3) Versions(ctx context.Context, folder string) (versions []Version, err error) {
	defer describe(&err, "listing the versions in", folder)
	at, err := folderAddress(folder + "/")
	if err != nil {
		return nil, err
	}
	in := &s3.ListObjectVersionsInput{Bucket: at.bucket, Prefix: at.key, EncodingType: types.EncodingTypeUrl,
		OptionalObjectAttributes: []types.OptionalObjectAttributes{types.OptionalObjectAttributesRestoreStatus}}
	for more := true; more; {
		out, err := call(ctx, s, at.bucket, 0, s.client.ListObjectVersions, in)
		if err != nil {
			return nil, err
		}
		if err := decodeVersionKeys(out); err != nil {
			return nil, err
		}
		for _, item := range out.Versions {
			versions = append(versions, listedVersion(Root(folder), item))
		}
		more = aws.ToBool(out.IsTruncated)
		sameKey := aws.ToString(out.NextKeyMarker) == aws.ToString(in.KeyMarker)
		if more && sameKey && aws.ToString(out.NextVersionIdMarker) == aws.ToString(in.VersionIdMarker) {
			return nil, errors.New("the server cut the listing short and gave no way to go on")
		}
		in.KeyMarker, in.VersionIdMarker = out.NextKeyMarker, out.NextVersionIdMarker
	}
	versions = slices.DeleteFunc(versions, func(v Version) bool { return isMarker(v.Object) })
	slices.SortStableFunc(versions, func(a, b Version) int { return strings.Compare(a.URL, b.URL) })
	return versions, nil
}

func decodeVersionKeys(out *s3.ListObjectVersionsOutput) (err error) {
	if out.EncodingType != types.EncodingTypeUrl {
		return nil
	}
	keys := []*string{out.NextKeyMarker}
	for _, item := range out.Versions {
		keys = append(keys, item.Key)
	}
	for _, key := range keys {
		if key != nil && err == nil {
			*key, err = url.QueryUnescape(*key)
		}
	}
	return err
}

func listedVersion(root string, item types.ObjectVersion) Version {
	status := item.RestoreStatus
	restored := status != nil && status.RestoreExpiryDate != nil && !aws.ToBool(status.IsRestoreInProgress)
	o := Object{URL: root + "/" + aws.ToString(item.Key), Size: aws.ToInt64(item.Size), Version: versionOf(item.ETag),
		Modified: aws.ToTime(item.LastModified), Archived: isArchiveClass(types.StorageClass(item.StorageClass)) && !restored}
	return Version{Object: o, ID: aws.ToString(item.VersionId), Current: aws.ToBool(item.IsLatest)}
}

// ReadVersion implements Versioned.
func (s *S3) ReadVersion(ctx context.Context, v Version, p []byte, offset int64) (err error) {
	defer describe(&err, "reading version "+v.ID+" of", v.URL)
	at, err := objectAddress(v.URL)
	if err != nil {
		return err
	}
	if err := v.CheckRange(offset, int64(len(p))); err != nil || len(p) == 0 {
		return err
	}
	in := &s3.GetObjectInput{Bucket: at.bucket, Key: at.key, VersionId: &v.ID, IfMatch: etagOf(v.Version),
		Range: span{v.Object, offset, int64(len(p))}.header()}
	return missingVersion(s.download(ctx, int64(len(p)), in, func(out *s3.GetObjectOutput) error {
		_, err := io.ReadFull(out.Body, p)
		return err
	}))
}

func missingVersion(err error) error {
	if errorCode(err) == "NoSuchVersion" {
		return fmt.Errorf("%w: %w", ErrNotFound, err)
	}
	return err
}

func (s *S3) headByID(ctx context.Context, v Version) (*s3.HeadObjectOutput, error) {
	at, err := objectAddress(v.URL)
	if err != nil {
		return nil, err
	}
	in := &s3.HeadObjectInput{Bucket: at.bucket, Key: at.key}
	if !v.Current {
		in.VersionId = &v.ID
	}
	head, err := call(ctx, s, at.bucket, 0, s.client.HeadObject, in)
	if err == nil && versionOf(head.ETag) != v.Version {
		return nil, ErrChanged
	}
	return head, missingVersion(err)
}

// Retention implements Versioned.
func (s *S3) Retention(ctx context.Context, v Version) (_ Retention, err error) {
	defer describe(&err, "looking up", v.URL)
	head, err := s.headByID(ctx, v)
	if err != nil {
		return Retention{}, err
	}
	return Retention{LegalHold: head.ObjectLockLegalHoldStatus == types.ObjectLockLegalHoldStatusOn,
		RetainUntil: aws.ToTime(head.ObjectLockRetainUntilDate), Replicated: head.ReplicationStatus != ""}, nil
}

// DeleteVersion implements Versioned. It never asks S3 to bypass a lock.
func (s *S3) DeleteVersion(ctx context.Context, v Version) (err error) {
	defer describe(&err, "deleting version "+v.ID+" of", v.URL)
	at, err := objectAddress(v.URL)
	switch {
	case err != nil:
		return err
	case v.Current || v.ID == "":
		return errCurrent
	case v.ID == nullVersion: // A delete by id takes no condition, and the id may be a newer object's by now.
		_, err = s.headByID(ctx, v)
	}
	if err == nil {
		in := &s3.DeleteObjectInput{Bucket: at.bucket, Key: at.key, VersionId: &v.ID}
		_, err = call(ctx, s, at.bucket, 0, s.client.DeleteObject, in)
	}
	if Moved(missingVersion(err)) {
		return nil
	}
	return err
}
