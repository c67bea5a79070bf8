package objectstore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"
)

// These errors are always wrapped with detail: test with errors.Is.
var (
	ErrAbsent = errors.New("it does not exist")
	// ErrConflict means that the object is no longer the one that was expected, or that an upload was aborted.
	ErrConflict = errors.New("another writer got there first")
)

type credentialsError struct{ error }

// markedCredentials tells a failure to find credentials from one of the store.
type markedCredentials struct{ aws.CredentialsProvider }

func (c markedCredentials) Retrieve(ctx context.Context) (aws.Credentials, error) {
	found, err := c.CredentialsProvider.Retrieve(ctx)
	if err != nil {
		return found, credentialsError{err}
	}
	return found, nil
}

// answer is what a store said to a request that failed. Its status is zero if it said nothing.
type answer struct {
	status        int
	code, message string
	region        string
}

func answerIn(err error) (a answer) {
	if response, ok := errors.AsType[*smithyhttp.ResponseError](err); ok && response.Response != nil {
		a.status, a.region = response.HTTPStatusCode(), response.Response.Header.Get("X-Amz-Bucket-Region")
	}
	if said, ok := errors.AsType[smithy.APIError](err); ok {
		a.code, a.message = said.ErrorCode(), said.ErrorMessage()
	}
	return a
}

func (a answer) is(codes ...string) bool { return slices.Contains(codes, a.code) }

func (a answer) String() string {
	return strings.TrimRight(fmt.Sprintf("%d %.60s: %.300s", a.status, a.code, a.message), ":. ")
}

// explain words the failure of an action, as IAM names it, on a key. It leaves nil as it is.
func (b *Bucket) explain(ctx context.Context, action, key string, err error) error {
	if err == nil {
		return nil
	} else if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if none, ok := errors.AsType[credentialsError](err); ok {
		return fmt.Errorf("no credentials were found for %s (%w): set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or choose a profile and log in to it",
			b.URL(""), none.error)
	}
	store := "the store at " + cmp.Or(b.store.Endpoint, "Amazon S3")
	switch a := answerIn(err); {
	case a.is("NoSuchBucket"):
		return fmt.Errorf("%s has no bucket %q: create it, or correct its name or the endpoint", store, b.name)
	case a.is("NoSuchUpload", "PreconditionFailed", "ConditionalRequestConflict"):
		return fmt.Errorf("%s: %w (%s): run again", b.URL(key), ErrConflict, a)
	case a.is("NoSuchKey"):
		return fmt.Errorf("%s: %w", b.URL(key), ErrAbsent)
	case a.is("ExpiredToken", "TokenRefreshRequired", "InvalidToken", "InvalidTokenId"):
		return fmt.Errorf("the credentials for %s have expired, or their session token is wrong (%s): renew them", store, a)
	case a.is("InvalidAccessKeyId", "SignatureDoesNotMatch"):
		return fmt.Errorf("%s does not accept the credentials (%s): check the key, its secret and the endpoint", store, a)
	case a.is("RequestTimeTooSkewed"):
		return fmt.Errorf("this machine's clock is too far from that of %s: set it right", store)
	case a.is("AuthorizationHeaderMalformed", "IllegalLocationConstraintException", "InvalidRegion") || a.status == http.StatusMovedPermanently:
		return fmt.Errorf("bucket %q is not in region %q (%s): set the provider's s3.region to %s",
			b.name, b.store.Region, a, cmp.Or(a.region, "the bucket's"))
	case a.status == http.StatusForbidden:
		return fmt.Errorf("%s denied access to %s (%s): allow s3:%s there for these credentials", store, b.URL(key), a, action)
	case strings.HasPrefix(a.code, "SlowDown") || a.is("Throttling", "RequestLimitExceeded") || a.status == http.StatusTooManyRequests:
		return fmt.Errorf("%s is throttling requests (%s): wait and run again, or raise AWS_MAX_ATTEMPTS", store, a)
	case a.status == http.StatusNotImplemented:
		return fmt.Errorf("%s lacks a feature that exports need, such as conditional writes or CRC32C checksums (%s): upgrade it, or choose another destination", store, a)
	case a.status == 0 || a.status >= http.StatusInternalServerError && a.status != http.StatusInsufficientStorage:
		if failed, ok := errors.AsType[*url.Error](err); ok {
			err = failed.Err
		} else if a.status != 0 {
			err = errors.New(a.String())
		}
		return fmt.Errorf("%s is down or cannot be reached (%w): check it and its address, and run again", store, err)
	case a.status < http.StatusMultipleChoices:
		return fmt.Errorf("%s gave an answer that is not a success of S3's (%w): check the endpoint, and run again", store, err)
	default:
		return fmt.Errorf("%s refused s3:%s on %s (%s): check the endpoint and the bucket's settings", store, action, b.URL(key), a)
	}
}
