package hudi_test

import (
	"archive/zip"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"testing"

	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/format/hudi/timeline"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
	"terraform.local/sneeze/internal/testkit/lakekit"
	"terraform.local/sneeze/internal/testkit/tools"
)

// The columns of the public sample tables, but for those that some are partitioned by.
const (
	sampleStart = "id int, name string, isActive boolean, "
	sampleEnd   = "intField int, longField bigint, floatField float, doubleField double, decimalField decimal(10,5), dateField date, " +
		"timestampField timestamp, binaryField binary, arrayField array<struct<arr_struct_f1:string,arr_struct_f2:int>>, " +
		"mapField map<string,struct<map_field_value_struct_f1:double,map_field_value_struct_f2:boolean>>, " +
		"structField struct<field1:string,field2:int,child_struct:struct<child_field1:double,child_field2:boolean>>"
	sampleWhole = sampleStart + "byteField int, shortField int, " + sampleEnd
)

// unzip puts a sample table at the lake's location.
func (l lake) unzip(name string) {
	archive, err := zip.OpenReader(tools.Data(l.T, "hudi/"+name+".zip"))
	l.Must(err)
	defer func() { l.Must(archive.Close()) }()
	for _, f := range archive.File {
		if top, rest, _ := strings.Cut(f.Name, "/"); top != "__MACOSX" && !f.FileInfo().IsDir() {
			data, err := fs.ReadFile(archive, f.Name)
			l.Must(err)
			l.PutBytes(store.Join(l.Location(), rest), data)
		}
	}
}

func (l lake) timeline() *timeline.Table {
	l.T.Helper()
	t, err := timeline.Read(ctx, l.Store, l.Location())
	l.Must(err)
	return t
}

// live gives some columns of the rows in the table's live files, as arrow-go reads them.
func (l lake) live(columns ...string) (rows []string) {
	l.T.Helper()
	files, err := l.timeline().Files(ctx)
	l.Must(err)
	for _, f := range files {
		_, found := l.Decode(f.URL)
		for _, row := range found {
			var values []string
			for _, c := range columns {
				values = append(values, fmt.Sprint(row[c]))
			}
			rows = append(rows, strings.Join(values, " "))
		}
	}
	slices.Sort(rows)
	return rows
}

func TestTablesThatHudiWroteAreRegisteredAndRead(t *testing.T) {
	people := []string{"1 Alice false", "2 Bob false", "3 Carol true", "4 Diana true"}
	for _, c := range []struct {
		name, columns, frozen string
		partitions, rows      []string
	}{
		{name: "cow_v6_nonpartitioned", columns: sampleWhole, rows: people},
		{name: "cow_v6_complexkeygen_hivestyle", columns: sampleStart + sampleEnd + " | byteField int, shortField int", rows: people,
			partitions: []string{"10,300 at byteField=10/shortField=300", "20,100 at byteField=20/shortField=100", "30,100 at byteField=30/shortField=100"}},
		{name: "cow_v8_simplekeygen_nonhivestyle", columns: sampleStart + "shortField int, " + sampleEnd + " | byteField int", rows: people,
			partitions: []string{"10 at 10", "20 at 20", "30 at 30"}},
		{name: "mor_v6_nonpartitioned", columns: sampleWhole, frozen: "is merge-on-read"},
		{name: "cow_v9_txns_simple_meta", columns: "txn_id string, account_id string, txn_ts bigint, " +
			"txn_datetime timestamp, txn_date date, amount decimal(15,2), currency string, txn_type string, merchant_name string, " +
			"is_international boolean, fee_amount decimal(10,2), txn_metadata string | region string",
			partitions: []string{"apac at region=apac", "eu at region=eu", "us at region=us"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			l := lake{Lake: lakekit.New(t)}
			l.unzip(c.name)
			s := l.spec(c.columns)
			before, err := l.Store.List(ctx, l.Root)
			l.Must(err)
			l.apply(s)
			after, err := l.Store.List(ctx, l.Root)
			l.Must(err)
			l.want("the objects", after, before)
			l.want("the partitions", l.partitions(), c.partitions)
			format, _ := table.FormatOf(l.Entry())
			l.want("the entry", []any{format, l.Entry().Storage.Columns[2].Name, table.Fields(l.Entry().Storage.Columns[5:]).Equal(s.Columns)},
				[]any{table.Hudi, "_hoodie_record_key", true})
			if c.rows != nil {
				l.want("the live rows", l.live("id", "name", "isactive"), c.rows)
			}
			if c.frozen != "" {
				l.wantRefused(l.spec("extra int, "+c.columns), evolution.UnsupportedTable, c.frozen)
			}
		})
	}
}

func TestOverwrittenAndClusteredFilesAreNotLive(t *testing.T) {
	l := lake{Lake: lakekit.New(t)}
	l.unzip("cow_v9_txns_simple_meta")
	l.want("the live rows", strings.ReplaceAll(strings.Join(l.live("txn_id"), " "), "TXN-0", ""), "01 03 07 08 11 12 13 14 15 16 17 18")
}
