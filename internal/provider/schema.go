package provider

import (
	"context"
	"fmt"
	"maps"
	"regexp"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework-validators/int64validator"
	"github.com/hashicorp/terraform-plugin-framework-validators/listvalidator"
	"github.com/hashicorp/terraform-plugin-framework-validators/mapvalidator"
	"github.com/hashicorp/terraform-plugin-framework-validators/setvalidator"
	"github.com/hashicorp/terraform-plugin-framework-validators/stringvalidator"
	"github.com/hashicorp/terraform-plugin-framework/provider"
	"github.com/hashicorp/terraform-plugin-framework/provider/schema"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform.local/sneeze/internal/awsconfig"
	"terraform.local/sneeze/internal/resources"
)

func (*sneeze) Schema(_ context.Context, _ provider.SchemaRequest, resp *provider.SchemaResponse) {
	resp.Schema = schema.Schema{
		MarkdownDescription: "Evolves lakehouse tables: a change of schema updates the Glue catalog and rewrites the Parquet " +
			"files under it. Credentials come from AWS's usual chain of environment, shared files and instance role.",
		Attributes: map[string]schema.Attribute{
			"local_catalog": schema.StringAttribute{
				Optional: true, Validators: []validator.String{stringvalidator.LengthAtLeast(1)},
				MarkdownDescription: "A folder to keep the catalog in, in place of Glue. Locations can then be local paths, " +
					"and while they all are, AWS is never touched.",
			},
			"region": text("The region of Glue. The default is `AWS_REGION`, or else the profile's. Buckets may be in any."),
			"retry_mode": oneOf("With `adaptive`, throttling also slows down the requests that follow. The default is "+
				"`AWS_RETRY_MODE`, the profile's, or `standard`.", "standard", "adaptive"),
			"max_retries": schema.Int64Attribute{
				Optional: true, Validators: []validator.Int64{int64validator.Between(0, 1000)},
				MarkdownDescription: fmt.Sprintf("How often a request is tried again after throttling or a transient failure. "+
					"The default follows `AWS_MAX_ATTEMPTS` or the profile, or else is %d.", awsconfig.DefaultMaxRetries),
			},
			"s3_use_path_style": schema.BoolAttribute{Optional: true, MarkdownDescription: "Put the bucket in the URL's path " +
				"instead of its host name, as most servers other than S3 itself need."},
			"parallelism": schema.Int64Attribute{
				Optional: true, Validators: []validator.Int64{int64validator.Between(1, 1024)},
				MarkdownDescription: fmt.Sprintf("The most requests to S3 that are in flight at once, over all tables, and the "+
					"most files of one table that are worked on at once. By default that is %d for large files, and small requests "+
					"rise from there to %d. Either way, fewer are sent while S3 throttles.", defaultParallelism, defaultMaxRequests),
			},
		},
		Blocks: map[string]schema.Block{
			"endpoints": endpointsBlock(), "assume_role": assumeRoleBlock(), "assume_role_with_web_identity": webIdentityBlock(),
			"spark": sparkBlock(), "iceberg_rest": restBlock(),
		},
	}
	maps.Copy(resp.Schema.Attributes, credentialsAttributes())
	maps.Copy(resp.Schema.Attributes, networkAttributes())
	maps.Copy(resp.Schema.Attributes, writeAttributes())
}

func credentialsAttributes() map[string]schema.Attribute {
	return map[string]schema.Attribute{
		"profile":    text("The profile in AWS's shared files. The default is `AWS_PROFILE`."),
		"access_key": secret("An access key to use in place of the usual chain. It needs `secret_key`."),
		"secret_key": secret("The secret of `access_key`."),
		"token":      secret("The session token of temporary keys, which cannot be renewed during an apply."),

		"shared_config_files":      paths("The default is `AWS_CONFIG_FILE`, or else `~/.aws/config`."),
		"shared_credentials_files": paths("The default is `AWS_SHARED_CREDENTIALS_FILE`, or else `~/.aws/credentials`."),
		"allowed_account_ids":      accounts("The provider stops unless its credentials belong to one of these accounts."),
		"forbidden_account_ids":    accounts("The provider stops if its credentials belong to one of these accounts."),
	}
}

func networkAttributes() map[string]schema.Attribute {
	return map[string]schema.Attribute{
		"read_timeout": schema.StringAttribute{
			Optional: true, Validators: []validator.String{resources.Duration()},
			MarkdownDescription: fmt.Sprintf("How long a server may send nothing before the request is tried again. It must "+
				"cover the upload of one part, or the copy of one file. The default, also for `0s`, is `%.0fm`.",
				awsconfig.DefaultReadTimeout.Minutes()),
		},
		"http_proxy":       secret("The URL of a proxy, also for HTTPS if none is set for that. The default is `HTTP_PROXY`."),
		"https_proxy":      secret("The URL of a proxy for HTTPS. The default is `HTTPS_PROXY`."),
		"no_proxy":         text("Hosts to reach without a proxy, separated by commas. The default is `NO_PROXY`."),
		"custom_ca_bundle": text("A PEM file with the certificate authorities to trust. The default is `AWS_CA_BUNDLE`."),
		"use_fips_endpoint": schema.BoolAttribute{Optional: true, MarkdownDescription: "Use FIPS endpoints for the " +
			"services that `endpoints` leaves out. `AWS_USE_FIPS_ENDPOINT` turns this on too."},
		"use_dualstack_endpoint": schema.BoolAttribute{Optional: true, MarkdownDescription: "Use dual-stack endpoints for " +
			"the services that `endpoints` leaves out. `AWS_USE_DUALSTACK_ENDPOINT` turns this on too."},
	}
}

func writeAttributes() map[string]schema.Attribute {
	return map[string]schema.Attribute{
		"s3_sse": oneOf("The server-side encryption to ask for, in place of the bucket's default. A file that has a KMS "+
			"key keeps it when it is rewritten.", "AES256", "aws:kms", "aws:kms:dsse"),
		"s3_kms_key_id": text("The KMS key for `s3_sse`, which then defaults to `aws:kms`."),
		"s3_acl": oneOf("The canned ACL of every object that sneeze writes, for another account's bucket that has ACLs "+
			"turned on.", "bucket-owner-full-control"),
	}
}

func endpointsBlock() schema.Block {
	return schema.SingleNestedBlock{
		MarkdownDescription: "URLs to use in place of AWS's own. `AWS_ENDPOINT_URL` and `AWS_ENDPOINT_URL_<SERVICE>` work too.",
		Attributes: map[string]schema.Attribute{
			"glue": text("The URL of Glue."), "s3": text("The URL of S3."), "sts": text("The URL of STS."),
		},
	}
}

func assumeRoleBlock() schema.Block {
	attributes := roleAttributes("The role's ARN. The block must have it.")
	attributes["external_id"] = text("The external id that the role's trust policy asks for.")
	attributes["source_identity"] = text("The source identity to record for the session.")
	attributes["tags"] = schema.MapAttribute{
		Optional: true, ElementType: types.StringType, Validators: []validator.Map{mapvalidator.NoNullValues()},
		MarkdownDescription: "Session tags.",
	}
	attributes["transitive_tag_keys"] = schema.SetAttribute{
		Optional: true, ElementType: types.StringType, Validators: []validator.Set{setvalidator.NoNullValues()},
		MarkdownDescription: "The session tags that pass on to the roles which follow.",
	}
	return schema.ListNestedBlock{
		MarkdownDescription: "A role to assume. With several blocks, each role assumes the next. Their credentials are " +
			"renewed for as long as those that the chain starts from are valid.",
		NestedObject: schema.NestedBlockObject{Attributes: attributes},
	}
}

func webIdentityBlock() schema.Block {
	attributes := roleAttributes("The role's ARN. The default is `AWS_ROLE_ARN`.")
	attributes["web_identity_token"] = secret("The OIDC token itself.")
	attributes["web_identity_token_file"] = text("A file that holds the token, and is read again at each renewal. The " +
		"default is `AWS_WEB_IDENTITY_TOKEN_FILE`.")
	return schema.SingleNestedBlock{
		MarkdownDescription: "A role to assume with an OIDC token. If `assume_role` is set too, this role assumes the first of those.",
		Attributes:          attributes,
	}
}

func roleAttributes(arnDescription string) map[string]schema.Attribute {
	return map[string]schema.Attribute{
		"role_arn":     text(arnDescription),
		"session_name": text("The session's name."),
		"duration": schema.StringAttribute{
			Optional: true, Validators: []validator.String{resources.Duration()},
			MarkdownDescription: "How long one session lasts, such as `1h`.",
		},
		"policy": text("An IAM policy, in JSON, that further limits the session."),
		"policy_arns": schema.SetAttribute{
			Optional: true, ElementType: types.StringType, Validators: []validator.Set{setvalidator.NoNullValues()},
			MarkdownDescription: "Managed policies that further limit the session.",
		},
	}
}

func text(description string) schema.StringAttribute {
	return schema.StringAttribute{Optional: true, MarkdownDescription: description}
}

func secret(description string) schema.StringAttribute {
	return schema.StringAttribute{Optional: true, Sensitive: true, MarkdownDescription: description}
}

func oneOf(description string, values ...string) schema.StringAttribute {
	return schema.StringAttribute{
		Optional: true, Validators: []validator.String{stringvalidator.OneOf(values...)},
		MarkdownDescription: description + " Allowed: `" + strings.Join(values, "`, `") + "`.",
	}
}

func paths(description string) schema.ListAttribute {
	return schema.ListAttribute{
		Optional: true, ElementType: types.StringType, Validators: []validator.List{listvalidator.NoNullValues()},
		MarkdownDescription: "Paths of AWS's shared files. " + description,
	}
}

var accountID = regexp.MustCompile(`^\d{12}$`)

// accounts refuses a malformed id, which among the forbidden ones would never match.
func accounts(description string) schema.SetAttribute {
	digits := stringvalidator.RegexMatches(accountID, "must be 12 digits, in quotes so that leading zeros are kept")
	return schema.SetAttribute{
		Optional: true, ElementType: types.StringType, MarkdownDescription: description,
		Validators: []validator.Set{setvalidator.NoNullValues(), setvalidator.ValueStringsAre(digits)},
	}
}
