package scenarios

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/format/delta/deltalog"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
	"terraform.local/sneeze/internal/testkit/bytesearch"
	"terraform.local/sneeze/internal/testkit/formatkit"
	"terraform.local/sneeze/internal/testkit/hudikit"
	"terraform.local/sneeze/internal/testkit/memstore"
	"terraform.local/sneeze/internal/testkit/parquetkit"
	"terraform.local/sneeze/internal/testkit/s3fake"
)

// secret starts every value that is to be erased. It is short enough to be whole in a bound.
const secret = "SECRET"

func erase(texts ...string) setting {
	return func(s *table.Spec) {
		s.Policy.Erase = append(s.Policy.Erase, paths(texts)...)
		s.Policy.WritersPausedFor = paths([]string{"*"})
	}
}

func keepVersions(l lake) lake {
	if s, ok := l.Store.(*memstore.Store); ok {
		s.KeepVersions()
	}
	return l
}

func versionedInMemory(t testing.TB) lake { return keepVersions(inMemory(t)) }

func versionedOnREST(t testing.TB) lake { return keepVersions(onREST(t)) }

func withVersionedS3(t testing.TB, l lake) (lake, *s3fake.Server) {
	server := s3fake.Start(t)
	server.SetRules("lake", s3fake.Rules{Versioned: true})
	l.Store = server.Store()
	return l, server
}

func versionedOnGlueAndS3(t testing.TB) lake {
	l, _ := onGlue(t)
	l, _ = withVersionedS3(t, l)
	return l
}

// erasingOn gives each format in one kind of lake.
func erasingOn(place string, open func(testing.TB) lake) []format {
	hudi := hudiFormat
	hudi.name, hudi.open = "Hudi on "+place, open
	return []format{hiveFormat("Parquet on "+place, "dt string", open), iceberg1.on(place, open), iceberg2.on(place, open),
		plainDelta.on(place, open), mappedDelta.on(place, open), hudi}
}

// erasing is a table of any format on its way to an erase.
type erasing struct {
	lake
	format format
}

func erasingInEveryFormat(t *testing.T, test func(*testing.T, erasing)) {
	t.Parallel()
	for _, f := range erasingOn("memory", versionedInMemory) {
		t.Run(f.name, func(t *testing.T) {
			t.Parallel()
			test(t, erasing{f.open(t), f})
		})
	}
}

func (e erasing) declare(columns string, settings ...setting) table.Spec {
	s := e.spec(columns, "")
	e.format.configure(e.lake, &s)
	for _, set := range settings {
		set(&s)
	}
	return s
}

func (e erasing) is(format string) bool { return e.declare("id int").Format == format }

func (e erasing) seed(columns, rows string) {
	e.format.seed(e.lake, e.declare(columns), change{from: columns, rows: rows})
}

func (e erasing) plan(s table.Spec) (evolution.Plan, table.Estimate, error) {
	return e.format.process(e.lake, e.readOnly).Plan(ctx, s)
}

// apply must succeed and leave an empty plan. It gives the id of the table's newest backup.
func (e erasing) apply(columns string, settings ...setting) string {
	e.T.Helper()
	s := e.declare(columns, settings...)
	_, err := e.format.process(e.lake, nil).Apply(ctx, s)
	e.Must(err)
	s.Truncate.Changed, s.Restore.Changed = false, false
	e.format.wantNoPlan(e.lake, s)
	return must(e.format.process(e.lake, nil).Read(ctx, s, nil)).Entry.Parameters[table.LastBackupParameter]
}

// refuse shows that the plan is refused with nothing written.
func (e erasing) refuse(s table.Spec, code evolution.Code, says ...string) {
	e.T.Helper()
	_, err := e.format.process(e.lake, e.readOnly).Apply(ctx, s)
	wantRefusal(e.T, err, code, says...)
	if strings.Contains(err.Error(), secret) {
		e.T.Errorf("the refusal gives a stored value: %v", err)
	}
}

func (e erasing) want(rows string) {
	e.T.Helper()
	wantRows(e.T, "the table", e.format.read(e.lake), rows)
}

// everything has every version of every object, and the catalog's entry.
func (e erasing) everything() map[string][]byte {
	all := bytesearch.Objects(e.T, e.Store, e.Root)
	all["the entry"] = must(json.Marshal(e.Entry()))
	return all
}

func (e erasing) records() evolution.Erasures { return must(table.ErasuresOf(e.Entry())) }

// dropElsewhere takes the table's last column, other than a partition key, out of its schema alone, as other tools do.
func (e erasing) dropElsewhere(name, left string) {
	isColumn := func(item any) bool {
		field, _ := item.(map[string]any)
		return field["name"] == name
	}
	switch e.declare("id int").Format {
	case table.Parquet:
		e.edit(func(entry *catalog.Table) { entry.Storage.Columns = entry.Storage.Columns[:len(e.Fields(left))] })
		partitions := e.partitions()
		for i := range partitions {
			partitions[i].Storage.Columns = e.Entry().Storage.Columns
		}
		e.Must(e.Catalog.UpdatePartitions(ctx, e.ID, partitions))
	case table.Hudi:
		hudikit.Table{Lake: e.Lake}.Commit(e.Fields(left))
	case table.Delta:
		log := must(deltalog.Read(ctx, e.Store, e.Location()))
		var columns struct {
			Type   string `json:"type"`
			Fields []any  `json:"fields"`
		}
		e.Must(json.Unmarshal([]byte(log.Metadata.Schema), &columns))
		columns.Fields = slices.DeleteFunc(columns.Fields, isColumn)
		metadata := log.Metadata
		metadata.Schema = string(must(json.Marshal(columns)))
		e.Must(log.Commit(ctx, deltalog.CommitInfo{Operation: "DROP COLUMNS"}, []deltalog.Action{{Metadata: &metadata}}))
	default:
		e.editIceberg(func(document map[string]any) {
			schemas, _ := document["schemas"].([]any)
			current := slices.IndexFunc(schemas, func(s any) bool { return objectOf(s)["schema-id"] == document["current-schema-id"] })
			next := maps.Clone(objectOf(schemas[current]))
			fields, _ := next["fields"].([]any)
			next["fields"], next["schema-id"] = slices.DeleteFunc(slices.Clone(fields), isColumn), len(schemas)
			document["schemas"], document["current-schema-id"], document["schema"] = append(schemas, next), len(schemas), next
		})
	}
}

func objectOf(value any) map[string]any {
	object, _ := value.(map[string]any)
	return object
}

// editIceberg commits a new metadata file, as another writer would.
func (e erasing) editIceberg(edit func(document map[string]any)) {
	old := formatkit.Iceberg{Lake: e.Lake}.Metadata()
	var document map[string]any
	decoder := json.NewDecoder(strings.NewReader(e.content(old)))
	decoder.UseNumber()
	e.Must(decoder.Decode(&document))
	edit(document)
	url := store.Join(store.Dir(old), fmt.Sprintf("%s-%s.metadata.json", store.Base(old)[:5], evolution.Digest(document)))
	e.PutBytes(url, must(json.Marshal(document)))
	e.edit(func(entry *catalog.Table) { entry.Parameters["metadata_location"] = url })
}

// append adds a file to the second partition, as another writer would.
func (e erasing) append(columns, rows string) {
	switch format := e.declare("id int").Format; format {
	case table.Parquet:
		e.Put(e.url("dt=2/"+evolution.Digest(rows)+".parquet"), columns, rows, parquetkit.Codec(0))
	case table.Hudi:
		appendHudi(e.lake, columns, parseRows(rows), parquetkit.Codec(0))
	default:
		formatkit.Of(e.Lake, format).Append(rows, []string{"2"}, parquetkit.Codec(0))
	}
}

// addNeighbour makes a table whose name, folder and backups share a prefix with this one's, and which has dropped a column
// of the same name. It returns a check that every version of its objects is as it was.
func (e erasing) addNeighbour() (check func(erasing)) {
	other := erasing{e.named("orders_v2"), e.format}
	other.seed("id int, email string", `[[1, "next door 1"], [2, "next door 2"]]`)
	other.apply("id int", drop("email"))
	state := func(l erasing) []string {
		all := must(l.Store.Versions(ctx, l.Root))
		all = slices.DeleteFunc(all, func(v store.Version) bool { return !strings.Contains(v.URL, "orders_v2") })
		return spell([]any{all, l.named("orders_v2").Entry()})
	}
	before := state(e)
	return func(l erasing) { wantSame(l.T, "the neighbouring table", state(l), before) }
}

const (
	storyErased = "id bigint, s struct<k:int>"
	storyRows   = `[[1, {"k": 1}], [2, {"k": 2}], [3, null]]`
)

// story takes a table through several changes, and drops three columns. It gives the backup that can still restore note.
func (e erasing) story() (backup string) {
	const rest = "s struct<phone:string,k:int>, note string"
	e.seed("id int, Mail string, "+rest, `[[1, "SECRET-1", {"phone": "SECRET-p1", "k": 1}, "n1"],
		[2, "SECRET-2", {"phone": "SECRET-p2", "k": 2}, "n2"], [3, null, null, "n3"]]`)
	e.apply("id int, email string, "+rest, rename("mail", "email"))
	const columns = "id bigint, email string, " + rest
	e.apply(columns)
	backup = e.apply(columns, truncate)
	e.apply(columns, restoreFrom(backup))
	last := e.apply(storyErased, drop("email", "s.phone", "note"), backupTable("orders_before"))
	if e.is(table.Hudi) { // It restores no backup past a later overwrite.
		return last
	}
	return backup
}

// storyOfAnotherTool has a column dropped with no backup, no history and no rewrite.
func (e erasing) storyOfAnotherTool() {
	const columns = storyErased + ", email string"
	e.seed(columns, `[[1, {"k": 1}, "SECRET-1"], [2, {"k": 2}, "SECRET-2"], [3, null, null]]`)
	e.apply(columns, restoreFrom(e.apply(columns, truncate)))
	e.dropElsewhere("email", storyErased)
}
