package splice

import (
	"terraform.local/sneeze/internal/convert"
	"terraform.local/sneeze/internal/splice/page"
)

// take handles a batch of entries, whose levels it may overwrite.
func (w *worker) take(rep, def []uint32) (err error) {
	entries, rows := len(rep), len(rep)
	if w.reads.rep > 0 {
		rows = page.Count(rep, 0)
	}
	switch w.action {
	case cast:
		err = w.convert(rep, def)
	case made:
		w.follow(rep, def)
	default:
		w.refuse(rep, def)
	}
	w.entries, w.rows = w.entries+int64(entries), w.rows+int64(rows)
	return err
}

// fail records a value that does not convert, given the repetition levels of its batch up to its own.
func (w *worker) fail(rep []uint32, reason string) {
	if w.failed++; w.failed == 1 {
		w.failedRow, w.reason = w.rows+int64(page.Count(rep, 0))-1, reason
	}
}

func (w *worker) convert(rep, def []uint32) error {
	old, defined := w.from.MaxDef, w.node.def
	n := page.Count(def, old)
	failures, err := w.castValues(n)
	if err != nil {
		return err
	}
	w.values += int64(n - len(failures))
	if len(failures) > 0 || defined != old {
		value := 0
		for i, level := range def {
			if level != old {
				continue
			}
			if def[i] = defined; len(failures) > 0 && failures[0].Index == value {
				w.fail(rep[:i+1], failures[0].Reason)
				w.longest = max(w.longest, failures[0].Length)
				def[i], failures = defined-1, failures[1:]
			}
			value++
		}
	}
	if w.failed > 0 && w.write && !w.nullOnError {
		return errRefused
	}
	if w.write {
		w.builder.AddLevels(rep, def)
	}
	return nil
}

// castValues adds the next n values to the new page, but for those that it returns as failures.
func (w *worker) castValues(n int) (failures []convert.Failure, err error) {
	if n == 0 {
		return nil, nil
	}
	if w.decoder.Indexed() {
		return w.castIndices(n)
	}
	if err := w.decoder.Values(n, &w.in); err != nil {
		return nil, err
	}
	if failures = w.caster.Cast(w.in, &w.cast); !w.write {
		return failures, nil
	}
	if len(failures) > 0 {
		page.Pick(w.cast, w.survivors(n, failures), &w.cast)
	}
	w.bounds.Add(w.cast)
	w.builder.AddValues(w.cast)
	return failures, nil
}

func (w *worker) survivors(n int, failures []convert.Failure) []uint32 {
	w.indices = w.indices[:0]
	for i := range n {
		if len(failures) > 0 && failures[0].Index == i {
			failures = failures[1:]
		} else {
			w.indices = append(w.indices, uint32(i))
		}
	}
	return w.indices
}

func (w *worker) castIndices(n int) ([]convert.Failure, error) {
	if w.dictionary == nil {
		return nil, unreadable("a page refers to a dictionary, and there is none")
	}
	if err := w.decoder.Indices(page.Resize(&w.indices, n)); err != nil {
		return nil, err
	}
	kept, failures, err := w.dictionary.translate(w.indices)
	if err == nil && w.write {
		w.addEntries(w.dictionary.values, kept)
	}
	return failures, err
}

func (w *worker) addEntries(dictionary convert.Values, places []uint32) {
	if w.indexed {
		w.builder.AddIndices(places)
		return
	}
	page.Pick(dictionary, places, &w.cast)
	w.builder.AddValues(w.cast)
}

// follow gives a new leaf one entry for each time that a neighbour's levels reach, or fall short of, their parent.
func (w *worker) follow(rep, def []uint32) {
	kept := 0
	for i, r := range rep {
		if r > w.within.rep {
			continue
		}
		if rep[kept], def[kept] = r, def[i]; def[i] >= w.within.def {
			def[kept] = w.defined
		}
		kept++
	}
	w.builder.AddLevels(rep[:kept], def[:kept])
	if w.filled() {
		n := page.Count(def[:kept], w.defined)
		w.values += int64(n)
		clear(page.Resize(&w.indices, n))
		w.addEntries(w.fill, w.indices)
	}
}

func (w *worker) refuse(rep, def []uint32) {
	for i, r := range rep {
		if r <= w.within.rep && def[i] >= w.defined {
			w.fail(rep[:i+1], "is not null")
		}
	}
}
