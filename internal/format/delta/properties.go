package delta

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"terraform.local/sneeze/internal/evolution"
)

// propertyPrefix marks the parameters that are the table's own properties, and so live in its log.
const propertyPrefix = "delta."

type valueRule struct {
	pattern *regexp.Regexp
	wants   string
}

var intervalRule = valueRule{regexp.MustCompile(`(?i)^interval \d{1,6} (second|minute|hour|day|week)s?$`), `an interval such as "interval 30 days"`}

// settable are the properties that sneeze changes. A malformed value would stop other writers, so each has a rule.
var settable = map[string]valueRule{
	appendOnlyProperty:                   {regexp.MustCompile(`^(true|false)$`), "true or false"},
	mappingProperty:                      {regexp.MustCompile(`^(none|name|id)$`), "none, name or id"},
	indexedProperty:                      {regexp.MustCompile(`^(-1|\d{1,9})$`), "a number of columns, or -1 for all"},
	"delta.checkpointInterval":           {regexp.MustCompile(`^[1-9]\d{0,8}$`), "a positive number"},
	"delta.logRetentionDuration":         intervalRule,
	"delta.deletedFileRetentionDuration": intervalRule,
}

func isProperty(key string) bool { return strings.HasPrefix(strings.ToLower(key), propertyPrefix) }

// setProperties writes the configuration's properties into the definition, whose mapping stays the old one for now.
func (d *definition) setProperties(parameters map[string]*string, creating bool, refusals *evolution.Refusals) {
	const setting = "parameters"
	properties := d.metadata.Configuration
	for _, key := range slices.Sorted(maps.Keys(parameters)) {
		want := parameters[key]
		have, present := properties[key]
		rule, known := settable[key]
		switch {
		case !isProperty(key) || want == nil && !present || want != nil && present && *want == have:
		case want == nil && (!known || key == mappingProperty && d.mapped()):
			refusals.Add(evolution.InvalidSetting, setting, "sneeze does not unset the Delta property %s. Keep it in "+
				"parameters, or unset it with another writer first.", key)
		case want == nil:
			delete(properties, key)
		case !known:
			refusals.Add(evolution.InvalidSetting, setting, "sneeze does not set the Delta property %s, only %s. Set it "+
				"with another writer.", key, strings.Join(slices.Sorted(maps.Keys(settable)), ", "))
		case !rule.pattern.MatchString(*want):
			refusals.Add(evolution.InvalidSetting, setting, "The Delta property %s must be %s.", key, rule.wants)
		case key == mappingProperty && *want != d.mapping && !creating && (d.mapped() || *want == byID):
			refusals.Add(evolution.InvalidSetting, setting, "%s cannot go from %s to %s. The only change that an existing "+
				"table allows is from none to name.", key, d.mapping, *want)
		case key == appendOnlyProperty && *want == "true" && !d.protocol.Supports("appendOnly"):
			refusals.Add(evolution.InvalidSetting, setting, "%s needs the feature appendOnly, which the table's protocol "+
				"lacks. Set it with another writer.", key)
		default:
			properties[key] = *want
		}
	}
}
