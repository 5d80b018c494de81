package store

import (
	"context"
	"errors"
	"net/http"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	smithyhttp "github.com/aws/smithy-go/transport/http"
)

type requestOption = func(*s3.Options)

func inRegion(region string) requestOption { return func(o *s3.Options) { o.Region = region } }

// sendToRegion sends a request to the region in which its bucket was last found. S3 does nothing with one that reaches
// another region, so it is safe to send again.
func (s *S3) sendToRegion(ctx context.Context, bucket string, send func(requestOption) error) error {
	var used string
	err := send(func(o *s3.Options) {
		known, _ := s.regions.Load(bucket)
		if region, ok := known.(string); ok {
			o.Region = region
		}
		used = o.Region
	})
	actual := s.redirectedRegion(ctx, bucket, err)
	if actual == "" || actual == used {
		return err
	}
	s.regions.Store(bucket, actual)
	return send(inRegion(actual))
}

// redirectedRegion gives the bucket's region if an error may mean that the request went to another, and otherwise "".
func (s *S3) redirectedRegion(ctx context.Context, bucket string, err error) string {
	status, region := statusAndRegion(err)
	if status != http.StatusMovedPermanently && status != http.StatusBadRequest {
		return ""
	}
	code := errorCode(err)
	misdirected := status == http.StatusMovedPermanently ||
		code == "AuthorizationHeaderMalformed" || code == "IllegalLocationConstraintException"
	if region != "" || !misdirected {
		return region
	}
	// The reply to HeadBucket has the region, even if it is a denial.
	out, err := s.client.HeadBucket(ctx, &s3.HeadBucketInput{Bucket: &bucket})
	if err == nil {
		return aws.ToString(out.BucketRegion)
	}
	_, region = statusAndRegion(err)
	return region
}

func statusAndRegion(err error) (status int, region string) {
	reply, ok := errors.AsType[*smithyhttp.ResponseError](err)
	if !ok || reply.Response == nil || reply.Response.Response == nil {
		return 0, ""
	}
	return reply.Response.StatusCode, reply.Response.Header.Get("X-Amz-Bucket-Region")
}
