package store

import (
	"context"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"hash"
	"hash/crc32"
	"hash/crc64"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"golang.org/x/sync/errgroup"
)

// digestETag matches an ETag that is as long as an MD5, so that two objects do not share one by chance.
var digestETag = regexp.MustCompile(`^[0-9a-fA-F]{32}(-[0-9]+)?$`)

// storedChecksums returns the checksums of the whole content, strongest first. Those that were made from the
// checksums of parts depend on where the parts were cut, and are left out.
func storedChecksums(head *s3.HeadObjectOutput) []string {
	if head.ChecksumType == types.ChecksumTypeComposite {
		return nil
	}
	sums := []string{
		"sha256:" + aws.ToString(head.ChecksumSHA256),
		"sha1:" + aws.ToString(head.ChecksumSHA1),
		"crc64nvme:" + aws.ToString(head.ChecksumCRC64NVME),
		"crc32c:" + aws.ToString(head.ChecksumCRC32C),
		"crc32:" + aws.ToString(head.ChecksumCRC32),
	}
	return slices.DeleteFunc(sums, func(sum string) bool { return strings.HasSuffix(sum, ":") || strings.Contains(sum, "-") })
}

// Checksum implements Store. It stays the same for as long as the object does. Equal checksums mean equal content,
// but equal content can have two, if it was uploaded in two ways: Same decides that.
func (s *S3) Checksum(ctx context.Context, o Object) (string, error) {
	head, err := s.headVersion(ctx, o, types.ChecksumModeEnabled)
	if err != nil {
		return "", err
	}
	if sums := storedChecksums(head); len(sums) > 0 {
		return sums[0], nil
	}
	return "etag:" + o.Version, nil
}

// Same implements Store.
func (s *S3) Same(ctx context.Context, a, b Object) (bool, error) {
	left, err := s.headVersion(ctx, a, types.ChecksumModeEnabled)
	if err != nil {
		return false, err
	}
	right, err := s.headVersion(ctx, b, types.ChecksumModeEnabled)
	if err != nil {
		return false, err
	}
	a.Size, b.Size = aws.ToInt64(left.ContentLength), aws.ToInt64(right.ContentLength)
	if a.Size != b.Size {
		return false, nil
	}
	for _, sum := range storedChecksums(left) {
		algorithm, _, _ := strings.Cut(sum, ":")
		for _, other := range storedChecksums(right) {
			if strings.HasPrefix(other, algorithm+":") {
				return sum == other, nil
			}
		}
	}
	// Unequal ETags prove nothing: they also depend on parts and on encryption.
	if a.Version == b.Version && digestETag.MatchString(a.Version) {
		return true, nil
	}
	if sums := storedChecksums(right); len(sums) > 0 {
		return s.hasChecksum(ctx, a, sums[0])
	}
	if sums := storedChecksums(left); len(sums) > 0 {
		return s.hasChecksum(ctx, b, sums[0])
	}
	return s.sameDigests(ctx, a, b)
}

// nvmeTable is for the polynomial of CRC-64/NVME, with its bits reversed as package crc64 takes it.
var nvmeTable = crc64.MakeTable(0x9a6c9329ac4bc9b5)

// hashes has every algorithm that storedChecksums can name.
var hashes = map[string]func() hash.Hash{
	"sha256":    sha256.New,
	"sha1":      sha1.New,
	"crc64nvme": func() hash.Hash { return crc64.New(nvmeTable) },
	"crc32c":    func() hash.Hash { return crc32.New(crc32.MakeTable(crc32.Castagnoli)) },
	"crc32":     func() hash.Hash { return crc32.NewIEEE() },
}

// hasChecksum reads an object, and compares it with the checksum that S3 has worked out for another.
func (s *S3) hasChecksum(ctx context.Context, o Object, checksum string) (bool, error) {
	algorithm, want, _ := strings.Cut(checksum, ":")
	sum := hashes[algorithm]()
	step := 16 * s.limits.MinPart
	for offset := int64(0); offset < o.Size; {
		end := min(offset+step, o.Size)
		start := offset
		err := s.readSpan(ctx, span{o, start, end - start}, func(body io.Reader) error {
			// A download that broke off begins again at start, and what is in the sum already must not enter it twice.
			if _, err := io.CopyN(io.Discard, body, offset-start); err != nil {
				return err
			}
			n, err := io.CopyN(sum, body, end-offset)
			offset += n
			return err
		})
		if err != nil {
			return false, err
		}
	}
	return base64.StdEncoding.EncodeToString(sum.Sum(nil)) == want, nil
}

// sameDigests compares two objects of one size by the hashes of their ranges, which needs no buffers, and never two
// requests at once.
func (s *S3) sameDigests(ctx context.Context, a, b Object) (bool, error) {
	differ := errors.New("the objects differ")
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(s.parallelism)
	step := 16 * s.limits.MinPart
	for offset := int64(0); offset < a.Size; offset += step {
		group.Go(func() error {
			length := min(step, a.Size-offset)
			left, err := s.digest(groupCtx, span{a, offset, length})
			if err != nil {
				return err
			}
			right, err := s.digest(groupCtx, span{b, offset, length})
			if err == nil && left != right {
				return differ
			}
			return err
		})
	}
	err := group.Wait()
	if errors.Is(err, differ) {
		return false, nil
	}
	return err == nil, err
}

func (s *S3) digest(ctx context.Context, r span) (sum string, err error) {
	err = s.readSpan(ctx, r, func(body io.Reader) error {
		h := sha256.New()
		_, err := io.CopyN(h, body, r.length)
		sum = string(h.Sum(nil))
		return err
	})
	return sum, err
}
