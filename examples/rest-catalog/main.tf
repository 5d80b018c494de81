terraform {
  required_providers {
    sneeze = { source = "terraform.local/sneeze/sneeze" }
  }
}

variable "catalog_uri" {
  description = "The catalog's URL, up to /v1."
  type        = string
}

variable "client_secret" {
  type      = string
  sensitive = true
}

variable "backups" {
  description = "A folder that the provider's own AWS credentials can write to, such as s3://acme-backups/sneeze."
  type        = string
}

provider "sneeze" {
  iceberg_rest {
    uri       = var.catalog_uri
    warehouse = "lake"

    oauth2 {
      client_id     = "terraform"
      client_secret = var.client_secret
    }
  }
}

# The catalog chooses the location, and vends the credentials for it.
resource "sneeze_table" "events" {
  database = "sales"
  name     = "events"
  format   = "iceberg"

  columns = [
    { name = "id", type = "uuid", required = true },
    { name = "at", type = "timestamptz", required = true },
    { name = "amount", type = "decimal(18,2)" },
  ]
  partitioning = ["day(at)"]
  sort_order   = ["at desc nulls last", "id"]
  parameters   = { format-version = 3 }

  backup {
    location = var.backups
  }
}
