// Command terraform-provider-sneeze is the plugin that Terraform and OpenTofu start, and the worker on Spark's executors.
package main

import (
	"cmp"
	"context"
	"flag"
	"log"
	"os"

	framework "github.com/hashicorp/terraform-plugin-framework/provider"
	"github.com/hashicorp/terraform-plugin-framework/providerserver"

	"terraform.local/sneeze/internal/provider"
	"terraform.local/sneeze/internal/rewrite"
)

// version is set by the linker in a release.
var version = "dev"

func main() {
	if len(os.Args) > 1 && os.Args[1] == "worker" {
		if err := rewrite.NewWorker(version).Run(context.Background(), os.Args[2:]); err != nil {
			log.Fatal(err)
		}
		return
	}
	debug := flag.Bool("debug", false, "keep running, so that a debugger and Terraform can attach")
	flag.Parse()
	// Left alone, the plugin SDK traces every attribute for Terraform to parse and discard, which slows a large plan.
	if cmp.Or(os.Getenv("TF_LOG"), os.Getenv("TF_LOG_PROVIDER"), os.Getenv("TF_LOG_SDK")) == "" {
		_ = os.Setenv("TF_LOG_SDK", "error")
	}
	start := func() framework.Provider { return provider.New(version) }
	if err := providerserver.Serve(context.Background(), start, providerserver.ServeOpts{Address: provider.Address, Debug: *debug}); err != nil {
		log.Fatal(err)
	}
}
