package expr

import (
	"cmp"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"terraform.local/sneeze/internal/schema"
	"terraform.local/sneeze/internal/testkit/readers"
)

const (
	generated = 5000
	perQuery  = 250
	// unusedEndpoint is for the catalog that Trino must be given. No query here reads a table.
	unusedEndpoint = "http://127.0.0.1:1"
)

// trial is one expression, with our result for each of the sample's rows.
type trial struct {
	text   string
	result *Vector
}

// fails reports whether Trino is expected to fail on some row.
func (tr trial) fails() bool { return slices.ContainsFunc(tr.result.States, State.Catchable) }

// sql skips the rows that we refuse, since they may fail in ways that try does not catch. If others fail, it gives null
// for those, and an array around each value. Otherwise a failure ends the query, which is cheaper.
func (tr trial) sql() string {
	text := tr.text
	if tr.fails() {
		text = "try(ARRAY[" + text + "])"
	}
	refused := make([]byte, sampleRows)
	for row, state := range tr.result.States {
		refused[row] = '0' + byte(truth(state.Failed() && !state.Catchable()))
	}
	if !slices.Contains(refused, '1') {
		return text
	}
	return fmt.Sprintf("IF(substr('%s', id + 1, 1) = '0', %s)", refused, text)
}

// sampleTable is read with UNNEST, so that Trino compiles each expression as it would for a table, and does not fold it.
func sampleTable() string {
	var arrays, names []string
	for _, s := range samples {
		values := make([]string, sampleRows)
		for row := range values {
			values[row] = fmt.Sprintf("%x", s.inRow(row))
		}
		value := fmt.Sprintf("CAST(nullif(from_utf8(from_hex(v)), chr(0) || 'null') AS %s)", sqlName(inExpression(schema.ParseStored(s.typ))))
		arrays = append(arrays, fmt.Sprintf("transform(split('%s', ','), v -> %s)", strings.Join(values, ","), value))
		names = append(names, s.name)
	}
	return fmt.Sprintf("UNNEST(sequence(0, %d), %s) AS t(id, %s)", sampleRows-1, strings.Join(arrays, ", "), strings.Join(names, ", "))
}

type tally struct{ values, failures, refused, wrong int }

func (n *tally) compare(t *testing.T, trino *readers.TrinoServer, trials []trial) {
	columns := make([]string, len(trials))
	for i, tr := range trials {
		columns[i] = tr.sql()
	}
	rows, err := trino.Query("SELECT id, " + strings.Join(columns, ", ") + " FROM " + sampleTable())
	switch {
	case err != nil && len(trials) == 1:
		t.Errorf("%s: Trino fails where we do not: %.300v", trials[0].text, err)
	case err != nil:
		n.compare(t, trino, trials[:len(trials)/2])
		n.compare(t, trino, trials[len(trials)/2:])
	case len(rows) != sampleRows:
		t.Fatalf("Trino gave %d rows", len(rows))
	default:
		for i, tr := range trials {
			n.compareRows(t, tr, rows, i+1)
		}
	}
}

func (n *tally) compareRows(t *testing.T, tr trial, rows [][]any, column int) {
	reported := false
	for _, cells := range rows {
		id, _ := cells[0].(int64)
		row, theirs := int(id), "a failure"
		if !tr.fails() {
			theirs = show(cells[column])
		} else if value, ok := cells[column].([]any); ok {
			theirs = show(value[0])
		}
		ours := show(tr.result.plain(row))
		switch state := tr.result.States[row]; {
		case state == nullOrFailed && theirs == show(nil):
			n.refused++
			continue
		case state.Catchable():
			ours = "a failure"
			n.failures++
		case state.Failed():
			n.refused++
			continue
		default:
			n.values++
		}
		if ours == theirs {
			continue
		}
		n.wrong++
		if !reported {
			t.Errorf("%s with%s: we give %s, and Trino %s", tr.text, inputsOf(tr.text, row), ours, theirs)
		}
		reported = true
	}
}

func inputsOf(text string, row int) (inputs string) {
	p, _ := compileAsIs(text)
	for _, in := range p.Inputs {
		s, _ := sampleOf(in.Path)
		inputs += fmt.Sprintf(" %s=%q", s.name, s.inRow(row))
	}
	return inputs
}

// TestAccEveryValueIsTrinos also holds us to Trino's failures, since try turns those into values. SNEEZE_SEED gives
// other expressions.
func TestAccEveryValueIsTrinos(t *testing.T) {
	trino := readers.Trino(t, unusedEndpoint, unusedEndpoint)
	seed, err := strconv.ParseUint(cmp.Or(os.Getenv("SNEEZE_SEED"), "1"), 10, 64)
	if err != nil {
		t.Fatal(err)
	}
	var trials []trial
	var compared strings.Builder
	for _, text := range generate(seed, generated) {
		p, err := compileAsIs(text)
		if err != nil {
			t.Logf("refused at plan: %s: %v", text, err)
			continue
		}
		trials = append(trials, trial{text, runOnSamples(t, p)})
		compared.WriteString(" " + strings.ToLower(text))
	}
	for _, group := range Groups() {
		for _, f := range group.Functions {
			if !regexp.MustCompile(`\b` + f.Name + `\(`).MatchString(compared.String()) {
				t.Errorf("no expression calls %s", f.Name)
			}
		}
	}
	var n tally
	start := time.Now()
	for batch := range slices.Chunk(trials, perQuery) {
		n.compare(t, trino, batch)
	}
	t.Logf("Trino took %s", time.Since(start).Round(time.Second))
	t.Logf("seed %d: %d expressions, %d refused at plan; of their rows, %d have a value, %d fail in both, %d are refused and %d differ",
		seed, generated, generated-len(trials), n.values, n.failures, n.refused, n.wrong)
	if len(trials) < generated*95/100 || n.refused > n.values/10 {
		t.Error("too much is refused for the comparison to mean much")
	}
}
