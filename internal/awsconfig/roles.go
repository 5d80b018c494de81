package awsconfig

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	"github.com/aws/aws-sdk-go-v2/service/sts/types"
)

const defaultSessionName = "terraform-provider-sneeze"

func (r *AssumeRole) credentials(cfg aws.Config) aws.CredentialsProvider {
	provider := stscreds.NewAssumeRoleProvider(sts.NewFromConfig(cfg), r.RoleARN, func(o *stscreds.AssumeRoleOptions) {
		o.RoleSessionName = cmp.Or(r.SessionName, defaultSessionName)
		o.ExternalID, o.Policy, o.SourceIdentity = optional(r.ExternalID), optional(r.Policy), optional(r.SourceIdentity)
		o.Duration, o.PolicyARNs, o.TransitiveTagKeys = r.Duration, policies(r.PolicyARNs), r.TransitiveTagKeys
		for _, key := range slices.Sorted(maps.Keys(r.Tags)) {
			o.Tags = append(o.Tags, types.Tag{Key: &key, Value: new(r.Tags[key])})
		}
	})
	return aws.NewCredentialsCache(provider, renewEarly)
}

func (w *WebIdentity) credentials(cfg aws.Config) (aws.CredentialsProvider, error) {
	role := cmp.Or(w.RoleARN, os.Getenv("AWS_ROLE_ARN"))
	token := identityToken{text: w.Token, file: cmp.Or(w.TokenFile, os.Getenv("AWS_WEB_IDENTITY_TOKEN_FILE"))}
	switch {
	case role == "":
		return nil, errors.New("assume_role_with_web_identity has no role: set role_arn or AWS_ROLE_ARN")
	case w.Token != "" && w.TokenFile != "":
		return nil, errors.New("assume_role_with_web_identity has both a token and a token file: keep one")
	case token == identityToken{}:
		return nil, errors.New("assume_role_with_web_identity has no token: set web_identity_token, " +
			"web_identity_token_file or AWS_WEB_IDENTITY_TOKEN_FILE")
	}
	provider := stscreds.NewWebIdentityRoleProvider(sts.NewFromConfig(cfg), role, token, func(o *stscreds.WebIdentityRoleOptions) {
		o.RoleSessionName = cmp.Or(w.SessionName, os.Getenv("AWS_ROLE_SESSION_NAME"), defaultSessionName)
		o.Duration, o.Policy, o.PolicyARNs = w.Duration, optional(w.Policy), policies(w.PolicyARNs)
	})
	return aws.NewCredentialsCache(provider, renewEarly), nil
}

// redirect gives an endpoint to the STS client of a role that a profile or the environment names. The SDK makes that
// client before it has read service options or AWS_ENDPOINT_URL.
func redirect[Client any](client Client, endpoint string) Client {
	made, ok := any(client).(*sts.Client)
	if !ok {
		return client
	}
	return any(sts.New(made.Options(), func(o *sts.Options) {
		o.BaseEndpoint = cmp.Or(optional(endpoint), o.BaseEndpoint, optional(os.Getenv("AWS_ENDPOINT_URL")))
	})).(Client)
}

type identityToken struct{ text, file string }

// GetIdentityToken drops the line break that file() and most ways of saving a token leave.
func (t identityToken) GetIdentityToken() ([]byte, error) {
	if t.text != "" {
		return bytes.TrimSpace([]byte(t.text)), nil
	}
	token, err := os.ReadFile(t.file)
	if err != nil {
		// The path stays out of the message, in case it is a token given in the wrong place.
		return nil, fmt.Errorf("reading the web identity token file: %w", errors.Unwrap(err))
	}
	return bytes.TrimSpace(token), nil
}

func policies(arns []string) []types.PolicyDescriptorType {
	var descriptors []types.PolicyDescriptorType
	for _, arn := range arns {
		descriptors = append(descriptors, types.PolicyDescriptorType{Arn: &arn})
	}
	return descriptors
}

func optional(text string) *string {
	if text == "" {
		return nil
	}
	return &text
}
