package gluefake

import (
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// EveryVersion returns a table's entry and its archived versions as JSON. It is not a call.
func (s *Server) EveryVersion(database, name string) (text []byte) {
	_ = s.with(database, name, func(t *table) *apiError {
		text, _ = json.Marshal(t.versions()) // They were read from JSON.
		return nil
	})
	return text
}

func (t *table) versions() map[string]*tableInput {
	all := map[string]*tableInput{strconv.Itoa(t.version): t.input}
	maps.Copy(all, t.archived)
	return all
}

func getTableVersions(t *table, in *request) (any, *apiError) {
	all := t.versions()
	ids, token, err := page(in, 100, slices.Sorted(maps.Keys(all)), strings.Clone, func(string) bool { return true })
	list := []object{}
	for _, id := range ids {
		list = append(list, object{"VersionId": id, "Table": all[id]})
	}
	return withToken(object{"TableVersions": list}, token), err
}

func deleteTableVersion(t *table, in *request) (any, *apiError) {
	switch {
	case in.VersionID == nil || *in.VersionID == strconv.Itoa(t.version):
		return nil, fail(codeInvalid, "The current version of a table cannot be deleted.")
	case t.archived[*in.VersionID] == nil:
		return nil, fail(codeMissing, "Version not found.")
	}
	delete(t.archived, *in.VersionID)
	return nil, nil
}
