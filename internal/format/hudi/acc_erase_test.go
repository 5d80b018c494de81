//go:build unix

package hudi_test

import (
	"fmt"
	"slices"
	"testing"

	"terraform.local/sneeze/internal/schema"
	"terraform.local/sneeze/internal/spark"
	"terraform.local/sneeze/internal/table"
	"terraform.local/sneeze/internal/testkit/bytesearch"
	"terraform.local/sneeze/internal/testkit/tools"
)

// versionedBucket is on a server of its own, since the test needs to see every version.
const versionedBucket = "versioned"

func (s *servers) erase(t *testing.T) {
	l := newRealLake(t, s.session(hudi10), s.versioned.Store(), "s3://"+versionedBucket, []string{
		"hoodie.parquet.compression.codec", "uncompressed", "hoodie.metadata.index.column.stats.enable", "true",
		"hoodie.metadata.index.column.stats.column.list", "id,ts,email,s.phone"})
	l.lock, l.s3 = s.lock, spark.S3{Region: tools.Region, Endpoint: s.versioned.URL, PathStyle: true}
	everything := func() map[string][]byte { return s.versioned.EveryVersion("s3://" + versionedBucket + "/") }
	row := func(id, ts int, day string) string {
		return fmt.Sprintf("SELECT %dL id, %dL ts, 'SECRET-m%[1]d%[2]d' email, named_struct('phone', 'SECRET-p%[1]d%[2]d', 'k', %[1]d) s, "+
			"'n%[1]d' note, '%[3]s' dt", id, ts, day)
	}
	l.upsert(row(1, 1, "a"), row(2, 1, "b"))
	l.upsert(row(1, 2, "a"), row(3, 2, "a"))
	l.apply(l.spec("id bigint, ts bigint, email string, s struct<phone:string,k:int>, note string | dt string"))
	l.apply(l.spec("id bigint, ts bigint, email string, s struct<phone:string,k:int>, note string, more int | dt string"))
	const left = "id bigint, ts bigint, s struct<k:int>, more int"
	l.apply(l.spec(left+" | dt string", drop("email"), drop("s.phone"), drop("note")))
	backup := l.lastBackup()
	bytesearch.WantFound(t, everything(), "SECRET", "orders/a/", "column_stats/", "partition_stats/", "backups/")

	erased := func(s *table.Spec) { s.Policy.Erase = []schema.Path{path("email"), path("s.phone")} }
	l.apply(l.spec(left+" | dt string", erased))
	bytesearch.WantGone(t, everything(), "SECRET")
	l.wantQuery("SELECT id, ts, s.k FROM t ORDER BY id", `[[1,2,1],[2,1,2],[3,2,3]]`)
	l.wantQuery("SELECT id FROM t WHERE id > 2", `[[3]]`)

	restored := left + ", note string | dt string"
	l.apply(l.spec(restored, restore(backup), erased))
	l.options["hoodie.metadata.index.column.stats.column.list"] = "id,ts"
	l.options["hoodie.clean.commits.retained"] = "1" // So that the cleaner meets the files which are gone.
	for id := 4; id <= 5; id++ {
		l.upsert(fmt.Sprintf("SELECT %dL id, 3L ts, named_struct('k', %[1]d) s, 0 more, 'n%[1]d' note, 'a' dt", id))
	}
	l.want("whether the writer has built the statistics again", slices.Contains(l.timeline().Config.Indexes(), "column_stats"), true)
	l.wantQuery("SELECT id, note FROM t ORDER BY id", `[[1,"n1"],[2,"n2"],[3,"n3"],[4,"n4"],[5,"n5"]]`)
	l.wantQuery("SELECT id FROM t WHERE id = 2 OR id > 4 ORDER BY id", `[[2],[5]]`)
	l.want("the plan after the upserts", len(l.plan(l.spec(restored, erased))), 0)
	bytesearch.WantGone(t, everything(), "SECRET")
}
