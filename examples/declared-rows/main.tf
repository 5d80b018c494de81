terraform {
  required_providers {
    sneeze = { source = "terraform.local/sneeze/sneeze" }
  }
}

provider "sneeze" {
  local_catalog = "./lake/catalog"
}

variable "file" {
  description = "The CSV file that has the rows."
  type        = string
  default     = "countries.csv"
}

resource "sneeze_table" "countries" {
  database = "reference"
  name     = "countries"
  location = "./lake/countries"

  columns = [
    { name = "code", type = "string" },
    { name = "name", type = "string" },
    { name = "joined", type = "date" },
  ]

  backup {
    location = "./lake/backups"
  }
}

resource "sneeze_rows" "countries" {
  table       = sneeze_table.countries.id
  strategy    = "replace"
  key_columns = ["code"]
  rows        = csvdecode(file("${path.module}/${var.file}"))

  backup {
    location = sneeze_table.countries.backup.location
  }
}
