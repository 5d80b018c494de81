package provider

import (
	"context"
	"fmt"

	"github.com/hashicorp/terraform-plugin-framework-validators/int64validator"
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
			"region":  text("The AWS region. The default is `AWS_REGION`, or else the profile's."),
			"profile": text("The profile in AWS's shared files. The default is `AWS_PROFILE`."),
			"max_retries": schema.Int64Attribute{
				Optional: true, Validators: []validator.Int64{int64validator.Between(0, 1000)},
				MarkdownDescription: fmt.Sprintf("How often a request is tried again after throttling or a transient failure. "+
					"The default follows `AWS_MAX_ATTEMPTS` or the profile, or else is %d.", awsconfig.DefaultMaxRetries),
			},
			"s3_use_path_style": schema.BoolAttribute{Optional: true, MarkdownDescription: "Put the bucket in the URL's path " +
				"instead of its host name, as most servers other than S3 itself need."},
			"parallelism": schema.Int64Attribute{
				Optional: true, Validators: []validator.Int64{int64validator.Between(1, 1024)},
				MarkdownDescription: fmt.Sprintf("How many requests to S3 are in flight at once, over all tables, and how "+
					"many files of one table are worked on at once. The default is %d.", defaultParallelism),
			},
		},
		Blocks: map[string]schema.Block{
			"endpoints": endpointsBlock(), "assume_role": assumeRoleBlock(), "assume_role_with_web_identity": webIdentityBlock(),
			"spark": sparkBlock(),
		},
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
	return schema.SingleNestedBlock{
		MarkdownDescription: "A role to assume. Its credentials are renewed for as long as an apply runs.", Attributes: attributes,
	}
}

func webIdentityBlock() schema.Block {
	attributes := roleAttributes("The role's ARN. The default is `AWS_ROLE_ARN`.")
	attributes["web_identity_token"] = schema.StringAttribute{Optional: true, Sensitive: true, MarkdownDescription: "The OIDC token itself."}
	attributes["web_identity_token_file"] = text("A file that holds the token, and is read again at each renewal. The " +
		"default is `AWS_WEB_IDENTITY_TOKEN_FILE`.")
	return schema.SingleNestedBlock{
		MarkdownDescription: "A role to assume with an OIDC token. If `assume_role` is set too, this role assumes that one.",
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
