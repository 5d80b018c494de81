package tools

import (
	"crypto/sha256"
	_ "embed"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
)

//go:embed java/RestServer.java
var restServer []byte

// IcebergREST starts Iceberg's own REST catalog, which keeps tables on the local disk, and returns its URL.
func IcebergREST(t testing.TB) (uri string) {
	t.Helper()
	jars, dir, port := Path(t, "iceberg-rest"), t.TempDir(), strconv.Itoa(FreePorts(t, 1)[0])
	source := filepath.Join(dir, "RestServer.java")
	if err := os.WriteFile(source, restServer, 0o600); err != nil {
		t.Fatal(err)
	}
	uri = "http://127.0.0.1:" + port
	cmd := exec.Command(filepath.Join(JavaHome(t), "bin", "java"), "-Xmx256m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC",
		"-XX:-UsePerfData", "-Djava.io.tmpdir="+dir, "-cp", filepath.Join(jars, "*"), source, port, dir)
	Start(t, cmd).Await(t, func() error { return SendSigned(t, http.MethodGet, uri+"/v1/config", "") })
	return uri
}

// CreateNamespace makes one of a single level. The base is a REST catalog's URL up to its prefix.
func CreateNamespace(t testing.TB, base, name string) {
	t.Helper()
	if err := SendSigned(t, http.MethodPost, base+"/namespaces", fmt.Sprintf(`{"namespace": [%q]}`, name)); err != nil {
		t.Fatalf("creating namespace %s: %v", name, err)
	}
}

// SendSigned sends JSON to a test server, signed for S3 Tables with the made-up keys, and expects success.
func SendSigned(t testing.TB, method, url, body string) error {
	r, err := http.NewRequestWithContext(t.Context(), method, url, strings.NewReader(body))
	if err != nil {
		return err
	}
	digest := fmt.Sprintf("%x", sha256.Sum256([]byte(body)))
	r.Header.Set("Content-Type", "application/json")
	r.Header.Set("X-Amz-Content-Sha256", digest)
	keys := aws.Credentials{AccessKeyID: AccessKey, SecretAccessKey: SecretKey}
	if err := v4.NewSigner().SignHTTP(t.Context(), keys, r, digest, "s3tables", Region, time.Now()); err != nil {
		return err
	}
	reply, err := http.DefaultClient.Do(r)
	if err != nil {
		return err
	}
	defer func() { _ = reply.Body.Close() }()
	text, err := io.ReadAll(reply.Body)
	if reply.StatusCode != http.StatusOK {
		return fmt.Errorf("%s: %s", reply.Status, text)
	}
	return err
}
