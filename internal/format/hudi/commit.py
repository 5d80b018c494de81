"""Makes one commit to a copy-on-write Hudi table with Hudi's own write client, as a job file describes it."""

import calendar
import json
import sys
import time
from collections.abc import Iterable, Mapping
from contextlib import closing
from dataclasses import dataclass
from functools import reduce
from typing import TYPE_CHECKING, Any, ClassVar

from py4j.protocol import Py4JJavaError
from pyspark.java_gateway import ensure_callback_server_started
from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as fn
from pyspark.sql.types import ArrayType, DataType, MapType, StructType

if TYPE_CHECKING:  # Spark is given one script, in which that file comes before this one.
    from internal.format.hudi.releases import RELEASES, Hudi10

JOB_VERSION = 3
RELEASE_FILE = "META-INF/maven/org.apache.hudi/hudi-common/pom.properties"
PERMIT_POLL_SECONDS = 0.5
# The seconds between two time zones. Less is a writer's delay in beginning a commit, and more is a copied table's age.
ZONE_GAP_MIN, ZONE_GAP_MAX = 25 * 60, 26 * 3600
# Null here, or Hudi would take each row for an update of the file that it came from.
STAMPS = ["_hoodie_commit_time", "_hoodie_commit_seqno", "_hoodie_file_name"]
SESSION = {
    "spark.sql.ansi.enabled": "true",
    "spark.sql.caseSensitive": "false",
    "spark.sql.session.timeZone": "UTC",
    "spark.sql.files.ignoreCorruptFiles": "false",
    "spark.sql.files.ignoreMissingFiles": "false",
    "spark.sql.parquet.datetimeRebaseModeInRead": "CORRECTED",
    "spark.sql.avro.datetimeRebaseModeInWrite": "CORRECTED",
}


@dataclass
class Job:
    """What the provider asks for. It has converted the values already."""

    version: int
    location: str
    name: str
    releases: list[str]  # Those of Hudi that may write this table.
    options: dict[str, str]
    abandoned: list[str]  # Instants of earlier attempts, to roll back.
    known: list[str]  # The completed writes that the job was made from.
    schema: str  # Avro. Empty if there is only rolling back to do.
    extra: dict[str, str]
    overwrite: bool  # Otherwise only the schema changes.
    groups: list[list[str]]  # The files that hold every row, grouped by their own schemas.
    live: dict[str, list[str]]  # The names of the live base files in each partition path.
    unlisted: list[str]  # Instants with base files that are newer than the oldest active write, and not active.
    rows: int
    writers_offset: float | None  # Seconds from UTC of the last writer's clock, if the timeline is in local time.
    permit_seconds: float  # How long to wait for the provider's permit to commit. Zero if none is needed.


class RefusedError(Exception):
    """Carries one of the reasons that the provider has a message for."""


def stored(want: DataType, have: DataType) -> DataType:
    """Returns the wanted shape with a file's own scalar types, for the reader to match by name."""
    if isinstance(want, StructType) and isinstance(have, StructType):
        types = {f.name.lower(): f.dataType for f in have}
        return reduce(
            lambda s, f: s.add(f.name, stored(f.dataType, types.get(f.name.lower(), f.dataType))), want, StructType()
        )
    if isinstance(want, ArrayType) and isinstance(have, ArrayType):
        return ArrayType(stored(want.elementType, have.elementType))
    if isinstance(want, MapType) and isinstance(have, MapType):
        return MapType(want.keyType, stored(want.valueType, have.valueType))
    return have


def ordered(value: Column, kind: DataType) -> Column:
    """Returns the value with each map as a sorted list, since Hudi keeps no order in maps."""
    if isinstance(kind, StructType):
        return fn.when(value.isNotNull(), fn.struct(*[ordered(value[f.name], f.dataType).alias(f.name) for f in kind]))
    if isinstance(kind, ArrayType):
        return fn.transform(value, lambda element: ordered(element, kind.elementType))
    if isinstance(kind, MapType):
        return fn.sort_array(fn.map_entries(fn.transform_values(value, lambda _, v: ordered(v, kind.valueType))))
    return value


def fingerprint(rows: DataFrame) -> tuple[Any, ...]:
    """Returns the count of the rows and a sum of their hashes. The JSON tells where the nulls are."""
    row = fn.struct(*[ordered(rows[f.name], f.dataType).alias(f.name) for f in rows.schema if f.name not in STAMPS])
    return tuple(rows.agg(fn.count("*"), fn.sum(fn.xxhash64(row, fn.to_json(row)).cast("decimal(38,0)"))).collect()[0])


def pairs(names: Mapping[str, Iterable[str]]) -> set[tuple[str, str]]:
    """Returns each partition path with each of its names."""
    return {(path, name) for path in names for name in names[path]}


class Files:
    """The store, as this Spark reaches it."""

    def __init__(self, spark: SparkSession, url: str) -> None:
        """Uses s3a:// unless Spark has a file system for s3://, as on EMR and Glue."""
        self.jvm: Any = spark._jvm
        self.conf = spark._jsc.hadoopConfiguration()
        self.uses_s3a = url.startswith("s3://") and not self.opens("s3")
        if self.uses_s3a and not self.opens("s3a"):
            raise RuntimeError("this Spark cannot open S3: give it the hadoop-aws package of its Hadoop's version")

    def opens(self, scheme: str) -> bool:
        """Returns whether there is a file system for a scheme."""
        try:
            self.jvm.org.apache.hadoop.fs.FileSystem.getFileSystemClass(scheme, self.conf)
        except Py4JJavaError:
            return False
        return True

    def url(self, url: str) -> str:
        """Returns one of the provider's URLs in Spark's spelling."""
        return url.replace("s3://", "s3a://", 1) if self.uses_s3a else url

    def find(self, url: str) -> tuple[Any, Any]:
        """Returns Hadoop's file system and path."""
        path = self.jvm.org.apache.hadoop.fs.Path(self.url(url))
        return path.getFileSystem(self.conf), path

    def exists(self, url: str) -> bool:
        """Returns whether there is such a file."""
        system, path = self.find(url)
        return bool(system.exists(path))

    def read(self, url: str) -> str:
        """Returns a small file's text."""
        system, path = self.find(url)
        with closing(system.open(path)) as stream:
            return str(self.jvm.org.apache.commons.io.IOUtils.toString(stream, "UTF-8"))

    def write(self, url: str, text: str = "") -> None:
        """Stores a small file for the provider."""
        system, path = self.find(url)
        with closing(system.create(path)) as stream:
            stream.write(text.encode())


def find_release(spark: SparkSession, allowed: list[str]) -> Hudi10:
    """Refuses a Hudi that has not been run against a table of this version. Another might upgrade it."""
    jvm: Any = spark._jvm
    properties = jvm.java.util.Properties()
    if stream := jvm.Thread.currentThread().getContextClassLoader().getResourceAsStream(RELEASE_FILE):
        properties.load(stream)
    found = properties.getProperty("version", "").split("-")[0]
    if found not in allowed:
        raise RefusedError(f"release\n{found}")
    return RELEASES[found](spark)


def has_moved(release: Hudi10, timeline: Any, expected: set[str]) -> bool:
    """Returns whether a write other than the expected ones has begun, or one of them has been undone."""
    writes = {release.time_of(i) for i in timeline.getWriteTimeline().getInstants()}
    return writes != expected or not timeline.filterPendingRollbackTimeline().empty()


class Guard:
    """Stops a commit that is not alone on the timeline. Hudi calls it last, while it holds the lock."""

    class Java:
        """Tells py4j which interface this is."""

        implements: ClassVar = ["java.util.function.BiConsumer"]

    def __init__(self, release: Hudi10, known: list[str], own: str) -> None:
        """Expects the known writes, and its own."""
        self.release, self.expected, self.tripped = release, {*known, own}, False

    def accept(self, table: Any, _metadata: Any) -> None:
        """Raises if a write has begun, ended or been undone since the job was made."""
        self.tripped = has_moved(self.release, table.reloadActiveTimeline(), self.expected)
        if self.tripped:
            raise RefusedError("conflict")


class Writer:
    """Runs a job."""

    def __init__(self, spark: SparkSession, files: Files, job: Job, url: str) -> None:
        """Writes nothing. What it has to tell the provider goes beside the job's URL."""
        self.spark, self.files, self.job, self.url = spark, files, job, url
        self.release = find_release(spark, job.releases)
        self.jvm, self.hudi, self.location = self.release.jvm, self.release.hudi, files.url(job.location)
        self.context = self.hudi.client.common.HoodieSparkEngineContext(spark._jsc)
        builder = self.hudi.common.table.HoodieTableMetaClient.builder()
        self.meta = builder.setConf(self.context.getStorageConf().newInstance()).setBasePath(self.location).build()

    def run(self) -> None:
        """Leaves the table with the whole change or with none of it."""
        self.check_table_version()
        self.check_lock()
        job, client = self.job, self.connect()
        try:
            for instant in job.abandoned:
                self.abandon(client, instant)
            if job.schema:
                self.commit(client)
        finally:
            client.close()

    def connect(self) -> Any:
        """Returns a write client with the user's spark.hoodie.* settings, such as the lock's, under the job's."""
        hudi, job, settings = self.hudi, self.job, self.spark.sparkContext.getConf().getAll()
        passed = {k.removeprefix("spark."): v for k, v in settings if k.startswith("spark.hoodie.")}
        options = passed | self.release.options(self.meta, job.options)
        config = hudi.config.HoodieWriteConfig.newBuilder().withProps(options)
        config.withPath(self.location).forTable(job.name)
        if job.schema:
            config.withSchema(job.schema)
        return hudi.client.SparkRDDWriteClient(self.context, config.build())

    def open(self, client: Any) -> Any:
        """Returns the table as it is now."""
        return self.hudi.table.HoodieSparkTable.create(client.getConfig(), client.getEngineContext())

    def abandon(self, client: Any, instant: str) -> None:
        """Rolls back an instant, unless it has been completed after all."""
        if not self.open(client).getActiveTimeline().filterCompletedInstants().containsInstant(instant):
            client.rollback(instant)

    def check_table_version(self) -> None:
        """Refuses a table that has been upgraded since the job was made, which Hudi would downgrade again."""
        version = self.meta.getTableConfig().getTableVersion().versionCode()
        if str(version) != self.job.options["hoodie.write.table.version"]:
            raise RefusedError("conflict")

    def check_lock(self) -> None:
        """Refuses a lock provider whose class is in none of the job's jars."""
        provider = self.job.options.get("hoodie.write.lock.provider")
        loader = self.jvm.Thread.currentThread().getContextClassLoader()
        if provider and loader.getResource(provider.replace(".", "/") + ".class") is None:
            raise RefusedError("lock")

    def check_clock(self, instant: str) -> None:
        """Refuses an instant that would sort before the last commit, or after the writers' next ones."""
        if instant <= max(self.job.known, default=""):
            raise RefusedError("clock")
        if self.job.writers_offset is None:
            return
        own_offset = calendar.timegm(time.strptime(instant[:14], "%Y%m%d%H%M%S")) - time.time()
        if ZONE_GAP_MIN < own_offset - self.job.writers_offset < ZONE_GAP_MAX:
            raise RefusedError("zone")

    def check_unlisted(self, client: Any) -> None:
        """Refuses if files that Hudi takes for a failed write's are those of a commit archived past a savepoint."""
        if not self.job.unlisted:
            return
        archive = self.open(client).getMetaClient().getArchivedTimeline(min(self.job.unlisted))
        if any(archive.filterCompletedInstants().containsInstant(instant) for instant in self.job.unlisted):
            raise RefusedError("savepoint")

    def check_live_files(self, client: Any) -> None:
        """Refuses unless the files that the provider read and backed up are Hudi's own latest base files."""
        table = self.open(client)
        paths = self.release.partition_paths(client, table.getMetaClient())
        view = table.getBaseFileOnlyView()
        latest = {path: [f.getFileName() for f in view.getLatestBaseFiles(path).toArray()] for path in paths}
        differing = pairs(latest) ^ pairs(self.job.live)
        if not differing:
            return
        if has_moved(self.release, table.getMetaClient().reloadActiveTimeline(), set(self.job.known)):
            raise RefusedError("conflict")
        raise RefusedError("files\n" + "/".join(min(differing)).lstrip("/"))

    def commit(self, client: Any) -> None:
        """Writes, compares and commits, and takes its files away again if any of that fails."""
        zone = self.hudi.common.model.HoodieTimelineTimeZone.valueOf(self.job.options["hoodie.table.timeline.timezone"])
        self.hudi.common.table.timeline.HoodieInstantTimeGenerator.setCommitTimeZone(zone)
        if self.job.overwrite:
            self.check_unlisted(client)
            self.check_live_files(client)
        instant = self.release.new_time(client)
        self.check_clock(instant)
        self.files.write(f"{self.url}.{instant}.begun")
        action = "replacecommit" if self.job.overwrite else "commit"
        self.release.start(client, self.meta, instant, action)
        guard, option = Guard(self.release, self.job.known, instant), self.hudi.common.util.Option
        ensure_callback_server_started(self.spark.sparkContext._gateway)
        try:
            statuses, stats, replaced = (self.rewrite if self.job.overwrite else self.touch)(client, instant)
            self.await_permit()
            extra = option.of(self.job.extra)
            self.release.commit(client, instant, statuses, stats, extra, action, replaced, option.of(guard))
        except Exception:
            self.abandon(client, instant)
            if guard.tripped:
                raise RefusedError("conflict") from None
            raise

    def await_permit(self) -> None:
        """Returns once the provider has fenced the catalog's entry, under which the new files would be misread."""
        if not self.job.permit_seconds:
            return
        self.files.write(f"{self.url}.ready")
        deadline = time.monotonic() + self.job.permit_seconds
        while not self.files.exists(f"{self.url}.permit"):
            if time.monotonic() > deadline:
                raise RefusedError("permit")
            time.sleep(PERMIT_POLL_SECONDS)

    def touch(self, client: Any, instant: str) -> tuple[Any, list[Any], Any]:
        """Begins a commit of no rows, which carries the schema."""
        statuses = client.insert(self.spark._jsc.emptyRDD(), instant)
        statuses.count()
        return statuses, [], {}

    def rewrite(self, client: Any, instant: str) -> tuple[Any, list[Any], Any]:
        """Writes every row anew under the key and partition path that it has, and reads the result back."""
        hudi, job = self.hudi, self.job
        avro = hudi.avro.HoodieAvroUtils.addMetadataFields(self.jvm.org.apache.avro.Schema.Parser().parse(job.schema))
        shape = hudi.AvroConversionUtils.convertAvroSchemaToStructType(avro).asNullable()
        want = StructType.fromJson(json.loads(shape.json()))
        rows = reduce(DataFrame.union, [self.read(files, want) for files in job.groups or [[]]])
        result = client.insertOverwriteTable(self.records(client, rows, avro, instant), instant)
        statuses = result.getWriteStatuses()
        stats = [status.getStat() for status in statuses.collect()]
        replaced = result.getPartitionToReplaceFileIds()
        if pairs(replaced) != {(path, name.partition("_")[0]) for path, name in pairs(job.live)}:
            raise RefusedError("conflict")
        written = fingerprint(self.read([f"{job.location}/{stat.getPath()}" for stat in stats], want))
        if written[0] != job.rows or written != fingerprint(rows):
            raise RefusedError("mismatch")
        return statuses, stats, replaced

    def records(self, client: Any, rows: DataFrame, avro: Any, instant: str) -> Any:
        """Returns the rows as Hudi's prepared records, which take their keys from the meta fields."""
        arguments = getattr(self.hudi, "HoodieCreateRecordUtils$createHoodieRecordRddArgs")(
            rows._jdf, client.getConfig(), self.jvm.PythonUtils.toScalaMap({}), avro.getName(), avro.getNamespace(),
            avro, avro, self.hudi.common.model.WriteOperationType.INSERT_OVERWRITE_TABLE, instant, False, False, True,
            *self.release.record_arguments(self.meta),
        )  # fmt: skip
        return self.hudi.HoodieCreateRecordUtils.createHoodieRecordRdd(arguments)

    def read(self, files: list[str], want: StructType) -> DataFrame:
        """Reads files that share a schema, in the wanted one."""
        if not files:
            return self.spark.range(0).select([fn.lit(None).cast(f.dataType).alias(f.name) for f in want])
        files = [self.files.url(url) for url in files]
        options = {"recursiveFileLookup": "true", "__globPaths__": "false"}
        have = self.spark.read.options(**options).parquet(files[0]).schema
        rows = self.spark.read.options(**options).schema(stored(want, have)).parquet(*files)
        return rows.select(
            [(fn.lit(None) if f.name in STAMPS else rows[f.name]).cast(f.dataType).alias(f.name) for f in want]
        )


def run(spark: SparkSession, url: str) -> None:
    """Runs the job at a URL."""
    files = Files(spark, url)
    job = Job(**json.loads(files.read(url)))
    if job.version != JOB_VERSION:
        raise ValueError("the job is from another release of sneeze")
    for key, value in SESSION.items():
        spark.conf.set(key, value)
    try:
        Writer(spark, files, job, url).run()
    except RefusedError as refusal:
        files.write(f"{url}.refused", str(refusal))
        raise


if __name__ == "__main__":
    run(SparkSession.builder.getOrCreate(), sys.argv[sys.argv.index("--sneeze-job") + 1])
