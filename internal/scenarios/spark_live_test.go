package scenarios

import (
	"encoding/json"
	"fmt"
	"slices"
	"testing"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/sparkschema"
	"terraform.local/sneeze/internal/testkit/readers"
)

// Spark has no Glue client of its own. So before each query, the table and its partitions are copied as they then are
// into a Hive metastore, whose model Glue shares.
const copyToMetastore = `
import json, sys
table, partitions = json.loads(sys.argv[1])
hive = spark._jvm.org.apache.hadoop.hive
api = hive.metastore.api
client = hive.ql.metadata.Hive.get().getMSC()

def columns(listed):
    return [api.FieldSchema(c["name"], c["type"], "") for c in listed]

def descriptor(storage):
    serde = api.SerDeInfo("", storage["serde"]["library"], storage["serde"].get("parameters", {}))
    return api.StorageDescriptor(columns(storage["columns"]), "file:" + storage["location"], storage["input_format"],
                                 storage["output_format"], False, -1, serde, [], [], {})

database, name = table["id"]["database"], table["id"]["name"]
client.dropTable(database, name, False, True)
client.createTable(api.Table(name, database, "test", 0, 0, 0, descriptor(table["storage"]), columns(table["partition_keys"]),
                             table["parameters"], None, None, table["type"]))
client.add_partitions([api.Partition(p["values"], database, name, 0, 0, descriptor(p["storage"]), {}) for p in partitions or []])
`

func TestAccSparkReadsRightlyThroughChanges(t *testing.T) {
	spark := readers.Spark(t, readers.SparkOptions{Conf: map[string]string{
		"spark.sql.catalogImplementation":                 "hive",
		"spark.sql.hive.filesourcePartitionFileCacheSize": "0",
		"spark.sql.filesourceTableRelationCacheSize":      "0",
		"spark.sql.adaptive.enabled":                      "false",
		"spark.hadoop.hive.stats.autogather":              "false",
		"spark.hadoop.javax.jdo.option.ConnectionURL":     "jdbc:derby:memory:metastore;create=true",
	}})
	spark.SQL(t, "CREATE DATABASE sales")
	l := onDisk(t)
	l.Catalog = inMemory(t).Catalog
	copied := ""
	live := liveTable{lake: l, keys: "dt int", folder: "orders/dt=%d", query: func(sql string) ([][]any, error) {
		entry := l.Entry()
		if now := string(must(json.Marshal([]any{entry, l.partitions()}))); now != copied {
			spark.Run(t, copyToMetastore, now)
			copied = now
		}
		return spark.Query(sql)
	}}
	live.seed()
	l.edit(func(entry *catalog.Table) { // As CREATE TABLE ... USING parquet leaves it.
		entry.Parameters["spark.sql.sources.provider"] = "parquet"
		entry.Parameters["spark.sql.partitionProvider"] = "catalog"
		entry.Parameters["spark.sql.sources.schema.numPartCols"] = "1"
		entry.Parameters["spark.sql.sources.schema.partCol.0"] = "dt"
		entry.Storage.Serde.Parameters["path"] = entry.Storage.Location
		sparkschema.ToParameters(entry.Parameters, must(sparkschema.Sync("", l.Fields(liveColumns+", dt int"), nil)))
	})
	byPath := func(step liveStep, column string) liveStep {
		sql := fmt.Sprintf("SELECT count(%s) FROM parquet.`%s` -- %%s", column, l.Location())
		step.queries = append(slices.Clone(step.queries), liveQuery{sql, "[[60]]"})
		return step
	}
	for _, step := range []liveStep{retypeStep, byPath(renameStep, "remark"), byPath(addStep, "score"), truncateStep} {
		if c := live.judge(step, live.changeWhileQueried(step, 1, 2)); c.failed == 0 {
			t.Errorf("%s: no query met the change half way", step.name)
		}
	}
}
