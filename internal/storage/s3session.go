package storage

import (
	"context"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/ratelimit"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/xgbrun/xgbrun/internal/storage/cloud"
)

// s3Session is what a process has learned about reaching its buckets. It is safe for concurrent use.
type s3Session struct {
	limits cloud.Limits

	mu sync.Mutex
	// settings are read on first use, so that a job without S3 never reads them.
	settings *s3Settings
	// routes has an entry, by its name, for each bucket that has been used.
	routes map[string]s3Route
}

// s3Route is a client for one bucket, and what it was made of.
type s3Route struct {
	client   *s3.Client
	settings *s3Settings
	region   string
}

// callS3 runs a request about a path, and words its error for the user. The SDK repeats a request as it is. This runs it
// again where that takes a change: in the bucket's own region, or with newer credentials.
func callS3[T any](ctx context.Context, s *s3Session, path string, request func(*s3.Client) (T, error)) (result T, err error) {
	bucket, _ := splitS3Path(path)
	var moved, renewed bool
	for {
		route, err := s.route(ctx, *bucket)
		if err != nil {
			return result, err
		}
		result, err = request(route.client)
		switch {
		case err == nil:
			return result, nil
		case !renewed && mayNeedNewCredentials(err, route.settings) && s.renew(ctx, route.settings):
			renewed = true
		case !moved && s.followRegion(ctx, *bucket, route, err):
			moved = true
		default:
			return result, explainS3(path, err, route.settings)
		}
	}
}

// route returns the way to a bucket, with the latest settings.
func (s *s3Session) route(ctx context.Context, bucket string) (s3Route, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.settings == nil {
		settings, err := loadS3Settings(ctx)
		if err != nil {
			return s3Route{}, err
		}
		s.settings = settings
		s.routes = map[string]s3Route{}
	}
	route, known := s.routes[bucket]
	if !known {
		route.region = s.settings.Region
	}
	if route.settings != s.settings {
		route = s.newRoute(route.region)
		s.routes[bucket] = route
	}
	return route, nil
}

// newRoute makes a client of the latest settings. The caller holds the lock.
func (s *s3Session) newRoute(region string) s3Route {
	client := s3.NewFromConfig(s.settings.Config, func(o *s3.Options) {
		o.Region = region
		o.HTTPClient = cloud.StallGuard{Next: o.HTTPClient, Limit: s.limits.Stall}
		o.Retryer = retry.NewStandard(func(r *retry.StandardOptions) {
			r.MaxAttempts = cloud.Attempts // AWS_MAX_ATTEMPTS overrides it.
			r.MaxBackoff = s.limits.MaxBackoff
			r.RateLimiter = ratelimit.None
			r.Retryables = s3Retryables
		})
		if s.settings.requesterPays {
			o.APIOptions = append(o.APIOptions, smithyhttp.SetHeaderValue("X-Amz-Request-Payer", "requester"))
		}
		if o.BaseEndpoint != nil { // Other servers seldom have a host name for each bucket, or AWS's newer checksums.
			o.UsePathStyle = true
			checksumOnlyIfRequired(o)
		}
	})
	return s3Route{client: client, settings: s.settings, region: region}
}

func checksumOnlyIfRequired(o *s3.Options) {
	o.RequestChecksumCalculation = aws.RequestChecksumCalculationWhenRequired
}

// renew reads the settings again, and reports whether there are now other credentials than those that failed.
// The SDK renews those of a role by itself, but reads a credentials file only once.
func (s *s3Session) renew(ctx context.Context, failed *s3Settings) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.settings != failed { // Another request has renewed them.
		return true
	}
	settings, err := loadS3Settings(ctx)
	if err != nil || settings.identity == failed.identity {
		return false
	}
	s.settings = settings
	return true
}

// followRegion reports whether a request failed because the bucket is in another region. Later ones then go there.
func (s *s3Session) followRegion(ctx context.Context, bucket string, tried s3Route, failure error) bool {
	if !mayBeInAnotherRegion(failure) {
		return false
	}
	region := regionOf(failure)
	if region == "" {
		// Not every answer names the region. That to HeadBucket does, even if it is a refusal.
		head, err := tried.client.HeadBucket(ctx, &s3.HeadBucketInput{Bucket: &bucket})
		if err == nil {
			region = aws.ToString(head.BucketRegion)
		} else {
			region = regionOf(err)
		}
	}
	if region == "" || region == tried.region {
		return false
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.routes[bucket] = s.newRoute(region)
	return true
}

// regionOf returns the bucket's region, if the answer that an error stands for names it.
func regionOf(err error) string {
	if s3Status(err) == 0 {
		return ""
	}
	return s3Response(err).Header.Get("X-Amz-Bucket-Region")
}
