// Package restcatalog is the catalog behind Iceberg's REST protocol, which S3 Tables speak too. It uses iceberg-go's
// client, over a transport of its own that holds the credentials and keeps each reply as it came.
package restcatalog

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/apache/iceberg-go/catalog/rest"
	"github.com/aws/aws-sdk-go-v2/aws"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/store"
)

// Settings say where a catalog is, and how to sign in. At most one of Token, OAuth2 and SigV4Service is set.
type Settings struct {
	URI, Warehouse, Prefix string

	Token        string
	OAuth2       *OAuth2
	SigV4Service string
	// AWS gives the region and the credentials that SigV4 signs with.
	AWS func(context.Context) (aws.Config, error)

	// OpenVended makes the store for credentials that the catalog vends. If it is nil, none are asked for.
	OpenVended func(context.Context, Vended) (store.Store, error)

	Transport http.RoundTripper
	// Timeout bounds one request, and Retries is how often one that is safe to repeat is sent again.
	Timeout time.Duration
	Retries int
}

// OAuth2 is the client credentials flow. An empty TokenURL is the catalog's own endpoint.
type OAuth2 struct{ ClientID, ClientSecret, TokenURL, Scope, Audience string }

// Catalog implements catalog.REST. It is safe for concurrent use.
type Catalog struct {
	settings  Settings
	transport *transport

	mu     sync.Mutex
	client *rest.Catalog

	spellings sync.Map // From a catalog.ID to the identifier under which its table has been loaded.
	vended    vendedFolders
}

var _ catalog.REST = (*Catalog)(nil)

// New checks the settings, and sends no request.
func New(s Settings) (*Catalog, error) {
	base, err := parseURL("uri", s.URI)
	if err != nil {
		return nil, err
	}
	base.Path = strings.TrimSuffix(strings.TrimRight(base.Path, "/"), "/v1") // The client adds the version.
	base.RawPath = ""
	s.URI = base.String()
	if s.Token != "" && (s.OAuth2 != nil || s.SigV4Service != "") || s.OAuth2 != nil && s.SigV4Service != "" {
		return nil, errors.New("iceberg_rest has more than one of token, oauth2 and sigv4_service: keep one")
	}
	t, err := newTransport(base, s)
	if err != nil {
		return nil, err
	}
	return &Catalog{settings: s, transport: t}, nil
}

// parseURL leaves the text out of its error, since it may hold a password.
func parseURL(setting, text string) (*url.URL, error) {
	u, err := url.Parse(strings.TrimSpace(text))
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || u.User != nil || u.RawQuery != "" {
		return nil, fmt.Errorf("%s in iceberg_rest must be a URL such as https://host/path, with no user, password or query", setting)
	}
	u.Fragment = ""
	return u, nil
}

// OnThisMachine reports whether the catalog is on loopback, where it can share a disk with the provider.
func (c *Catalog) OnThisMachine() bool {
	host := c.transport.base.Hostname()
	return strings.EqualFold(host, "localhost") || net.ParseIP(host).IsLoopback()
}

// S3Tables implements catalog.REST. Glue's endpoint serves them under a catalog of a fixed name.
func (c *Catalog) S3Tables() bool {
	warehouse := strings.ToLower(c.settings.Warehouse)
	return c.settings.SigV4Service == "s3tables" || strings.Contains(warehouse, ":s3tables:") ||
		strings.Contains(warehouse, "s3tablescatalog/")
}

// connect fetches the catalog's configuration, again only if that failed.
func (c *Catalog) connect(ctx context.Context) (*rest.Catalog, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.client != nil {
		return c.client, nil
	}
	s := c.settings
	options := []rest.Option{rest.WithCustomTransport(c.transport), rest.WithWarehouseLocation(s.Warehouse), rest.WithPrefix(s.Prefix)}
	if s.SigV4Service != "" {
		config, err := s.AWS(ctx)
		if err != nil {
			return nil, err
		}
		options = append(options, rest.WithAwsConfig(config), rest.WithSigV4RegionSvc(config.Region, s.SigV4Service))
	}
	x := &exchange{configures: true}
	client, err := rest.NewCatalog(x.in(ctx), "sneeze", s.URI, options...)
	if err != nil {
		return nil, fmt.Errorf("connecting to the catalog at %s (check uri, warehouse and the credentials in iceberg_rest): %w",
			s.URI, c.transport.explain(x, err))
	}
	c.client = client
	return client, nil
}

// meanings say what two statuses mean for one kind of request. Where one is nil, it is a rejection like any other.
type meanings struct{ notFound, conflict error }

// call makes one or more requests through the client. The exchange is left with the last reply.
func (c *Catalog) call(ctx context.Context, x *exchange, m meanings, send func(context.Context, *rest.Catalog) error) error {
	client, err := c.connect(ctx)
	if err != nil {
		return err
	}
	if err = send(x.in(ctx), client); err == nil {
		return nil
	}
	var kind error
	switch {
	case x.status == http.StatusNotFound:
		kind = meaningOf404(x.body, m)
	case x.status == http.StatusConflict && m.conflict != nil:
		kind = m.conflict
	case x.status == http.StatusForbidden:
		kind = catalog.ErrDenied
	case x.status/100 == 4 && x.status != http.StatusRequestTimeout, errors.Is(err, rest.ErrEndpointNotSupported):
		kind = catalog.ErrRejected
	default:
		return c.transport.explain(x, err)
	}
	return fmt.Errorf("%w: %w", kind, c.transport.explain(x, err))
}

// errNotTheCatalog is a 404 that is not in the protocol's form, as a gateway's is.
var errNotTheCatalog = fmt.Errorf("%w (the reply is not an Iceberg catalog's: check uri, and any gateway in between)",
	catalog.ErrRejected)

// absences are the types of error that say that a table or a namespace is missing. Others come with a 404 too, as for a
// missing warehouse or metadata file.
var absences = regexp.MustCompile(`(?i)no_?such_?(iceberg)?(table|namespace)`)

func meaningOf404(body []byte, m meanings) error {
	var reply struct{ Error *struct{ Type string } }
	switch err := json.Unmarshal(body, &reply); {
	case err != nil || reply.Error == nil:
		return errNotTheCatalog
	case m.notFound != nil && absences.MatchString(reply.Error.Type):
		return m.notFound
	}
	return catalog.ErrRejected
}

// describe puts the action and its table in front of an error, if there is one. A refusal says enough by itself.
func describe(err *error, action string, id catalog.ID) {
	if *err != nil && !errors.As(*err, new(evolution.Refusals)) {
		*err = fmt.Errorf("%s %s: %w", action, strings.TrimSuffix(id.String(), "."), *err)
	}
}
