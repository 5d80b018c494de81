package store

import (
	"context"
	"crypto/md5"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	smithyhttp "github.com/aws/smithy-go/transport/http"
	"golang.org/x/sync/errgroup"
)

const (
	// sentAtOnce is how many parts of one object may wait for the network, which bounds its temporary files.
	sentAtOnce = 2
	// abortTimeout is how long a cancelled write still tries to abort its upload.
	abortTimeout = 30 * time.Second
)

// upload is one attempt at writing an object. Nothing is visible before put or complete.
type upload struct {
	store  *S3
	to     Target
	at     address
	traits *traits

	ctx      context.Context
	partsCtx context.Context // Also ends when a part fails.
	cancel   context.CancelFunc
	group    *errgroup.Group
	sending  chan struct{}

	id    *string // Set while there is something to abort.
	parts []*types.CompletedPart
}

func (s *S3) newUpload(ctx context.Context, to Target, at address, t *traits) *upload {
	u := &upload{store: s, to: to, at: at, traits: t, sending: make(chan struct{}, sentAtOnce)}
	u.ctx, u.cancel = context.WithCancel(ctx)
	u.group, u.partsCtx = errgroup.WithContext(u.ctx)
	u.group.SetLimit(s.parallelism)
	return u
}

func (u *upload) failure() error { return context.Cause(u.partsCtx) }

// send downloads what content still lacks, and gives it to a request, from its start each time.
func (u *upload) send(ctx context.Context, content spool, request func(body io.Reader, md5 *string, region requestOption) error) error {
	if err := content.fetch(ctx, u.store); err != nil {
		return err
	}
	hash := md5.New()
	if _, err := io.Copy(hash, content.reader()); err != nil {
		return err
	}
	sum := base64.StdEncoding.EncodeToString(hash.Sum(nil))
	return u.store.request(ctx, u.at.bucket, content.size(), func(region requestOption) error {
		return request(content.reader(), &sum, region)
	})
}

func (u *upload) put(content spool) (o Object, err error) {
	in := u.traits.putInput(u.at)
	in.IfMatch, in.IfNoneMatch = u.to.conditions()
	err = u.send(u.ctx, content, func(body io.Reader, md5 *string, region requestOption) error {
		in.Body, in.ContentMD5 = body, md5
		out, err := u.store.client.PutObject(u.ctx, in, region)
		if err == nil {
			o, err = written(u.to.URL, content.size(), out.ETag)
		}
		if errorCode(err) == "NoSuchKey" {
			return goneIsChanged(ErrNotFound)
		}
		return err
	})
	// A server can refuse a condition and hang up while the body is still on its way, and its reply is then lost.
	if _, unsent := errors.AsType[*smithyhttp.RequestSendError](err); unsent && errors.Is(u.store.checkCondition(u.ctx, u.to), ErrChanged) {
		err = ErrChanged
	}
	return o, err
}

// nextPart begins the upload in parts if this is the first.
func (u *upload) nextPart() (*types.CompletedPart, error) {
	if len(u.parts) == u.store.limits.MaxParts {
		return nil, fmt.Errorf("%w: it needs more than %d parts", ErrTooLarge, len(u.parts))
	}
	if u.id == nil {
		// Cancelled halfway, the request could begin an upload whose id never gets here to be aborted.
		ctx, cancel := outlive(u.ctx)
		defer cancel()
		out, err := call(ctx, u.store, u.at.bucket, 0, u.store.client.CreateMultipartUpload, u.traits.uploadInput(u.at))
		if err != nil {
			return nil, err
		}
		u.id = out.UploadId
	}
	part := &types.CompletedPart{PartNumber: new(int32(len(u.parts) + 1))}
	u.parts = append(u.parts, part)
	return part, nil
}

// outlive returns a context that ends abortTimeout after ctx does.
func outlive(ctx context.Context) (context.Context, context.CancelFunc) {
	longer, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() { time.AfterFunc(abortTimeout, cancel) })
	return longer, func() { stop(); cancel() }
}

// sendPart uploads content in the background, and releases it.
func (u *upload) sendPart(content spool) error {
	part, err := u.nextPart()
	if err != nil {
		content.release()
		return err
	}
	u.sending <- struct{}{}
	u.group.Go(func() error {
		defer func() { content.release(); <-u.sending }()
		return u.send(u.partsCtx, content, func(body io.Reader, md5 *string, region requestOption) error {
			out, err := u.store.client.UploadPart(u.partsCtx, &s3.UploadPartInput{
				Bucket: u.at.bucket, Key: u.at.key, UploadId: u.id, PartNumber: part.PartNumber, Body: body, ContentMD5: md5,
			}, region)
			if err == nil {
				part.ETag = out.ETag
			}
			return err
		})
	})
	return nil
}

// copyPart has S3 copy a range in the background.
func (u *upload) copyPart(r span) error {
	part, err := u.nextPart()
	if err != nil {
		return err
	}
	u.group.Go(func() (err error) {
		defer describe(&err, "copying from", r.from.URL)
		in := &s3.UploadPartCopyInput{
			Bucket: u.at.bucket, Key: u.at.key, UploadId: u.id, PartNumber: part.PartNumber,
			CopySource: copySource(r.from), CopySourceIfMatch: etagOf(r.from.Version), CopySourceRange: r.header(),
		}
		out, err := call(u.partsCtx, u.store, u.at.bucket, r.length, u.store.client.UploadPartCopy, in)
		if u.store.misjudged(u.partsCtx, r.from, err) {
			// A look before and after stands in for the condition. The part is unseen until the upload is completed.
			in.CopySourceIfMatch = nil
			if out, err = call(u.partsCtx, u.store, u.at.bucket, r.length, u.store.client.UploadPartCopy, in); err == nil {
				_, err = u.store.headVersion(u.partsCtx, r.from, "")
			}
		}
		if err != nil {
			return u.store.blame(u.partsCtx, r.from, err)
		}
		result := out.CopyPartResult
		if result == nil {
			return errors.New("the server's reply has no result")
		}
		part.ETag = result.ETag
		if u.traits.checksum != "" {
			part.ChecksumCRC32, part.ChecksumCRC32C = result.ChecksumCRC32, result.ChecksumCRC32C
			part.ChecksumCRC64NVME = result.ChecksumCRC64NVME
		}
		return nil
	})
	return nil
}

func (u *upload) complete(size int64) (Object, error) {
	if err := u.group.Wait(); err != nil {
		return Object{}, err
	}
	in := &s3.CompleteMultipartUploadInput{
		Bucket: u.at.bucket, Key: u.at.key, UploadId: u.id, MultipartUpload: &types.CompletedMultipartUpload{},
	}
	for _, part := range u.parts {
		in.MultipartUpload.Parts = append(in.MultipartUpload.Parts, *part)
	}
	if u.traits.checksum != "" {
		in.ChecksumType = types.ChecksumTypeFullObject
	}
	in.IfMatch, in.IfNoneMatch = u.to.conditions()
	out, err := call(u.ctx, u.store, u.at.bucket, size, u.store.client.CompleteMultipartUpload, in)
	if err != nil {
		return Object{}, goneIsChanged(err)
	}
	u.id = nil
	return written(u.to.URL, size, out.ETag)
}

// abandon stops the parts and aborts an upload that was not completed. If that fails too, the parts stay, unseen,
// until a Tidy or a lifecycle rule removes them.
func (u *upload) abandon() {
	u.cancel()
	_ = u.group.Wait()
	if u.id != nil {
		ctx, cancel := outlive(u.ctx)
		defer cancel()
		_ = u.store.abort(ctx, u.at, u.id)
	}
}
