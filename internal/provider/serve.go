package provider

import (
	"cmp"
	"context"
	"os"

	"github.com/hashicorp/terraform-plugin-framework/provider"
	"github.com/hashicorp/terraform-plugin-framework/providerserver"

	"terraform.local/sneeze/internal/heap"
)

// Serve answers Terraform until it says to stop. The options need no address.
func Serve(ctx context.Context, version string, options providerserver.ServeOpts) error {
	// Left alone, the plugin SDK traces every attribute for Terraform to parse and discard, which slows a large plan.
	if cmp.Or(os.Getenv("TF_LOG"), os.Getenv("TF_LOG_PROVIDER"), os.Getenv("TF_LOG_SDK")) == "" {
		_ = os.Setenv("TF_LOG_SDK", "error")
	}
	heap.Tune()
	options.Address = Address
	return providerserver.Serve(ctx, func() provider.Provider { return New(version) }, options)
}
