package hive

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/layout"
	"terraform.local/sneeze/internal/schema"
	"terraform.local/sneeze/internal/table"
)

// checkKeyNames refuses to rename a partition key whose old name would stay in use.
func (d *draft) checkKeyNames() error {
	var refusals evolution.Refusals
	for _, c := range d.plan.RenamedKeys() {
		old := c.Old.Name()
		if folder := d.listing.folderSpelling(old); folder != "" {
			refusals.Add(evolution.PartitionKeys, "rename", "%q is refused: folders such as %s spell the old name, so readers by "+
				"path would keep it and writers would start a second set of folders. Keep the name, or write the data to a new "+
				"table.", c.String(), folder)
		}
		for _, key := range slices.Sorted(maps.Keys(d.spec.Parameters)) {
			value := d.spec.Parameters[key]
			_, projects := projectionSetting(key, old)
			if value != nil && (projects || key == templateParameter && variableOf(old).MatchString(*value)) {
				refusals.Add(evolution.InvalidSetting, "parameters", "The parameter %s still names the partition key %s. Write "+
					"%s there.", key, old, c.Path.Name())
			}
		}
	}
	return refusals.Err()
}

// folderSpelling gives a key=value folder of the table that has this key, if there is one.
func (l tableListing) folderSpelling(key string) string {
	for _, path := range slices.Concat(slices.Sorted(maps.Keys(l.folders)), urlsOf(l.files())) {
		relative := table.RelativeTo(l.location, path)
		for segment := range strings.SplitSeq(relative, "/") {
			if pairs := layout.Pairs(segment + "/"); len(pairs) > 0 && schema.SameName(pairs[0].Key, key) {
				return strings.TrimSuffix(path, relative) + relative[:strings.Index(relative, segment)+len(segment)]
			}
		}
	}
	return ""
}

// renameProjectedKeys has a projection's parameters follow the keys to their new names, which are in the same order.
func renameProjectedKeys(entry *catalog.Table, keys schema.Fields) {
	for i, old := range entry.PartitionKeys {
		if len(keys) != len(entry.PartitionKeys) || keys.Index(old.Name) >= 0 {
			continue
		}
		name := strings.ToLower(keys[i].Name)
		for key, value := range maps.Clone(entry.Parameters) {
			if setting, ok := projectionSetting(key, old.Name); ok {
				delete(entry.Parameters, key)
				entry.Parameters["projection."+name+"."+setting] = value
			}
		}
		if template, ok := entry.Parameters[templateParameter]; ok {
			entry.Parameters[templateParameter] = variableOf(old.Name).ReplaceAllLiteralString(template, "${"+name+"}")
		}
	}
}

// projectionSetting gives the last part of a parameter such as projection.<key>.type.
func projectionSetting(parameter, key string) (string, bool) {
	return strings.CutPrefix(strings.ToLower(parameter), "projection."+strings.ToLower(key)+".")
}

func variableOf(key string) *regexp.Regexp {
	return regexp.MustCompile(`(?i)` + regexp.QuoteMeta("${"+strings.ToValidUTF8(key, "?")+"}"))
}
