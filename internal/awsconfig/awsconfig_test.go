package awsconfig_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	awsglue "github.com/aws/aws-sdk-go-v2/service/glue"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"terraform.local/sneeze/internal/awsconfig"
	"terraform.local/sneeze/internal/testkit/tools"
)

const role = "arn:aws:iam::123456789012:role/apply"

// TestMain keeps on loopback a client that ignores its endpoint: AWS's own are HTTPS, and this proxy refuses them.
func TestMain(m *testing.M) {
	proxy := httptest.NewServer(http.NotFoundHandler())
	defer proxy.Close()
	for name, value := range map[string]string{"HTTPS_PROXY": proxy.URL, "NO_PROXY": "", "no_proxy": ""} {
		_ = os.Setenv(name, value)
	}
	m.Run()
}

// account answers for STS, Glue and S3. It hands out numbered sessions, and refuses those that it has expired.
type account struct {
	settings awsconfig.Settings

	mu       sync.Mutex
	lifetime time.Duration
	sessions []url.Values // The requests to STS.
	signers  []string     // The session that signed each of those.
	expired  int          // The number of the newest session that is refused. The environment's keys are 0.
	refusals int
}

func newAccount(t *testing.T) *account {
	tools.Isolate(t)
	a := &account{lifetime: time.Hour, expired: -1}
	server := httptest.NewServer(a)
	t.Cleanup(server.Close)
	a.settings.Endpoints.Glue, a.settings.Endpoints.S3, a.settings.Endpoints.STS = server.URL, server.URL, server.URL
	a.settings.S3PathStyle = true
	return a
}

func (a *account) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	a.mu.Lock()
	defer a.mu.Unlock()
	token, session := r.Header.Get("X-Amz-Security-Token"), 0
	_, _ = fmt.Sscanf(token, "session-%d", &session)
	isGlue := r.Header.Get("X-Amz-Target") != ""
	switch action := r.PostFormValue("Action"); {
	case action == "GetCallerIdentity":
		owner := "000000000000"
		if session > 0 {
			owner = strings.Split(a.sessions[session-1].Get("RoleArn"), ":")[4]
		}
		_, _ = fmt.Fprintf(w, `<%[1]sResponse><%[1]sResult><Account>%s</Account></%[1]sResult></%[1]sResponse>`, action, owner)
	case action != "":
		a.sessions, a.signers = append(a.sessions, r.PostForm), append(a.signers, token)
		_, _ = fmt.Fprintf(w, `<%[1]sResponse><%[1]sResult><Credentials><AccessKeyId>key</AccessKeyId>
			<SecretAccessKey>secret</SecretAccessKey><SessionToken>session-%d</SessionToken><Expiration>%s</Expiration>
			</Credentials></%[1]sResult></%[1]sResponse>`, action, len(a.sessions), time.Now().Add(a.lifetime).UTC().Format(time.RFC3339))
	case session <= a.expired && isGlue:
		a.refusals++
		http.Error(w, `{"__type": "ExpiredTokenException"}`, http.StatusBadRequest)
	case session <= a.expired:
		a.refusals++
		http.Error(w, `<Error><Code>ExpiredToken</Code></Error>`, http.StatusBadRequest)
	case isGlue:
		_, _ = w.Write([]byte("{}"))
	}
}

func (a *account) expire(session int) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.expired = session
}

// requests returns one of each kind of request, with no pause between attempts.
func (a *account) requests(t *testing.T) map[string]func() error {
	t.Helper()
	clients, err := awsconfig.Load(t.Context(), a.settings)
	if err != nil {
		t.Fatal(err)
	}
	hurry := func(r aws.Retryer) aws.Retryer { return retry.AddWithMaxBackoffDelay(r, time.Millisecond) }
	glue := awsglue.New(clients.Glue.Options(), func(o *awsglue.Options) { o.Retryer = hurry(o.Retryer) })
	bucket := s3.New(clients.S3.Options(), func(o *s3.Options) { o.Retryer = hurry(o.Retryer) })
	return map[string]func() error{
		"Glue": func() error { return errorOf(glue.GetDatabases(t.Context(), nil)) },
		"HEAD": func() error {
			return errorOf(bucket.HeadObject(t.Context(), &s3.HeadObjectInput{Bucket: new("lake"), Key: new("a")}))
		},
		"PUT": func() error {
			return errorOf(bucket.PutObject(t.Context(), &s3.PutObjectInput{Bucket: new("lake"), Key: new("a"), Body: strings.NewReader("data")}))
		},
	}
}

func errorOf[T any](_ T, err error) error { return err }

func writeFile(t *testing.T, path, content string) string {
	t.Helper()
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestCredentialsThatExpireMidRunAreRenewed(t *testing.T) {
	for name, configure := range map[string]func(*testing.T, *awsconfig.Settings){
		"assume_role": func(_ *testing.T, s *awsconfig.Settings) { s.AssumeRoles = []awsconfig.AssumeRole{{RoleARN: role}} },
		"web identity": func(_ *testing.T, s *awsconfig.Settings) {
			s.WebIdentity = &awsconfig.WebIdentity{RoleARN: role, Token: "token"}
		},
		"a profile's role": func(t *testing.T, s *awsconfig.Settings) {
			t.Setenv("AWS_CONFIG_FILE", writeFile(t, filepath.Join(t.TempDir(), "config"),
				"[profile apply]\ncredential_source = Environment\nrole_arn = "+role))
			s.Profile = "apply"
		},
		"the environment's role and endpoint": func(t *testing.T, s *awsconfig.Settings) {
			t.Setenv("AWS_ACCESS_KEY_ID", "")
			t.Setenv("AWS_ROLE_ARN", role)
			t.Setenv("AWS_WEB_IDENTITY_TOKEN_FILE", writeFile(t, filepath.Join(t.TempDir(), "token"), "token"))
			t.Setenv("AWS_ENDPOINT_URL", s.Endpoints.STS)
			s.Endpoints.STS = ""
		},
	} {
		t.Run(name, func(t *testing.T) {
			a := newAccount(t)
			configure(t, &a.settings)
			session := 0
			for kind, send := range a.requests(t) {
				a.expire(session)
				session++
				if err := send(); err != nil || len(a.sessions) != session {
					t.Fatalf("%s with an expired session gave %v, after %d sessions; want %d", kind, err, len(a.sessions), session)
				}
			}
		})
	}
}

func TestCredentialsAreRenewedBeforeTheyEndWithTheNewestToken(t *testing.T) {
	a, path := newAccount(t), filepath.Join(t.TempDir(), "token")
	a.lifetime, a.settings.WebIdentity = 30*time.Second, &awsconfig.WebIdentity{RoleARN: role, TokenFile: path}
	send := a.requests(t)["Glue"]
	for _, token := range []string{"first", "second"} {
		writeFile(t, path, token+"\n")
		a.expire(len(a.sessions))
		if err := send(); err != nil || a.refusals > 0 || a.sessions[len(a.sessions)-1].Get("WebIdentityToken") != token {
			t.Errorf("with the %s token: %v, %d refusals, requests to STS %v", token, err, a.refusals, a.sessions)
		}
	}
}

func TestCredentialsThatCannotBeRenewedSaySo(t *testing.T) {
	for name, assume := range map[string][]awsconfig.AssumeRole{"fixed keys": nil, "refused when fresh": {{RoleARN: role}}} {
		t.Run(name, func(t *testing.T) {
			a := newAccount(t)
			a.settings.AssumeRoles, a.expired = assume, 1000
			err := a.requests(t)["PUT"]()
			if err == nil || !strings.Contains(err.Error(), "could not be renewed") || a.refusals > 4 {
				t.Errorf("got %v after %d refusals", err, a.refusals)
			}
		})
	}
}

func TestAWebIdentityAssumesTheRoleWithItsSettings(t *testing.T) {
	a := newAccount(t)
	a.settings.WebIdentity = &awsconfig.WebIdentity{RoleARN: role + "-ci", Token: "token"}
	a.settings.AssumeRoles = []awsconfig.AssumeRole{{RoleARN: role, ExternalID: "outside", Duration: time.Hour, Tags: map[string]string{"team": "sales"}}}
	if err := a.requests(t)["Glue"](); err != nil || !slices.Equal(a.signers, []string{"", "session-1"}) {
		t.Fatalf("got %v, with requests to STS signed by %q", err, a.signers)
	}
	for key, want := range map[string]string{"RoleArn": role, "ExternalId": "outside", "DurationSeconds": "3600", "Tags.member.1.Value": "sales"} {
		if got := a.sessions[1].Get(key); got != want {
			t.Errorf("%s is %q, want %q", key, got, want)
		}
	}
}

func TestRetriesComeFromTheSettingsThenTheEnvironment(t *testing.T) {
	for _, c := range []struct {
		setting     *int
		environment string
		attempts    int
	}{{nil, "", 11}, {nil, "4", 4}, {new(0), "4", 1}} {
		settings := newAccount(t).settings
		settings.MaxRetries = c.setting
		t.Setenv("AWS_MAX_ATTEMPTS", c.environment)
		clients, err := awsconfig.Load(t.Context(), settings)
		if err != nil || clients.Glue.Options().Retryer.MaxAttempts() != c.attempts || clients.S3.Options().Retryer.MaxAttempts() != c.attempts {
			t.Errorf("%+v does not give its number of attempts (%v)", c, err)
		}
	}
}

func TestBadSettingsNameTheCauseAndNoSecret(t *testing.T) {
	for want, spoil := range map[string]func(*awsconfig.Settings){
		"no AWS region":            func(s *awsconfig.Settings) { s.Region = "" },
		"s3 endpoint is not a URL": func(s *awsconfig.Settings) { s.Endpoints.S3 = "me:hunter2@127.0.0.1:9000" },
		"max_retries is negative":  func(s *awsconfig.Settings) { s.MaxRetries = new(-1) },
		"no role_arn":              func(s *awsconfig.Settings) { s.AssumeRoles = []awsconfig.AssumeRole{{RoleARN: role}, {}} },
		"go together":              func(s *awsconfig.Settings) { s.Keys.SecretKey = "hunter2" },
		"https_proxy is not a URL": func(s *awsconfig.Settings) { s.Network.HTTPSProxy = "http://me:hunter2%@127.0.0.1:1" },
		"path of a PEM file":       func(s *awsconfig.Settings) { s.Network.CABundle = "hunter2" },
		"both set":                 func(s *awsconfig.Settings) { s.AllowedAccounts, s.ForbiddenAccounts = []string{"1"}, []string{"2"} },
		"has no token":             func(s *awsconfig.Settings) { s.WebIdentity = &awsconfig.WebIdentity{RoleARN: role} },
		"keep one": func(s *awsconfig.Settings) {
			s.WebIdentity = &awsconfig.WebIdentity{RoleARN: role, Token: "hunter2", TokenFile: "token"}
		},
		"misspelt": func(s *awsconfig.Settings) { s.Profile = "misspelt" },
	} {
		settings := newAccount(t).settings
		t.Setenv("AWS_REGION", "")
		t.Setenv("AWS_DEFAULT_REGION", "")
		settings.Region = tools.Region
		spoil(&settings)
		if _, err := awsconfig.Load(t.Context(), settings); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("got %v, want an error that says %q", err, want)
		}
	}
}
