package store

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go"
	"golang.org/x/sync/semaphore"
)

// Limits are S3's rules for sizes. Tests scale them down.
type Limits struct {
	MinPart  int64 // Of every part but the last. The source of a ranged copy must be larger than this.
	MaxPart  int64 // Of a part, and of what one request can copy.
	MaxParts int
}

// AWSLimits returns the limits of S3 itself.
func AWSLimits() Limits { return Limits{MinPart: 5 << 20, MaxPart: 5 << 30, MaxParts: 10_000} }

// S3 keeps objects in S3, or in a server that honours the same conditions.
type S3 struct {
	client      *s3.Client
	limits      Limits
	defaults    Defaults
	parallelism int
	// vended means that a catalog chose the client's rights, which seldom cover tags or the listing of uploads.
	vended bool
	// regions holds, by bucket, each region that S3 has named in place of the client's.
	regions *sync.Map
	batches *batchSupport
	headers *headerCache
	// A slot of the limiter is held for one request, and never while a caller's code runs.
	limiter *limiter
	memory  *semaphore.Weighted
}

// NewS3 returns a store that has at most parallelism requests in flight, and fewer while the server throttles.
func NewS3(client *s3.Client, parallelism int) *S3 {
	return NewGrowingS3(client, parallelism, parallelism)
}

// NewGrowingS3 is NewS3, but small requests in flight rise to the ceiling for as long as the server does not throttle.
func NewGrowingS3(client *s3.Client, parallelism, ceiling int) *S3 {
	parallelism = max(parallelism, 1)
	s := &S3{
		limits:      AWSLimits(),
		parallelism: parallelism,
		limiter:     newLimiter(parallelism, max(ceiling, parallelism)),
		memory:      semaphore.NewWeighted(spoolMemory),
	}
	return s.WithClient(client)
}

func (s *S3) tuned(client *s3.Client) *s3.Client {
	return s3.New(client.Options(), func(o *s3.Options) {
		// Uploads carry Content-MD5 instead. Every server checks that, and S3 then gives all new objects its own
		// default checksum, so that any two can be compared.
		o.RequestChecksumCalculation = aws.RequestChecksumCalculationWhenRequired
		o.ResponseChecksumValidation = aws.ResponseChecksumValidationWhenRequired
		if c, ok := o.HTTPClient.(*awshttp.BuildableClient); ok {
			o.HTTPClient = c.WithTransportOptions(func(t *http.Transport) {
				t.MaxIdleConnsPerHost, t.MaxIdleConns = s.limiter.ceiling, max(t.MaxIdleConns, s.limiter.ceiling)
			})
		}
		o.HTTPClient = watchedClient{HTTPClient: o.HTTPClient, limiter: s.limiter}
	})
}

// WithClient returns a store on another client, whose requests count against the same parallelism.
func (s *S3) WithClient(client *s3.Client) *S3 {
	other := *s
	other.client, other.regions = s.tuned(client), &sync.Map{}
	other.batches, other.headers = &batchSupport{}, &headerCache{}
	return &other
}

// WithVendedClient is WithClient for credentials that a catalog has vended.
func (s *S3) WithVendedClient(client *s3.Client) *S3 {
	other := s.WithClient(client)
	other.vended = true
	return other
}

// WithLimits returns the same store for a server with other limits.
func (s *S3) WithLimits(limits Limits) *S3 {
	scaled := *s
	scaled.limits = limits
	return &scaled
}

// address is a URL as the SDK takes it.
type address struct{ bucket, key *string }

func folderAddress(url string) (address, error) {
	switch {
	case !IsS3(url) || Root(url) == s3Scheme:
		return address{}, errors.New("not an s3://bucket/key URL")
	case climbs(url): // S3 would take it literally, but some servers and proxies resolve it.
		return address{}, errClimbs
	case strings.HasSuffix(Root(url), "--x-s3"):
		return address{}, errors.New("that is a directory bucket, which sneeze cannot list or write: use a general purpose bucket")
	}
	bucket, key, _ := strings.Cut(url[len(s3Scheme):], "/")
	return address{&bucket, &key}, nil
}

func objectAddress(url string) (address, error) {
	at, err := folderAddress(url)
	if err == nil && *at.key == "" {
		return at, fmt.Errorf("%w: that is a bucket", ErrNotFound)
	}
	return at, err
}

func versionOf(etag *string) string { return strings.Trim(aws.ToString(etag), `"`) }

func etagOf(version string) *string { return new(`"` + version + `"`) }

const (
	// bulkSize is the number of bytes from which a request counts as slow.
	bulkSize = 1 << 20
	// attempts bounds the retries that the SDK does not make for us.
	attempts = 4
)

// request sends one request that moves about size bytes, once there is room for it. The SDK retries throttling and
// server errors inside send, which is called again if the bucket turns out to be in another region.
func (s *S3) request(ctx context.Context, bucket *string, size int64, send func(requestOption) error) error {
	release, err := s.limiter.acquire(ctx, size)
	if err != nil {
		return err
	}
	defer release()
	return classify(s.sendToRegion(ctx, *bucket, send))
}

// call is request for an SDK method whose reply has no stream to read. The SDK does not retry one that breaks off.
func call[In, Out any](ctx context.Context, s *S3, bucket *string, size int64,
	method func(context.Context, *In, ...func(*s3.Options)) (*Out, error), in *In,
) (out *Out, err error) {
	err = again(ctx, io.ErrUnexpectedEOF, func() error {
		return s.request(ctx, bucket, size, func(region requestOption) (err error) {
			out, err = method(ctx, in, region)
			return err
		})
	})
	return out, err
}

func errorCode(err error) string {
	if api, ok := errors.AsType[smithy.APIError](err); ok {
		return api.ErrorCode()
	}
	return ""
}

// errRace is a write that S3 turned down without judging its condition, and that has to start again.
var errRace = errors.New("another request for the same key got in the way")

func classify(err error) error {
	var kind error
	switch errorCode(err) {
	case "NoSuchKey", "NotFound":
		kind = ErrNotFound
	case "PreconditionFailed", "InvalidRange": // Ranges are checked before they are sent, so the object has shrunk.
		kind = ErrChanged
	case "InvalidObjectState", "ObjectNotInActiveTierError":
		kind = ErrArchived
	case "AccessDenied", "Forbidden", "AllAccessDisabled", "InvalidAccessKeyId", "SignatureDoesNotMatch":
		kind = ErrDenied
	case "ConditionalRequestConflict", "OperationAborted", "NoSuchUpload":
		kind = errRace
	case "NoSuchBucket":
		kind = ErrNoBucket
	case "PermanentRedirect", "MovedPermanently":
		kind = errors.New("the bucket is in another region, and the server does not say which")
	default:
		return err
	}
	return fmt.Errorf("%w: %w", kind, err)
}

// again repeats a step for as long as it fails with the given error, up to a limit.
func again(ctx context.Context, after error, step func() error) error {
	err := step()
	for try := 1; try < attempts && errors.Is(err, after); try++ {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(10 * time.Millisecond << try):
		}
		err = step()
	}
	return err
}
