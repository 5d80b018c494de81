"""Writes the files of a mixed table, and reads and appends to it once it is converted.

Usage: write FOLDER, or COMMAND FORMAT GLUE_URL TABLE LOCATION ARGUMENT
"""

import json
import sys
from datetime import date, datetime
from decimal import Decimal
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from deltalake import DeltaTable, QueryBuilder, write_deltalake
from pyiceberg.catalog.glue import GlueCatalog
from pyiceberg.table import Table


def row(i: int) -> dict[str, Any]:
    return {
        "id": i,
        "amount": Decimal(i) + Decimal("0.125"),
        "v": f"v{i}",
        "seen": datetime(2024, 1, i, 3, 4, 5),
        "tags": [f"t{i}"],
    }


def write(folder: str) -> None:
    def put(name: str, ids: list[int], types: dict[str, Any], field_ids: bool = False, **options: Any) -> None:
        usual = {"id": pa.int64(), "amount": pa.decimal128(28, 6), "v": pa.string(), "seen": pa.timestamp("us")}
        fields = [
            pa.field(column, kind, metadata={"PARQUET:field_id": str(9 - at)} if field_ids else None)
            for at, (column, kind) in enumerate((usual | {"tags": pa.list_(pa.string())} | types).items())
        ]
        rows = pa.Table.from_pylist([row(i) for i in ids], pa.schema(fields))
        if name == "old":
            rows = rows.rename_columns({"v": "V"})
        pq.write_table(rows, f"{folder}/{name}", **options)

    put("clean", [1, 2], {})
    put("old", [3], {"id": pa.int32(), "amount": pa.decimal128(10, 3)}, use_deprecated_int96_timestamps=True)
    put("odd", [4], {"v": pa.binary(), "seen": pa.timestamp("ns")}, field_ids=True)
    put("millis", [5], {"seen": pa.timestamp("ms", "UTC")}, use_compliant_nested_type=False)


def iceberg(glue_url: str, name: str) -> Table:
    return GlueCatalog("glue", **{"glue.endpoint": glue_url, "glue.region": "us-east-1"}).load_table(name)


def plain(value: object) -> str:
    return value.strftime("%Y-%m-%d %H:%M:%S") if isinstance(value, datetime) else str(value)


def read(table_format: str, glue_url: str, name: str, location: str, where: str) -> None:
    if table_format == "iceberg":
        rows = iceberg(glue_url, name).scan(where).to_arrow()
    else:
        query = QueryBuilder().register("t", DeltaTable(location)).execute(f"SELECT * FROM t WHERE {where}")
        rows = pa.table(query.read_all())
    print(json.dumps([list(found.values()) for found in rows.to_pylist()], default=plain))


def append(table_format: str, glue_url: str, name: str, location: str, i: str) -> None:
    rows = [row(int(i)) | {"dt": "a/b", "day": date(2024, 1, 31)}]
    if table_format == "iceberg":
        table = iceberg(glue_url, name)
        table.append(pa.Table.from_pylist(rows, table.schema().as_arrow()))
    else:
        schema = pa.schema(DeltaTable(location).schema().to_arrow())
        write_deltalake(location, pa.Table.from_pylist(rows, schema), mode="append")


commands: dict[str, Any] = {"write": write, "read": read, "append": append}
commands[sys.argv[1]](*sys.argv[2:])
