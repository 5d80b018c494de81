package avroschema_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/avro"

	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/format/hudi/avroschema"
	"terraform.local/sneeze/internal/testkit/parquetkit"
)

// handWritten uses one named type twice, as a schema registry's do.
const handWritten = `{"type":"record","name":"Order","namespace":"shop","fields":[
	{"name":"Id","type":"int","default":1,"doc":"The key"},
	{"name":"state","type":{"type":"enum","name":"State","symbols":["OPEN"]}},
	{"name":"at","type":[{"type":"long","logicalType":"timestamp-millis"},"null"]},
	{"name":"net","type":{"type":"record","name":"Money","fields":[{"name":"n","type":{"type":"bytes","logicalType":"decimal","precision":9}}]}},
	{"name":"gross","type":["null","Money"],"default":null}]}`

func TestEvolveKeepsWhatDoesNotChange(t *testing.T) {
	old, err := avroschema.Parse(handWritten)
	if want := "struct<Id:int,state:string,at:timestamp,net:struct<n:decimal(9,0)>,gross:struct<n:decimal(9,0)>>"; err != nil || !strings.EqualFold(old.Fields().String(), want) {
		t.Fatalf("read %v (%v)", old.Fields(), err)
	}
	want, _ := parquetkit.Fields("id bigint, state string, at timestamp, net struct<n:decimal(9,0)>, gross struct<n:decimal(28,6)>, " +
		"tags map<string,array<struct<d:date>>>")
	text, err := old.Evolve(want, &evolution.Target{})
	if err != nil {
		t.Fatal(err)
	}
	if _, err := avro.Parse(text); err != nil {
		t.Fatalf("an Avro library refuses %s: %v", text, err)
	}
	if again, err := avroschema.Parse(text); err != nil || !again.Fields().Equal(want) {
		t.Fatalf("read back %v (%v)", again.Fields(), err)
	}
	for _, part := range []string{`{"doc":"The key","name":"Id","type":"long"}`, `"symbols":["OPEN"]`, `"timestamp-millis","type":"long"},"null"]`,
		`"precision":9,"type":"bytes"`, `"size":12`, `{"default":null,"name":"tags","type":["null",`} {
		if !strings.Contains(text, part) {
			t.Errorf("%s lacks %s", text, part)
		}
	}
}

func TestParseRefuses(t *testing.T) {
	record := func(name, a, b string) string {
		return fmt.Sprintf(`{"type":"record","name":%q,"fields":[{"name":"a","type":%s},{"name":"b","type":%s}]}`, name, a, b)
	}
	doubling := record("r0", `"int"`, `"int"`)
	for i := range 40 {
		doubling = record(fmt.Sprint("r", i+1), doubling, fmt.Sprintf(`"r%d"`, i))
	}
	for text, cause := range map[string]string{
		`"int"`:                                  "not the Avro schema of a record",
		`{"type":"record","fields":[7]}`:         "not the Avro schema of a record",
		record("r", `"int"`, `["null","r"]`):     "holds itself",
		record("r", `"int"`, `["int","string"]`): "union",
		doubling:                                 "more than 100000 fields",
		strings.Repeat(`{"type":"array","items":`, 200) + `"int"` + strings.Repeat("}", 200): "more than 100 deep",
	} {
		if _, err := avroschema.Parse(text); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%.60s: got %v, want %q", text, err, cause)
		}
	}
}
