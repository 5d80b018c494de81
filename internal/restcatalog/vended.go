package restcatalog

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"

	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/store"
)

// assumedLife is that of credentials that come with no expiry. It is less than STS's shortest.
const assumedLife = 10 * time.Minute

// Vended is how the catalog says that one folder is reached. What is empty is as the provider has it.
type Vended struct {
	Endpoint, Region string
	PathStyle        *bool
	// Credentials asks the catalog for new ones at each call but the first.
	Credentials aws.CredentialsProvider
}

// grant is Vended at one moment.
type grant struct {
	endpoint, region, pathStyle string
	keys                        aws.Credentials
	remoteSigning               bool
}

// needsSigner reports whether the catalog offers to sign each request to S3, and gives no keys.
func (g grant) needsSigner() bool { return g.remoteSigning && !g.keys.HasKeys() }

// vendedFolders are those for which credentials have been vended. Each has a store of its own, so that credentials go
// only to the host and the folder that they came for, and the provider's own never to a host that the catalog named.
type vendedFolders struct {
	mu    sync.RWMutex
	byURL map[string]*vendedFolder
}

type vendedFolder struct {
	url    string
	remote *store.Remote
	// endpoint is that of the remote's client.
	endpoint    string
	needsSigner bool

	mu     sync.Mutex
	table  identifier
	unused *aws.Credentials
}

// StoreFor gives the store of the innermost such folder that holds a URL, or nil.
func (c *Catalog) StoreFor(url string) *store.Remote {
	c.vended.mu.RLock()
	defer c.vended.mu.RUnlock()
	for ; store.IsS3(url); url = store.Dir(url) {
		if folder := c.vended.byURL[url]; folder != nil {
			return folder.remote
		}
		if url == store.Root(url) {
			break
		}
	}
	return nil
}

func (v *vendedFolders) forget(table identifier) {
	v.mu.Lock()
	defer v.mu.Unlock()
	maps.DeleteFunc(v.byURL, func(_ string, folder *vendedFolder) bool { return slices.Equal(folder.owner(), table) })
}

func (f *vendedFolder) owner() identifier {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.table
}

func (c *Catalog) noteVended(table identifier, t *loaded) {
	if c.settings.OpenVended == nil {
		return
	}
	c.vended.mu.Lock()
	defer c.vended.mu.Unlock()
	if c.vended.byURL == nil {
		c.vended.byURL = map[string]*vendedFolder{}
	}
	for url, g := range t.grants(c.transport.properties) {
		folder := c.vended.byURL[url]
		if folder == nil || folder.endpoint != g.endpoint || folder.needsSigner != g.needsSigner() {
			folder = c.newFolder(url, g)
			c.vended.byURL[url] = folder
		}
		folder.mu.Lock()
		folder.table, folder.unused = table, &g.keys
		folder.mu.Unlock()
	}
}

func (c *Catalog) newFolder(url string, g grant) *vendedFolder {
	folder := &vendedFolder{url: url, endpoint: g.endpoint, needsSigner: g.needsSigner()}
	if folder.needsSigner {
		folder.remote = store.NewRemote(func(context.Context) (store.Store, error) { return nil, refuseRemoteSigning(url) })
		return folder
	}
	vended := Vended{Endpoint: g.endpoint, Region: g.region, Credentials: aws.CredentialsProviderFunc(
		func(ctx context.Context) (aws.Credentials, error) { return c.credentialsFor(ctx, folder) })}
	if pathStyle, err := strconv.ParseBool(g.pathStyle); err == nil {
		vended.PathStyle = &pathStyle
	}
	folder.remote = store.NewRemote(func(ctx context.Context) (store.Store, error) { return c.settings.OpenVended(ctx, vended) })
	return folder
}

func refuseRemoteSigning(url string) error {
	return evolution.Refuse(evolution.UnsupportedTable, "", "The catalog gives access to %s only by remote signing "+
		"(s3.remote-signing-enabled), which sneeze does not support. Have the catalog vend credentials, or set "+
		"vended_credentials = false in iceberg_rest to use the provider's own.", url).Err()
}

// credentialsFor loads the table again, which every catalog that vends supports, unless its last load brought
// credentials that have not been tried.
func (c *Catalog) credentialsFor(ctx context.Context, folder *vendedFolder) (aws.Credentials, error) {
	folder.mu.Lock()
	table, unused := folder.table, folder.unused
	folder.unused = nil
	folder.mu.Unlock()
	if unused != nil && !unused.Expired() {
		return *unused, nil
	}
	t, err := c.load(ctx, table, &exchange{wantsCredentials: true})
	if err != nil { // It is not wrapped, since a table that the catalog lacks must not pass for a missing file's.
		return aws.Credentials{}, fmt.Errorf("asking the catalog for credentials for %s: %s", folder.url, err.Error())
	}
	g, vended := t.grants(c.transport.properties)[folder.url]
	if !vended || g.needsSigner() || g.endpoint != folder.endpoint {
		return aws.Credentials{}, fmt.Errorf("the catalog no longer vends credentials for %s at the same host: apply again", folder.url)
	}
	return g.keys, nil
}

// grants gives the credentials in a reply by folder. One whose prefix is wider than the table is used for the table's
// own folders alone, since it is seldom good for more.
func (t *loaded) grants(catalogProperties map[string]string) map[string]grant {
	var own []string
	for _, path := range []string{t.head.Location, t.head.Properties["write.data.path"], t.head.Properties["write.metadata.path"]} {
		if url, err := store.Clean(path); err == nil && store.IsS3(url) {
			own = append(own, url)
		}
	}
	folders := slices.Clone(own)
	for _, credential := range t.Credentials {
		url, err := store.Clean(credential.Prefix)
		if err == nil && store.IsS3(url) && !slices.ContainsFunc(own, func(folder string) bool { return strings.HasPrefix(folder, url) }) {
			folders = append(folders, url)
		}
	}
	grants := map[string]grant{}
	for _, folder := range folders {
		if g := grantOf(catalogProperties, t.Config, t.credentialFor(folder)); g.keys.HasKeys() || g.remoteSigning {
			grants[folder] = g
		}
	}
	return grants
}

// credentialFor gives the one with the longest prefix, or nil.
func (t *loaded) credentialFor(folder string) (config map[string]string) {
	longest := -1
	for _, credential := range t.Credentials {
		prefix := strings.NewReplacer("s3a://", "s3://", "s3n://", "s3://").Replace(credential.Prefix)
		if strings.HasPrefix(folder+"/", prefix) && len(prefix) > longest {
			config, longest = credential.Config, len(prefix)
		}
	}
	return config
}

// grantOf lets later properties win. The keys are all taken from one set of them.
func grantOf(layers ...map[string]string) (g grant) {
	for _, p := range layers {
		g.endpoint, g.pathStyle = cmp.Or(p["s3.endpoint"], g.endpoint), cmp.Or(p["s3.path-style-access"], g.pathStyle)
		g.region = cmp.Or(p["s3.region"], p["client.region"], g.region)
		if enabled, err := strconv.ParseBool(p["s3.remote-signing-enabled"]); err == nil {
			g.remoteSigning = enabled
		}
		if p["s3.access-key-id"] == "" {
			continue
		}
		g.keys = aws.Credentials{AccessKeyID: p["s3.access-key-id"], SecretAccessKey: p["s3.secret-access-key"],
			SessionToken: p["s3.session-token"], CanExpire: true, Expires: time.Now().Add(assumedLife)}
		if ms, err := strconv.ParseInt(p["s3.session-token-expires-at-ms"], 10, 64); err == nil {
			g.keys.Expires = time.UnixMilli(ms)
		}
	}
	return g
}
