"""Writes and reads one table on S3 with pyarrow, pyiceberg or deltalake.

Usage: FORMAT GLUE_URL NAME LOCATION COMMAND [ARGUMENT...]
"""

import json
import os
import sys
import uuid
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset as ds
import pyarrow.parquet as pq
from deltalake import DeltaTable, WriterProperties, write_deltalake
from pyarrow.fs import S3FileSystem
from pyiceberg.catalog.glue import GlueCatalog

kind, glue_url, name, location, command, *arguments = sys.argv[1:]
endpoint = os.environ["AWS_ENDPOINT_URL"]
STORAGE = {"allow_http": "true", "conditional_put": "etag"}
PLAIN = WriterProperties(compression="UNCOMPRESSED")


def s3() -> S3FileSystem:
    return S3FileSystem(endpoint_override=endpoint, region="us-east-1")


def glue() -> GlueCatalog:
    settings = {
        "glue.endpoint": glue_url,
        "glue.region": "us-east-1",
        "s3.endpoint": endpoint,
        "s3.region": "us-east-1",
    }
    return GlueCatalog("glue", **settings)


def delta() -> DeltaTable:
    return DeltaTable(location, storage_options=STORAGE)


def write(text: str) -> None:
    """Appends rows, and makes the table if there is none."""
    rows = pa.Table.from_pylist(json.loads(text))
    if kind == "parquet":
        pq.write_table(
            rows, f"{location.removeprefix('s3://')}/{uuid.uuid4()}.parquet", filesystem=s3(), compression="none"
        )
    elif kind == "delta":
        feed = None if DeltaTable.is_deltatable(location, STORAGE) else {"delta.enableChangeDataFeed": "true"}
        write_deltalake(
            location, rows, mode="append", configuration=feed, storage_options=STORAGE, writer_properties=PLAIN
        )
        delta().create_checkpoint()
    else:
        properties = {"write.parquet.compression-codec": "uncompressed"}
        glue().create_table_if_not_exists(name, rows.schema, location, properties=properties).append(rows)


def delete(column: str, value: str) -> None:
    if kind == "delta":
        delta().delete(f"{column} = '{value}'", writer_properties=PLAIN)
    elif kind == "iceberg":
        glue().load_table(name).delete(f"{column} = '{value}'")


def drop(column: str) -> None:
    with glue().load_table(name).update_schema() as update:
        update.delete_column(column)


def maintain() -> None:
    """Runs the format's own clean-up, which must not stumble over what an erase has deleted."""
    if kind == "delta":
        delta().optimize.compact()
        delta().vacuum(retention_hours=0, enforce_retention_duration=False, dry_run=False)
    elif kind == "iceberg":
        table = glue().load_table(name)
        for snapshot in table.snapshots():
            table.scan(snapshot_id=snapshot.snapshot_id).to_arrow()
        table.maintenance.expire_snapshots().by_ids([s.snapshot_id for s in table.snapshots()[:-1]]).commit()


def read(columns: str, least: str) -> None:
    """Prints the rows from an id upwards, by a filter that each reader holds against its statistics."""
    rows: Any
    if kind == "parquet":
        rows = ds.dataset(location.removeprefix("s3://"), filesystem=s3()).to_table(filter=pc.field("id") >= int(least))
    elif kind == "delta":
        rows = delta().to_pyarrow_table(filters=[("id", ">=", int(least))])
    else:
        rows = glue().load_table(name).scan(row_filter=f"id >= {least}").to_arrow()
    print(json.dumps([[row.get(column) for column in columns.split(",")] for row in rows.to_pylist()]))


globals()[command](*arguments)
