package splice

import (
	"cmp"
	"context"
	"slices"

	"terraform.local/sneeze/internal/convert"
	"terraform.local/sneeze/internal/schema"
)

// Check runs the expressions, and the casts that can fail, without writing. It fails as Rewrite would. It believes
// statistics that show a chunk to convert, and reads the values of the others.
func (f *File) Check(ctx context.Context, recipe schema.Recipe) (Result, error) {
	l, err := f.layOut(recipe)
	if err != nil {
		return Result{}, err
	}
	if err := f.checkFills(l); err != nil {
		return Result{}, err
	}
	var result Result
	for _, leaf := range slices.Concat(l.vacated, l.leaves) {
		if err := f.scan(ctx, leaf, f.doubtful(leaf), &result); err != nil {
			return Result{}, err
		}
	}
	for _, c := range l.computations {
		if err := f.scanComputed(ctx, c, &result); err != nil {
			return Result{}, err
		}
	}
	return result, nil
}

// CastBytes is how many stored bytes Check would read. A row that an expression is evaluated on counts as at least one.
func (f *File) CastBytes(recipe schema.Recipe) (total int64) {
	l, err := f.layOut(recipe)
	if err != nil {
		return 0
	}
	for _, leaf := range slices.Concat(l.vacated, l.leaves) {
		for _, j := range f.doubtful(leaf) {
			total += j.chunk().length
		}
	}
	for _, c := range l.computations {
		for g := range f.groups {
			var stored int64
			for _, n := range c.reads(&f.groups[g]) {
				stored += f.groups[g].chunks[n.index].length
			}
			total += max(stored, f.groups[g].rows)
		}
	}
	return total
}

// OnlyNulls reports whether statistics show that a field, given by the file's own names, is null wherever it occurs.
// They cannot tell a null struct from a struct of nulls, so of a nested field that passes it also reads the levels.
func (f *File) OnlyNulls(path schema.Path) bool {
	field := f.root.find(path)
	if field == nil || len(field.top.leaves) == 0 {
		return false
	}
	for _, group := range f.groups {
		for _, n := range field.top.leaves {
			if !group.chunks[n.index].onlyNulls(n) {
				return false
			}
		}
	}
	if field.top.def == field.present && field.top.column != nil {
		return true
	}
	leaf := vacancy(field, leaf{at: path})
	return f.scan(context.Background(), leaf, f.jobs(leaf), &Result{}) == nil
}

func (f *File) jobs(l *leaf) []*job {
	jobs, row := make([]*job, len(f.groups)), int64(0)
	for i := range f.groups {
		jobs[i] = newJob(l, &f.groups[i], row)
		row += f.groups[i].rows
	}
	return jobs
}

// doubtful lists the chunks in which a value might not convert.
func (f *File) doubtful(l *leaf) []*job {
	if l.action != vacated && (l.action != cast || !f.mayFail(l)) {
		return nil
	}
	return slices.DeleteFunc(f.jobs(l), func(j *job) bool {
		scalar := j.action == cast || j.reads.def == j.defined
		return scalar && j.chunk().onlyNulls(j.reads) || j.action == cast && f.boundsConvert(j)
	})
}

func (f *File) mayFail(l *leaf) bool {
	if l.from.Type.TimestampForm() != "" && l.to.Kind == schema.Timestamp {
		return true
	}
	return schema.Classify(*cmp.Or(l.via, &l.from.Type), l.to) > schema.Widening || f.calendar.ofCast(&l.from, l.to) != (convert.Calendars{})
}

// boundsConvert applies where everything between two values that convert does too.
func (f *File) boundsConvert(j *job) bool {
	exact := func(t schema.Type) bool { return t.Integer() || t.Kind == schema.Decimal || t.Kind == schema.Boolean }
	numbers := exact(j.from.Type) && exact(j.to) && j.to.Scale >= j.from.Type.Scale
	times := temporal(j.from.Type) && schema.Classify(j.from.Type, j.to) == schema.Widening
	milliseconds := j.from.Type.Milliseconds && j.to.Kind == schema.Timestamp
	if !numbers && !times && !milliseconds {
		return false
	}
	low, high, ok := f.bounds(j.chunk(), j.reads)
	caster, err := convert.NewVia(j.from.Type, j.via, j.to)
	if !ok || err != nil {
		return false
	}
	caster.UseCalendars(j.calendars())
	fits := func(stored []byte) bool {
		v, ok := j.from.DecodeBound(stored)
		return ok && len(caster.Cast(v, &convert.Values{})) == 0
	}
	return fits(low) && fits(high)
}

// scan decodes some of a leaf's chunks for their failures.
func (f *File) scan(ctx context.Context, l *leaf, jobs []*job, result *Result) error {
	if len(jobs) == 0 {
		return nil
	}
	p := f.start(ctx, jobs)
	defer p.close()
	failure := &ValueError{Path: l.at, From: l.from.Type, To: l.to}
	for _, j := range jobs {
		sum, err := p.collect(j, nil)
		if err != nil {
			return err
		}
		if failure.Count == 0 {
			failure.Row, failure.Reason = j.firstRow+sum.failedRow+1, sum.reason
		}
		failure.Count += sum.failed
	}
	if failure.Count > 0 && !l.nullOnError {
		return failure
	}
	result.addNulled(l.at, failure.Count)
	return nil
}

func (r *Result) addNulled(at schema.Path, count int64) {
	if count == 0 {
		return
	}
	if r.Nulled == nil {
		r.Nulled = map[string]int64{}
	}
	r.Nulled[at.String()] += count
}
