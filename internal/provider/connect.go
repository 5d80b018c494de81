package provider

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"sync"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/hashicorp/terraform-plugin-log/tflog"

	"terraform.local/sneeze/internal/awsconfig"
	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/engine"
	"terraform.local/sneeze/internal/glue"
	"terraform.local/sneeze/internal/resources"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
)

// lazyAWS loads the AWS configuration when it is first called, so that a local table never needs one.
type lazyAWS = func(context.Context) (awsconfig.Clients, error)

func connect(ctx context.Context, c config, settings awsconfig.Settings, release string) (*resources.Session, error) {
	defaults, err := c.defaults()
	if err != nil {
		return nil, err
	}
	load := sync.OnceValues(func() (awsconfig.Clients, error) { return awsconfig.Load(context.WithoutCancel(ctx), settings) })
	aws := func(context.Context) (awsconfig.Clients, error) { return load() }
	maxRequests := cmp.Or(int(c.Parallelism.ValueInt64()), defaultMaxRequests)
	// Each user gives it a client.
	s3Store := store.NewGrowingS3(s3.New(s3.Options{}), settings.Parallelism, maxRequests).WithDefaults(defaults)
	opened, err := openCatalog(ctx, c, settings, aws, s3Store)
	if err != nil {
		return nil, err
	}
	objects := store.NewFolderRouter(opened.disk, func(ctx context.Context) (store.Store, error) {
		clients, err := aws(ctx)
		if err != nil {
			return nil, err
		}
		return s3Store.WithClient(clients.S3), nil
	}, opened.storeFor)
	env := table.NewEnv(opened.Catalog, objects, settings.Parallelism)
	env.MaxRequests = maxRequests
	if env.Spark, err = c.Spark.cluster(ctx, release, settings, opened.disk == nil, aws, objects); err != nil {
		return nil, err
	}
	if env.Spark != nil {
		env.Spark.S3.Defaults = defaults
	}
	env.Log = func(ctx context.Context, message string, fields map[string]any) { tflog.Info(ctx, message, fields) }
	session := &resources.Session{Engine: engine.New(env, formats(env)), Region: opened.region}
	session.RemoteCatalog = opened.disk == nil
	return session, nil
}

// openedCatalog is a catalog, with what it decides about storage.
type openedCatalog struct {
	catalog.Catalog
	// disk is nil if the catalog is on another machine: its readers could not reach a local path, and it must not be
	// able to have local files read.
	disk     store.Store
	storeFor func(url string) *store.Remote
	region   string // Glue's.
}

func openCatalog(ctx context.Context, c config, settings awsconfig.Settings, aws lazyAWS, s3Store *store.S3) (openedCatalog, error) {
	opened := openedCatalog{storeFor: func(string) *store.Remote { return nil }}
	if c.REST != nil {
		rest, err := openREST(c, settings, aws, s3Store)
		if err != nil {
			return opened, err
		}
		if rest.OnThisMachine() {
			opened.disk = store.NewDisk()
		}
		opened.Catalog, opened.storeFor = rest, rest.StoreFor
		return opened, nil
	}
	if c.LocalCatalog.ValueString() == "" {
		clients, err := aws(ctx)
		if err != nil {
			return opened, err
		}
		opened.Catalog, opened.region = glue.New(clients.Glue), clients.Glue.Options().Region
		return opened, nil
	}
	folder, err := store.Clean(strings.TrimSpace(c.LocalCatalog.ValueString()))
	if err != nil {
		return opened, fmt.Errorf("local_catalog: %w", err)
	}
	if store.IsS3(folder) {
		return opened, fmt.Errorf("local_catalog is %s: give a folder on this machine, or take it out to use Glue", folder)
	}
	opened.Catalog, opened.disk = catalog.NewLocal(folder), store.NewDisk()
	return opened, nil
}
