package hive

import (
	"regexp"
	"strings"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/layout"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
)

const templateParameter = "storage.location.template"

// projection is the folders that Athena computes from a template, instead of asking for partitions.
type projection struct {
	template string
	prefix   string         // The folder before the first variable.
	pattern  *regexp.Regexp // Matches a projected folder and its slash.
}

var (
	variablePattern = regexp.MustCompile(`\$\{([^}]*)\}`)
	datePartPattern = regexp.MustCompile(`'[^']*'|MMM+|[EazZXV]+|[A-Za-z]+|.`)
	// notProjected is what a variable of any text must not stand for: a way out of the folder, or a folder of scratch files.
	notProjected = regexp.MustCompile(`/(\.\.?|\.(spark|hive)-staging[^/]*|_temporary|` + asideName + `)/`)
)

func projected(entry catalog.Table) bool {
	return len(entry.PartitionKeys) > 0 && strings.EqualFold(strings.TrimSpace(table.Parameter(entry, "projection.enabled")), "true")
}

func (s *site) project() error {
	template := s.entry.Parameters[templateParameter]
	if !projected(s.entry) || strings.TrimSpace(template) == "" {
		return nil
	}
	template, err := s.home(template)
	if err != nil {
		return unsupported(s.entry.ID, "its %s cannot be used (a bucket's name may hold no variable): %v", templateParameter, err)
	}
	prefix, pattern, end := template, "^", 0
	for i, at := range variablePattern.FindAllStringSubmatchIndex(template, -1) {
		if i == 0 {
			prefix = store.Dir(template[:at[0]] + "x")
		}
		pattern += regexp.QuoteMeta(template[end:at[0]]) + valuePattern(s.entry, template[at[2]:at[3]])
		end = at[1]
	}
	compiled, err := regexp.Compile(pattern + regexp.QuoteMeta(template[end:]) + "/")
	if err != nil {
		return unsupported(s.entry.ID, "its projection cannot be followed: %v", err)
	}
	s.projection = &projection{template: template, prefix: prefix, pattern: compiled}
	return nil
}

// valuePattern is as tight as the projection's type allows, since other tables may lie beside the projected folders.
// It ignores ranges, which move with the date.
func valuePattern(entry catalog.Table, key string) string {
	setting := func(name string) string { return strings.TrimSpace(table.Parameter(entry, "projection."+key+"."+name)) }
	switch strings.ToLower(setting("type")) {
	case "integer":
		return `-?\d+`
	case "enum":
		values := strings.Split(setting("values"), ",")
		for i, value := range values {
			values[i] = " ?" + regexp.QuoteMeta(strings.TrimSpace(value))
		}
		return "(?:" + strings.Join(values, "|") + ")"
	case "date":
		if format := setting("format"); format != "" {
			return datePartPattern.ReplaceAllStringFunc(format, datePart)
		}
	}
	return `[^/]+`
}

// datePart turns one part of a Java date format into a pattern.
func datePart(part string) string {
	switch first := part[0] | 0x20; {
	case part[0] == '\'':
		return regexp.QuoteMeta(strings.Trim(part, "'"))
	case first < 'a' || first > 'z':
		return regexp.QuoteMeta(part)
	case strings.Contains(part, "MMM") || strings.ContainsAny(part, "EazZXV"):
		return `[^/]+`
	}
	return `\d+`
}

func (p *projection) String() string {
	if p == nil {
		return ""
	}
	return p.pattern.String()
}

func (p *projection) holds(o store.Object) bool {
	if p == nil {
		return false
	}
	folder := p.pattern.FindString(o.URL)
	return folder != "" && !notProjected.MatchString(folder[len(p.prefix):]) && layout.Data(folder[:len(folder)-1], o)
}
