package provider

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"time"

	"github.com/hashicorp/terraform-plugin-framework-validators/int64validator"
	"github.com/hashicorp/terraform-plugin-framework-validators/listvalidator"
	"github.com/hashicorp/terraform-plugin-framework-validators/mapvalidator"
	"github.com/hashicorp/terraform-plugin-framework-validators/stringvalidator"
	"github.com/hashicorp/terraform-plugin-framework/provider/schema"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform.local/sneeze/internal/awsconfig"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/spark"
	"terraform.local/sneeze/internal/store"
)

// gluePoll is short beside the minute that a run takes to start, and well within Glue's limits on requests.
const gluePoll = 3 * time.Second

type sparkConfig struct {
	GlueJob       types.String      `tfsdk:"glue_job"`
	SubmitCommand []string          `tfsdk:"submit_command"`
	AboveBytes    *int64            `tfsdk:"above_bytes"`
	Conf          map[string]string `tfsdk:"conf"`
	WorkerPath    types.String      `tfsdk:"worker_path"`
}

func sparkBlock() schema.Block {
	filled := []validator.String{stringvalidator.LengthAtLeast(1)}
	return schema.SingleNestedBlock{
		MarkdownDescription: "Runs large rewrites and Hudi changes [on Spark](guides/spark.md). Set either `glue_job` or " +
			"`submit_command`.",
		Attributes: map[string]schema.Attribute{
			"glue_job": schema.StringAttribute{Optional: true, Validators: filled, MarkdownDescription: "The name of an AWS " +
				"Glue job to start runs of. sneeze brings its own script."},
			"submit_command": schema.ListAttribute{
				Optional: true, ElementType: types.StringType,
				Validators: []validator.List{listvalidator.SizeAtLeast(1), listvalidator.NoNullValues()},
				MarkdownDescription: "`spark-submit` and its first arguments, such as `[\"spark-submit\", \"--master\", \"yarn\"]`. " +
					"It runs in a folder of its own, with no shell, and must not return before the job has ended.",
			},
			"above_bytes": schema.Int64Attribute{
				Optional: true, Validators: []validator.Int64{int64validator.AtLeast(0)},
				MarkdownDescription: fmt.Sprintf("A change that rewrites more than this many bytes of files runs on Spark, "+
					"where `max_rewrite_bytes` does not limit it. The default is %d GiB.", evolution.DefaultPolicy().MaxRewriteBytes>>30),
			},
			"conf": schema.MapAttribute{
				Optional: true, ElementType: types.StringType, Validators: []validator.Map{mapvalidator.NoNullValues()},
				MarkdownDescription: "Spark settings for every job. They become the job's arguments, so keep secrets out.",
			},
			"worker_path": schema.StringAttribute{Optional: true, Validators: filled, MarkdownDescription: "This release's " +
				"provider binary for the executors' platform (on Glue, `linux_amd64`). The default is the one that is running."},
		},
	}
}

// cluster is nil if there is no block.
func (c *sparkConfig) cluster(ctx context.Context, release string, settings awsconfig.Settings, usesAWS bool, aws lazyAWS, objects store.Store) (*spark.Cluster, error) {
	if c == nil {
		return nil, nil
	}
	if c.GlueJob.IsNull() == (c.SubmitCommand == nil) {
		return nil, errors.New("the spark block needs one way to reach Spark: set either glue_job or submit_command")
	}
	cluster := &spark.Cluster{Release: release, AboveBytes: evolution.DefaultPolicy().MaxRewriteBytes,
		S3: spark.S3{Region: settings.Region, Endpoint: settings.Endpoints.S3, PathStyle: settings.S3PathStyle}}
	if c.AboveBytes != nil {
		cluster.AboveBytes = *c.AboveBytes
	}
	var clients awsconfig.Clients
	var err error
	if usesAWS || !c.GlueJob.IsNull() {
		if clients, err = aws(ctx); err != nil {
			return nil, err
		}
		// A profile or the environment may have set these, and the executors have neither.
		options := clients.S3.Options()
		if cluster.S3.Region = options.Region; options.BaseEndpoint != nil {
			cluster.S3.Endpoint = *options.BaseEndpoint
		}
	}
	if u, err := url.Parse(cluster.S3.Endpoint); err != nil || u.User != nil || u.RawQuery != "" {
		return nil, errors.New("the S3 endpoint is passed to Spark jobs, where others can read it: write it as https://host " +
			"or http://host:port, with no user, password or query")
	}
	if cluster.Worker, err = c.worker(); err != nil {
		return nil, fmt.Errorf("finding the program for Spark's executors: %w: set spark.worker_path", err)
	}
	cluster.Launcher, err = c.launcher(clients, objects)
	return cluster, err
}

func (c *sparkConfig) worker() (string, error) {
	if c.WorkerPath.IsNull() {
		return os.Executable()
	}
	return filepath.Abs(c.WorkerPath.ValueString())
}

func (c *sparkConfig) launcher(clients awsconfig.Clients, objects store.Store) (spark.Launcher, error) {
	if !c.GlueJob.IsNull() {
		return spark.Glue{Client: clients.Glue, Store: objects, Name: c.GlueJob.ValueString(), Conf: c.Conf, Poll: gluePoll}, nil
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return nil, fmt.Errorf("spark.submit_command keeps its logs in the user's cache folder: %w", err)
	}
	return spark.Submit{Command: c.SubmitCommand, Conf: c.Conf, Dir: filepath.Join(cache, "sneeze", "spark")}, nil
}
