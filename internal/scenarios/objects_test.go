package scenarios

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"

	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/testkit/parquetkit"
	"terraform.local/sneeze/internal/testkit/s3fake"
)

func TestObjectsKeepTheirSettings(t *testing.T) {
	t.Parallel()
	for name, limits := range map[string]store.Limits{"in one request": store.AWSLimits(), "in parts": {MinPart: 16, MaxPart: 64, MaxParts: 10000}} {
		t.Run(name, func(t *testing.T) {
			server, l := s3fake.Start(t), inMemory(t)
			client, want := server.Client(), map[string]string{}
			for i, class := range []types.StorageClass{types.StorageClassStandardIa, types.StorageClassGlacierIr} {
				key := fmt.Sprintf("orders/%d.parquet", i)
				must(client.PutObject(ctx, &s3.PutObjectInput{Bucket: new("lake"), Key: &key, StorageClass: class,
					Body:                 bytes.NewReader(must(parquetkit.Encode("n int, x int", fmt.Sprintf("[[%d, 0]]", i)))),
					ServerSideEncryption: types.ServerSideEncryptionAwsKms, SSEKMSKeyId: new(fmt.Sprint("key-", i)),
					Tagging: new(fmt.Sprint("team=sales%20%26%20co&n=", i)), Metadata: map[string]string{"source": key}}))
				want[store.Base(key)] = objectSettings(client, key)
				wantSaid(t, want[store.Base(key)], string(class), fmt.Sprint("key-", i), "team=sales & co", key)
			}
			server.SetLimits(limits)
			l.Store = server.Store()
			l.Apply(l.spec("n bigint, x int", ""))
			l.Apply(l.spec("n string", "", drop("x")))
			l.want(`[["0"], ["1"]]`)
			for _, c := range server.Calls() {
				if strings.Contains(c.Key, "/_sneeze/") && c.Class != "" {
					t.Errorf("%s is staged in the class %s, which is billed for 30 days or more", c.Key, c.Class)
				}
			}
			var checked int
			for _, url := range server.Keys("s3://lake/") {
				if settings, data := want[store.Base(url)]; data {
					if !store.Within(url, l.Location()) { // A backup is in the standard class.
						settings = strings.NewReplacer("STANDARD_IA", "", "GLACIER_IR", "").Replace(settings)
					}
					wantSame(t, url, []string{objectSettings(client, strings.TrimPrefix(url, "s3://lake/"))}, []string{settings})
					checked++
				}
			}
			if checked != 4 {
				t.Errorf("found %d files, want two and their backups", checked)
			}
		})
	}
}

func objectSettings(client *s3.Client, key string) string {
	head := must(client.HeadObject(ctx, &s3.HeadObjectInput{Bucket: new("lake"), Key: &key}))
	tags := map[string]bool{}
	for _, tag := range must(client.GetObjectTagging(ctx, &s3.GetObjectTaggingInput{Bucket: new("lake"), Key: &key})).TagSet {
		tags[*tag.Key+"="+*tag.Value] = true
	}
	return fmt.Sprintln(head.ServerSideEncryption, aws.ToString(head.SSEKMSKeyId), head.StorageClass, head.Metadata, tags)
}

func TestArchivedObjectsAreRefusedBeforeAnyWrite(t *testing.T) {
	t.Parallel()
	server, l := s3fake.Start(t), inMemory(t)
	l.Store = server.Store()
	l.Put(l.url("cold.parquet"), "n int, x int", `[[1, 0]]`)
	l.Put(l.url("warm.parquet"), "n int, x int", `[[2, 0]]`)
	l.Apply(l.spec("n int, x int", ""))
	server.Archive(l.url("cold.parquet"))
	for columns, settings := range map[string][]setting{"n bigint, x int": nil, "n int": with(drop("x")), "n int, x int, y int": nil, "n int, x int": with(truncate)} {
		s := l.spec(columns, "", settings...)
		plan, _, err := l.plan(s)
		wantRefusal(t, err, evolution.ArchivedFile, "cold.parquet")
		_, err = l.Process(l.readOnly).Update(ctx, s, plan)
		wantRefusal(t, err, evolution.ArchivedFile, "cold.parquet")
	}
	l.change(l.spec("n int, x int, y int", "", backfill(evolution.Never)), "add y: int")
	server.Restore(l.url("cold.parquet"))
	l.change(l.spec("n string, x int, y int", ""), "widen n: int -> string")
	l.want(`[["1", 0, null], ["2", 0, null]]`)
}
