package awsconfig_test

import (
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"

	"terraform.local/sneeze/internal/awsconfig"
	"terraform.local/sneeze/internal/testkit/s3fake"
)

const lakeRole = "arn:aws:iam::210987654321:role/lake"

func (a *account) load(t *testing.T) awsconfig.Clients {
	t.Helper()
	clients, err := awsconfig.Load(t.Context(), a.settings)
	if err != nil {
		t.Fatal(err)
	}
	return clients
}

func TestEachRoleAssumesTheNext(t *testing.T) {
	a := newAccount(t)
	a.settings.AssumeRoles = []awsconfig.AssumeRole{{RoleARN: role, TransitiveTagKeys: []string{"team"}}, {RoleARN: lakeRole}}
	a.expire(1) // Glue takes only the second role's session.
	if err := a.requests(t)["Glue"](); err != nil || !slices.Equal(a.signers, []string{"", "session-1"}) {
		t.Fatalf("got %v, with requests to STS signed by %q", err, a.signers)
	}
	if a.sessions[0].Get("TransitiveTagKeys.member.1") != "team" || a.sessions[1].Get("RoleArn") != lakeRole {
		t.Errorf("the requests to STS were %v", a.sessions)
	}
}

func TestTheAccountOfTheLastRoleIsChecked(t *testing.T) {
	first, last := []string{"123456789012"}, []string{"210987654321"}
	for _, c := range []struct {
		allowed, forbidden []string
		want               string
	}{
		{allowed: last}, {forbidden: first},
		{allowed: first, want: "210987654321, which is not in allowed_account_ids"},
		{forbidden: last, want: "210987654321, which is in forbidden_account_ids"},
	} {
		s := newAccount(t).settings
		s.AssumeRoles = []awsconfig.AssumeRole{{RoleARN: role}, {RoleARN: lakeRole}}
		s.AllowedAccounts, s.ForbiddenAccounts = c.allowed, c.forbidden
		_, err := awsconfig.Load(t.Context(), s)
		if (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%+v gave %v", c, err)
		}
	}
}

func TestKeysAndSharedFilesWinOverTheEnvironment(t *testing.T) {
	a, home := newAccount(t), t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("AWS_REGION", "")
	t.Setenv("AWS_DEFAULT_REGION", "")
	writeFile(t, filepath.Join(home, "keys"), "[lake]\naws_access_key_id = from-file\naws_secret_access_key = made-up")
	a.settings.Profile, a.settings.CredentialsFiles = "lake", []string{"~/keys"}
	a.settings.ConfigFiles = []string{writeFile(t, filepath.Join(home, "config"), "[profile lake]\nregion = eu-north-1")}
	for _, want := range []string{"from-file", "given"} {
		options := a.load(t).S3.Options()
		got, err := options.Credentials.Retrieve(t.Context())
		if err != nil || got.AccessKeyID != want || options.Region != "eu-north-1" {
			t.Errorf("got the key %q in %s (%v), want %q", got.AccessKeyID, options.Region, err, want)
		}
		a.settings.Keys.AccessKey, a.settings.Keys.SecretKey = "given", "made-up"
	}
}

func TestASilentPeerIsGivenUpOn(t *testing.T) {
	a, server := newAccount(t), s3fake.Start(t)
	a.settings.Endpoints.S3, a.settings.MaxRetries = server.URL, new(1)
	if timeout, _ := httpClient(t, a.load(t)).GetReadTimeout(); timeout != awsconfig.DefaultReadTimeout {
		t.Errorf("the default read timeout is %v", timeout)
	}
	a.settings.Network.ReadTimeout = 500 * time.Millisecond
	server.Put("s3://lake/a", nil)
	var silent atomic.Int32
	server.SetFault(func(s3fake.Call) s3fake.Fault {
		if silent.Add(-1) >= 0 {
			return s3fake.Silence
		}
		return s3fake.None
	})
	silent.Store(2)
	if err := a.requests(t)["PUT"](); err == nil || !strings.Contains(err.Error(), "raise read_timeout") {
		t.Errorf("a peer that never answers gave %v", err)
	}
	a.settings.MaxRetries = nil
	silent.Store(1)
	if err := a.requests(t)["HEAD"](); err != nil {
		t.Errorf("a peer that answers the second attempt gave %v", err)
	}
}

func httpClient(t *testing.T, clients awsconfig.Clients) *awshttp.BuildableClient {
	t.Helper()
	client, ok := clients.S3.Options().HTTPClient.(*awshttp.BuildableClient)
	if !ok {
		t.Fatal("the HTTP client is not the SDK's")
	}
	return client
}

// No request is sent: the transport is only asked which proxy it would use.
func TestProxiesComeFromTheSettings(t *testing.T) {
	a := newAccount(t)
	t.Setenv("HTTPS_PROXY", "")
	t.Setenv("https_proxy", "")
	for want, network := range map[string]awsconfig.Network{
		"127.0.0.1:1": {HTTPProxy: "127.0.0.1:1"},
		"127.0.0.1:2": {HTTPProxy: "127.0.0.1:1", HTTPSProxy: "http://127.0.0.1:2"},
		"":            {HTTPProxy: "127.0.0.1:1", NoProxy: ".invalid"},
	} {
		a.settings.Network = network
		proxy, err := httpClient(t, a.load(t)).GetTransport().Proxy(httptest.NewRequest(http.MethodGet, "https://s3.invalid", nil))
		if err != nil || (proxy == nil) != (want == "") || proxy != nil && proxy.Host != want {
			t.Errorf("%+v gave %v (%v), want %q", network, proxy, err, want)
		}
	}
}

func TestACustomAuthorityIsTrusted(t *testing.T) {
	a := newAccount(t)
	server := httptest.NewTLSServer(a)
	defer server.Close()
	a.settings.Endpoints.Glue, a.settings.MaxRetries = server.URL, new(0)
	if err := a.requests(t)["Glue"](); err == nil {
		t.Fatal("the server is trusted with no bundle")
	}
	bundle := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	a.settings.Network.CABundle = writeFile(t, filepath.Join(t.TempDir(), "ca.pem"), string(bundle))
	if err := a.requests(t)["Glue"](); err != nil {
		t.Error(err)
	}
}

func TestFIPSIsForServicesWithNoEndpointOfTheirOwn(t *testing.T) {
	a := newAccount(t)
	a.settings.Network.FIPS, a.settings.Network.DualStack, a.settings.Endpoints.Glue = true, true, ""
	got := a.load(t).Glue.Options().EndpointOptions
	if got.UseFIPSEndpoint != aws.FIPSEndpointStateEnabled || got.UseDualStackEndpoint != aws.DualStackEndpointStateEnabled {
		t.Errorf("Glue has the options %+v", got)
	}
	if err := a.requests(t)["PUT"](); err != nil {
		t.Error(err)
	}
}

func TestTheRetryModeComesFromTheSettingsThenTheEnvironment(t *testing.T) {
	for _, c := range []struct {
		setting, environment string
		adaptive             bool
	}{{"", "", false}, {"adaptive", "", true}, {"", "adaptive", true}, {"standard", "adaptive", false}} {
		a := newAccount(t)
		a.settings.RetryMode = c.setting
		t.Setenv("AWS_RETRY_MODE", c.environment)
		retryer := a.load(t).S3.Options().Retryer
		if _, adaptive := retryer.(*retry.AdaptiveMode); adaptive != c.adaptive || retryer.MaxAttempts() != 11 {
			t.Errorf("%+v gave a %T of %d attempts", c, retryer, retryer.MaxAttempts())
		}
	}
}
