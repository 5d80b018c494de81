package store_test

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/testkit/s3fake"
)

func TestABucketInAnotherRegionIsFoundOnce(t *testing.T) {
	for _, terse := range []bool{false, true} {
		p, server := onS3(t, smallLimits)
		server.SetRules("lake", s3fake.Rules{Region: "eu-west-1", TerseRedirects: terse})
		server.SetRules("far", s3fake.Rules{Region: "ap-south-1", TerseRedirects: terse})
		data := noise(1, 20<<10)
		p.put("first", []byte("a body is sent again"))
		p.must(errorOf(p.Copy(t.Context(), p.stat("first"), store.Target{URL: "s3://far/copy"})))
		p.want("the copy", string(server.Get("s3://far/copy")), "a body is sent again")
		p.must(p.Delete(t.Context(), p.stat("first")))
		story(p, data)

		server.ResetCalls()
		p.stat("t/a")
		p.want("the requests once the region is known", len(server.Calls()), 1)
	}
}

func (p place) traits(name string) store.Traits {
	p.Helper()
	traits, err := p.Traits(p.Context(), p.stat(name))
	p.must(err)
	return *traits
}

func TestDefaultsMeetAPolicyThatDemandsHeaders(t *testing.T) {
	for _, size := range []int{100, 20 << 10} {
		p, server := onS3(t, smallLimits)
		server.Put(p.url("old"), noise(1, size))
		own := store.Traits{Encryption: store.KMS("own")}
		p.must(errorOf(store.Put(t.Context(), p, store.Target{URL: p.url("keyed"), Traits: &own}, noise(1, size))))
		server.SetRules("lake", s3fake.Rules{Demands: map[string]string{
			s3fake.EncryptionHeader: "aws:kms", s3fake.ACLHeader: "bucket-owner-full-control",
		}})
		_, err := store.Put(t.Context(), p, store.Target{URL: p.url("new")}, noise(1, size))
		p.wantError("a write with no header", err, store.ErrDenied)
		p.want("whether the denial names the setting", strings.Contains(fmt.Sprint(err), "s3_sse"), true)

		p.Store = store.NewS3(server.Client(), 4).WithLimits(smallLimits).
			WithDefaults(store.Defaults{Encryption: store.KMS("provider"), ACL: "bucket-owner-full-control"})
		p.put("new", noise(1, size))
		p.must(errorOf(p.Copy(t.Context(), p.stat("old"), store.Target{URL: p.url("copy of old")})))
		p.must(errorOf(p.Copy(t.Context(), p.stat("keyed"), store.Target{URL: p.url("copy of keyed")})))
		below := store.EncryptBelow(t.Context(), p.url("vault"), store.KMS("vault"))
		p.must(errorOf(p.Copy(below, p.stat("keyed"), store.Target{URL: p.url("vault/a")})))
		p.must(errorOf(p.Copy(below, p.stat("keyed"), store.Target{URL: p.url("vault2")})))
		for name, key := range map[string]string{
			"new": "provider", "copy of old": "provider", "copy of keyed": "own", "vault/a": "vault", "vault2": "own",
		} {
			p.want("the key of "+name, p.traits(name).KMSKeyID, key)
		}
	}
}

func TestACopyIsComparedByReadingOnlyTheSideWithNoChecksum(t *testing.T) {
	for _, size := range []int{100, 40 << 10} {
		p, server := onS3(t, smallLimits)
		data := noise(1, size)
		server.Put(p.url("old"), data)
		encrypted := &store.Traits{Encryption: store.KMS("key")} // So that the ETags differ.
		copied, err := p.Copy(t.Context(), p.stat("old"), store.Target{URL: p.url("copy"), Traits: encrypted})
		p.must(err)
		server.ResetCalls()
		p.wantSame(p.stat("old"), copied, true)
		p.want("the traffic", traffic(server), int64(size))

		var downloads atomic.Int32
		server.SetFault(func(c s3fake.Call) s3fake.Fault {
			if c.Operation == "GetObject" && downloads.Add(1)%2 == 1 {
				return s3fake.CutReply
			}
			return s3fake.None
		})
		p.wantSame(copied, p.stat("old"), true)
		data[size/2]++
		server.Put(p.url("old"), data)
		p.wantSame(p.stat("old"), copied, false)
	}
}

func TestADirectoryBucketIsRefusedByName(t *testing.T) {
	p, server := onS3(t, smallLimits)
	_, err := p.List(t.Context(), "s3://lake--use1-az4--x-s3/orders")
	p.want("whether the error names it", strings.Contains(fmt.Sprint(err), "directory bucket"), true)
	p.want("the requests", len(server.Calls()), 0)
}
