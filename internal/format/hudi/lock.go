package hudi

import (
	"strings"

	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/store"
)

const lockProviderKey = "hoodie.write.lock.provider"

// lockProvider is the class that the table's parameters name, or else the provider's spark block. It is empty if neither does.
func (d *draft) lockProvider() string {
	if value := d.spec.Parameters[lockProviderKey]; value != nil {
		return strings.TrimSpace(*value)
	}
	return strings.TrimSpace(d.env.Spark.Setting("spark." + lockProviderKey))
}

// checkLock refuses an overwrite that no lock guards. Hudi updates its metadata table between the job's last look at
// the timeline and the commit, and a writer that starts then would write to the file groups that are being replaced.
func (d *draft) checkLock() error {
	provider := d.lockProvider()
	var why string
	switch class := provider[strings.LastIndex(provider, ".")+1:]; {
	case class == "":
		why = "no lock provider is set"
	case class == "InProcessLockProvider" || class == "NoopLockProvider":
		why = class + " keeps out no other process"
	case class == "FileSystemBasedLockProvider" && store.IsS3(d.listing.Location):
		why = class + " does not work on S3"
	default:
		return nil
	}
	return evolution.Refuse(evolution.UnsafeWriters, "parameters", "This change replaces every file of %s, and %s. A "+
		"writer that started during the commit would lose its rows. Set %q in parameters, or %q in the conf of the "+
		"provider's spark block, to the lock that the table's writers use; if they use none, give them one too.",
		d.spec.Table, why, lockProviderKey, "spark."+lockProviderKey).Err()
}
