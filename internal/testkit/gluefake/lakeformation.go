package gluefake

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
)

// Access is what the caller lacks. The zero value is a caller who may do everything.
type Access struct {
	// HiddenColumns are left out of the caller's SELECT grant. A registered table is then described without them, and
	// without the properties that spell out its schema. Lake Formation gives such a caller no right to alter it.
	HiddenColumns []string
	// NoSelect is a caller with ALTER alone, who gets every column of a registered table but none of those properties.
	NoSelect bool
	// NoDataLocationAccess denies pointing a table or a partition at a registered location that it does not have yet.
	NoDataLocationAccess bool
	// NoPartitionWrites denies creating, updating and deleting partitions, as an IAM policy made for tables alone does.
	NoPartitionWrites bool
	// NoTableUpdates denies UpdateTable, whatever version it names.
	NoTableUpdates bool
	// NoDescribe is a caller with no grant on the database, who is denied a table that does not exist.
	NoDescribe bool
}

// lakeFormation is shared by a server's databases, and guarded by its lock.
type lakeFormation struct {
	locations []string
	access    Access
}

// RegisterLocation registers a folder, and all below it, with Lake Formation.
func (s *Server) RegisterLocation(folder string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lakeFormation.locations = append(s.lakeFormation.locations, strings.TrimRight(folder, "/"))
}

// SetAccess limits every later call.
func (s *Server) SetAccess(access Access) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lakeFormation.access = access
}

func (sd *storage) location() string {
	if sd == nil || sd.Location == nil {
		return ""
	}
	return strings.TrimRight(*sd.Location, "/")
}

func (lf *lakeFormation) registered(sd *storage) bool {
	return slices.ContainsFunc(lf.locations, func(folder string) bool { return strings.HasPrefix(sd.location()+"/", folder+"/") })
}

// checkLocation judges a write that replaces the descriptor old, which is nil in a creation.
func (lf *lakeFormation) checkLocation(old, next *storage) *apiError {
	if lf.access.NoDataLocationAccess && lf.registered(next) && old.location() != next.location() {
		return fail(codeDenied, "Insufficient Lake Formation permission(s) on %s", next.location())
	}
	return nil
}

func (lf *lakeFormation) checkAlter(t *tableInput) *apiError {
	if len(lf.access.HiddenColumns) > 0 && lf.registered(t.StorageDescriptor) {
		return fail(codeDenied, "Insufficient Lake Formation permission(s): Required Alter on %s", t.Name)
	}
	return nil
}

func (lf *lakeFormation) checkOperation(name string) *apiError {
	partitionWrite := writes(name) && strings.HasSuffix(name, "Partition")
	if lf.access.NoPartitionWrites && partitionWrite || lf.access.NoTableUpdates && name == "UpdateTable" {
		return fail(codeDenied, "not authorized to perform: glue:%s", name)
	}
	return nil
}

// visible returns the definition as the caller's grants let it be seen.
func (lf *lakeFormation) visible(stored *tableInput) *tableInput {
	selectsAll := !lf.access.NoSelect && len(lf.access.HiddenColumns) == 0
	if selectsAll || !lf.registered(stored.StorageDescriptor) {
		return stored
	}
	shown, descriptor := *stored, *stored.StorageDescriptor
	shown.Parameters = maps.Clone(stored.Parameters)
	maps.DeleteFunc(shown.Parameters, func(key, _ string) bool {
		return strings.HasPrefix(key, "spark.sql.sources.schema") || key == "avro.schema.literal"
	})
	var columns []column
	_ = json.Unmarshal(descriptor.Columns, &columns) // It was checked on the way in, or is absent.
	descriptor.Columns = encode(slices.DeleteFunc(columns, func(c column) bool { return slices.Contains(lf.access.HiddenColumns, c.Name) }))
	shown.StorageDescriptor = &descriptor
	return &shown
}
