package restfake

import (
	"context"
	"net/http"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/restcatalog"
	"terraform.local/sneeze/internal/testkit/faults"
	"terraform.local/sneeze/internal/testkit/tools"
)

// Client is sneeze's own, for this server or another.
type Client struct {
	*restcatalog.Catalog
	t        testing.TB
	settings restcatalog.Settings
}

// Connect signs with the made-up keys, if the settings name a service.
func Connect(t testing.TB, settings restcatalog.Settings) Client {
	settings.AWS = func(context.Context) (aws.Config, error) {
		return aws.Config{Region: tools.Region, Credentials: credentials.NewStaticCredentialsProvider(tools.AccessKey, tools.SecretKey, "")}, nil
	}
	c, err := restcatalog.New(settings)
	if err != nil {
		t.Fatal(err)
	}
	return Client{Catalog: c, t: t, settings: settings}
}

// Client returns one that the server admits.
func (s *Server) Client(t testing.TB) Client {
	settings := restcatalog.Settings{URI: s.URL, Token: s.Token}
	if s.ClientSecret != "" {
		settings.OAuth2 = &restcatalog.OAuth2{ClientID: "test", ClientSecret: s.ClientSecret}
	}
	if s.S3Tables {
		settings.SigV4Service = "s3tables"
	}
	return Connect(t, settings)
}

// Hooked is for faults.Catalog. The hook is called around each request.
func (c Client) Hooked(hook faults.Hook) catalog.Catalog {
	settings := c.settings
	settings.Transport = hooked(hook)
	return Connect(c.t, settings)
}

type hooked faults.Hook

func (h hooked) RoundTrip(r *http.Request) (*http.Response, error) {
	call := faults.Call{Name: r.Method, Object: r.URL.Path, Writes: r.Method != http.MethodGet}
	if err := h(call); err != nil {
		return nil, err
	}
	reply, err := http.DefaultTransport.RoundTrip(r)
	if err != nil {
		return nil, err
	}
	call.After = true
	if err := h(call); err != nil {
		_ = reply.Body.Close() // The reply is lost.
		return nil, err
	}
	return reply, nil
}
