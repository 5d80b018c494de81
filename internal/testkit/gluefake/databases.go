package gluefake

import (
	"maps"
	"slices"
	"strings"
)

type database struct {
	name        string
	description object
	tables      map[string]*table
	account     string
	target      *database // Set in a resource link, which has no tables of its own.

	lakeFormation *lakeFormation
}

func (s *Server) newDatabase(account string, description object) *database {
	name, _ := description["Name"].(string)
	return &database{name: name, description: description, tables: map[string]*table{}, account: account, lakeFormation: &s.lakeFormation}
}

// CreateDatabase makes a database, unless it is there.
func (s *Server) CreateDatabase(name string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	_, _ = createDatabase(s, &request{DatabaseInput: object{"Name": name}})
}

func (s *Server) database(name string) (*database, *apiError) {
	if err := checkText("database name", &name, nameText); err != nil {
		return nil, err
	}
	db := s.databases[strings.ToLower(name)]
	if db == nil {
		return nil, fail(codeMissing, "Database %s not found.", name)
	}
	return db, nil
}

func createDatabase(s *Server, in *request) (any, *apiError) {
	name, _ := in.DatabaseInput["Name"].(string)
	name = strings.ToLower(name)
	if err := checkText("database name", &name, nameText); err != nil {
		return nil, err
	}
	if s.databases[name] != nil {
		return nil, fail(codeExists, "Database already exists.")
	}
	in.DatabaseInput["Name"], in.DatabaseInput["CatalogId"] = name, Account
	s.databases[name] = s.newDatabase(Account, in.DatabaseInput)
	return nil, nil
}

func getDatabase(s *Server, in *request) (any, *apiError) {
	db, err := s.database(in.Name)
	if err != nil {
		return nil, err
	}
	return object{"Database": db.description}, nil
}

func getDatabases(s *Server, in *request) (any, *apiError) {
	names, token, err := page(in, 100, slices.Sorted(maps.Keys(s.databases)), strings.Clone, func(string) bool { return true })
	list := []object{}
	for _, name := range names {
		list = append(list, s.databases[name].description)
	}
	return withToken(object{"DatabaseList": list}, token), err
}

func deleteDatabase(s *Server, in *request) (any, *apiError) {
	_, err := s.database(in.Name)
	delete(s.databases, strings.ToLower(in.Name))
	return nil, err
}

// getFunctions is for engines that look for functions while planning. There is no way to create one.
func getFunctions(*Server, *request) (any, *apiError) {
	return object{"UserDefinedFunctions": []object{}}, nil
}
