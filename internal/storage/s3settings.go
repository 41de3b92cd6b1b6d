package storage

import (
	"context"
	"net/http"
	"os"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/smithy-go/logging"

	"github.com/xgbrun/xgbrun/internal/fault"
)

// payerVariable, set to "requester", accepts the charges of requester-pays buckets.
const payerVariable = "AWS_REQUEST_PAYER"

// s3Settings are the machine's AWS settings, as they were at one time. They do not change.
type s3Settings struct {
	aws.Config
	requesterPays bool
	// identity tells the credentials of that time from others. It is empty if there were none.
	identity string
}

// anonymous reports whether requests go unsigned, which only a public bucket accepts.
func (s *s3Settings) anonymous() bool { return s.identity == "" }

// loadS3Settings takes the settings that AWS's own tools use.
func loadS3Settings(ctx context.Context) (*s3Settings, error) {
	payer := os.Getenv(payerVariable)
	if payer != "" && payer != "requester" {
		return nil, fault.Input("%s is %q; set it to requester, or not at all", payerVariable, payer)
	}
	// The timeout is for the services that hand out credentials, which no StallGuard watches.
	transport := awshttp.NewBuildableClient().WithTransportOptions(func(t *http.Transport) { t.ResponseHeaderTimeout = time.Minute })
	loaded, err := config.LoadDefaultConfig(ctx,
		config.WithHTTPClient(transport), config.WithDefaultRegion("us-east-1"), config.WithLogger(logging.Nop{}))
	if err != nil {
		return nil, fault.Input("cannot read the AWS settings: %v", err)
	}

	settings := &s3Settings{Config: loaded, requesterPays: payer != ""}
	credentials, err := loaded.Credentials.Retrieve(ctx)
	switch {
	case err == nil:
		settings.identity = credentials.AccessKeyID + " " + credentials.SessionToken
	case ctx.Err() != nil:
		return nil, fault.Cancelled(ctx)
	case isLastResort(loaded.Credentials):
		settings.Credentials = aws.AnonymousCredentials{}
	case s3Retryables.IsErrorRetryable(err).Bool():
		return nil, fault.Failed("cannot get AWS credentials for now: %v", err)
	default:
		return nil, fault.Input("cannot get the AWS credentials that the settings name: %v", err)
	}
	return settings, nil
}

// isLastResort reports whether a provider is the instance role, which the SDK tries when the settings name no credentials.
func isLastResort(provider aws.CredentialsProvider) bool {
	source, ok := provider.(aws.CredentialProviderSource)
	return ok && slices.Equal(source.ProviderSources(), []aws.CredentialSource{aws.CredentialSourceIMDS})
}
