package evolution

// Explanation says, in Markdown, what a code means and what to do about it.
type Explanation struct{ Meaning, WayOut string }

// Explanations has one entry for each Code. The page of diagnostic codes is generated from it.
var Explanations = map[Code]Explanation{
	InvalidSetting: {
		"A setting cannot be used as written, or contradicts another: a fill that is not of its column's type, a path in " +
			"both `columns` and `drop`, a backup inside the table.",
		"Correct the setting that the message points at.",
	},
	UnknownPath: {
		"`key_columns`, `fill`, `null_on_cast_error` or the `to` of a `rename` names a column or field that the table would not have.",
		"Correct the path, declare the column, or remove the setting. Paths into arrays and maps go through `element`, " +
			"`key` or `value`, as in `items.element.sku`.",
	},
	ExpandDisabled: {
		"The change adds a column or a field, and `auto_expand` is `false`.",
		"Set `auto_expand = true`, or take the addition out of `columns`.",
	},
	BackupRequired: {
		"A drop, a narrowing, a truncate, a restore or a repair could lose stored values, and there is no `backup` block.",
		"Add `backup { location = \"...\" }` with a folder outside the table. For a repair, `on_file_drift = \"warn\"` " +
			"leaves the files as they are instead.",
	},
	KeyColumn: {
		"The change would drop a key column or a partition key, or leave a null in one. In an Iceberg table, the column " +
			"may also be unfit to be an identifier field.",
		"Keep the column, give it a fill for the files that lack it, or take it out of `key_columns`.",
	},
	PinnedColumn: {
		"Something else depends on the column's name or type: buckets, a sort order, skew, a partition index, an Iceberg " +
			"partition field, or a Delta constraint or generated column.",
		"Remove what depends on it with the tool that made it, keep the column as it is, or write the data to a new table.",
	},
	IncompatibleType: {
		"There is no conversion from the type that is stored to the one that is declared, or the table's format lacks the declared type.",
		"Declare a type that it converts to, or add a column under a new name and drop the old one.",
	},
	ValueDoesNotFit: {
		"A stored value does not convert exactly to the new type. The message gives the file, the first such row and the " +
			"count, and never the value.",
		"Choose a type that holds it, or correct the file. To make such values null, list the path in " +
			"`null_on_cast_error`; the backup keeps them.",
	},
	InvalidExpression: {
		"The `using` of a `compute` block has a syntax error, reads a column that the table lacks, mixes types, or uses " +
			"something that is not supported. The message gives the place.",
		"Correct the expression. The guide to computed values lists the operators, casts and functions.",
	},
	ComputeFailed: {
		"An expression fails on a stored row, or Trino's value for that row is not certain, or a file does not hold what " +
			"the expression reads. The message gives the file, the first such row and the count, and never a value.",
		"Handle those rows with `CASE`, or correct the file. Where Trino would fail too, `try(...)` or " +
			"`null_on_cast_error` makes the result null.",
	},
	InvalidRow: {
		"A declared row has a null in a key or a required column, breaks a constraint, or has a partition value that the " +
			"format cannot keep. The message gives the row and the column, and never the value.",
		"Correct the row.",
	},
	DuplicateKey: {
		"Two declared rows have the same key, once it is converted to the key columns' types.",
		"Keep one row for each key, or add a column to `key_columns`.",
	},
	TooManyRows: {
		"A load is past one of its [limits](limits.md#sizes).",
		"Put the rows into Parquet files and name them in `sources`, or load fewer files at a time.",
	},
	NoRows: {
		"`replace` or `historize` was given no rows, or a source folder with no data files.",
		"Correct `rows` or `sources`. If the table is meant to lose those rows, set `allow_empty = true`.",
	},
	SourceChanged: {
		"A source file that was appended with no key has been overwritten, so its old rows cannot be told from its new ones.",
		"Give it a new name to append all of it, move it out of the sources, or set `key_columns`.",
	},
	NotAtomic: {
		"A load into a Parquet table would take more than one write, and readers or a failure could catch it halfway.",
		"Convert the table to Iceberg or Delta, or load rows that lie in one file.",
	},
	LoadsConflict: {
		"Two `sneeze_rows` of one table declare the same key or have different `key_columns`, or one of them decides on every row.",
		"Declare those rows in one resource.",
	},
	RenameConflict: {
		"A rename is ambiguous: its old name is still declared, a file holds values under both names, two blocks disagree " +
			"or form a circle, or it would move a field to another parent.",
		"Declare only the new name, limit the block with `files`, or drop one of the two columns first. To swap two names, " +
			"go through a third, with one apply for each step and only that step's block.",
	},
	AmbiguousName: {
		"Two columns or fields have the same name, in the configuration or in one file. Names match without regard to case.",
		"Declare each name once, and a partition key in `partition_keys` only. A file has to be corrected by its writer.",
	},
	PartitionKeys: {
		"The partition keys differ from the table's, or a key is renamed whose name its folders or its format fix. In a Delta " +
			"table, a key's type cannot change either.",
		"Declare the keys as the table has them. To partition differently, write the data to a new table.",
	},
	PartitionValue: {
		"A partition's value is not of its key's declared type, or two folders spell the same partition.",
		"Keep the key's type, or correct the partition or the folder that the message names.",
	},
	FormatMismatch: {
		"`format` is not what the catalog or the folder shows. Editing the files of an Iceberg, Delta or Hudi table as " +
			"plain Parquet would corrupt it.",
		"Set `format` to the table's own. Only a Parquet table can be converted, to Iceberg or Delta, and it can go back " +
			"only until its next commit.",
	},
	UnsupportedTable: {
		"The entry is a view, a resource link or a table of other files than Parquet, or it uses a feature that sneeze does " +
			"not implement. The message names it.",
		"Turn the feature off if the message says how. Otherwise leave the table to the tool that made it.",
	},
	UnreadableFile: {
		"A file of the table is missing, cut off, not Parquet, or past one of the limits on size and nesting.",
		"Put the file right, or move it out of the table. In a `parquet` table, a name that starts with `_` hides it from " +
			"sneeze and from query engines.",
	},
	EncryptedFile: {
		"A file uses Parquet's own modular encryption, for which sneeze has no keys. S3's encryption with S3 or KMS keys is supported.",
		"Rewrite the file with a tool that has its keys, or move it out of the table.",
	},
	ArchivedFile: {
		"A file that the change must read, in the table or in a backup, is in an archive storage class.",
		"Restore the object in S3, wait until it can be read, and plan again.",
	},
	AccessDenied: {
		"The provider's role may not read the table's files, write its backup, or update its entry or partitions.",
		"Grant it the policies from `examples/iam`. To check the catalog alone, set `on_file_drift = \"ignore\"`.",
	},
	RewriteTooLarge: {
		"The files to rewrite are larger in all than `max_rewrite_bytes`.",
		"Raise `max_rewrite_bytes`, or have the work done on Spark with the provider's `spark` block. To add columns " +
			"without touching files, set `backfill = \"never\"`. If the table can be loaded again from its source, change `truncate`.",
	},
	RequiredIsNull: {
		"A column has `required = true`, and a data file holds a null in it or lacks it.",
		"Give a new column a fill. Otherwise set `required = false`, correct the rows, compact the table so that no file " +
			"stores a deleted null, and set it to `true` again.",
	},
	CreateWouldNarrow: {
		"A new table is declared over files that hold a wider type, and creating a table never loses values.",
		"Create it with the type that the message names. Then narrow it in a second apply, with a `backup` block.",
	},
	TableExists: {
		"The catalog already has a table with the name of a new or renamed resource, or with the name in `backup.table`.",
		"Import the table, or choose another name.",
	},
	WouldLose: {
		"`-replace` removes the catalog's entry and creates it again, and the new one would lack some of its partitions or its projection.",
		"Apply without `-replace`. A new `name` or `database` needs no replacement, and keeps both.",
	},
	RestoreRequired: {
		"An earlier apply dropped, narrowed or renamed a column and then failed or was killed. The configuration has " +
			"since been reverted, which by itself would not bring the values back.",
		"Add the `restore_from` line or the `rename` block that the message gives. To keep the earlier change instead, " +
			"apply its configuration again.",
	},
	SharedFiles: {
		"The change would rewrite or remove files that another table reads too, or a data file is a symbolic link, or " +
			"`backup.location` is in another table's folder.",
		"Correct `location`. If both tables are meant to change, list the other in `evolution.shared_with`. That does " +
			"not cover a Parquet table over the files of an Iceberg, Delta or Hudi table.",
	},
	UnsafeWriters: {
		"A job that writes to the table during or after this change could lose rows or values, and the table's format " +
			"gives sneeze no way to stop it.",
		"Stop those jobs and list the paths in `evolution.writers_paused_for`; start each job afresh after the apply. " +
			"For a Hudi table, set a lock provider. For a conversion, set `evolution.writers_moved`.",
	},
	LakeFormation: {
		"The table is registered with Lake Formation, and the change could show a column to principals that it is hidden " +
			"from, erase properties that the role cannot see, or send readers outside the registered location.",
		"Follow the message. For a rename or a computed column, make sure that no grant or data filter excludes the old " +
			"column or the source by name, and list " +
			"the new path in `evolution.grants_checked_for`.",
	},
	StalePlan: {
		"The table has changed since the plan was made: its schema has moved, or it now needs a loss that the plan did not show.",
		"Plan again, with a refresh, and review the new plan.",
	},
	MigrationOpen: {
		"The table is to be destroyed, replaced or renamed while a migration is unfinished, or destroyed in the middle of a rename. Some of its rows may be in the work folder only.",
		"Apply the table's configuration as it was, which ends the migration. Then destroy or rename it.",
	},
	TableBusy: {
		"Another apply is at work on the table, or other writers kept committing to it first.",
		"Wait, and plan again. There is no lock to remove: the next apply takes over from one that has died.",
	},
	CannotErase: {
		"Something holds an erased column, or may, and sneeze will not or cannot remove it: a tag, a branch, a savepoint or " +
			"Object Lock protects it, another table uses it, nothing shows it to be this table's, or it cannot be read. The " +
			"message names it.",
		"Lift the protection, or delete or move the objects yourself, and apply again. To apply other changes meanwhile, take " +
			"the path out of `erase`.",
	},
	UnlistedFiles: {
		"The table's location holds files that are no part of the table. After a conversion, `VACUUM` or a removal of orphan " +
			"files would delete them. After going back, queries would read them.",
		"Register their partitions, move them out of the location, or delete them.",
	},
	LateFile: {
		"The change is finished, but a file that arrived while it ran could not be converted. That file is as its writer " +
			"left it, and queries may misread it.",
		"Correct or remove the file, or list the path in `null_on_cast_error`. Then apply again, which repairs it as drift.",
	},
	WriterConflict: {
		"Another writer overwrote or compacted files during the change, or is still writing into its work folder.",
		"Pause that job, and check the folders that the message names for missing or doubled rows. Files that sneeze " +
			"kept out of the table are under `_sneeze_aside`; delete them once you have checked. If the message names " +
			"unfinished files of a job that has died, delete those. Then plan again.",
	},
	DamagedJournal: {
		"The journal of an unfinished migration is not what sneeze wrote, or is from a newer release.",
		"Upgrade the provider, or put back an earlier version of the journal. Failing that, delete `journal.json` and " +
			"nothing else. The next apply points the table at its original locations, keeps what writers added, and repairs " +
			"the files as drift. Pause queries for that apply, since they can misread files until it ends.",
	},
	BackupNotFound: {
		"`restore_from` is not the id of a backup of this table under `backup.location`, or that backup has expired.",
		"Take the id from `last_backup_id`, or from `backups` in the `sneeze_table` data source. Keep `backup.location` " +
			"as it was when the backup was taken.",
	},
	DamagedBackup: {
		"A backup's manifest cannot be read or is from a newer release, or a copy is missing or fails its checksum.",
		"Upgrade the provider, put the object back from the bucket's versions or a replica, or use another backup.",
	},
	RestoreConflict: {
		"Restoring could undo another writer's work or double rows, because files were replaced or removed since the " +
			"backup. Or the backup has a column whose fate the configuration does not state.",
		"Declare, rename or drop the column that the message names. If files have changed, copy what you need from the " +
			"backup's folder, which holds plain Parquet.",
	},
}
