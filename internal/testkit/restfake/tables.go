package restfake

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	ice "github.com/apache/iceberg-go"
	icetable "github.com/apache/iceberg-go/table"
	"github.com/google/uuid"

	"terraform.local/sneeze/internal/store"
)

var (
	errNoTable     = failure{http.StatusNotFound, "no such table"}
	errNoNamespace = failure{http.StatusNotFound, "no such namespace"}
)

func (s *Server) checkFree(namespace, name string) error {
	if !slices.Contains(s.namespaces, namespace) {
		return errNoNamespace
	}
	if s.tables[namespace+"."+name] != "" {
		return failure{http.StatusConflict, "the table exists"}
	}
	return nil
}

func (s *Server) read(path string) (json.RawMessage, error) {
	if path == "" {
		return nil, errNoTable
	}
	data, _, err := s.Store.Get(context.Background(), path, 1<<30)
	return data, err
}

// save writes the table's next metadata file.
func (s *Server) save(table string, m icetable.Metadata) (any, error) {
	data, err := json.Marshal(m)
	if err != nil {
		return nil, err
	}
	number := -1
	_, _ = fmt.Sscanf(store.Base(s.tables[table]), "%d-", &number) // A new table has no file.
	path := fmt.Sprintf("%s/metadata/%05d-%s.metadata.json", m.Location(), number+1, uuid.NewString())
	if _, err := store.Put(context.Background(), s.Store, store.Target{URL: path}, data); err != nil {
		return nil, err
	}
	s.tables[table] = path
	return object{"metadata-location": path, "metadata": json.RawMessage(data)}, nil
}

func (s *Server) load(r *request) (any, error) {
	data, err := s.read(s.tables[r.table])
	out := object{"metadata-location": s.tables[r.table], "metadata": data}
	if err == nil && s.Vend != nil && r.Header.Get("X-Iceberg-Access-Delegation") == "vended-credentials" {
		var m struct{ Location string }
		err = json.Unmarshal(data, &m)
		out["storage-credentials"] = []object{{"prefix": "s3", "config": s.Vend(m.Location)}}
	}
	return out, err
}

func (s *Server) create(r *request) (any, error) {
	var in struct {
		Name, Location string
		Schema         *ice.Schema
		Spec           *ice.PartitionSpec `json:"partition-spec"`
		Order          icetable.SortOrder `json:"write-order"`
		Staged         bool               `json:"stage-create"`
		Properties     ice.Properties
	}
	if err := json.Unmarshal(r.body, &in); err != nil {
		return nil, err
	}
	if err := s.checkFree(r.namespace, in.Name); err != nil {
		return nil, err
	}
	location := cmp.Or(in.Location, store.Join(s.Warehouse, in.Name))
	if s.S3Tables {
		if in.Location != "" || in.Staged {
			return nil, errors.New("a location and a staged creation are not supported")
		}
		location = "s3://" + uuid.NewString() + "--table-s3"
	}
	m, err := icetable.NewMetadata(in.Schema, in.Spec, in.Order, location, in.Properties)
	if err != nil {
		return nil, err
	}
	return s.save(r.namespace+"."+in.Name, m)
}

func (s *Server) register(r *request) (any, error) {
	var in struct {
		Name string
		Path string `json:"metadata-location"`
	}
	if s.S3Tables {
		return nil, errors.New("registering is not supported")
	}
	if err := json.Unmarshal(r.body, &in); err != nil {
		return nil, err
	}
	data, err := s.read(in.Path)
	if err := cmp.Or(s.checkFree(r.namespace, in.Name), err); err != nil {
		return nil, err
	}
	s.tables[r.namespace+"."+in.Name] = in.Path
	return object{"metadata-location": in.Path, "metadata": data}, nil
}

func (s *Server) commit(r *request) (any, error) {
	var in struct {
		Requirements icetable.Requirements
		Updates      icetable.Updates
	}
	data, err := s.read(s.tables[r.table])
	if err := cmp.Or(err, json.Unmarshal(r.body, &in)); err != nil {
		return nil, err
	}
	base, err := icetable.ParseMetadataBytes(data)
	if err != nil {
		return nil, err
	}
	for _, requirement := range in.Requirements {
		if err := requirement.Validate(base); err != nil {
			return nil, failure{http.StatusConflict, err.Error()}
		}
	}
	b, err := icetable.MetadataBuilderFromBase(base, s.tables[r.table])
	if err != nil {
		return nil, err
	}
	for _, update := range in.Updates {
		if s.S3Tables && update.Action() == icetable.UpdateSetLocation {
			return nil, errors.New("the location cannot change")
		}
		if err := update.Apply(b); err != nil {
			return nil, err
		}
	}
	m, err := b.Build()
	if err != nil {
		return nil, err
	}
	addsSchema := slices.ContainsFunc(in.Updates, func(u icetable.Update) bool { return u.Action() == icetable.UpdateAddSchema })
	if addsSchema && len(m.Schemas()) == len(base.Schemas()) { // As in Iceberg's Java library, which iceberg-go does not follow.
		return nil, errors.New("cannot set last added schema: no schema has been added")
	}
	return s.save(r.table, m)
}

func (s *Server) drop(r *request) (any, error) {
	switch {
	case s.tables[r.table] == "":
		return nil, errNoTable
	case s.S3Tables && r.FormValue("purgeRequested") != "true":
		return nil, errors.New("a drop must purge")
	}
	delete(s.tables, r.table)
	return nil, nil
}

func (s *Server) rename(r *request) (any, error) {
	var in struct {
		Source, Destination struct {
			Namespace []string
			Name      string
		}
	}
	if err := json.Unmarshal(r.body, &in); err != nil {
		return nil, err
	}
	from, namespace := strings.Join(append(in.Source.Namespace, in.Source.Name), "."), strings.Join(in.Destination.Namespace, ".")
	if s.tables[from] == "" {
		return nil, errNoTable
	}
	if err := s.checkFree(namespace, in.Destination.Name); err != nil {
		return nil, err
	}
	s.tables[namespace+"."+in.Destination.Name] = s.tables[from]
	delete(s.tables, from)
	return nil, nil
}
