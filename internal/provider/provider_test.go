package provider_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync"
	"testing"

	"terraform.local/sneeze/internal/testkit/gluefake"
	"terraform.local/sneeze/internal/testkit/s3fake"
)

func TestInvalidProvider(t *testing.T) {
	t.Parallel()
	w := glueLake(t).workspace()
	w.write(strings.ReplaceAll(orders("id int", backup), "ROOT", "./lake")).plan(1).
		says("lake/orders is a local path", "lake/backups is a local path", "set local_catalog")
	base := w.settings
	for settings, want := range map[string]string{
		base + "\nassume_role {}":                               "assume_role has no role_arn",
		base + "\nparallelism = 0":                              "must be between 1 and 1024",
		base + "\ns3_sse = \"AES256\"\ns3_kms_key_id = \"key\"": "which takes no key",
		base + "\nforbidden_account_ids = [012345678901]":       "must be 12 digits",
		`local_catalog = "s3://lake"`:                           "give a folder on this machine",
	} {
		w.settings = settings
		w.write(orders("id int")).plan(1).says(want)
	}
}

// A profile that does not exist fails as soon as the AWS configuration is loaded.
func TestLocalCatalogNeverLoadsAWS(t *testing.T) {
	t.Parallel()
	w := localLake(t).workspace()
	w.settings += "\nprofile = \"missing\"\n" + awsSettings(gluefake.Start(t).URL, s3fake.Start(t).URL)
	w.apply(orders("id int"))
	w.write(orders("id int") + `data "sneeze_dataset" "far" { locations = ["s3://lake/far"] }`).plan(1).says("loading the AWS configuration")
}

func TestRolesAreAssumedAsConfigured(t *testing.T) {
	t.Parallel()
	var requests sync.Map
	sts := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		action := r.PostFormValue("Action")
		requests.Store(action, r.PostForm)
		_, _ = fmt.Fprintf(w, `<%[1]sResponse><%[1]sResult><Credentials><AccessKeyId>made-up</AccessKeyId><SecretAccessKey>made-up</SecretAccessKey>
			<SessionToken>made-up</SessionToken><Expiration>2100-01-01T00:00:00Z</Expiration></Credentials></%[1]sResult></%[1]sResponse>`, action)
	}))
	defer sts.Close()
	w := glueLake(t).workspace()
	w.settings = strings.Replace(w.settings, fmt.Sprintf("sts = %q", w.glue.URL), fmt.Sprintf("sts = %q", sts.URL), 1) + `
		assume_role_with_web_identity {
			role_arn           = "arn:aws:iam::123456789012:role/ci"
			web_identity_token = "made-up-token"
		}
		assume_role {
			role_arn        = "arn:aws:iam::123456789012:role/lake"
			session_name    = "nightly"
			external_id     = "shared"
			source_identity = "pipeline"
			duration        = "30m"
			policy          = "{}"
			policy_arns     = ["arn:aws:iam::aws:policy/ReadOnlyAccess"]
			tags            = { team = "sales" }
		}`
	w.write(orders("id int")).plan(2)
	for action, fields := range map[string]map[string]string{
		"AssumeRoleWithWebIdentity": {"RoleArn": "arn:aws:iam::123456789012:role/ci", "WebIdentityToken": "made-up-token"},
		"AssumeRole": {
			"RoleArn": "arn:aws:iam::123456789012:role/lake", "RoleSessionName": "nightly", "ExternalId": "shared",
			"SourceIdentity": "pipeline", "DurationSeconds": "1800", "Policy": "{}", "Tags.member.1.Value": "sales",
			"PolicyArns.member.1.arn": "arn:aws:iam::aws:policy/ReadOnlyAccess",
		},
	} {
		request, _ := requests.Load(action)
		form, _ := request.(url.Values)
		for field, want := range fields {
			equal(t, action+"'s "+field, form.Get(field), want)
		}
	}
}

func TestBucketAndDatabaseMayComeWithTheSameApply(t *testing.T) {
	t.Parallel()
	s3 := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, "<Error><Code>NoSuchBucket</Code></Error>", http.StatusNotFound)
	}))
	defer s3.Close()
	w := glueLake(t).workspace()
	w.settings = awsSettings(gluefake.Start(t).URL, s3.URL)
	w.write(orders("id int")).plan(2).says("bucket does not exist yet")
	for _, format := range []string{"iceberg", "delta", "hudi"} {
		w.write(orders("id int", `format = "`+format+`"`)).plan(2).says("bucket does not exist yet")
	}
	w.run(1, "apply saved").says("the bucket does not exist")
}
