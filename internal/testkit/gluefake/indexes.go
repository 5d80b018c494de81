package gluefake

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
)

type index struct {
	name string
	keys []column
}

var integerTypes = []string{"tinyint", "smallint", "int", "integer", "bigint", "long"}

func baseType(c column) string {
	name, _, _ := strings.Cut(strings.ToLower(c.Type), "(")
	return name
}

func (t *table) index(name string) *index {
	for _, i := range t.indexes {
		if strings.EqualFold(i.name, name) {
			return i
		}
	}
	return nil
}

func (t *table) addIndex(in indexInput) *apiError {
	if err := cmp.Or(checkText("index name", &in.IndexName, nameText), checkRange("index keys", len(in.Keys), 1, 100)); err != nil {
		return err
	}
	if t.index(in.IndexName) != nil {
		return fail(codeExists, "Partition index %s already exists.", in.IndexName)
	}
	if len(t.indexes) == 3 {
		return fail("ResourceNumberLimitExceededException", "Partition index limit exceeded. Maximum: 3")
	}
	added := &index{name: in.IndexName}
	for _, name := range in.Keys {
		at := findColumn(t.input.PartitionKeys, name)
		if at < 0 {
			return fail(codeInvalid, "Key %s is not a partition column.", name)
		}
		key := t.input.PartitionKeys[at]
		if !slices.Contains(append([]string{"string", "char", "varchar", "date"}, integerTypes...), baseType(key)) {
			return fail(codeInvalid, "Key %s has a type that cannot be indexed.", name)
		}
		added.keys = append(added.keys, column{Name: key.Name, Type: key.Type})
	}
	t.indexes = append(t.indexes, added)
	return nil
}

func (t *table) checkKeyChange(to []column) *apiError {
	for _, i := range t.indexes {
		for at, key := range t.input.PartitionKeys {
			now := findColumn(to, key.Name)
			if now < 0 {
				return fail(codeInvalid, "PartitionColumns cannot be deleted or renamed when indexes are enabled on the table.")
			}
			if findColumn(i.keys, key.Name) >= 0 && (now != at || !strings.EqualFold(to[now].Type, key.Type)) {
				return fail(codeInvalid, "The type and position of an indexed key cannot be changed.")
			}
		}
	}
	return nil
}

// suits reports whether an index can hold a partition: an integer key needs an integer.
func (t *table) suits(i *index, values []string) bool {
	return !slices.ContainsFunc(i.keys, func(key column) bool {
		at := findColumn(t.input.PartitionKeys, key.Name)
		if at >= len(values) {
			return true
		}
		_, err := strconv.ParseInt(values[at], 10, 64)
		return err != nil && slices.Contains(integerTypes, baseType(key))
	})
}

func getIndexes(t *table, _ *request) (any, *apiError) {
	list := []object{}
	for _, i := range t.indexes {
		list = append(list, object{"IndexName": i.name, "IndexStatus": "ACTIVE", "Keys": i.keys})
	}
	return object{"PartitionIndexDescriptorList": list}, nil
}
