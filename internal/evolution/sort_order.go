package evolution

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"terraform.local/sneeze/internal/schema"
)

// Identity is the transform that leaves a value as it is.
const Identity = "identity"

// SortField is one item of Iceberg's sort order.
type SortField struct {
	Transform  string      `json:"transform"` // As Iceberg's metadata spells it, such as bucket[16].
	Path       schema.Path `json:"path"`
	Descending bool        `json:"descending,omitempty"`
	NullsLast  bool        `json:"nulls_last,omitempty"`
}

var (
	transformPattern = regexp.MustCompile(`(?i)^\s*(?:(identity|year|month|day|hour)s?\s*\((.+)\)|` +
		`(bucket|truncate)\s*\((?:\s*(\d{1,9})\s*,(.+)|(.+),\s*(\d{1,9})\s*)\))\s*$`)
	sortPattern = regexp.MustCompile(`(?is)^\s*(.*?)(?:\s+(asc|desc))?(?:\s+nulls\s+(first|last))?\s*$`)
)

// ParseTransform reads one of Iceberg's transforms, in the spelling of Athena, Spark or Trino, and gives it in Iceberg's.
func ParseTransform(text string) (transform string, of schema.Path, err error) {
	m := transformPattern.FindStringSubmatch(text)
	if m == nil {
		return "", nil, errors.New("it is none of identity(c), year(c), month(c), day(c), hour(c), bucket(n, c) and truncate(n, c)")
	}
	transform = strings.ToLower(m[1] + m[3])
	if width, err := strconv.Atoi(m[4] + m[7]); err == nil {
		transform += fmt.Sprintf("[%d]", width)
	}
	if strings.HasSuffix(transform, "[0]") {
		return "", nil, errors.New("its number must be at least 1")
	}
	of, err = schema.ParsePath(strings.TrimSpace(m[2] + m[5] + m[6]))
	return transform, of, err
}

// ParseSortField reads a path or a transform, and then a direction and a place for nulls, with Spark's defaults.
func ParseSortField(text string) (f SortField, err error) {
	m := sortPattern.FindStringSubmatch(text)
	f.Descending = strings.EqualFold(m[2], "desc")
	f.NullsLast = strings.EqualFold(m[3], "last") || m[3] == "" && f.Descending
	if strings.HasSuffix(m[1], ")") {
		f.Transform, f.Path, err = ParseTransform(m[1])
	} else {
		f.Transform = Identity
		f.Path, err = schema.ParsePath(m[1])
	}
	return f, err
}

// String gives the field in full, as ParseSortField reads it.
func (f SortField) String() string {
	text := f.Path.String()
	if name, width, ok := strings.Cut(strings.TrimSuffix(f.Transform, "]"), "["); ok {
		text = fmt.Sprintf("%s(%s, %s)", name, width, text)
	} else if f.Transform != Identity {
		text = fmt.Sprintf("%s(%s)", f.Transform, text)
	}
	direction, nulls := " asc", " nulls first"
	if f.Descending {
		direction = " desc"
	}
	if f.NullsLast {
		nulls = " nulls last"
	}
	return text + direction + nulls
}

// sortOrder plans the declared order. One that the table has follows its columns through a rename.
func (p *Plan) sortOrder(s Spec, o Observed) {
	old := slices.Concat(o.Columns, o.PartitionKeys)
	same := func(want, have SortField) bool {
		return p.Target.oldPath(old, want.Path).Equal(have.Path) && want.Transform == have.Transform &&
			want.Descending == have.Descending && want.NullsLast == have.NullsLast
	}
	if s.SortOrder == nil || slices.EqualFunc(s.SortOrder, o.SortOrder, same) {
		return
	}
	by := make([]string, len(s.SortOrder))
	for i, f := range s.SortOrder {
		by[i] = f.String()
	}
	if len(by) == 0 {
		by = []string{"nothing"}
	}
	p.add(Change{Verb: Sort, Detail: "by " + strings.Join(by, ", ")})
}
