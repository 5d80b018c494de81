resource "sneeze_table" "orders" {
  database    = "sales"
  name        = "orders"
  location    = "s3://lake/sales/orders"
  description = "One row an order"
  parameters  = { owner_team = "sales" }

  columns = [
    { name = "id", type = "bigint" },
    { name = "amount", type = "decimal(28,6)", comment = "Gross" },
    { name = "address", type = "struct<city:string,postcode:string>" },
    { name = "priority", type = "int" },
  ]
  partition_keys = [{ name = "dt", type = "string" }]
  key_columns    = ["id"]

  rename {
    from = "address.zip"
    to   = "address.postcode"
  }

  # Files that lack priority get 1 instead of null.
  fill {
    columns = { priority = "1" }
  }

  # Leaving email out of columns only retains it. This drops it.
  evolution {
    drop = ["email"]
  }

  backup {
    location = "s3://backups/sales"
  }
}
