package provider_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	framework "github.com/hashicorp/terraform-plugin-framework/provider"

	"terraform.local/sneeze/internal/provider"
	"terraform.local/sneeze/internal/testkit/s3fake"
)

func TestEncryptionSettingsReachEveryWrite(t *testing.T) {
	t.Parallel()
	w := glueLake(t).workspace()
	w.put("orders/a", "id int, note string", `[[1, "one"]]`)
	demands := func(key string) map[string]string {
		return map[string]string{s3fake.EncryptionHeader: "aws:kms", s3fake.KeyHeader: key, s3fake.ACLHeader: "bucket-owner-full-control"}
	}
	w.s3.SetRules("lake", s3fake.Rules{Demands: demands("lake-key")})
	w.s3.SetRules("vault", s3fake.Rules{Region: "eu-west-1", Demands: demands("vault-key")})
	w.settings += "\ns3_kms_key_id = \"lake-key\"\ns3_acl = \"bucket-owner-full-control\""
	w.apply(orders("id int; note string", evolve()))
	w.apply(orders("id bigint", evolve(`drop = ["note"]`), "backup {\nlocation = \"s3://vault\"\nkms_key_id = \"vault-key\"\n}"))
	w.wantFile("orders/a", "id bigint", "[[1]]")
	equal(t, "objects in the backup, with its manifest", len(w.s3.Keys("s3://vault/")), 2)
}

func TestTheWrongAccountStopsAChainOfRoles(t *testing.T) {
	t.Parallel()
	// A session's token is its role's ARN.
	sts := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		owner, _, _ := strings.Cut(strings.TrimPrefix(r.Header.Get("X-Amz-Security-Token"), "arn:aws:iam::"), ":")
		_, _ = fmt.Fprintf(w, `<%[1]sResponse><%[1]sResult><Account>%s</Account><Credentials><AccessKeyId>made-up</AccessKeyId>
			<SecretAccessKey>made-up</SecretAccessKey><SessionToken>%s</SessionToken><Expiration>2100-01-01T00:00:00Z</Expiration>
			</Credentials></%[1]sResult></%[1]sResponse>`, r.PostFormValue("Action"), owner, r.PostFormValue("RoleArn"))
	}))
	defer sts.Close()
	w := glueLake(t).workspace()
	chain := strings.Replace(w.settings, fmt.Sprintf("sts = %q", w.glue.URL), fmt.Sprintf("sts = %q", sts.URL), 1) + `
		assume_role { role_arn = "arn:aws:iam::111111111111:role/hub" }
		assume_role { role_arn = "arn:aws:iam::123456789012:role/lake" }
	`
	w.settings = chain + `allowed_account_ids = ["111111111111"]`
	w.write(orders("id int")).plan(1).says("123456789012, which is not in allowed_account_ids")
	equal(t, "calls to Glue", len(w.glue.Calls()), 0)
	w.settings = chain + `allowed_account_ids = ["123456789012"]`
	w.write(orders("id int")).plan(2)
}

func TestATableIsTiedToItsRegion(t *testing.T) {
	t.Parallel()
	w := glueLake(t).workspace()
	w.apply(orders("id int"))
	w.settings += "\nregion = \"eu-west-1\""
	w.write(orders("id int")).plan(1).says("has this table in us-east-1", "region is eu-west-1")
	w.write("").plan(1, "-refresh=false").says("has this table in us-east-1")
}

func TestMovedFromAnotherRegionIsRefused(t *testing.T) {
	w := underAWS(t)
	state := string(must(os.ReadFile(w.cli.Dir + "/terraform.tfstate"))(t))
	for attribute, exit := range map[string]int{
		`"region": "eu-west-1"`: 1, `"arn": "arn:aws:glue:eu-west-1:123456789012:table/sales/orders"`: 1, `"region": "us-east-1"`: 0,
	} {
		check(t, w.cli.Write("terraform.tfstate", []byte(strings.Replace(state, `"attributes": {`, `"attributes": {`+attribute+",", 1))))
		if output := w.write(found()+moved).run(exit, "plan"); exit == 1 {
			output.says("has this table in eu-west-1")
		}
	}
}

func TestSettingsThatCanHoldASecretAreSensitive(t *testing.T) {
	var resp framework.SchemaResponse
	provider.New("test").Schema(t.Context(), framework.SchemaRequest{}, &resp)
	for _, name := range []string{"access_key", "secret_key", "token", "http_proxy", "https_proxy"} {
		equal(t, name+" is sensitive", resp.Schema.Attributes[name].IsSensitive(), true)
	}
}
