// Package awsconfig turns the provider's settings into AWS clients that last through a long apply.
package awsconfig

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awsmiddleware "github.com/aws/aws-sdk-go-v2/aws/middleware"
	"github.com/aws/aws-sdk-go-v2/aws/ratelimit"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	"github.com/aws/aws-sdk-go-v2/service/glue"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	"github.com/aws/smithy-go/logging"
	"github.com/aws/smithy-go/middleware"
)

// DefaultMaxRetries applies when neither the settings nor AWS_MAX_ATTEMPTS nor the profile give a number.
const DefaultMaxRetries = 10

// ErrNoRegion is returned by Load when nothing names a region.
var ErrNoRegion = errors.New("no AWS region is set: set region in the provider block, AWS_REGION in the " +
	"environment or region in the AWS profile, or set local_catalog to work without AWS")

// Settings override AWS's usual chain of environment, shared files and instance role. All are optional.
type Settings struct {
	Region, Profile string
	// Keys take the place of the usual chain.
	Keys                          struct{ AccessKey, SecretKey, Token string }
	ConfigFiles, CredentialsFiles []string
	// With either list, Load asks STS whose credentials these are.
	AllowedAccounts, ForbiddenAccounts []string

	MaxRetries *int
	RetryMode  string
	Network    Network
	// Each role is assumed with the credentials of the one before it. The web identity's comes first.
	AssumeRoles []AssumeRole
	WebIdentity *WebIdentity
	Endpoints   struct{ Glue, S3, STS string }
	S3PathStyle bool
	Parallelism int
	UserAgent   string // Words such as "name/version".
}

// AssumeRole is a role to assume with the credentials found otherwise.
type AssumeRole struct {
	RoleARN, SessionName, ExternalID, Policy, SourceIdentity string

	Duration   time.Duration
	PolicyARNs []string
	Tags       map[string]string
	// TransitiveTagKeys name the tags that pass on to the roles which follow.
	TransitiveTagKeys []string
}

// WebIdentity is a role to assume with an OIDC token. A TokenFile is read again at each renewal. RoleARN,
// SessionName and TokenFile default to AWS_ROLE_ARN, AWS_ROLE_SESSION_NAME and AWS_WEB_IDENTITY_TOKEN_FILE.
type WebIdentity struct {
	RoleARN, SessionName, Token, TokenFile, Policy string

	Duration   time.Duration
	PolicyARNs []string
}

// Clients share one set of credentials.
type Clients struct {
	Glue *glue.Client
	S3   *s3.Client
}

// Load makes the clients. Unless it has to check the account it sends no request, and credentials are fetched when
// first needed.
func Load(ctx context.Context, s Settings) (Clients, error) {
	if err := s.check(); err != nil {
		return Clients{}, err
	}
	network, err := s.Network.options(s.Parallelism)
	if err != nil {
		return Clients{}, err
	}
	cfg, err := config.LoadDefaultConfig(ctx, append(s.options(), network...)...)
	if err != nil {
		return Clients{}, fmt.Errorf("loading the AWS configuration: %w", err)
	}
	if cfg.Region == "" {
		return Clients{}, ErrNoRegion
	}
	setRetries(&cfg, s.MaxRetries)
	if s.WebIdentity != nil {
		if cfg.Credentials, err = s.WebIdentity.credentials(cfg); err != nil {
			return Clients{}, err
		}
	}
	for _, role := range s.AssumeRoles {
		cfg.Credentials = role.credentials(renewing(cfg))
	}
	cfg = renewing(cfg)
	if err := s.checkAccount(ctx, cfg); err != nil {
		return Clients{}, err
	}
	return Clients{Glue: glue.NewFromConfig(cfg), S3: s3.NewFromConfig(cfg)}, nil
}

// S3With makes a client for credentials that came from elsewhere. It uses none of the settings' own, and renews them
// as it does those.
func S3With(ctx context.Context, s Settings, keys aws.CredentialsProvider) (*s3.Client, error) {
	network, err := s.Network.options(s.Parallelism)
	if err = errors.Join(err, checkEndpoint("s3", s.Endpoints.S3)); err != nil {
		return nil, err
	}
	// S3 names a bucket's region if a request goes to another.
	own := []loadOption{config.WithCredentialsProvider(keys), config.WithDefaultRegion("us-east-1")}
	cfg, err := config.LoadDefaultConfig(ctx, slices.Concat(s.options(), network, own)...)
	if err != nil {
		return nil, fmt.Errorf("loading the AWS configuration: %w", err)
	}
	setRetries(&cfg, s.MaxRetries)
	return s3.NewFromConfig(renewing(cfg)), nil
}

type loadOption = func(*config.LoadOptions) error

func (s Settings) options() []loadOption {
	options := []loadOption{
		config.WithRegion(s.Region),
		config.WithSharedConfigProfile(s.Profile),
		config.WithSharedConfigFiles(expandAll(s.ConfigFiles)),
		config.WithSharedCredentialsFiles(expandAll(s.CredentialsFiles)),
		config.WithRetryMode(aws.RetryMode(s.RetryMode)),
		config.WithLogger(logging.Nop{}),
		config.WithAPIOptions(append(userAgent(s.UserAgent), explainTimeouts)),
		config.WithCredentialsCacheOptions(renewEarly),
		config.WithServiceOptions(s.configureService),
		config.WithAssumeRoleCredentialOptions(func(o *stscreds.AssumeRoleOptions) { o.Client = redirect(o.Client, s.Endpoints.STS) }),
		config.WithWebIdentityRoleCredentialOptions(func(o *stscreds.WebIdentityRoleOptions) { o.Client = redirect(o.Client, s.Endpoints.STS) }),
	}
	if keys := s.Keys; keys.AccessKey != "" {
		provider := credentials.NewStaticCredentialsProvider(keys.AccessKey, keys.SecretKey, keys.Token)
		options = append(options, config.WithCredentialsProvider(provider))
	}
	return options
}

// expandHome reads a leading ~ as the AWS provider does.
func expandHome(path string) string {
	rest, found := strings.CutPrefix(filepath.ToSlash(path), "~/")
	home, err := os.UserHomeDir()
	if !found || err != nil {
		return path
	}
	return filepath.Join(home, rest)
}

// expandAll gives nil for no paths, which leaves the SDK to its own.
func expandAll(paths []string) (expanded []string) {
	for _, path := range paths {
		expanded = append(expanded, expandHome(path))
	}
	return expanded
}

func (s Settings) check() error {
	problems := []error{
		checkEndpoint("glue", s.Endpoints.Glue), checkEndpoint("s3", s.Endpoints.S3), checkEndpoint("sts", s.Endpoints.STS),
	}
	if s.MaxRetries != nil && *s.MaxRetries < 0 {
		problems = append(problems, errors.New("max_retries is negative: use 0 for no retries"))
	}
	if keys := s.Keys; (keys.AccessKey == "") != (keys.SecretKey == "") || keys.Token != "" && keys.AccessKey == "" {
		problems = append(problems, errors.New("access_key and secret_key go together, and token needs both: set both or neither"))
	}
	if len(s.AllowedAccounts) > 0 && len(s.ForbiddenAccounts) > 0 {
		problems = append(problems, errors.New("allowed_account_ids and forbidden_account_ids are both set: keep one"))
	}
	if slices.ContainsFunc(s.AssumeRoles, func(role AssumeRole) bool { return role.RoleARN == "" }) {
		problems = append(problems, errors.New("assume_role has no role_arn: set it, or remove the block"))
	}
	return errors.Join(problems...)
}

// checkEndpoint leaves the URL out of its error, since one can hold a password.
func checkEndpoint(service, endpoint string) error {
	u, err := url.Parse(endpoint)
	if endpoint == "" || err == nil && (u.Scheme == "http" || u.Scheme == "https") && u.Host != "" {
		return nil
	}
	return fmt.Errorf("the %s endpoint is not a URL: write it as https://host or http://host:port", service)
}

// configureService lets a service's own endpoint win over FIPS and dual-stack, which the SDK refuses to combine with it.
func (s Settings) configureService(_ string, options any) {
	override := func(base **string, fips *aws.FIPSEndpointState, dualStack *aws.DualStackEndpointState, endpoint string) {
		if endpoint != "" {
			*base, *fips, *dualStack = &endpoint, aws.FIPSEndpointStateDisabled, aws.DualStackEndpointStateDisabled
		}
	}
	switch o := options.(type) {
	case *glue.Options:
		override(&o.BaseEndpoint, &o.EndpointOptions.UseFIPSEndpoint, &o.EndpointOptions.UseDualStackEndpoint, s.Endpoints.Glue)
	case *sts.Options:
		override(&o.BaseEndpoint, &o.EndpointOptions.UseFIPSEndpoint, &o.EndpointOptions.UseDualStackEndpoint, s.Endpoints.STS)
	case *s3.Options:
		override(&o.BaseEndpoint, &o.EndpointOptions.UseFIPSEndpoint, &o.EndpointOptions.UseDualStackEndpoint, s.Endpoints.S3)
		o.UsePathStyle = s.S3PathStyle
	}
}

func setRetries(cfg *aws.Config, maxRetries *int) {
	attempts := cmp.Or(cfg.RetryMaxAttempts, DefaultMaxRetries+1)
	if maxRetries != nil {
		attempts = *maxRetries + 1
	}
	cfg.RetryMaxAttempts = 0 // The retryer has the number, and each client would wrap it to set one again.
	// The SDK's quota is shared by all requests, so a spell of throttling would fail them without a retry.
	standard := func(o *retry.StandardOptions) { o.MaxAttempts, o.RateLimiter = attempts, ratelimit.None }
	cfg.Retryer = func() aws.Retryer { return retry.NewStandard(standard) }
	if cfg.RetryMode == aws.RetryModeAdaptive {
		cfg.Retryer = func() aws.Retryer {
			return retry.NewAdaptiveMode(func(o *retry.AdaptiveModeOptions) { o.StandardOptions = append(o.StandardOptions, standard) })
		}
	}
}

func userAgent(words string) []func(*middleware.Stack) error {
	var options []func(*middleware.Stack) error
	for word := range strings.FieldsSeq(words) {
		if name, version, found := strings.Cut(word, "/"); found {
			options = append(options, awsmiddleware.AddUserAgentKeyValue(name, version))
		} else {
			options = append(options, awsmiddleware.AddUserAgentKey(word))
		}
	}
	return options
}
