"""The calls that differ between Hudi's releases. This is the first part of the script, and commit.py the second."""

from __future__ import annotations

import json
from typing import Any

from pyspark.sql import SparkSession


class Hudi10:
    """The calls that differ from release to release, as Hudi 1.0 has them."""

    def __init__(self, spark: SparkSession) -> None:
        """Starts nothing."""
        self.spark = spark
        self.jvm: Any = spark._jvm
        self.hudi = self.jvm.org.apache.hudi

    def time_of(self, instant: Any) -> Any:
        """Returns when an instant began."""
        return instant.requestedTime()

    def new_time(self, client: Any) -> Any:
        """Returns the time for a new instant."""
        return client.createNewInstantTime(True)

    def start(self, client: Any, _meta: Any, instant: str, action: str) -> None:
        """Puts an instant on the timeline."""
        client.startCommitWithTime(instant, action)

    def commit(self, client: Any, instant: str, _statuses: Any, *rest: Any) -> None:
        """Completes an instant."""
        client.commitStats(instant, *rest)

    def partition_paths(self, client: Any, meta: Any) -> Any:
        """Returns every partition path of the table."""
        config = client.getConfig()
        return self.hudi.common.fs.FSUtils.getAllPartitionPaths(
            client.getEngineContext(), meta.getStorage(), config.getMetadataConfig(), config.getBasePath()
        )

    def record_arguments(self, _meta: Any) -> list[Any]:
        """Returns the last arguments for making records."""
        return []

    def options(self, _meta: Any, options: dict[str, str]) -> dict[str, str]:
        """Returns the provider's options, with those that only this release has."""
        return options


class Hudi015(Hudi10):
    """Where Hudi 0.15 differs."""

    def time_of(self, instant: Any) -> Any:
        """Uses the older name."""
        return instant.getTimestamp()

    def new_time(self, _client: Any) -> Any:
        """Takes no lock, since this release has none for times."""
        return self.hudi.common.table.timeline.HoodieActiveTimeline.createNewInstantTime()

    def commit(self, client: Any, instant: str, statuses: Any, *rest: Any) -> None:
        """Passes the statuses too, from which this release makes the record index."""
        client.commitStats(instant, self.hudi.data.HoodieJavaRDD.of(statuses), *rest)


class Hudi11(Hudi10):
    """Where Hudi 1.1 differs."""

    def start(self, client: Any, meta: Any, instant: str, action: str) -> None:
        """Calls a private method. The public ones choose the time, too late for the provider to be told of it first."""
        arguments = [self.hudi.common.util.Option.of(instant), action, meta]
        methods = client.getClass().getSuperclass().getDeclaredMethods()
        start = next(m for m in methods if m.getName() == "startCommit" and m.getParameterCount() == len(arguments))
        start.setAccessible(True)
        start.invoke(client, self.jvm.java.util.ArrayList(arguments).toArray())

    def partition_paths(self, client: Any, meta: Any) -> Any:
        """Goes through the meta client."""
        metadata = client.getConfig().getMetadataConfig()
        return self.hudi.common.fs.FSUtils.getAllPartitionPaths(client.getEngineContext(), meta, metadata)

    def record_arguments(self, meta: Any) -> list[Any]:
        """Adds the table's configuration."""
        return [meta.getTableConfig()]

    def options(self, meta: Any, options: dict[str, str]) -> dict[str, str]:
        """Keeps the record index of its kind, and the metadata table untouched until the commit."""
        indexed = options["hoodie.metadata.record.index.enable"] == "true"
        definition = meta.getIndexForMetadataPartition("record_index")
        partitioned = definition.isPresent() and definition.get().getIndexOptions().get("isPartitioned") == "true"
        return options | {
            "hoodie.metadata.global.record.level.index.enable": json.dumps(indexed and not partitioned),
            "hoodie.metadata.record.level.index.enable": json.dumps(indexed and partitioned),
            "hoodie.metadata.streaming.write.enabled": "false",
        }


RELEASES = {"0.15.0": Hudi015, "1.0.2": Hudi10, "1.1.1": Hudi11}
