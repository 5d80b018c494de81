package awsconfig

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/smithy-go/middleware"
	"golang.org/x/net/http/httpproxy"
)

// DefaultReadTimeout leaves room for S3 to copy 5 GB between regions before it answers.
const DefaultReadTimeout = 10 * time.Minute

// minConnections covers the catalog's requests, which the parallelism does not count.
const minConnections = 32

// Network says how AWS is reached. What is unset comes from the environment or the profile.
type Network struct {
	// ReadTimeout is how long a connection may deliver nothing before its request is tried again.
	ReadTimeout time.Duration
	// HTTPProxy serves HTTPS too, unless HTTPSProxy or the environment names another, as in the AWS provider.
	HTTPProxy, HTTPSProxy, NoProxy string
	CABundle                       string // A path.
	FIPS, DualStack                bool
}

func (n Network) options(parallelism int) ([]loadOption, error) {
	if err := n.checkProxies(); err != nil {
		return nil, err
	}
	options := []loadOption{config.WithHTTPClient(n.client(parallelism))}
	if n.FIPS {
		options = append(options, config.WithUseFIPSEndpoint(aws.FIPSEndpointStateEnabled))
	}
	if n.DualStack {
		options = append(options, config.WithUseDualStackEndpoint(aws.DualStackEndpointStateEnabled))
	}
	if n.CABundle != "" {
		bundle, err := os.ReadFile(expandHome(n.CABundle))
		if err != nil {
			return nil, fmt.Errorf("custom_ca_bundle must be the path of a PEM file: %w", errors.Unwrap(err))
		}
		options = append(options, config.WithCustomCABundle(bytes.NewReader(bundle)))
	}
	return options, nil
}

// Transport is for a server that is reached without the SDK, through the same proxies and certificate authorities.
func (n Network) Transport(parallelism int) (*http.Transport, error) {
	transport := n.client(parallelism).GetTransport()
	path := cmp.Or(n.CABundle, os.Getenv("AWS_CA_BUNDLE"))
	if err := n.checkProxies(); err != nil || path == "" {
		return transport, err
	}
	bundle, err := os.ReadFile(expandHome(path))
	authorities := x509.NewCertPool()
	if err != nil || !authorities.AppendCertsFromPEM(bundle) {
		return nil, errors.New("custom_ca_bundle must be the path of a PEM file with certificates")
	}
	transport.TLSClientConfig = &tls.Config{MinVersion: tls.VersionTLS12, RootCAs: authorities}
	return transport, nil
}

func (n Network) checkProxies() error {
	return errors.Join(checkProxy("http_proxy", n.HTTPProxy), checkProxy("https_proxy", n.HTTPSProxy))
}

// checkProxy leaves the URL out of its error, since one can hold a password. Package httpproxy would pass over a
// malformed one, and connect without it.
func checkProxy(setting, proxy string) error {
	if proxy == "" {
		return nil
	}
	if !strings.Contains(proxy, "://") {
		proxy = "http://" + proxy
	}
	if u, err := url.Parse(proxy); err != nil || u.Host == "" {
		return fmt.Errorf("%s is not a URL: write it as http://host:port, and percent-encode any user and password", setting)
	}
	return nil
}

// client keeps a connection for each request in flight, and as many again: an upload can be reading its source.
func (n Network) client(parallelism int) *awshttp.BuildableClient {
	proxies := httpproxy.FromEnvironment()
	proxies.HTTPProxy = cmp.Or(n.HTTPProxy, proxies.HTTPProxy)
	proxies.HTTPSProxy = cmp.Or(n.HTTPSProxy, proxies.HTTPSProxy, n.HTTPProxy)
	proxies.NoProxy = cmp.Or(n.NoProxy, proxies.NoProxy)
	proxyFor := proxies.ProxyFunc()
	timeout := cmp.Or(n.ReadTimeout, DefaultReadTimeout)
	return awshttp.NewBuildableClient().WithReadTimeout(timeout).WithTransportOptions(func(t *http.Transport) {
		t.MaxIdleConnsPerHost = max(2*parallelism, minConnections)
		t.MaxIdleConns = 4 * t.MaxIdleConnsPerHost
		t.IdleConnTimeout = min(t.IdleConnTimeout, timeout/2) // The time that a connection has been idle counts as silence.
		t.Proxy = func(r *http.Request) (*url.URL, error) { return proxyFor(r.URL) }
	})
}

func explainTimeouts(stack *middleware.Stack) error {
	explain := func(
		ctx context.Context, in middleware.InitializeInput, next middleware.InitializeHandler,
	) (middleware.InitializeOutput, middleware.Metadata, error) {
		out, metadata, err := next.HandleInitialize(ctx, in)
		if timeout, ok := errors.AsType[*awshttp.ResponseTimeoutError](err); ok {
			err = fmt.Errorf("the server sent nothing for %s (check the network and any proxy, or raise read_timeout): %w",
				timeout.TimeoutDur, err)
		}
		return out, metadata, err
	}
	return stack.Initialize.Add(middleware.InitializeMiddlewareFunc("ExplainTimeouts", explain), middleware.Before)
}
