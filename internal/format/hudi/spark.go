package hudi

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"terraform.local/sneeze/internal/spark"
	"terraform.local/sneeze/internal/store"
)

// releasesFor gives, by table version, the releases of Hudi that the script is tested with. Each writes that version
// as it is. The first is the one that spark-submit fetches.
var releasesFor = map[string][]string{"6": {"1.0.2", "0.15.0"}, "8": {"1.0.2"}, "9": {"1.1.1"}}

// hadoopAWS is the S3 client of the Hadoop that comes with Spark 3.5. A Spark that has its own goes on using that.
const hadoopAWS = "org.apache.hadoop:hadoop-aws:3.3.4"

func (d *draft) releases() []string { return releasesFor[d.listing.Config.Version()] }

func (d *draft) bundle() string {
	return "org.apache.hudi:hudi-spark3.5-bundle_2.12:" + d.releases()[0]
}

// awsBundle has the lock providers that need AWS's clients.
func (d *draft) awsBundle() string { return "org.apache.hudi:hudi-aws-bundle:" + d.releases()[0] }

// packages are all that the job needs beside Spark.
func (d *draft) packages() []string {
	packages := []string{d.bundle()}
	if !store.IsS3(d.listing.Location) {
		return packages
	}
	packages = append(packages, hadoopAWS)
	lock := d.lockProvider()
	if strings.HasPrefix(lock, "org.apache.hudi.aws.") || strings.HasSuffix(lock, ".StorageBasedLockProvider") {
		packages = append(packages, d.awsBundle())
	}
	return packages
}

// bringsBundle reports whether the user has given spark-submit a jar of Hudi's, so that none need be fetched.
func bringsBundle(launcher spark.Launcher) bool {
	submit, _ := launcher.(spark.Submit)
	words := slices.AppendSeq(slices.Clone(submit.Command), maps.Values(submit.Conf))
	return slices.ContainsFunc(words, func(word string) bool {
		return strings.Contains(word, "hudi") && strings.Contains(word, ".jar")
	})
}

func describeRelease(found string) string {
	if found == "" {
		return "no Hudi"
	}
	return "Hudi " + strconv.Quote(found)
}

// sparkConf has the job reach S3 as the provider does. The fs.s3a settings are Hadoop's, and the fs.s3 ones are those
// of EMR and Glue.
func sparkConf(s3 spark.S3) map[string]string {
	conf := map[string]string{"spark.serializer": "org.apache.spark.serializer.KryoSerializer",
		"spark.kryo.registrator": "org.apache.spark.HoodieSparkKryoRegistrar"}
	set := func(value string, keys ...string) {
		for _, key := range keys {
			if value != "" {
				conf["spark.hadoop."+key] = value
			}
		}
	}
	if s3.Endpoint != "" {
		set(s3.Endpoint, "fs.s3a.endpoint")
		set(s3.Region, "fs.s3a.endpoint.region")
		set(strconv.FormatBool(s3.PathStyle), "fs.s3a.path.style.access")
	}
	if algorithm := hadoopEncryption[s3.Defaults.Algorithm]; algorithm != "" {
		set(algorithm, "fs.s3a.server-side-encryption-algorithm")
		set("true", "fs.s3.enableServerSideEncryption")
	}
	set(s3.Defaults.KMSKeyID, "fs.s3a.server-side-encryption.key", "fs.s3.serverSideEncryption.kms.keyId")
	set(hadoopACL(s3.Defaults.ACL), "fs.s3a.acl.default", "fs.s3.canned.acl")
	return conf
}

// hadoopEncryption gives Hadoop's name for each of S3's.
var hadoopEncryption = map[string]string{"AES256": "AES256", "aws:kms": "SSE-KMS", "aws:kms:dsse": "DSSE-KMS"}

// hadoopACL spells bucket-owner-read as BucketOwnerRead.
func hadoopACL(acl string) (name string) {
	for word := range strings.FieldsFuncSeq(acl, func(r rune) bool { return r == '-' }) {
		name += strings.ToUpper(word[:1]) + word[1:]
	}
	return name
}
