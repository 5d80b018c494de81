package gluefake

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"time"
)

// partition is kept as encoded pieces, from which a reply is pasted together.
type partition struct {
	values     []string
	place      string
	fields     json.RawMessage // All but the descriptor.
	storage    json.RawMessage // All but the columns.
	columns    json.RawMessage
	statistics statistics
}

// placeOf is a partition's key and its place in a listing, which like Glue's has nothing to do with its values.
func placeOf(values []string) string {
	sum := sha256.Sum256(encode(values))
	return hex.EncodeToString(sum[:16])
}

func (p *partition) set(t *table, in partitionInput) {
	p.values, p.place, p.storage, p.columns = in.Values, placeOf(in.Values), nil, nil
	if sd := in.StorageDescriptor; sd != nil {
		p.columns, sd.Columns = sd.Columns, nil
		p.storage, in.StorageDescriptor = encode(sd), nil
	}
	p.fields = encode(struct {
		partitionInput
		DatabaseName, TableName string
		CreationTime            int64
	}{in, t.db.name, t.input.Name, time.Now().Unix()})
}

func (t *table) partition(values []string) (*partition, *apiError) {
	if p := t.partitions[placeOf(values)]; p != nil {
		return p, nil
	}
	return nil, fail(codeMissing, "Partition not found.")
}

func (t *table) checkValues(values []string) *apiError {
	if len(values) != len(t.input.PartitionKeys) || len(values) == 0 {
		return fail(codeInvalid, "The number of partition keys do not match the number of partition values")
	}
	for _, i := range t.indexes {
		if !t.suits(i, values) {
			return fail(codeInvalid, "A value does not have the type of its indexed key.")
		}
	}
	return nil
}

func (t *table) create(in partitionInput) *apiError {
	if err := t.checkValues(in.Values); err != nil {
		return err
	}
	if err := t.db.lakeFormation.checkLocation(nil, in.StorageDescriptor); err != nil {
		return err
	}
	p := &partition{statistics: statistics{}}
	if p.set(t, in); t.partitions[p.place] != nil {
		return fail(codeExists, "Partition already exists.")
	}
	t.partitions[p.place], t.ordered = p, nil
	return nil
}

func (t *table) update(values []string, in partitionInput) *apiError {
	p, err := t.partition(values)
	if err := cmp.Or(t.checkValues(in.Values), err); err != nil {
		return err
	}
	var old *storage
	_ = json.Unmarshal(p.storage, &old) // It was encoded here, or is absent.
	if err := t.db.lakeFormation.checkLocation(old, in.StorageDescriptor); err != nil {
		return err
	}
	if place := placeOf(in.Values); place != p.place {
		if t.partitions[place] != nil {
			return fail(codeExists, "Partition already exists.")
		}
		delete(t.partitions, p.place)
		t.partitions[place], t.ordered = p, nil
	}
	p.set(t, in)
	return nil
}

func (t *table) delete(values []string) *apiError {
	p, err := t.partition(values)
	if err == nil {
		delete(t.partitions, p.place)
		t.ordered = nil
	}
	return err
}

func createPartition(t *table, in *request) (any, *apiError) {
	if err := in.PartitionInput.accept(t.lists); err != nil {
		return nil, err
	}
	return nil, t.create(in.PartitionInput)
}

func updatePartition(t *table, in *request) (any, *apiError) {
	if err := in.PartitionInput.accept(t.lists); err != nil {
		return nil, err
	}
	return nil, t.update(in.PartitionValueList, in.PartitionInput)
}

func deletePartition(t *table, in *request) (any, *apiError) {
	return nil, t.delete(in.PartitionValues)
}

func batchCreatePartition(t *table, in *request) (any, *apiError) {
	err := checkRange("the length of PartitionInputList", len(in.PartitionInputList), 0, 100)
	var values [][]string
	for _, p := range in.PartitionInputList {
		err, values = cmp.Or(err, p.accept(t.lists)), append(values, p.Values)
	}
	if err != nil {
		return nil, err
	}
	return in.batch("PartitionValues", values, func(i int) *apiError { return t.create(in.PartitionInputList[i]) }), nil
}

func batchUpdatePartition(t *table, in *request) (any, *apiError) {
	err := checkRange("the length of Entries", len(in.Entries), 1, 100)
	var values [][]string
	for _, e := range in.Entries {
		err, values = cmp.Or(err, e.PartitionInput.accept(t.lists)), append(values, e.PartitionValueList)
	}
	if err != nil {
		return nil, err
	}
	return in.batch("PartitionValueList", values, func(i int) *apiError {
		return t.update(values[i], in.Entries[i].PartitionInput)
	}), nil
}

func batchDeletePartition(t *table, in *request) (any, *apiError) {
	if err := checkRange("the length of PartitionsToDelete", len(in.PartitionsToDelete), 0, 25); err != nil {
		return nil, err
	}
	var values [][]string
	for _, p := range in.PartitionsToDelete {
		values = append(values, p.Values)
	}
	return in.batch("PartitionValues", values, func(i int) *apiError { return t.delete(values[i]) }), nil
}

// batch does each item, and lists the failures under the name that this operation gives their values.
func (in *request) batch(field string, values [][]string, do func(item int) *apiError) object {
	failures := []object{}
	for i := range values {
		err := &apiError{codeInternal, "injected"}
		if !in.spoils(i) {
			err = do(i)
		}
		if err != nil {
			failures = append(failures, object{field: values[i], "ErrorDetail": err})
		}
	}
	return object{"Errors": failures}
}
