package tools

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/s3"
)

const identities = `{"identities": [{"name": "test", "actions": ["Admin", "Read", "Write", "List", "Tagging"],
"credentials": [{"accessKey": "` + AccessKey + `", "secretKey": "` + SecretKey + `"}]}]}`

// denyByDefault makes SeaweedFS's catalog refuse a wrong signature, which it otherwise lets pass.
const denyByDefault = `{"policy": {"defaultEffect": "Deny", "storeType": "memory"}, "sts": {"tokenDuration": "1h",
"maxSessionLength": "12h", "issuer": "test", "signingKey": "bWFkZS11cC1rZXktZm9yLXRlc3RzLW9ubHktMzItYnl0ZXM="}}`

// SeaweedFS starts an S3 server that checks signatures and conditions, and returns its URL. Tests create their own
// buckets. Requests must be path-style. Starting takes some twenty seconds, so let subtests share it.
func SeaweedFS(t testing.TB) (endpoint string) {
	t.Helper()
	return seaweedFS(t, 0)
}

// SeaweedFSWithTables also returns the URL of its Iceberg REST catalog, which takes requests signed for S3 Tables. It
// loses commits that race.
func SeaweedFSWithTables(t testing.TB) (endpoint, catalogURI string) {
	t.Helper()
	port := FreePorts(t, 1)[0]
	return seaweedFS(t, port), fmt.Sprintf("http://127.0.0.1:%d", port)
}

// seaweedFS starts no catalog if its port is 0.
func seaweedFS(t testing.TB, catalogPort int) (endpoint string) {
	t.Helper()
	weed, dir := Program(t, "weed"), t.TempDir()
	config := filepath.Join(dir, "identities.json")
	if err := os.WriteFile(config, []byte(identities), 0o600); err != nil {
		t.Fatal(err)
	}
	cmd := exec.Command(weed, "server", "-dir="+dir, "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false",
		"-s3", "-s3.config="+config, "-s3.port.iceberg="+strconv.Itoa(catalogPort), "-volume.preStopSeconds=0",
		// Each bucket claims several volumes, and by default there are only eight.
		"-volume.max=2000", "-master.volumeSizeLimitMB=1024")
	cmd.Dir = dir
	if catalogPort != 0 {
		policy := filepath.Join(dir, "iam.json")
		if err := os.WriteFile(policy, []byte(denyByDefault), 0o600); err != nil {
			t.Fatal(err)
		}
		cmd.Args = append(cmd.Args, "-s3.iam.config="+policy)
	}
	ports := FreePorts(t, 8)
	for i, part := range []string{"s3", "master", "volume", "filer"} {
		cmd.Args = append(cmd.Args,
			fmt.Sprintf("-%s.port=%d", part, ports[2*i]), fmt.Sprintf("-%s.port.grpc=%d", part, ports[2*i+1]))
	}
	t.Cleanup(func() { removeSockets(ports) })
	endpoint = fmt.Sprintf("http://127.0.0.1:%d", ports[0])
	server := Start(t, cmd)
	server.Await(t, func() error { return listBuckets(t.Context(), endpoint) })
	CreateBucket(t, endpoint, probeBucket)
	server.Await(t, func() error { return writeTwice(t.Context(), endpoint) })
	return endpoint
}

const probeBucket = "readiness-probe"

// writeTwice fails during SeaweedFS's first fifteen seconds, in which every write after the first stalls for longer
// than a lease lasts.
func writeTwice(ctx context.Context, endpoint string) (err error) {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	for i := 0; i < 2 && err == nil; i++ {
		_, err = S3(endpoint).PutObject(ctx, &s3.PutObjectInput{Bucket: new(probeBucket), Key: new(rand.Text()), Body: strings.NewReader("x")})
	}
	return err
}

// removeSockets clears what a killed SeaweedFS leaves in /tmp, where it names a socket after each port.
func removeSockets(ports []int) {
	for _, port := range ports {
		sockets, _ := filepath.Glob(fmt.Sprintf("/tmp/seaweedfs-*-%d.sock", port))
		for _, socket := range sockets {
			_ = os.Remove(socket)
		}
	}
}

// Moto starts moto, which answers for S3, Glue and STS at the one URL that it returns.
func Moto(t testing.TB) (endpoint string) {
	t.Helper()
	server, port := Program(t, "moto_server"), strconv.Itoa(FreePorts(t, 1)[0])
	endpoint = "http://127.0.0.1:" + port
	cmd := exec.Command(server, "--host", "127.0.0.1", "--port", port)
	Start(t, cmd).Await(t, func() error { return listBuckets(t.Context(), endpoint) })
	return endpoint
}

// S3 returns a client for a test server.
func S3(endpoint string) *s3.Client {
	return s3.New(s3.Options{
		BaseEndpoint: &endpoint,
		UsePathStyle: true,
		Region:       Region,
		Credentials:  credentials.NewStaticCredentialsProvider(AccessKey, SecretKey, ""),
	})
}

// CreateBucket makes a bucket on a test server.
func CreateBucket(t testing.TB, endpoint, name string) {
	t.Helper()
	if _, err := S3(endpoint).CreateBucket(t.Context(), &s3.CreateBucketInput{Bucket: &name}); err != nil {
		t.Fatalf("creating bucket %s: %v", name, err)
	}
}

func listBuckets(ctx context.Context, endpoint string) error {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	_, err := S3(endpoint).ListBuckets(ctx, nil, func(o *s3.Options) { o.Retryer = aws.NopRetryer{} })
	return err
}
