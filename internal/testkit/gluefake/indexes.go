package gluefake

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
)

// An index that is being created or deleted is listed so once, and then it is done.
const (
	creating = "CREATING"
	active   = "ACTIVE"
	deleting = "DELETING"
	failed   = "FAILED"
)

type index struct {
	name, status string
	keys         []column
}

var integerTypes = []string{"tinyint", "smallint", "int", "integer", "bigint", "long"}

func baseType(c column) string {
	name, _, _ := strings.Cut(strings.ToLower(c.Type), "(")
	return name
}

func (t *table) liveIndexes() []*index {
	return slices.DeleteFunc(slices.Clone(t.indexes), func(i *index) bool { return i.status == failed })
}

func (t *table) index(name string) *index {
	for _, i := range t.liveIndexes() {
		if strings.EqualFold(i.name, name) {
			return i
		}
	}
	return nil
}

func (t *table) addIndex(in indexInput, status string) *apiError {
	if err := cmp.Or(checkText("index name", &in.IndexName, nameText), checkRange("index keys", len(in.Keys), 1, 100)); err != nil {
		return err
	}
	if t.index(in.IndexName) != nil {
		return fail(codeExists, "Partition index %s already exists.", in.IndexName)
	}
	if len(t.liveIndexes()) == 3 {
		return fail("ResourceNumberLimitExceededException", "Partition index limit exceeded. Maximum: 3")
	}
	added := &index{name: in.IndexName, status: status}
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
	for _, i := range t.liveIndexes() {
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
		described := object{"IndexName": i.name, "IndexStatus": i.status, "Keys": i.keys}
		list = append(list, described)
		switch i.status {
		case failed:
			described["BackfillErrors"] = []object{{"Code": "INVALID_PARTITION_TYPE_DATA_ERROR"}}
		case creating:
			i.status = active
			if slices.ContainsFunc(t.inOrder(), func(p *partition) bool { return !t.suits(i, p.values) }) {
				i.status = failed
			}
		}
	}
	t.indexes = slices.DeleteFunc(t.indexes, func(i *index) bool { return i.status == deleting })
	return object{"PartitionIndexDescriptorList": list}, nil
}
