package provider

import (
	"cmp"
	"context"
	"errors"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/hashicorp/terraform-plugin-framework/provider/schema"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform.local/sneeze/internal/awsconfig"
	"terraform.local/sneeze/internal/restcatalog"
	"terraform.local/sneeze/internal/store"
)

type restConfig struct {
	URI          types.String  `tfsdk:"uri"`
	Warehouse    types.String  `tfsdk:"warehouse"`
	Prefix       types.String  `tfsdk:"prefix"`
	Token        types.String  `tfsdk:"token"`
	SigV4Service types.String  `tfsdk:"sigv4_service"`
	Vended       *bool         `tfsdk:"vended_credentials"`
	OAuth2       *oauth2Config `tfsdk:"oauth2"`
}

type oauth2Config struct {
	ClientID     types.String `tfsdk:"client_id"`
	ClientSecret types.String `tfsdk:"client_secret"`
	TokenURL     types.String `tfsdk:"token_url"`
	Scope        types.String `tfsdk:"scope"`
	Audience     types.String `tfsdk:"audience"`
}

func restBlock() schema.Block {
	return schema.SingleNestedBlock{
		MarkdownDescription: "An [Iceberg REST catalog or S3 Tables](guides/rest-catalogs.md), in place of Glue. Set at most " +
			"one of `token`, `oauth2` and `sigv4_service`.",
		Attributes: map[string]schema.Attribute{
			"uri":       text("The catalog's URL, up to `/v1`. The block must have it."),
			"warehouse": text("The warehouse to ask the catalog for. For S3 Tables, the table bucket's ARN."),
			"prefix":    text("What follows `/v1` in each path, for a catalog that does not say."),
			"token":     secret("A bearer token."),
			"sigv4_service": oneOf("Signs requests for this service, with the provider's AWS credentials and region.",
				"s3tables", "glue", "execute-api"),
			"vended_credentials": schema.BoolAttribute{Optional: true, MarkdownDescription: "Whether to ask the catalog for " +
				"credentials to each table's files. Where it gives none, the provider's own are used. The default is `true`."},
		},
		Blocks: map[string]schema.Block{"oauth2": schema.SingleNestedBlock{
			MarkdownDescription: "Gets tokens by OAuth2's client credentials flow, and renews them.",
			Attributes: map[string]schema.Attribute{
				"client_id":     text("The client's id. The block must have it."),
				"client_secret": secret("The client's secret. The block must have it."),
				"token_url":     text("Where tokens come from. The default is `v1/oauth/tokens` under `uri`."),
				"scope":         text("Scopes, separated by spaces. The default is `catalog`."),
				"audience":      text("The audience, for a server that asks for one."),
			},
		}},
	}
}

// openREST sends no request. The stores for vended credentials share the limits and the defaults of objects.
func openREST(c config, settings awsconfig.Settings, load lazyAWS, objects *store.S3) (*restcatalog.Catalog, error) {
	switch {
	case !c.LocalCatalog.IsNull():
		return nil, errors.New("local_catalog and iceberg_rest are both set: keep one")
	case settings.Endpoints.Glue != "" && (c.Spark == nil || c.Spark.GlueJob.IsNull()):
		return nil, errors.New("endpoints.glue is set, and iceberg_rest takes the place of Glue: take it out")
	}
	transport, err := settings.Network.Transport(settings.Parallelism)
	if err != nil {
		return nil, err
	}
	r := c.REST
	s := restcatalog.Settings{
		URI: trimmed(r.URI), Warehouse: trimmed(r.Warehouse), Prefix: trimmed(r.Prefix),
		Token: trimmed(r.Token), SigV4Service: r.SigV4Service.ValueString(),
		Transport: transport, Timeout: cmp.Or(settings.Network.ReadTimeout, awsconfig.DefaultReadTimeout),
		Retries: *cmp.Or(settings.MaxRetries, new(awsconfig.DefaultMaxRetries)),
	}
	s.AWS = func(ctx context.Context) (aws.Config, error) {
		clients, err := load(ctx)
		if err != nil {
			return aws.Config{}, err
		}
		options := clients.S3.Options()
		return aws.Config{Region: options.Region, Credentials: options.Credentials}, nil
	}
	if o := r.OAuth2; o != nil {
		s.OAuth2 = &restcatalog.OAuth2{ClientID: trimmed(o.ClientID), ClientSecret: trimmed(o.ClientSecret),
			TokenURL: trimmed(o.TokenURL), Scope: trimmed(o.Scope), Audience: trimmed(o.Audience)}
	}
	if r.Vended == nil || *r.Vended {
		s.OpenVended = func(ctx context.Context, v restcatalog.Vended) (store.Store, error) {
			own := settings
			own.Region, own.Endpoints.S3 = cmp.Or(v.Region, own.Region), cmp.Or(v.Endpoint, own.Endpoints.S3)
			own.S3PathStyle = *cmp.Or(v.PathStyle, &own.S3PathStyle)
			client, err := awsconfig.S3With(context.WithoutCancel(ctx), own, v.Credentials)
			if err != nil {
				return nil, err
			}
			return objects.WithVendedClient(client), nil
		}
	}
	return restcatalog.New(s)
}
