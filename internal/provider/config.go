package provider

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform.local/sneeze/internal/awsconfig"
	"terraform.local/sneeze/internal/store"
)

// Unless parallelism is set, requests in flight start at the one and may rise to the other.
const defaultParallelism, defaultMaxRequests = 32, 256

type config struct {
	credentialsConfig
	networkConfig
	writeConfig
	LocalCatalog types.String       `tfsdk:"local_catalog"`
	Region       types.String       `tfsdk:"region"`
	MaxRetries   *int               `tfsdk:"max_retries"`
	RetryMode    types.String       `tfsdk:"retry_mode"`
	S3PathStyle  types.Bool         `tfsdk:"s3_use_path_style"`
	Parallelism  types.Int64        `tfsdk:"parallelism"`
	Endpoints    *endpointsConfig   `tfsdk:"endpoints"`
	AssumeRoles  []assumeRoleConfig `tfsdk:"assume_role"`
	WebIdentity  *webIdentityConfig `tfsdk:"assume_role_with_web_identity"`
	Spark        *sparkConfig       `tfsdk:"spark"`
	REST         *restConfig        `tfsdk:"iceberg_rest"`
}

type credentialsConfig struct {
	Profile           types.String `tfsdk:"profile"`
	AccessKey         types.String `tfsdk:"access_key"`
	SecretKey         types.String `tfsdk:"secret_key"`
	Token             types.String `tfsdk:"token"`
	ConfigFiles       []string     `tfsdk:"shared_config_files"`
	CredentialsFiles  []string     `tfsdk:"shared_credentials_files"`
	AllowedAccounts   []string     `tfsdk:"allowed_account_ids"`
	ForbiddenAccounts []string     `tfsdk:"forbidden_account_ids"`
}

type networkConfig struct {
	ReadTimeout types.String `tfsdk:"read_timeout"`
	HTTPProxy   types.String `tfsdk:"http_proxy"`
	HTTPSProxy  types.String `tfsdk:"https_proxy"`
	NoProxy     types.String `tfsdk:"no_proxy"`
	CABundle    types.String `tfsdk:"custom_ca_bundle"`
	FIPS        types.Bool   `tfsdk:"use_fips_endpoint"`
	DualStack   types.Bool   `tfsdk:"use_dualstack_endpoint"`
}

type writeConfig struct {
	SSE      types.String `tfsdk:"s3_sse"`
	KMSKeyID types.String `tfsdk:"s3_kms_key_id"`
	ACL      types.String `tfsdk:"s3_acl"`
}

type endpointsConfig struct {
	Glue types.String `tfsdk:"glue"`
	S3   types.String `tfsdk:"s3"`
	STS  types.String `tfsdk:"sts"`
}

type roleConfig struct {
	RoleARN     types.String `tfsdk:"role_arn"`
	SessionName types.String `tfsdk:"session_name"`
	Duration    types.String `tfsdk:"duration"`
	Policy      types.String `tfsdk:"policy"`
	PolicyARNs  []string     `tfsdk:"policy_arns"`
}

type assumeRoleConfig struct {
	roleConfig
	ExternalID        types.String      `tfsdk:"external_id"`
	SourceIdentity    types.String      `tfsdk:"source_identity"`
	Tags              map[string]string `tfsdk:"tags"`
	TransitiveTagKeys []string          `tfsdk:"transitive_tag_keys"`
}

type webIdentityConfig struct {
	roleConfig
	Token     types.String `tfsdk:"web_identity_token"`
	TokenFile types.String `tfsdk:"web_identity_token_file"`
}

func (c config) settings() awsconfig.Settings {
	s := awsconfig.Settings{
		Region: c.Region.ValueString(), Profile: c.Profile.ValueString(), MaxRetries: c.MaxRetries,
		S3PathStyle: c.S3PathStyle.ValueBool(), Parallelism: cmp.Or(int(c.Parallelism.ValueInt64()), defaultParallelism),
		RetryMode: c.RetryMode.ValueString(), Network: c.network(),
		ConfigFiles: c.ConfigFiles, CredentialsFiles: c.CredentialsFiles,
		AllowedAccounts: c.AllowedAccounts, ForbiddenAccounts: c.ForbiddenAccounts,
	}
	s.Keys.AccessKey, s.Keys.SecretKey, s.Keys.Token = trimmed(c.AccessKey), trimmed(c.SecretKey), trimmed(c.Token)
	if e := c.Endpoints; e != nil {
		s.Endpoints.Glue, s.Endpoints.S3, s.Endpoints.STS = e.Glue.ValueString(), e.S3.ValueString(), e.STS.ValueString()
	}
	for _, r := range c.AssumeRoles {
		s.AssumeRoles = append(s.AssumeRoles, awsconfig.AssumeRole{
			RoleARN: r.RoleARN.ValueString(), SessionName: r.SessionName.ValueString(), Duration: duration(r.Duration),
			Policy: r.Policy.ValueString(), PolicyARNs: r.PolicyARNs,
			ExternalID: r.ExternalID.ValueString(), SourceIdentity: r.SourceIdentity.ValueString(), Tags: r.Tags,
			TransitiveTagKeys: r.TransitiveTagKeys,
		})
	}
	if r := c.WebIdentity; r != nil {
		s.WebIdentity = &awsconfig.WebIdentity{
			RoleARN: r.RoleARN.ValueString(), SessionName: r.SessionName.ValueString(), Duration: duration(r.Duration),
			Policy: r.Policy.ValueString(), PolicyARNs: r.PolicyARNs,
			Token: r.Token.ValueString(), TokenFile: r.TokenFile.ValueString(),
		}
	}
	return s
}

func (c networkConfig) network() awsconfig.Network {
	return awsconfig.Network{
		ReadTimeout: duration(c.ReadTimeout),
		HTTPProxy:   trimmed(c.HTTPProxy), HTTPSProxy: trimmed(c.HTTPSProxy), NoProxy: c.NoProxy.ValueString(),
		CABundle: c.CABundle.ValueString(), FIPS: c.FIPS.ValueBool(), DualStack: c.DualStack.ValueBool(),
	}
}

func (c writeConfig) defaults() (store.Defaults, error) {
	d := store.Defaults{ACL: c.ACL.ValueString()}
	if key := trimmed(c.KMSKeyID); key != "" {
		d.Encryption = store.KMS(key)
	}
	d.Algorithm = cmp.Or(c.SSE.ValueString(), d.Algorithm)
	if d.KMSKeyID != "" && !d.UsesKMS() {
		return d, fmt.Errorf("s3_kms_key_id is set, and s3_sse is %s, which takes no key: remove one of them", d.Algorithm)
	}
	return d, nil
}

// trimmed drops the line break that file() leaves.
func trimmed(text types.String) string { return strings.TrimSpace(text.ValueString()) }

func duration(text types.String) time.Duration {
	d, _ := time.ParseDuration(text.ValueString()) // Validated by the schema; zero if unset.
	return d
}
