package hudi

import (
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/spark"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/table"
)

var (
	//go:embed releases.py
	releasesPart []byte
	//go:embed commit.py
	commitPart []byte
	// script is one file, since Glue and spark-submit would each need a module brought to the driver in a way of its own.
	script = slices.Concat(releasesPart, commitPart)
)

const (
	jobVersion = 3
	// changeKey names the journal in a commit's own metadata.
	changeKey = "sneeze.change"
	// restoresKey, also in a commit's metadata, names the backup whose values it put back with no rename and no fill.
	restoresKey = "sneeze.restores"
)

// indexSettings turn on each part of the metadata table. Hudi deletes a part that its writer has turned off.
var indexSettings = map[string]string{
	"files":           "hoodie.metadata.enable",
	"column_stats":    "hoodie.metadata.index.column.stats.enable",
	"partition_stats": "hoodie.metadata.index.partition.stats.enable",
	"bloom_filters":   "hoodie.metadata.index.bloom.filter.enable",
	"record_index":    "hoodie.metadata.record.index.enable",
}

// jobInput is the Job of commit.py.
type jobInput struct {
	Version       int                 `json:"version"`
	Location      string              `json:"location"`
	Name          string              `json:"name"`
	Releases      []string            `json:"releases"`
	Options       map[string]string   `json:"options"`
	Abandoned     []string            `json:"abandoned"`
	Known         []string            `json:"known"`
	Schema        string              `json:"schema"`
	Extra         map[string]string   `json:"extra"`
	Overwrite     bool                `json:"overwrite"`
	Groups        [][]string          `json:"groups"`
	Live          map[string][]string `json:"live"`
	Unlisted      []string            `json:"unlisted"`
	Rows          int64               `json:"rows"`
	WritersOffset *float64            `json:"writers_offset"`
	PermitSeconds float64             `json:"permit_seconds"`
}

// newJobInput is called once the changeset's files are staged.
func (d *draft) newJobInput(ctx context.Context, changes *table.Changeset) (jobInput, error) {
	l := d.listing
	input := jobInput{
		Version: jobVersion, Location: l.Location, Name: l.Config["hoodie.table.name"], Releases: d.releases(),
		Options: d.options(), Schema: d.schema, Extra: map[string]string{changeKey: changes.ID},
		Abandoned: append([]string{}, l.abandoned()...), Known: l.Completed(), Unlisted: l.Unlisted(),
		Overwrite: changes.TouchesData(), Groups: [][]string{}, Live: map[string][]string{},
		WritersOffset: l.writersOffset(),
	}
	if d.needsFence(changes) {
		input.PermitSeconds = (d.spec.Policy.ReaderGrace + permitWait).Seconds()
	}
	if d.plan.Has(evolution.Restore) && !d.plan.Has(evolution.Renamed) && len(filledPaths(changes)) == 0 {
		input.Extra[restoresKey] = d.spec.RestoreID()
	}
	for _, f := range changes.Live {
		folder, name := path.Split(f.Relative)
		partition := strings.TrimSuffix(folder, "/")
		input.Live[partition] = append(input.Live[partition], name)
	}
	shapes := map[string][]string{}
	for _, r := range changes.Rewrites {
		source := r.File.Object
		if r.Recipe != nil {
			source = r.Out
		}
		summary, err := d.env.Files.Summary(ctx, source)
		if err != nil {
			return input, err
		}
		shapes[summary.Shape] = append(shapes[summary.Shape], source.URL)
		input.Rows += summary.Rows
	}
	for _, shape := range slices.Sorted(maps.Keys(shapes)) {
		input.Groups = append(input.Groups, shapes[shape])
	}
	return input, nil
}

// writersOffset is the offset from UTC, in seconds, of the last writer of a timeline that is in local time.
func (l *listing) writersOffset() *float64 {
	for _, w := range slices.Backward(l.Writes) {
		if offset, known := w.ClockOffset(); known && w.Completed && l.Config.TimeZone() != "UTC" {
			return new(offset.Seconds())
		}
	}
	return nil
}

// options are the table's hoodie.* parameters, under those that keep the writer from doing anything but the commit.
func (d *draft) options() map[string]string {
	options, config := map[string]string{}, d.listing.Config
	for key, value := range d.spec.Parameters {
		if strings.HasPrefix(key, "hoodie.") && value != nil {
			options[key] = *value
		}
	}
	for index, key := range indexSettings {
		options[key] = strconv.FormatBool(slices.Contains(config.Indexes(), index) && !d.dropsIndex(index))
	}
	if provider := d.lockProvider(); provider != "" {
		options[lockProviderKey] = provider
		options["hoodie.write.concurrency.mode"] = "OPTIMISTIC_CONCURRENCY_CONTROL"
		options["hoodie.auto.adjust.lock.configs"] = "false" // Or Hudi may put a lock of this process in its place.
	}
	maps.Copy(options, map[string]string{
		"hoodie.write.table.version":        config.Version(),
		"hoodie.table.timeline.timezone":    config.TimeZone(),
		"hoodie.write.auto.upgrade":         "false",
		"hoodie.auto.commit":                "false",
		"hoodie.embed.timeline.server":      "false",
		"hoodie.allow.empty.commit":         "true",
		"hoodie.clean.automatic":            "false",
		"hoodie.archive.automatic":          "false",
		"hoodie.clustering.inline":          "false",
		"hoodie.clustering.schedule.inline": "false",
		"hoodie.clean.failed.writes.policy": "LAZY", // EAGER would roll back the writes that others have under way.
		"hoodie.combine.before.insert":      "false",
		"hoodie.avro.schema.validate":       "false",
		"hoodie.schema.on.read.enable":      "false",
		"hoodie.index.type":                 "SIMPLE", // An overwrite looks up no key.

		"hoodie.cleaner.policy.failed.writes":                             "LAZY", // Its name in Hudi 0.15.
		"hoodie.datasource.write.schema.allow.auto.evolution.column.drop": "true",
	})
	return options
}

// jobID is one for each table, so that no two jobs run on it at once.
func jobID(location string) string { return "hudi-" + evolution.Digest(location) }

// runJob stores a job's input at a URL, starts the job and waits for it. After an error the job may still commit.
func (d *draft) runJob(ctx context.Context, url string, input jobInput) (status string, err error) {
	data, err := json.Marshal(input)
	if err != nil {
		return "", err
	}
	for _, name := range []string{url + permitSuffix, url + readySuffix, url + refusedSuffix, url} {
		if old, listed := store.Find(d.listing.Objects, name); listed {
			err = errors.Join(err, d.env.Store.Delete(ctx, old))
		}
	}
	if err == nil {
		_, err = store.PutOnce(ctx, d.env.Store, store.Target{URL: url}, data)
	}
	if err != nil {
		return "", err
	}
	job := spark.Job{ID: jobID(input.Location), Folder: store.Join(workDir(input.Location), "job"), Script: script,
		Args: map[string]string{"sneeze-job": url}, Conf: sparkConf(d.env.Spark.S3),
		GlueArgs: map[string]string{"--datalake-formats": "hudi"}}
	if !bringsBundle(d.env.Spark.Launcher) {
		job.Packages = d.packages()
	}
	run, err := d.env.Spark.Start(ctx, job)
	if err != nil {
		return "", err
	}
	return d.await(ctx, run, url)
}

// await returns how a run ended apart from any error, since only the timeline tells what it did.
func (d *draft) await(ctx context.Context, run spark.Run, url string) (status string, err error) {
	d.env.Log(ctx, "Waiting for Hudi's writer", map[string]any{"table": d.spec.Table, "run": run.String()})
	switch err := d.waitAndPermit(ctx, run, url); {
	case errors.As(err, new(*spark.Failure)):
		return err.Error(), nil
	case err != nil:
		return "", fmt.Errorf("waiting for %s, which may still be going and which the next apply joins: %w", run, err)
	}
	return run.String() + " reported success", nil
}

const (
	// refusedSuffix ends the name of the file in which a job gives its reason for stopping, and any detail on a second line.
	refusedSuffix  = ".refused"
	maxReasonBytes = 4096
)

// explainFailure says why a job that has ended made no commit.
func (d *draft) explainFailure(ctx context.Context, url, status string) error {
	note, _, _ := d.env.Store.Get(ctx, url+refusedSuffix, maxReasonBytes) // Without one, there is the log.
	reason, detail, _ := strings.Cut(string(note), "\n")
	switch name := d.spec.Table; reason {
	case "conflict":
		return evolution.Refuse(evolution.WriterConflict, "", "Another writer was at work on %s during the change, so "+
			"Hudi did not commit it. Nothing was changed. Pause the table's writers and services, and apply again.",
			name).Err()
	case "release":
		return evolution.Refuse(evolution.InvalidSetting, "", "The Spark job for %s has %s, and a table of version %s "+
			"needs Hudi %s. Nothing was changed. Give it %s and no other release, or a version of Glue that has one of "+
			"those.", name, describeRelease(detail), d.listing.Config.Version(), strings.Join(d.releases(), " or "),
			d.bundle()).Err()
	case "permit":
		return fmt.Errorf("the Spark job for %s gave up waiting for the table to be fenced. Nothing was changed. "+
			"Apply again", name)
	case "clock":
		return evolution.Refuse(evolution.InvalidSetting, "", "The last commit to %s is later than the Spark job's "+
			"own clock. Nothing was changed. Run the job in the time zone of the table's writers.", name).Err()
	case "zone":
		return evolution.Refuse(evolution.InvalidSetting, "", "The timeline of %s is in local time, and the Spark "+
			"job's clock is ahead of its last writer's, so that writer's next updates would be hidden. Nothing was "+
			"changed. Run the job in the time zone of the table's writers. If the table has been copied, let one of "+
			"them commit to it first.", name).Err()
	case "lock":
		return evolution.Refuse(evolution.InvalidSetting, "", "The Spark job for %s cannot load the lock provider %s. "+
			"Nothing was changed. Correct its name, or give the job its jar. The locks on AWS need %s among "+
			"the job's packages.", name, d.lockProvider(), d.awsBundle()).Err()
	case "files":
		return evolution.Refuse(evolution.UnsupportedTable, "location", "Hudi's own list of the live files of %s "+
			"differs from what its folders and its timeline show. Nothing was changed. Only one of the two has %q. "+
			"Put back a file that is missing, or rebuild the metadata table if it is out of date.", name, detail).Err()
	case "savepoint":
		return evolution.Refuse(evolution.UnsupportedTable, "location", "Commits to %s were archived past a "+
			"savepoint. Hudi's readers skip their rows, and an overwrite would lose them. Nothing was changed. Delete "+
			"the savepoint, and apply again once Hudi has archived the commit that it kept.", name).Err()
	case "mismatch":
		return evolution.Refuse(evolution.UnsupportedTable, "columns", "The rows that Hudi wrote for %s did not read "+
			"back as they were given, so they were not committed. Nothing was changed. Make this change with Hudi's "+
			"own tools.", name).Err()
	}
	next := "See the job's log, and apply again"
	if d.fenced {
		next += ". Until then, queries through the catalog fail"
	}
	return fmt.Errorf("%s, and its work is not on the timeline of %s. The table's rows are as they were. %s",
		status, d.spec.Table, next)
}
