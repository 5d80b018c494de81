package resources

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/terraform-plugin-framework/diag"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/engine"
	"terraform.local/sneeze/internal/evolution"
)

func TestReport(t *testing.T) {
	late := evolution.Refuse(evolution.LateFile, "", "A file came late.")
	busy := evolution.Refuse(evolution.TableBusy, "evolution.drop", "The table is busy.")
	for name, tc := range map[string]struct {
		err  error
		want []string
	}{
		"nothing":  {nil, nil},
		"an error": {errors.New("reading x: reset"), []string{"Failed: reading x: reset."}},
		"refusals that were joined": {errors.Join(late.Err(), busy.Err()), []string{
			"Failed (late_file): A file came late.", "Failed (table_busy): The table is busy. At evolution.drop",
		}},
		"a refusal with words around it": {fmt.Errorf("%w. Applying again is safe", late.Err()), []string{
			"Failed (late_file): A file came late.", "Failed: Applying again is safe.",
		}},
	} {
		var diags diag.Diagnostics
		report(&diags, "Failed", tc.err)
		var got []string
		for _, d := range diags {
			line := d.Summary() + ": " + d.Detail()
			if pointing, ok := d.(diag.DiagnosticWithPath); ok {
				line += " At " + pointing.Path().String()
			}
			got = append(got, line)
		}
		if !slices.Equal(got, tc.want) {
			t.Errorf("%s: got %q, want %q", name, got, tc.want)
		}
	}
}

func TestManyRefusalsHideNoOtherKind(t *testing.T) {
	var refusals evolution.Refusals
	for i := range maxRefusals + 5 {
		refusals.Add(evolution.UnreadableFile, "", "File %d.", i)
	}
	refusals.Add(evolution.BackupRequired, "", "No backup.")
	var diags diag.Diagnostics
	refuse(&diags, "Failed", refusals)
	if len(diags) != maxRefusals+2 || diags[maxRefusals].Detail() != "No backup." || !strings.HasPrefix(diags[maxRefusals+1].Detail(), "5 more") {
		t.Errorf("got %v", diags)
	}
}

func TestParseID(t *testing.T) {
	for text, want := range map[string]catalog.ID{
		" Sales.Orders\n":            {Database: "sales", Name: "orders"},
		"123456789012:sales:orders":  {Catalog: "123456789012", Database: "sales", Name: "orders"},
		"123456789012:sub:sales:a.b": {Catalog: "123456789012:sub", Database: "sales", Name: "a.b"},
		":sales.eu:orders":           {Database: "sales.eu", Name: "orders"},
		"sales.eu.orders":            {},
		"sales:orders":               {},
	} {
		if got := parseID(text); got != want {
			t.Errorf("%q: got %#v, want %#v", text, got, want)
		}
	}
}

type privateMap map[string][]byte

func (p privateMap) GetKey(_ context.Context, key string) ([]byte, diag.Diagnostics) {
	return p[key], nil
}

func (p privateMap) SetKey(_ context.Context, key string, value []byte) diag.Diagnostics {
	p[key] = value
	return nil
}

func TestRecallTrustsOnlyItsOwnVersion(t *testing.T) {
	private := privateMap{}
	savePrivate(t.Context(), private, &engine.State{Observed: evolution.Observed{Location: "s3://lake/orders"}}, &diag.Diagnostics{})
	if m := loadPrivate(t.Context(), private); m == nil || m.Observed.Location != "s3://lake/orders" {
		t.Fatalf("recalled %+v", m)
	}
	for _, data := range []string{
		"", `{"version":1,"gzip":"AAAA"}`, strings.Replace(string(private[privateKey]), `"version":1`, `"version":2`, 1),
	} {
		if loadPrivate(t.Context(), privateMap{privateKey: []byte(data)}) != nil {
			t.Errorf("recalled something from %q", data)
		}
	}
}
