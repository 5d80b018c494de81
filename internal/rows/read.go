package rows

import (
	"context"
	"errors"
	"slices"

	"terraform.local/sneeze/internal/convert"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/footer"
	"terraform.local/sneeze/internal/schema"
	"terraform.local/sneeze/internal/splice"
)

// readRows is splice.File.ReadRows for a file some of whose columns have their values from its partition.
func readRows(ctx context.Context, file *splice.File, s splice.Selection, constants schema.Partition, visit func(splice.Batch) error) error {
	values := map[int]convert.Values{}
	for name, text := range constants {
		i := s.Columns.Index(name)
		if i < 0 || text == nil {
			continue
		}
		value, err := convert.Parse(*text, s.Columns[i].Type)
		if err != nil {
			return &partitionError{key: s.Columns[i].Name, cause: err}
		}
		values[i] = value
	}
	s.Named = withoutConstants(s.Named, constants)
	return file.ReadRows(ctx, s, func(b splice.Batch) error {
		for i, value := range values {
			b.Columns[i].Reset()
			b.Columns[i].AppendScalar(value, b.Rows)
		}
		return visit(b)
	})
}

// withoutConstants takes the name from each column for which engines read the partition's value.
func withoutConstants(named schema.Fields, constants schema.Partition) schema.Fields {
	named = slices.Clone(named)
	for name := range constants {
		if i := named.Index(name); i >= 0 {
			named[i].Name = ""
		}
	}
	return named
}

type partitionError struct {
	key   string
	cause error
}

func (e *partitionError) Error() string { return e.key + " does not convert: " + e.cause.Error() }

// readError turns what is wrong with a file into a refusal, and passes any other error on.
func readError(url, setting string, err error) error {
	var (
		value     *splice.ValueError
		mistyped  *splice.TypeError
		partition *partitionError
	)
	switch {
	case errors.As(err, &value):
		return evolution.Refuse(evolution.ValueDoesNotFit, setting, "In row %d of %s, %s does not convert to %s: the value %s. "+
			"Correct the file, or the column's type.", value.Row, url, value.Path, value.To, value.Reason).Err()
	case errors.As(err, &mistyped):
		return evolution.Refuse(evolution.IncompatibleType, setting, "In %s, %v. Correct the file, or the column's type.", url, mistyped).Err()
	case errors.As(err, &partition):
		return evolution.Refuse(evolution.PartitionValue, setting, "In the partition of %s, %v. Correct that, or the column's type.",
			url, partition).Err()
	}
	if refusal, ok := footer.Refusal(url, err); ok {
		refusal.Setting = setting
		return refusal.Err()
	}
	return err
}

type unknownField struct {
	path schema.Path
	typ  schema.Type
}

// unknownFields lists the named fields of a file that the table lacks.
func unknownFields(at schema.Path, named, fields schema.Fields) (unknown []unknownField) {
	for _, f := range named {
		switch i := fields.Index(f.Name); {
		case f.Name == "" || f.Name == evolution.Placeholder:
		case i < 0:
			unknown = append(unknown, unknownField{at.Child(f.Name), f.Type})
		case f.Type.Kind == fields[i].Type.Kind:
			unknown = append(unknown, unknownFields(at.Child(f.Name), f.Type.Fields, fields[i].Type.Fields)...)
		}
	}
	return unknown
}

// checkNames refuses a file in which two fields answer to one name.
func checkNames(url, setting string, at schema.Path, named schema.Fields) error {
	for i, f := range named {
		if f.Name == "" {
			continue
		}
		if named.Index(f.Name) != i {
			return evolution.Refuse(evolution.AmbiguousName, setting, "%s appears twice in %s (names match without regard to "+
				"case). Have its writer store it once.", at.Child(f.Name), url).Err()
		}
		if err := checkNames(url, setting, at.Child(f.Name), f.Type.Fields); err != nil {
			return err
		}
	}
	return nil
}
