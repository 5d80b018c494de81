terraform {
  required_providers {
    sneeze = { source = "terraform.local/sneeze/sneeze" }
  }
}

provider "sneeze" {
  local_catalog = "./lake/catalog"
}

module "tables" {
  source = "../module"

  folder          = "${path.module}/../tables"
  database        = "sales"
  location        = "./lake/sales"
  backup_location = "./lake/backups"
}
