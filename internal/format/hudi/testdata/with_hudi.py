"""Writes to a table as a user's job would, or runs sneeze's job in this session."""

import json
import sys
import traceback
from typing import Any

from pyspark.sql import SparkSession

session = SparkSession.builder.getOrCreate()


def upsert(location: str, query: str, options: str) -> None:
    """Upserts a query's rows."""
    session.sql(query).write.format("hudi").options(**json.loads(options)).mode("append").save(location)


def try_upsert(location: str, query: str, options: str) -> None:
    """Prints why an upsert fails."""
    try:
        upsert(location, query, options)
    except Exception as error:
        print(str(error)[:1000])


def client(location: str, version: str) -> Any:
    """Returns Hudi's write client for a table that has no metadata table."""
    jvm: Any = session._jvm
    hudi = jvm.org.apache.hudi
    settings = {"hoodie.metadata.enable": "false", "hoodie.embed.timeline.server": "false"}
    settings |= {"hoodie.write.table.version": version, "hoodie.write.auto.upgrade": "false"}
    config = hudi.config.HoodieWriteConfig.newBuilder().withProps(settings).withPath(location).forTable("orders")
    return hudi.client.SparkRDDWriteClient(hudi.client.common.HoodieSparkEngineContext(session._jsc), config.build())


def savepoint(location: str, version: str, instant: str) -> None:
    """Keeps a commit's files from the cleaner."""
    client(location, version).savepoint(instant, "test", "")


def delete_savepoint(location: str, version: str, instant: str) -> None:
    """Lets the cleaner and the archiver have a commit again."""
    client(location, version).deleteSavepoint(instant)


def zookeeper(folder: str) -> None:
    """Starts the ZooKeeper that comes with Spark, for Hudi's lock, and prints its port."""
    jvm: Any = session._jvm
    server, data = jvm.org.apache.zookeeper.server, jvm.java.io.File(folder)
    connections = server.NIOServerCnxnFactory()
    connections.configure(jvm.java.net.InetSocketAddress("127.0.0.1", 0), 100)
    connections.startup(server.ZooKeeperServer(data, data, 500))
    print(connections.getLocalPort())


def job(script: str, url: str) -> None:
    """Runs sneeze's script, and prints why it fails."""
    module = type(sys)("job")
    sys.modules["job"] = module
    exec(script, module.__dict__)
    try:
        module.run(session.newSession(), url)
    except Exception:
        print(traceback.format_exc()[-6000:])


commands: list[Any] = [upsert, try_upsert, savepoint, delete_savepoint, zookeeper, job]
{command.__name__: command for command in commands}[sys.argv[1]](*sys.argv[2:])
