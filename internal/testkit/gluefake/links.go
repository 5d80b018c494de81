package gluefake

import "strings"

// OwnerAccount is the catalog that linked databases really lie in.
const OwnerAccount = "210987654321"

// LinkDatabase makes a database in OwnerAccount, and a resource link to it in the caller's catalog. Calls follow the
// link, and replies name the owner's catalog and database. Calls about partition indexes do not follow it.
func (s *Server) LinkDatabase(link, target string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	db := s.shared[target]
	if db == nil {
		db = s.newDatabase(OwnerAccount, object{"Name": target})
	}
	s.shared[target] = db
	s.databases[link] = &database{name: link, target: db, description: object{
		"Name": link, "CatalogId": Account, "TargetDatabase": object{"CatalogId": OwnerAccount, "DatabaseName": target},
	}}
}

// tablesOf finds the database that holds the tables which a request is about.
func (s *Server) tablesOf(in *request) (*database, *apiError) {
	if in.CatalogID != nil && *in.CatalogID == OwnerAccount {
		db := s.shared[strings.ToLower(in.DatabaseName)]
		if db == nil {
			return nil, fail(codeMissing, "Database %s not found.", in.DatabaseName)
		}
		return db, nil
	}
	db, err := s.database(in.DatabaseName)
	if err != nil || db.target == nil {
		return db, err
	}
	if strings.Contains(in.operation, "PartitionIndex") {
		return nil, fail(codeMissing, "Table %s not found.", in.tableName())
	}
	return db.target, nil
}
