package store

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
)

// isArchiveClass leaves out Glacier Instant Retrieval, which reads like any other class.
func isArchiveClass(class types.StorageClass) bool {
	return class == types.StorageClassGlacier || class == types.StorageClassDeepArchive
}

func (s *S3) head(ctx context.Context, url string, mode types.ChecksumMode) (*s3.HeadObjectOutput, error) {
	at, err := objectAddress(url)
	if err != nil {
		return nil, err
	}
	return call(ctx, s, at.bucket, 0, s.client.HeadObject, &s3.HeadObjectInput{Bucket: at.bucket, Key: at.key, ChecksumMode: mode})
}

func (s *S3) headVersion(ctx context.Context, o Object, mode types.ChecksumMode) (_ *s3.HeadObjectOutput, err error) {
	defer describe(&err, "looking up", o.URL)
	head, err := s.head(ctx, o.URL, mode)
	if err == nil && versionOf(head.ETag) != o.Version {
		return nil, ErrChanged
	}
	return head, err
}

// Stat implements Store.
func (s *S3) Stat(ctx context.Context, url string) (_ Object, err error) {
	defer describe(&err, "looking up", url)
	head, err := s.head(ctx, url, "")
	if err != nil {
		return Object{}, err
	}
	restored := strings.Contains(aws.ToString(head.Restore), `ongoing-request="false"`)
	return Object{
		URL:      url,
		Size:     aws.ToInt64(head.ContentLength),
		Version:  versionOf(head.ETag),
		Modified: aws.ToTime(head.LastModified),
		Archived: head.ArchiveStatus != "" || isArchiveClass(head.StorageClass) && !restored,
	}, nil
}

// errCutOff is a reply that broke off in its body, which the SDK does not retry.
var errCutOff = errors.New("the download broke off")

// replyBody marks its errors, so that they can be told from those of wherever the bytes are going.
type replyBody struct{ io.ReadCloser }

func (b replyBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		err = fmt.Errorf("%w: %w", errCutOff, err)
	}
	return n, err
}

// download calls read with a reply, and again with a new one if that breaks off.
func (s *S3) download(ctx context.Context, size int64, in *s3.GetObjectInput, read func(*s3.GetObjectOutput) error) error {
	return again(ctx, errCutOff, func() error {
		return s.request(ctx, in.Bucket, size, func(region requestOption) error {
			out, err := s.client.GetObject(ctx, in, region)
			if err != nil {
				return err
			}
			defer func() { _ = out.Body.Close() }()
			out.Body = replyBody{out.Body}
			return read(out)
		})
	})
}

func (r span) header() *string { return new(fmt.Sprintf("bytes=%d-%d", r.offset, r.offset+r.length-1)) }

// readSpan gives read a range that is not empty. It may call read again, with the range from its start.
func (s *S3) readSpan(ctx context.Context, r span, read func(io.Reader) error) (err error) {
	defer describe(&err, "reading", r.from.URL)
	at, err := objectAddress(r.from.URL)
	if err != nil {
		return err
	}
	in := &s3.GetObjectInput{Bucket: at.bucket, Key: at.key, IfMatch: etagOf(r.from.Version), Range: r.header()}
	err = s.download(ctx, r.length, in, func(out *s3.GetObjectOutput) error {
		if versionOf(out.ETag) != r.from.Version {
			return ErrChanged
		}
		if out.ContentLength != nil && *out.ContentLength != r.length {
			return fmt.Errorf("asked for %d bytes, and the server sent %d", r.length, *out.ContentLength)
		}
		if r.offset+r.length == r.from.Size {
			s.headers.put(r.from, out)
		}
		return read(out.Body)
	})
	return s.changedOrGone(ctx, r.from.URL, err)
}

// changedOrGone looks again after a failed condition, which is all that some servers say of a key that is gone.
func (s *S3) changedOrGone(ctx context.Context, url string, err error) error {
	if errors.Is(err, ErrChanged) {
		if _, headErr := s.head(ctx, url, ""); headErr != nil {
			return headErr
		}
	}
	return err
}

// ReadAt implements Store.
func (s *S3) ReadAt(ctx context.Context, o Object, p []byte, offset int64) error {
	if err := o.CheckRange(offset, int64(len(p))); err != nil {
		return err
	}
	if len(p) == 0 { // HTTP has no empty range.
		_, err := s.headVersion(ctx, o, "")
		return err
	}
	return s.readSpan(ctx, span{o, offset, int64(len(p))}, func(body io.Reader) error {
		_, err := io.ReadFull(body, p)
		return err
	})
}

// Get implements Store.
func (s *S3) Get(ctx context.Context, url string, limit int64) (data []byte, o Object, err error) {
	defer describe(&err, "reading", url)
	at, err := objectAddress(url)
	if err != nil {
		return nil, Object{}, err
	}
	err = s.download(ctx, 0, &s3.GetObjectInput{Bucket: at.bucket, Key: at.key}, func(out *s3.GetObjectOutput) error {
		size := aws.ToInt64(out.ContentLength)
		if size > limit {
			return tooLarge(size, limit)
		}
		buffer := bytes.NewBuffer(make([]byte, 0, max(size, 0)+bytes.MinRead))
		n, err := buffer.ReadFrom(io.LimitReader(out.Body, max(limit, limit+1)))
		if n > limit {
			return tooLarge(n, limit)
		}
		data, o = buffer.Bytes(), Object{URL: url, Size: n, Version: versionOf(out.ETag), Modified: aws.ToTime(out.LastModified)}
		return err
	})
	if err != nil {
		return nil, Object{}, err
	}
	return data, o, nil
}
