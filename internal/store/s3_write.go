package store

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/aws/smithy-go/encoding/httpbinding"
)

// conditions returns the If-Match and If-None-Match headers. Exactly one is set.
func (t Target) conditions() (ifMatch, ifNoneMatch *string) {
	if t.Replace == "" {
		return nil, new("*")
	}
	return etagOf(t.Replace), nil
}

func written(url string, size int64, etag *string) (Object, error) {
	if versionOf(etag) == "" {
		return Object{}, errors.New("the server's reply has no ETag")
	}
	return Object{URL: url, Size: size, Version: strings.Clone(versionOf(etag)), Modified: time.Now()}, nil
}

// Write implements Store. Long ranges are copied inside S3. The rest waits for its upload in memory or, past a small
// budget, in the system's temporary folder.
func (s *S3) Write(ctx context.Context, to Target, fill func(Sink) error) (_ Object, err error) {
	defer describe(&err, "writing", to.URL)
	t, err := s.readTraits(ctx, to)
	if err != nil {
		return Object{}, err
	}
	return s.write(ctx, to, &t, fill)
}

func (s *S3) write(ctx context.Context, to Target, t *traits, fill func(Sink) error) (o Object, err error) {
	at, err := objectAddress(to.URL)
	if err != nil {
		return Object{}, err
	}
	restarted := false
	err = again(ctx, errRace, func() (err error) {
		// An upload is also gone once it has been completed, by a request whose reply was lost.
		if restarted {
			if err := s.checkCondition(ctx, to); err != nil {
				return err
			}
		}
		restarted = true
		sink := &s3Sink{upload: s.newUpload(ctx, to, at, t), noCopies: InS3Tables(to.URL)}
		defer sink.close()
		if err := fill(sink); err != nil {
			return err
		}
		o, err = sink.finish()
		return err
	})
	return o, t.explainDenial(err)
}

func (s *S3) checkCondition(ctx context.Context, to Target) error {
	now, err := s.Stat(ctx, to.URL)
	if err != nil && !errors.Is(err, ErrNotFound) {
		return err
	}
	if now.Version != to.Replace {
		return ErrChanged
	}
	return nil
}

// copySource is an object's URL as the header of a copy wants it.
func copySource(o Object) *string {
	return new(httpbinding.EscapePath(strings.TrimPrefix(o.URL, s3Scheme), false))
}

// Copy implements Store.
func (s *S3) Copy(ctx context.Context, from Object, to Target) (o Object, err error) {
	defer describe(&err, "copying "+from.URL+" to", to.URL)
	if from.Size > s.limits.MaxPart || InS3Tables(from.URL) || InS3Tables(to.URL) {
		return s.copyInParts(ctx, from, to)
	}
	at, err := objectAddress(to.URL)
	if err != nil {
		return Object{}, err
	}
	t, err := s.copyTraits(ctx, from, to)
	if err != nil {
		return Object{}, err
	}
	in := t.copyInput(at, from, to)
	in.CopySource, in.CopySourceIfMatch = copySource(from), etagOf(from.Version)
	in.IfMatch, in.IfNoneMatch = to.conditions()
	err = again(ctx, errRace, func() error {
		out, err := call(ctx, s, at.bucket, from.Size, s.client.CopyObject, in)
		if err != nil {
			return err
		}
		if out.CopyObjectResult == nil {
			return errors.New("the server's reply has no result")
		}
		o, err = written(to.URL, from.Size, out.CopyObjectResult.ETag)
		return err
	})
	if s.misjudged(ctx, from, err) && s.checkCondition(ctx, to) == nil {
		return s.copyInParts(ctx, from, to)
	}
	return o, t.explainDenial(s.blame(ctx, from, err))
}

// misjudged reports whether a copy was refused as changed although its source is not. SeaweedFS 4.18 tests the source
// of a copy against another ETag than the one that it shows, if the object was uploaded in large parts or written by its
// Iceberg catalog.
func (s *S3) misjudged(ctx context.Context, from Object, err error) bool {
	if errorCode(err) != "PreconditionFailed" {
		return false
	}
	_, err = s.headVersion(ctx, from, "")
	return err == nil
}

func (s *S3) copyTraits(ctx context.Context, from Object, to Target) (traits, error) {
	if _, err := objectAddress(from.URL); err != nil {
		return traits{}, err
	}
	if !to.isLike(from) {
		return s.readTraits(ctx, to)
	}
	if to.Traits != nil { // S3 copies the rest from the source.
		return s.traitsFor(ctx, to, &s3.HeadObjectOutput{}), nil
	}
	head, err := s.headVersion(ctx, from, "")
	if err != nil {
		return traits{}, err
	}
	return s.traitsFor(ctx, to, head), nil
}

// blame finds out whether a copy failed for its source. S3 says the same of a missing source and a missing target,
// and other servers call a missing source an invalid argument.
func (s *S3) blame(ctx context.Context, from Object, err error) error {
	if !errors.Is(err, ErrNotFound) && errorCode(err) != "InvalidArgument" {
		return err
	}
	if _, sourceErr := s.headVersion(ctx, from, ""); sourceErr != nil {
		return sourceErr
	}
	return goneIsChanged(err)
}

func (s *S3) copyInParts(ctx context.Context, from Object, to Target) (Object, error) {
	source, err := s.headVersion(ctx, from, types.ChecksumModeEnabled)
	if err != nil {
		return Object{}, err
	}
	if to.Like == nil {
		to.Like = &from
	}
	t, err := s.readTraits(ctx, to)
	if err != nil {
		return Object{}, err
	}
	// With the source's algorithm, Same needs no download. Only CRCs can be put together from those of parts.
	for _, sum := range storedChecksums(source) {
		name, _, _ := strings.Cut(sum, ":")
		if slices.Contains([]string{"crc32", "crc32c", "crc64nvme"}, name) && !InS3Tables(from.URL) && !InS3Tables(to.URL) {
			t.checksum = types.ChecksumAlgorithm(strings.ToUpper(name))
		}
	}
	return s.write(ctx, to, &t, func(w Sink) error { return w.CopyRange(from, 0, from.Size) })
}
