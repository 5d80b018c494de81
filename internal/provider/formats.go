package provider

import (
	"terraform.local/sneeze/internal/format/delta"
	"terraform.local/sneeze/internal/format/hive"
	"terraform.local/sneeze/internal/format/hudi"
	"terraform.local/sneeze/internal/format/iceberg"
	"terraform.local/sneeze/internal/table"
)

// formats lists the formats that tables can have.
func formats(lake *table.Lake) map[string]table.Format {
	return map[string]table.Format{
		table.Parquet: hive.New(lake),
		table.Iceberg: iceberg.New(lake),
		table.Delta:   delta.New(lake),
		table.Hudi:    hudi.New(lake),
	}
}
