"""Writes and reads Iceberg tables with pyiceberg. Usage: COMMAND GLUE_URL TABLE [ARGUMENT...]"""

import json
import os
import sys
import uuid
from datetime import UTC, date, datetime
from decimal import Decimal
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from pyiceberg.catalog.glue import GlueCatalog
from pyiceberg.serializers import FromInputFile
from pyiceberg.table import StaticTable, Table
from pyiceberg.transforms import BucketTransform, DayTransform, IdentityTransform

command, glue_url, name, *arguments = sys.argv[1:]


def catalog() -> GlueCatalog:
    settings = {
        "glue.endpoint": glue_url,
        "glue.region": "us-east-1",
        "s3.endpoint": os.environ["AWS_ENDPOINT_URL"],
        "s3.region": "us-east-1",
    }
    return GlueCatalog("glue", **settings)


def load() -> Table:
    return catalog().load_table(name) if glue_url else StaticTable.from_metadata(name)


def row(i: int) -> dict[str, Any]:
    return {
        "id": i,
        "amount": Decimal(i) + Decimal("0.125"),
        "qty": i * 10,
        "seen": f"2024-01-0{i} 03:04:05",
        "note": f"note {i}",
        "address": {"zip": 1000 + i, "city": "Oslo"},
        "tags": [i],
        "at": datetime(2024, 1, i, tzinfo=UTC),
        "ship day": date(2024, 2, 1 + i % 2),
    }


def create(location: str, version: str) -> None:
    address = pa.struct([("zip", pa.int32()), ("city", pa.string())])
    schema = pa.schema(
        [
            ("id", pa.int32()),
            ("amount", pa.decimal128(10, 3)),
            ("qty", pa.int32()),
            ("seen", pa.string()),
            ("note", pa.string()),
            ("address", address),
            ("tags", pa.list_(pa.int32())),
            ("at", pa.timestamp("us", "UTC")),
            ("ship day", pa.date32()),
        ]
    )
    table = catalog().create_table(name, schema, location, properties={"format-version": version})
    # A file that is taken in as it is has no field ids, and is read through the table's name mapping.
    with table.io.new_output(f"{location}/data/imported.parquet").create() as out:
        pq.write_table(pa.Table.from_pylist([row(1)], schema), out)
    table.add_files([f"{location}/data/imported.parquet"])
    with table.update_spec() as spec:
        spec.add_field("ship day", IdentityTransform())
        spec.add_field("at", DayTransform())
        spec.add_field("id", BucketTransform(2))
    table.append(pa.Table.from_pylist([row(2), row(3)], schema))
    print(table.metadata.current_snapshot_id)


def add_file(rows: str) -> None:
    """Takes in a file that has no field ids."""
    table = load()
    path = f"{table.location()}/imported/{uuid.uuid4()}.parquet"
    with table.io.new_output(path).create() as out:
        pq.write_table(pa.Table.from_pylist(json.loads(rows)), out)
    table.add_files([path])


def delete(where: str) -> None:
    load().delete(where)


def append(rows: str, loaded_at: str = "") -> None:
    """Appends as a writer would that loaded the table now, or at an earlier metadata file."""
    table = load()
    if loaded_at:
        table.metadata = FromInputFile.table_metadata(table.io.new_input(loaded_at))
        table.metadata_location = loaded_at
    schema = table.schema().as_arrow()
    given = pa.Table.from_pylist(json.loads(rows))
    columns = [
        given[f.name].cast(f.type) if f.name in given.column_names else pa.nulls(len(given), f.type) for f in schema
    ]
    table.append(pa.Table.from_arrays(columns, schema=schema))


def plain(value: object) -> str:
    return value.strftime("%Y-%m-%d %H:%M:%S") if isinstance(value, datetime) else str(value)


def read(columns: str, where: str, snapshot: str = "") -> None:
    names = columns.split(", ")
    scan = load().scan(where, snapshot_id=int(snapshot) if snapshot else None)
    print(json.dumps([[found[n] for n in names] for found in scan.to_arrow().to_pylist()], default=plain))


def files(where: str) -> None:
    print(len(list(load().scan(where).plan_files())))


commands: dict[str, Any] = {
    "create": create,
    "append": append,
    "add_file": add_file,
    "delete": delete,
    "read": read,
    "files": files,
}
commands[command](*arguments)
