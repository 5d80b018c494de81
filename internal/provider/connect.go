package provider

import (
	"context"
	"fmt"
	"strings"
	"sync"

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
	tables, disk, err := openCatalog(ctx, c.LocalCatalog.ValueString(), aws)
	if err != nil {
		return nil, err
	}
	objects := store.NewRouter(disk, func(ctx context.Context) (store.Store, error) {
		clients, err := aws(ctx)
		if err != nil {
			return nil, err
		}
		return store.NewS3(clients.S3, settings.Parallelism).WithDefaults(defaults), nil
	})
	env := table.NewEnv(tables, objects, settings.Parallelism)
	if env.Spark, err = c.Spark.cluster(ctx, release, settings, disk == nil, aws, objects); err != nil {
		return nil, err
	}
	if env.Spark != nil {
		env.Spark.S3.Defaults = defaults
	}
	env.Log = func(ctx context.Context, message string, fields map[string]any) { tflog.Info(ctx, message, fields) }
	session := &resources.Session{Engine: engine.New(env, formats(env))}
	if disk != nil {
		return session, nil
	}
	clients, err := aws(ctx)
	if err != nil {
		return nil, err
	}
	session.RemoteCatalog, session.Region = true, clients.Glue.Options().Region
	return session, nil
}

// openCatalog also gives the store for local paths, which is nil with Glue: its readers could not reach them.
func openCatalog(ctx context.Context, localCatalog string, aws lazyAWS) (catalog.Catalog, store.Store, error) {
	if localCatalog == "" {
		clients, err := aws(ctx)
		if err != nil {
			return nil, nil, err
		}
		return glue.New(clients.Glue), nil, nil
	}
	folder, err := store.Clean(strings.TrimSpace(localCatalog))
	if err != nil {
		return nil, nil, fmt.Errorf("local_catalog: %w", err)
	}
	if store.IsS3(folder) {
		return nil, nil, fmt.Errorf("local_catalog is %s: give a folder on this machine, or take it out to use Glue", folder)
	}
	return catalog.NewLocal(folder), store.NewDisk(), nil
}
