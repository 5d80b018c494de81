resource "sneeze_table" "regions" {
  database = "reference"
  name     = "regions"
  location = "s3://my-lake/reference/regions"
  format   = "iceberg"

  columns = [
    { name = "code", type = "string" },
    { name = "name", type = "string" },
  ]
}

resource "sneeze_rows" "regions" {
  table       = sneeze_table.regions.id
  strategy    = "replace"
  key_columns = ["code"]

  rows = [
    { code = "EMEA", name = "Europe, the Middle East and Africa" },
    { code = "APAC", name = "Asia and the Pacific" },
  ]

  backup {
    location = "s3://my-backups/reference"
  }
}
