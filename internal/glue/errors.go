package glue

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/glue/types"
	"github.com/aws/smithy-go"

	"terraform.local/sneeze/internal/catalog"
)

const (
	codeMissing    = "EntityNotFoundException"
	codeExists     = "AlreadyExistsException"
	codeConcurrent = "ConcurrentModificationException"
	codeInvalid    = "InvalidInputException"
	codeInternal   = "InternalServiceException"
)

// passingCodes are failures that go away, and that the SDK does not know as such. It knows an internal error only by
// its HTTP status, which an item of a batch lacks.
var passingCodes = []string{
	"OperationTimeoutException", "ResourceNotReadyException", "FederationSourceRetryableException", "ConflictException",
	codeInternal, "InternalFailure",
}

// cutOffRetryer also retries a reply that breaks off in its body, which the SDK takes for a malformed one.
type cutOffRetryer struct{ aws.RetryerV2 }

func (r cutOffRetryer) IsErrorRetryable(err error) bool {
	return errors.Is(err, io.ErrUnexpectedEOF) || r.RetryerV2.IsErrorRetryable(err)
}

func code(err error) string {
	var reply smithy.APIError
	if errors.As(err, &reply) {
		return reply.ErrorCode()
	}
	return ""
}

// itemError is a failure that came inside a successful reply.
func itemError(detail *types.ErrorDetail) error {
	if detail == nil {
		return &smithy.GenericAPIError{Code: codeInternal, Message: "Glue gave no reason"}
	}
	return &smithy.GenericAPIError{Code: aws.ToString(detail.ErrorCode), Message: aws.ToString(detail.ErrorMessage)}
}

func failure(action string, id catalog.ID, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s %s: %w", action, id, classify(err))
}

func classify(err error) error {
	switch code(err) {
	case codeMissing:
		return catalog.ErrNotFound
	case "AccessDeniedException", "AccessDenied":
		if !errors.Is(err, catalog.ErrDenied) {
			return fmt.Errorf("%w (check the role's IAM policy and Lake Formation grants): %w", catalog.ErrDenied, err)
		}
	}
	return err
}

func missingDatabase(err error) error {
	if code(err) == codeMissing {
		return fmt.Errorf("%w: create it first, or check the region and catalog_id", catalog.ErrNoDatabase)
	}
	return err
}

func unlessMissing(err error) error {
	if code(err) == codeMissing {
		return nil
	}
	return err
}

// backOff waits after a failed attempt. It returns an error if there is to be no other.
func (c *Catalog) backOff(ctx context.Context, attempt int, cause error) error {
	if attempt >= c.retryer.MaxAttempts() {
		return fmt.Errorf("gave up after %d attempts (max_retries allows more): %w", attempt, cause)
	}
	delay, err := c.retryer.RetryDelay(attempt, cause)
	if err != nil {
		return errors.Join(cause, err)
	}
	return sleep(ctx, delay)
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
