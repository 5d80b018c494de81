# Every value arrives in terraform.tfvars.json, where a user's text is never read as a template.

variable "database" { type = string }
variable "backup_location" { type = string }
variable "reader_grace" { type = string }
variable "columns" { type = list(object({ name = string, type = string })) }

variable "tables" {
  type = map(object({ name = string, location = string, format = string, partitioned = bool }))
}

variable "fills" {
  type    = map(string)
  default = null
}

variable "renames" {
  type    = map(string)
  default = {}
}

variable "drop" {
  type    = list(string)
  default = null
}

variable "truncate" {
  type    = string
  default = null
}

variable "restore_from" {
  type    = map(string)
  default = {}
}

resource "sneeze_table" "trial" {
  for_each = var.tables

  database       = var.database
  name           = each.value.name
  location       = each.value.location
  format         = each.value.format
  columns        = var.columns
  partition_keys = each.value.partitioned ? [{ name = "dt", type = "string" }] : null
  restore_from   = lookup(var.restore_from, each.key, null)

  dynamic "rename" {
    for_each = var.renames
    content {
      from = rename.key
      to   = rename.value
    }
  }

  fill {
    columns = var.fills
  }

  evolution {
    reader_grace = var.reader_grace
    drop         = var.drop
    truncate     = var.truncate

    # The trial's tables have no other writer, and no grants on their columns.
    writers_paused_for = each.value.format == "iceberg" ? ["*"] : null
    grants_checked_for = values(var.renames)
  }

  backup {
    location = var.backup_location
  }
}
