package catalog_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"terraform.local/sneeze/internal/catalog"
)

func TestLocalDatabasesHaveTheirOwnNames(t *testing.T) {
	folder, long := t.TempDir(), strings.Repeat("é", 100)
	c := catalog.NewLocal(folder)
	for _, id := range []catalog.ID{{Database: "Sales EU"}, {Database: long}, {Catalog: "123456789012", Database: "theirs"}} {
		id.Name = "orders"
		if err := c.CreateTable(t.Context(), catalog.Table{ID: id}, nil); err != nil {
			t.Fatal(err)
		}
	}
	if err := os.WriteFile(filepath.Join(folder, "README"), nil, 0o600); err != nil {
		t.Fatal(err)
	}
	got, err := c.Databases(t.Context(), "")
	if want := []catalog.Database{{Name: "sales eu"}, {Name: long}}; err != nil || !slices.Equal(got, want) {
		t.Errorf("got %v and %v, want %v", got, err, want)
	}
}
