package rewrite_test

import (
	"encoding/json"
	"testing"

	"terraform.local/sneeze/internal/rewrite"
	"terraform.local/sneeze/internal/spark"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/testkit/s3fake"
	"terraform.local/sneeze/internal/testkit/tools"
)

func TestAWorkerWritesWithTheProvidersEncryptionInAnyRegion(t *testing.T) {
	tools.Isolate(t)
	server := s3fake.Start(t)
	server.SetRules("lake", s3fake.Rules{Region: "eu-west-1", Demands: map[string]string{s3fake.KeyHeader: "key"}})
	sent := spark.S3{Region: tools.Region, Endpoint: server.URL, PathStyle: true, Defaults: store.Defaults{Encryption: store.KMS("key")}}
	var received spark.S3
	data, err := json.Marshal(sent) // As in a job's order.
	if err == nil {
		err = json.Unmarshal(data, &received)
	}
	if err == nil {
		_, err = store.Put(t.Context(), rewrite.NewWorker("test").Connect(received), store.Target{URL: "s3://lake/receipt"}, data)
	}
	if err != nil {
		t.Fatal(err)
	}
}
