package engine

import (
	"slices"
	"strings"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/table"
)

const sparkSchemaPrefix = "spark.sql.sources.schema"

// checkLakeFormation refuses a change that would get round a registered table's grants, or that would write back an
// entry of which the role was shown only a part.
func checkLakeFormation(s table.Spec, entry catalog.Table, p evolution.Plan) error {
	if !entry.LakeFormation {
		return nil
	}
	var refusals evolution.Refusals
	if sparkSchemaWithheld(entry) {
		refusals.Add(evolution.LakeFormation, "name", "%s is a Spark table that shows no %s properties. Lake Formation withholds "+
			"them from a role that lacks SELECT on all columns, and writing the entry back would erase them. Grant that to the "+
			"roles that plan and apply. If the table really has none, add its schema in the catalog first; for a Delta table, "+
			`%s = {"type":"struct","fields":[]} will do.`, s.Table, sparkSchemaPrefix, sparkSchemaPrefix)
	}
	for _, c := range p.Of(evolution.Renamed) {
		if !s.Policy.GrantsCheckedFor.Covers(c.Path) {
			refusals.Add(evolution.LakeFormation, "evolution.grants_checked_for", "%s is registered with Lake Formation, where a "+
				"grant or a data filter that excludes %s would not exclude it once it is called %s. Make sure that none does, or "+
				"turn those into lists of included columns, and add %q to evolution.grants_checked_for.", s.Table, c.Old, c.Path, c.Path.String())
		}
	}
	for _, c := range p.Target.Computations {
		i := slices.IndexFunc(c.Sources, func(source evolution.Source) bool { return !source.Key && !source.Now.Within(c.Path) })
		if i >= 0 && (c.Pending || p.Repairs(c.Path)) && !s.Policy.GrantsCheckedFor.Covers(c.Path) {
			refusals.Add(evolution.LakeFormation, "evolution.grants_checked_for", "%s is registered with Lake Formation, where a "+
				"grant or a data filter that excludes %s would not exclude %s, which is computed from it. Make sure that whoever "+
				"may read it may see those values, and add %q to evolution.grants_checked_for.", s.Table, c.Sources[i].Path, c.Path, c.Path.String())
		}
	}
	if p.Destructive() && s.Backup != nil && s.Backup.Table != "" {
		refusals.Add(evolution.LakeFormation, "backup.table", "%s is registered with Lake Formation, and %s would show all its rows "+
			"and columns without its grants and data filters. Take table out of the backup block; the backup is taken and can be "+
			"restored all the same.", s.Table, s.BackupTable())
	}
	return refusals.Err()
}

// sparkSchemaWithheld rests on Spark writing its schema whenever it writes the provider.
func sparkSchemaWithheld(entry catalog.Table) bool {
	for key := range entry.Parameters {
		if strings.HasPrefix(key, sparkSchemaPrefix) {
			return false
		}
	}
	return strings.TrimPrefix(table.Parameter(entry, "spark.sql.sources.provider"), table.FencedClassPrefix) != ""
}
