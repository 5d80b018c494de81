// Command terraform-provider-sneeze is the plugin that Terraform and OpenTofu start, and the worker on Spark's executors.
package main

import (
	"context"
	"flag"
	"log"
	"os"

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
	if err := provider.Serve(context.Background(), version, providerserver.ServeOpts{Debug: *debug}); err != nil {
		log.Fatal(err)
	}
}
