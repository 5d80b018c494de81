terraform {
  required_providers {
    sneeze = { source = "terraform.local/sneeze/sneeze" }
  }
}

module "tables" {
  source = "../module"

  folder          = "${path.module}/../tables"
  database        = "sales"
  location        = "s3://lake/sales"
  backup_location = "s3://backups/sales"
}
