package table

import (
	"fmt"

	"terraform.local/sneeze/internal/evolution"
)

func (f Estimate) checkSize(s Spec, elsewhere string) error {
	if f.Rewritten.Bytes <= s.Policy.MaxRewriteBytes {
		return nil
	}
	return evolution.Refuse(evolution.RewriteTooLarge, "evolution.max_rewrite_bytes", "This change rewrites %d files of %d "+
		"bytes in all, and max_rewrite_bytes is %d. Raise it; %sor, to add columns, set backfill = \"never\"; or, to empty the "+
		"table instead, change truncate.", f.Rewritten.Count, f.Rewritten.Bytes, s.Policy.MaxRewriteBytes, elsewhere).Err()
}

// CheckSize refuses a rewrite on the runner of more than the policy allows. One that goes to Spark has no limit.
func (l *Env) CheckSize(s Spec, f Estimate) error {
	switch {
	case l.Spark == nil:
		return f.checkSize(s, "or add a spark block to the provider, to have the work done on Spark; ")
	case f.Rewritten.Bytes <= l.Spark.AboveBytes:
		return f.checkSize(s, fmt.Sprintf("or lower above_bytes (now %d) in the provider's spark block, to have the work "+
			"done on Spark; ", l.Spark.AboveBytes))
	}
	if err := l.Spark.CheckWorker(); err != nil {
		return evolution.Refuse(evolution.InvalidSetting, "", "This change is to run on %s, and %v. Set worker_path in the "+
			"provider's spark block to this release's binary for the executors' platform.", l.Spark, err).Err()
	}
	return nil
}

// ExecutionNote gives the plan's note on where files are rewritten, if there is a choice.
func (l *Env) ExecutionNote(f Estimate) []string {
	switch {
	case l.Spark == nil || f.Rewritten.Count == 0:
		return nil
	case f.Rewritten.Bytes <= l.Spark.AboveBytes:
		return []string{fmt.Sprintf("The rewrite runs on this machine, since it is within spark.above_bytes (%d).", l.Spark.AboveBytes)}
	}
	return []string{fmt.Sprintf("The rewrite runs on %s. This machine checks each file.", l.Spark)}
}
