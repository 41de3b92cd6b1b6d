package storage

import (
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/storage/cloud"
)

// S3 answers with a status of 4xx to much that is no mistake of the user's. These lists sort its codes.
var (
	// passingCodes are faults of the moment, beyond the timeouts and the throttling that the SDK knows.
	passingCodes = []string{
		"BadDigest", "IncompleteBody", "XAmzContentSHA256Mismatch", // The request was damaged on the way.
		"ConditionalRequestConflict", "OperationAborted", // It met another.
		"KMS.ThrottlingException",
	}
	expiredCodes = []string{"ExpiredToken", "ExpiredTokenException", "TokenRefreshRequired"}
	// revokedCodes are for credentials that are wrong, or have been replaced.
	revokedCodes = []string{"InvalidAccessKeyId", "InvalidToken"}
	// lostUploadCodes say that the server no longer has the parts that it took.
	lostUploadCodes = []string{"NoSuchUpload", "InvalidPart"}
)

// s3Retryables picks the errors after which the same request may succeed.
var s3Retryables = append(retry.IsErrorRetryables(slices.Clone(retry.DefaultRetryables)),
	retry.IsErrorRetryableFunc(func(err error) aws.Ternary {
		brokeOff := errors.Is(err, io.ErrUnexpectedEOF)
		if brokeOff || slices.Contains(passingCodes, s3Code(err)) || s3Status(err) == http.StatusRequestTimeout {
			return aws.TrueTernary
		}
		return aws.UnknownTernary
	}))

// s3Response returns the answer that an error of the SDK stands for, or nil if none came.
func s3Response(err error) *smithyhttp.Response {
	if failure, ok := errors.AsType[*smithyhttp.ResponseError](err); ok {
		return failure.Response
	}
	return nil
}

// s3Status returns the status of that answer, or 0.
func s3Status(err error) int {
	if response := s3Response(err); response != nil && response.Response != nil {
		return response.StatusCode
	}
	return 0
}

// s3Code returns the code in that answer, such as "AccessDenied", or "".
func s3Code(err error) string {
	if api, ok := errors.AsType[smithy.APIError](err); ok {
		return api.ErrorCode()
	}
	return ""
}

// mayBeInAnotherRegion reports whether an error is one that a request to the wrong region gets.
func mayBeInAnotherRegion(err error) bool {
	statuses := []int{http.StatusMovedPermanently, http.StatusTemporaryRedirect, http.StatusBadRequest}
	return slices.Contains(statuses, s3Status(err)) && !s3Retryables.IsErrorRetryable(err).Bool()
}

// mayNeedNewCredentials reports whether reading the settings again may mend an error.
func mayNeedNewCredentials(err error, used *s3Settings) bool {
	if used.anonymous() { // The instance role may have been out of reach for a moment.
		return s3Code(err) == "AccessDenied"
	}
	return slices.Contains(expiredCodes, s3Code(err)) || slices.Contains(revokedCodes, s3Code(err))
}

// explainS3 turns an error of the SDK into one for the user. It is bad input only if running the job again cannot help.
func explainS3(path string, err error, used *s3Settings) error {
	status, code := s3Status(err), s3Code(err)
	switch {
	case strings.Contains(err.Error(), "get credentials: "): // The status and the code are not S3's, then.
		return fault.Failed("%s: cannot renew the AWS credentials: %v", path, err)
	case slices.Contains(expiredCodes, code):
		return fault.Failed("%s: the AWS credentials have expired (%s); renew them, and run the job again", path, code)
	case code == "RequestTimeTooSkewed":
		return cloud.ClockSkewed(path, code)
	case slices.Contains(lostUploadCodes, code):
		return cloud.UploadDropped(path, code)
	case status < 300 || code == "":
		return cloud.Unavailable(path, err.Error())
	case slices.Contains(revokedCodes, code):
		return fault.File(path, "", "the server refuses (%s); check the credentials", code)
	case status >= 500 || status == http.StatusTooManyRequests || s3Retryables.IsErrorRetryable(err).Bool():
		return cloud.Unavailable(path, code)
	case status == http.StatusNotFound:
		return cloud.Missing(path)
	case status == http.StatusPreconditionFailed:
		return cloud.Changed(path)
	case code == "InvalidObjectState":
		return cloud.Archived(path, code)
	case used.anonymous() && (status == http.StatusForbidden || status == http.StatusUnauthorized):
		return fault.File(path, "", "found no AWS credentials, and the server refuses a request without them (%s); "+
			"set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE", code)
	case code == "AccessDenied" && !used.requesterPays: // A requester-pays bucket refuses in the same words as any other.
		return fault.File(path, "", "the server refuses (%s); check the credentials and the permissions, "+
			"or, if the bucket is requester-pays, accept its charges with %s=requester", code, payerVariable)
	}
	return fault.File(path, "", "the server refuses (%s); check the credentials, the permissions and AWS_REGION", code)
}
