package provider

import (
	"terraform.local/sneeze/internal/format/delta"
	"terraform.local/sneeze/internal/format/hive"
	"terraform.local/sneeze/internal/format/hudi"
	"terraform.local/sneeze/internal/format/iceberg"
	"terraform.local/sneeze/internal/table"
)

// formats lists the formats that tables can have.
func formats(env *table.Env) map[string]table.Format {
	return map[string]table.Format{
		table.Parquet: hive.New(env),
		table.Iceberg: iceberg.New(env),
		table.Delta:   delta.New(env),
		table.Hudi:    hudi.New(env),
	}
}
