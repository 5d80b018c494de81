package store

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"golang.org/x/sync/errgroup"
)

// Delete implements Store. A versioned bucket keeps the object as an old version.
func (s *S3) Delete(ctx context.Context, o Object) (err error) {
	defer describe(&err, "deleting", o.URL)
	if InS3Tables(o.URL) {
		return errS3Tables
	}
	at, err := objectAddress(o.URL)
	if err != nil {
		return err
	}
	err = again(ctx, errRace, func() error {
		_, err := call(ctx, s, at.bucket, 0, s.client.DeleteObject,
			&s3.DeleteObjectInput{Bucket: at.bucket, Key: at.key, IfMatch: etagOf(o.Version)})
		return err
	})
	if err = s.changedOrGone(ctx, o.URL, err); errors.Is(err, ErrNotFound) {
		return nil
	}
	return err
}

// Tidy implements Store. S3 does not say which program began an upload, so every one below the folder is aborted.
func (s *S3) Tidy(ctx context.Context, folder string) (err error) {
	defer describe(&err, "tidying", folder)
	if _, err := folderAddress(folder); err != nil {
		return err
	}
	var group errgroup.Group
	group.Go(func() error { return s.deleteEmptyMarkers(ctx, folder) })
	group.Go(func() error {
		if err := s.abortUploads(ctx, folder); !s.vended || !errors.Is(err, ErrDenied) {
			return err
		}
		return nil
	})
	return group.Wait()
}

func (s *S3) deleteEmptyMarkers(ctx context.Context, folder string) error {
	keys, err := s.listKeys(ctx, folder)
	if err != nil {
		return err
	}
	// Backwards, so that what lies below a marker has been dealt with by the time it is reached.
	kept := ""
	for _, o := range slices.Backward(keys) {
		if !isMarker(o) || o.Size > 0 || strings.HasPrefix(kept, o.URL) {
			kept = o.URL
		} else if err := s.Delete(ctx, o); err != nil {
			return err
		}
	}
	return nil
}

func (s *S3) abortUploads(ctx context.Context, folder string) error {
	at, err := folderAddress(folder + "/")
	if err != nil {
		return err
	}
	in := &s3.ListMultipartUploadsInput{Bucket: at.bucket, Prefix: at.key}
	for {
		out, err := call(ctx, s, at.bucket, 0, s.client.ListMultipartUploads, in)
		if err != nil {
			return err
		}
		for _, upload := range out.Uploads {
			if err := s.abort(ctx, address{at.bucket, upload.Key}, upload.UploadId); err != nil {
				return err
			}
		}
		if !aws.ToBool(out.IsTruncated) || len(out.Uploads) == 0 {
			return nil
		}
		in.KeyMarker, in.UploadIdMarker = out.NextKeyMarker, out.NextUploadIdMarker
	}
}

func (s *S3) abort(ctx context.Context, at address, id *string) error {
	_, err := call(ctx, s, at.bucket, 0, s.client.AbortMultipartUpload,
		&s3.AbortMultipartUploadInput{Bucket: at.bucket, Key: at.key, UploadId: id})
	if errorCode(err) == "NoSuchUpload" {
		return nil
	}
	return err
}
