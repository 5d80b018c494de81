package dataset_test

import (
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"terraform.local/sneeze/internal/dataset"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
	"terraform.local/sneeze/internal/testkit/parquetkit"
)

// write makes a folder. A file's content is "columns = rows", or else stored as it is.
func write(t *testing.T, files map[string]string) string {
	t.Helper()
	root := filepath.ToSlash(t.TempDir())
	for name, content := range files {
		data, path := []byte(content), filepath.Join(root, name)
		var err error
		if columns, rows, ok := strings.Cut(content, " = "); ok {
			data, err = parquetkit.Encode(columns, rows)
		}
		if err = errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, data, 0o644)); err != nil {
			t.Fatal(err)
		}
	}
	return root
}

func read(t *testing.T, root string, locations ...string) (dataset.Dataset, error) {
	urls := make([]string, len(locations))
	for i, location := range locations {
		urls[i] = store.Join(root, location)
	}
	return dataset.Read(t.Context(), table.NewEnv(nil, store.NewDisk(), 4), urls)
}

func TestRead(t *testing.T) {
	for _, tc := range []struct {
		name          string
		files         map[string]string
		locations     []string
		columns, keys string
		lacking       map[string]int
		conflicts     []string
		count, rows   int
		empty         []string
	}{
		{
			name: "a column in one file of three, and clutter",
			files: map[string]string{
				"t/dt=1/a": "id int = [[1], [2]]", "t/dt=2/a": "ID bigint, note string = [[3, null]]", "t/DT=3/a": "id int = []",
				"t/_SUCCESS": "done", "t/dt=1/.a.crc": "sum", "t/dt=1/empty": "", "t_v2/a": "other int = [[1]]",
			},
			locations: []string{"t"}, columns: "id:bigint,note:string", keys: "dt",
			lacking: map[string]int{"id": 0, "note": 2}, count: 3, rows: 3,
		},
		{
			name: "nested, unsigned and all-null columns become declarable",
			files: map[string]string{
				"t/a": "s struct<x:int>, n uint64, v void, w void = []", "t/b": "s struct<y:date,x:double>, w int = []",
			},
			locations: []string{"t"}, columns: "s:struct<x:double,y:date>,n:decimal(20,0),v:string,w:int",
			lacking: map[string]int{"s": 0, "n": 1, "v": 1, "w": 0}, count: 2,
		},
		{
			name:      "overlapping locations count a file once, and a stored key is no column",
			files:     map[string]string{"t/dt=1/a": `id int, dt string = [[1, "1"]]`, "t/dt=2/a": "id int = [[2]]"},
			locations: []string{"t/dt=1", "t", "t", "typo"}, columns: "id:int", keys: "dt",
			lacking: map[string]int{"id": 0}, count: 2, rows: 2, empty: []string{"/typo"},
		},
		{
			name:      "conflicts name a file",
			files:     map[string]string{"t/dt=1/a": "x date, y int = []", "t/day=2/a": "x int, y array<int> = []"},
			locations: []string{"t"}, columns: "x:string,y:array<int>", keys: "day",
			lacking: map[string]int{"x": 0, "y": 0}, count: 2,
			conflicts: []string{
				"partition keys: [day] for /t/day=2/a, and [dt] for /t/dt=1/a; took the first",
				"x: date in /t/dt=1/a, and int in earlier files; merged as string",
				"y: int in /t/dt=1/a, and array<int> in earlier files; no type holds both, so kept array<int>",
			},
		},
	} {
		t.Run(tc.name, func(t *testing.T) {
			root := write(t, tc.files)
			d, err := read(t, root, tc.locations...)
			if err != nil {
				t.Fatal(err)
			}
			same := func(got, want string) bool { return strings.ReplaceAll(got, root, "") == want }
			if d.Columns.String() != "struct<"+tc.columns+">" || strings.Join(d.PartitionKeys.Names(), ",") != tc.keys {
				t.Errorf("columns %s and keys %s, want %s and %s", d.Columns, d.PartitionKeys, tc.columns, tc.keys)
			}
			if !maps.Equal(d.Lacking, tc.lacking) || d.Files.Count != tc.count || d.Rows != int64(tc.rows) {
				t.Errorf("lacking %v in %d files of %d rows, want %v, %d, %d", d.Lacking, d.Files.Count, d.Rows, tc.lacking, tc.count, tc.rows)
			}
			if !slices.EqualFunc(d.Conflicts, tc.conflicts, same) || !slices.EqualFunc(d.EmptyLocations, tc.empty, same) {
				t.Errorf("conflicts %q and empty locations %q, want %q and %q", d.Conflicts, d.EmptyLocations, tc.conflicts, tc.empty)
			}
		})
	}
}

func TestLinkedFolderCountsOnce(t *testing.T) {
	root := write(t, map[string]string{"t/a": "id int = [[1]]"})
	if err := os.Symlink(root+"/t", root+"/link"); err != nil {
		t.Skip("no symbolic links here:", err)
	}
	if d, err := read(t, root, "t", "link"); err != nil || d.Rows != 1 {
		t.Errorf("got %d rows and %v, want 1", d.Rows, err)
	}
}

func TestRefusals(t *testing.T) {
	for name, tc := range map[string]struct {
		files map[string]string
		code  evolution.Code
		names []string
	}{
		"no files":    {map[string]string{"t/_SUCCESS": "done"}, evolution.InvalidSetting, []string{"no data files"}},
		"stray files": {map[string]string{"t/a": "id int = []", "t/b.csv": "id\n1", "t/c.json": "{}"}, evolution.UnreadableFile, []string{"b.csv", "c.json"}},
		"a Delta log": {map[string]string{"t/a": "id int = []", "t/_delta_log/0.json": "{}"}, evolution.FormatMismatch, []string{"delta"}},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := read(t, write(t, tc.files), "t")
			var refusals evolution.Refusals
			if !errors.As(err, &refusals) || len(refusals) != len(tc.names) {
				t.Fatalf("got %v, want %d refusals", err, len(tc.names))
			}
			for i, r := range refusals {
				if r.Code != tc.code || !strings.Contains(r.Message, tc.names[i]) {
					t.Errorf("got %v, want %s naming %s", r, tc.code, tc.names[i])
				}
			}
		})
	}
}
