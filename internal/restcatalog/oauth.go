package restcatalog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"
)

// tokenSource keeps an OAuth2 token until it expires or the catalog refuses it. iceberg-go's own would keep a refused
// one, and would send the secret wherever the catalog's configuration or a redirect says.
type tokenSource struct {
	config clientcredentials.Config
	client *http.Client

	mu    sync.Mutex
	token *oauth2.Token
}

func newTokenSource(base *url.URL, o OAuth2, next http.RoundTripper, timeout time.Duration) (*tokenSource, error) {
	if o.ClientID == "" || o.ClientSecret == "" {
		return nil, errors.New("the oauth2 block of iceberg_rest needs client_id and client_secret: set both")
	}
	endpoint, err := parseURL("oauth2.token_url", cmp.Or(o.TokenURL, base.JoinPath("v1/oauth/tokens").String()))
	if err != nil {
		return nil, err
	}
	s := &tokenSource{
		config: clientcredentials.Config{ClientID: o.ClientID, ClientSecret: o.ClientSecret, TokenURL: endpoint.String(),
			Scopes: strings.Fields(cmp.Or(o.Scope, "catalog")), AuthStyle: oauth2.AuthStyleInParams},
		client: &http.Client{Transport: next, Timeout: timeout,
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }},
	}
	if o.Audience != "" {
		s.config.EndpointParams = url.Values{"audience": {o.Audience}}
	}
	return s, nil
}

func (s *tokenSource) get(ctx context.Context) (string, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.token.Valid() {
		return s.token.AccessToken, nil
	}
	token, err := s.config.Token(context.WithValue(ctx, oauth2.HTTPClient, s.client))
	if refused, ok := errors.AsType[*oauth2.RetrieveError](err); ok { // Its own text quotes the whole reply.
		return "", fmt.Errorf("%s gave no token (HTTP %d %s): check the oauth2 block", s.config.TokenURL,
			refused.Response.StatusCode, refused.ErrorCode)
	}
	if err != nil {
		return "", fmt.Errorf("getting a token: %w", err)
	}
	s.token = token
	return token.AccessToken, nil
}

// discard spares a token that another request has fetched meanwhile.
func (s *tokenSource) discard(refused string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.token != nil && s.token.AccessToken == refused {
		s.token = nil
	}
}
