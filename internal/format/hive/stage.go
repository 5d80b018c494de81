package hive

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"terraform.local/sneeze/internal/catalog"
	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/footer"
	"terraform.local/sneeze/internal/rewrite"
	"terraform.local/sneeze/internal/schema"
	"terraform.local/sneeze/internal/splice"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
)

// passes bounds every loop that follows other writers, who may never rest.
const passes = 8

// errMoved means that files were replaced or removed while they were worked on.
var errMoved = errors.New("files keep being replaced or removed: pause the jobs that overwrite or compact this table")

// stagedFile is one that this process has verified.
type stagedFile struct {
	store.Object
	nulled map[string]int64
}

// rewriter makes new files: on this machine, or from those of a Spark job.
type rewriter interface {
	Rewrite(ctx context.Context, o footer.Source, recipe schema.Recipe, stamp string, to store.Target) (store.Object, splice.Result, error)
}

// prepare stages and backs up until nothing moves under it, and then commits. It takes in what arrived during the
// first pass, which is the long one; files that arrive after that are swept.
func (m *migration) prepare(ctx context.Context, work *assessment) error {
	err := m.edit(ctx, func(entry *catalog.Table) error { return m.checkPlanned(*entry, work.plan) })
	if err != nil {
		return err
	}
	if err := tryPartitionRights(ctx, m.env.Catalog, work); err != nil {
		return err
	}
	m.anchor()
	there, err := m.listWork(ctx)
	verified := map[string]stagedFile{}
	for pass := 0; err == nil; pass++ {
		if err = m.stageAll(ctx, work, there, verified); err == nil {
			err = m.backUp(ctx, work)
		}
		moved := errors.Is(err, errMoved)
		if err != nil && (!moved || pass == passes) {
			return err
		}
		before := work.extent()
		work.survey, work.jobs = survey{}, nil // They grow with the table, and the next survey takes their place.
		var found survey
		if found, err = m.survey(ctx); err != nil {
			return err
		}
		if err := m.checkPlanned(found.entry, work.plan); err != nil {
			return err
		}
		if there = found.listing; !moved && (pass > 0 || found.extent() == before) {
			return m.commit(ctx, found)
		}
		work, err = m.assess(ctx, m.spec, work.plan, found)
	}
	return err
}

// checkPlanned refuses a table that is no longer the one that the plan was made for.
func (m *migration) checkPlanned(entry catalog.Table, p evolution.Plan) error {
	if m.unlisted {
		return nil
	}
	switch now := table.Describe(atHome(entry), table.Parquet); {
	case m.Location == "" && now.Location != m.spec.Location:
		return stale("%s has been pointed at %s since this plan was made.", m.spec.Table, now.Location)
	case now.History.Latest() != p.History.Latest():
		return stale("Another apply has changed %s since this plan was made.", m.spec.Table)
	}
	return m.checkSchema(entry, p.Before)
}

// extent is equal for two surveys that found the same files in as many partitions.
func (s survey) extent() string {
	return fmt.Sprint(len(s.partitions), " ", fingerprint(s.files(s.listing)))
}

// stageAll fills the ledger. Every file of a switched folder is staged, the conforming ones as copies.
func (m *migration) stageAll(ctx context.Context, work *assessment, there []store.Object, verified map[string]stagedFile) error {
	m.ledger.Switched, m.ledger.Items, m.ledger.Partitions = work.switched, nil, work.partitionsAtStake()
	m.j.AddLast = work.addsLast()
	m.j.MarkFolders = m.j.changesRows() || slices.ContainsFunc(work.jobs, func(j job) bool {
		return j.changesValuesAt(m.j.Target, m.j.Target.Changed)
	})
	if m.j.Truncate != "" {
		for _, j := range work.jobs {
			m.ledger.Items = append(m.ledger.Items, item{Action: remove, Home: j.home.URL, Version: j.home.Version})
		}
		return nil
	}
	jobs, untouched := work.jobs, func(j job) bool { return !j.rewritten() && !work.switched.covers(j.home.URL) }
	if slices.ContainsFunc(jobs, untouched) {
		jobs = slices.DeleteFunc(slices.Clone(jobs), untouched)
	}
	batch, err := m.offload(ctx, jobs, there, m.mirrorURL)
	if err != nil {
		return err
	}
	staged, failures, err := m.stageInMirror(ctx, batch, jobs, there, verified)
	if refused := failures.report().Err(); refused != nil {
		return refused
	} else if err != nil {
		return err
	}
	var nulled tally
	m.ledger.Items = make([]item, 0, len(jobs))
	for i, j := range jobs {
		m.ledger.Items = append(m.ledger.Items, j.item(staged[i]))
		nulled.add(staged[i].nulled)
	}
	m.j.Nulled = nulled.counts
	return rewrite.Discard(ctx, m.env, m.sparkFolder())
}

// item is the ledger's record of a job that has been staged.
func (j job) item(staged stagedFile) item {
	it := item{Action: keep, Home: j.home.URL, Version: j.home.Version, Lossy: j.Lossy() || j.restored(),
		Staged: staged.URL, StagedVersion: staged.Version, Size: staged.Size}
	if j.rewritten() {
		it.Action = replace
	}
	return it
}

func (m *migration) mirrorURL(j job) string { return m.area().stagedFile(j.home, j.source.Object) }

// stageInMirror stages files in the folders that readers can be switched to.
func (m *migration) stageInMirror(ctx context.Context, files rewriter, jobs []job, there []store.Object,
	verified map[string]stagedFile) ([]stagedFile, problems, error) {
	urls := make([]string, len(jobs))
	for i, j := range jobs {
		urls[i] = m.mirrorURL(j)
	}
	if err := m.markCopies(ctx, urls, there); err != nil {
		return nil, nil, err
	}
	return m.stageEach(ctx, files, jobs, there, verified, m.mirrorURL)
}

// stageEach gives a job that failed, or whose file moved on, no staged file. The latter is errMoved, once the rest is done.
func (m *migration) stageEach(ctx context.Context, files rewriter, jobs []job, there []store.Object,
	verified map[string]stagedFile, place func(job) string) ([]stagedFile, problems, error) {
	var bytes int64
	for _, j := range jobs {
		bytes += j.source.Size
	}
	progress := m.env.Progress("Staging", m.spec.ID, len(jobs), bytes)
	staged, failures := make([]stagedFile, len(jobs)), make(problems, len(jobs))
	var moved, refused atomic.Bool
	err := m.env.Each(ctx, len(jobs), func(ctx context.Context, i int) (err error) {
		j, url := jobs[i], place(jobs[i])
		defer progress(ctx, j.source.Size)
		old, _ := store.Find(there, url)
		if known, ok := verified[url]; ok && known.Version == old.Version {
			staged[i] = known
			return nil
		}
		if refused.Load() && !m.j.Phase.committed() {
			return nil // The migration will back out.
		}
		file, err := m.stageFile(ctx, files, j, url, old)
		if err == nil {
			staged[i] = file
			return nil
		}
		moved.CompareAndSwap(false, store.Moved(err))
		err = failures.note(i, j.source.URL, err)
		refused.CompareAndSwap(false, failures[i] != nil)
		return err
	})
	for _, file := range staged {
		verified[file.URL] = file
	}
	delete(verified, "")
	if err == nil && moved.Load() {
		err = errMoved
	}
	return staged, failures, err
}

// stageFile keeps what an earlier attempt wrote, if that passes the check which the attempt may not have reached.
func (m *migration) stageFile(ctx context.Context, files rewriter, j job, url string, old store.Object) (stagedFile, error) {
	if !j.rewritten() {
		if old.URL != "" && old.Size == j.source.Size {
			return stagedFile{Object: old}, nil
		}
		copied, err := store.CopyOnce(ctx, m.env.Store, j.source.Object, store.Target{URL: url, Replace: old.Version, Share: true})
		return stagedFile{Object: copied}, err
	}
	task := m.task(j)
	if old.URL != "" && m.env.Files.Verify(ctx, j.source, task.Recipe, old) == nil {
		result, err := m.recount(ctx, j, task.Recipe)
		return stagedFile{old, result.Nulled}, err
	}
	if err := m.lease.Check(ctx); err != nil {
		return stagedFile{}, err
	}
	written, result, err := files.Rewrite(ctx, j.source, task.Recipe, task.Stamp, store.Target{URL: url, Replace: old.Version, Like: task.Like})
	if errors.Is(err, splice.ErrNotParquet) && written.URL != "" {
		err = errors.New(err.Error()) // It is the new file that cannot be read, which is no fault of the user's.
	}
	return stagedFile{written, result.Nulled}, err
}

// recount finds how many values a reused file had nulled.
func (m *migration) recount(ctx context.Context, j job, recipe schema.Recipe) (splice.Result, error) {
	if len(m.j.Target.NullOnError) == 0 || !j.narrows() {
		return splice.Result{}, nil
	}
	file, err := m.env.Files.OpenSource(ctx, j.source)
	if err != nil {
		return splice.Result{}, err
	}
	return file.Check(ctx, recipe)
}

// commit is the point of no return.
func (m *migration) commit(ctx context.Context, found survey) error {
	for _, it := range m.ledger.Items {
		if o, _ := store.Find(found.listing, it.Staged); it.Action == replace && o.Version != it.StagedVersion || it.Action == keep && o.URL == "" {
			return errors.New("something else has changed or removed " + it.Staged)
		}
	}
	if err := m.deleteOutdated(ctx, found.listing); err != nil {
		return err
	}
	return m.save(ctx, switching)
}

// deleteOutdated removes the staged forms of files that have since moved on, which readers would otherwise count.
func (m *migration) deleteOutdated(ctx context.Context, listing []store.Object) error {
	wanted := make(map[string]bool, len(m.ledger.Items))
	for _, it := range m.ledger.Items {
		wanted[it.Staged] = true
	}
	var outdated []store.Object
	for _, o := range listing {
		if _, id := homeOf(o.URL); id == m.ID && !wanted[o.URL] && stagedName.MatchString(o.URL) {
			outdated = append(outdated, o)
		}
	}
	return m.deleteAll(ctx, outdated)
}

// deleteAll leaves alone an object that has changed since it was listed.
func (m *migration) deleteAll(ctx context.Context, objects []store.Object) error {
	return m.env.Each(ctx, len(objects), func(ctx context.Context, i int) error {
		return ignoring(m.env.Store.Delete(ctx, objects[i]), store.ErrChanged)
	})
}
