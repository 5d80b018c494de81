package gluefake

import (
	"cmp"
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

type table struct {
	db               *database
	input            *tableInput
	version          int
	archived         map[string]*tableInput // By version.
	created, updated int64
	indexes          []*index
	lists            columnLists
	statistics       statistics
	partitions       map[string]*partition // By place.
	ordered          []*partition          // Nil when it has to be sorted again.
}

// ArchivedVersions returns how many old versions of a table count against Glue's quota.
func (s *Server) ArchivedVersions(database, name string) (count int) {
	_ = s.with(database, name, func(t *table) *apiError {
		count = len(t.archived)
		return nil
	})
	return count
}

// with reaches a table without a call.
func (s *Server) with(database, name string, use func(*table) *apiError) *apiError {
	handle := onTable(func(t *table, _ *request) (any, *apiError) { return nil, use(t) })
	_, err := s.run(operation{handle: handle}, &request{DatabaseName: database, Name: name})
	return err
}

// describe answers the operation. Only GetTable says whether the table is registered with Lake Formation.
func (t *table) describe(operation string) any {
	lf := t.db.lakeFormation
	registered := operation == "GetTable" && lf.registered(t.input.StorageDescriptor)
	return struct {
		*tableInput
		DatabaseName           string
		Catalog                string `json:"CatalogId"`
		Version                string `json:"VersionId"`
		CreateTime, UpdateTime int64
		Registered             bool `json:"IsRegisteredWithLakeFormation"`
	}{lf.visible(t.input), t.db.name, t.db.account, strconv.Itoa(t.version), t.created, t.updated, registered}
}

func (t *table) hasColumn(name string) bool {
	var columns []column
	if sd := t.input.StorageDescriptor; sd != nil {
		_ = json.Unmarshal(sd.Columns, &columns) // It was checked on the way in, or is absent.
	}
	return findColumn(columns, name) >= 0 || findColumn(t.input.PartitionKeys, name) >= 0
}

func findColumn(columns []column, name string) int {
	return slices.IndexFunc(columns, func(c column) bool { return c.Name == strings.ToLower(name) })
}

func createTable(db *database, in *request) (any, *apiError) {
	now := time.Now().Unix()
	t := &table{
		db: db, input: in.TableInput, created: now, updated: now, archived: map[string]*tableInput{},
		lists: columnLists{}, statistics: statistics{}, partitions: map[string]*partition{},
	}
	if err := t.input.accept(t.lists); err != nil {
		return nil, err
	}
	if err := db.lakeFormation.checkLocation(nil, t.input.StorageDescriptor); err != nil {
		return nil, err
	}
	for _, i := range in.PartitionIndexes {
		if err := t.addIndex(i); err != nil {
			return nil, err
		}
	}
	if db.tables[t.input.Name] != nil {
		return nil, fail(codeExists, "Table already exists.")
	}
	db.tables[t.input.Name] = t
	return nil, nil
}

func getTable(t *table, in *request) (any, *apiError) {
	return object{"Table": t.describe(in.operation)}, nil
}

func getTables(db *database, in *request) (any, *apiError) {
	pattern, bad := regexp.Compile("^(?:" + cmp.Or(in.Expression, ".*") + ")$")
	if bad != nil {
		return nil, fail(codeInvalid, "%v", bad)
	}
	names, token, err := page(in, 100, slices.Sorted(maps.Keys(db.tables)), strings.Clone, pattern.MatchString)
	list := []any{}
	for _, name := range slices.Backward(names) { // Glue promises no order.
		list = append(list, db.tables[name].describe(in.operation))
	}
	return withToken(object{"TableList": list}, token), err
}

func updateTable(t *table, in *request) (any, *apiError) {
	if err := cmp.Or(in.TableInput.accept(t.lists), checkText("VersionId", in.VersionID, nameText)); err != nil {
		return nil, err
	}
	if in.VersionID != nil && *in.VersionID != strconv.Itoa(t.version) {
		return nil, fail(codeConcurrent, "Update table failed due to concurrent modifications.")
	}
	if err := t.checkKeyChange(in.TableInput.PartitionKeys); err != nil {
		return nil, err
	}
	lf := t.db.lakeFormation
	if err := cmp.Or(lf.checkAlter(t.input), lf.checkLocation(t.input.StorageDescriptor, in.TableInput.StorageDescriptor)); err != nil {
		return nil, err
	}
	if !in.SkipArchive {
		t.archived[strconv.Itoa(t.version)] = t.input
	}
	t.input, t.updated = in.TableInput, time.Now().Unix()
	t.version++
	return nil, nil
}

func deleteTable(t *table, _ *request) (any, *apiError) {
	delete(t.db.tables, t.input.Name)
	return nil, nil
}
