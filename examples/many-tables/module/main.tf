terraform {
  required_providers {
    sneeze = { source = "terraform.local/sneeze/sneeze" }
  }
}

variable "folder" {
  description = "Holds one YAML file for each table, named after it."
  type        = string

  validation {
    condition     = length(fileset(var.folder, "*.{yaml,yml}")) > 0
    error_message = "The folder has no YAML file, so every table would be removed."
  }
}

variable "database" {
  description = "The database of all the tables."
  type        = string
}

variable "location" {
  description = "Each table gets a folder in this one."
  type        = string
}

variable "backup_location" {
  description = "Where backups go."
  type        = string
}

variable "restore_from" {
  description = "Backup ids by table. They differ between environments, so they are not in the YAML files."
  type        = map(string)
  default     = {}
}

locals {
  files  = { for name in fileset(var.folder, "*.{yaml,yml}") : replace(name, "/\\.ya?ml$/", "") => name }
  tables = { for table, name in local.files : table => yamldecode(file("${var.folder}/${name}")) }

  # Terraform ignores a key that nothing reads, so every mapping is held against the keys that it may have.
  allowed = {
    table  = ["columns", "description", "drop", "fill", "format", "partition_keys", "renames"]
    column = ["comment", "name", "type"]
    rename = ["from", "to"]
  }
  columns = { for name, table in local.tables : name => flatten([try(table.columns, []), try(table.partition_keys, [])]) }
  unknown_keys = {
    for name, table in local.tables : name => flatten([
      [for key in keys(table) : key if !contains(local.allowed.table, key)],
      [for column in local.columns[name] : [for key in keys(column) : key if !contains(local.allowed.column, key)]],
      [for rename in try(table.renames, []) : [for key in keys(rename) : key if !contains(local.allowed.rename, key)]],
    ])
  }
}

resource "sneeze_table" "this" {
  for_each = local.tables

  database       = var.database
  name           = each.key
  location       = "${var.location}/${each.key}"
  format         = try(each.value.format, null)
  description    = try(each.value.description, null)
  columns        = each.value.columns
  partition_keys = try(each.value.partition_keys, null)
  restore_from   = try(var.restore_from[each.key], null)

  dynamic "rename" {
    for_each = try(each.value.renames, [])
    content {
      from = rename.value.from
      to   = rename.value.to
    }
  }

  fill {
    columns = try(each.value.fill, null)
  }

  evolution {
    drop = try(each.value.drop, null)
  }

  backup {
    location = var.backup_location
  }

  lifecycle {
    precondition {
      condition     = length(local.unknown_keys[each.key]) == 0
      error_message = "${local.files[each.key]} has unknown keys: ${join(", ", local.unknown_keys[each.key])}."
    }
    precondition {
      condition     = alltrue([for column in local.columns[each.key] : try(column.name == tostring(column.name), true)])
      error_message = "${local.files[each.key]} has a column whose name YAML does not read as text, such as y or on. Quote it."
    }
  }
}

output "last_backup_ids" {
  description = "What restore_from takes, by table."
  value       = { for name, table in sneeze_table.this : name => table.last_backup_id }
}
