"""Prints the rows of tables as JSON, by name. The argument is JSON too: each name's format and place.

Parquet is read by DuckDB, from the folders that the catalog names; Iceberg by pyiceberg; and Delta by deltalake.
It fails if a filter on any value finds other rows than the scan did.
"""

import json
import sys
from collections.abc import Callable
from typing import Any

import duckdb
import pyarrow as pa
import wire
from deltalake import DeltaTable, QueryBuilder
from pyiceberg.table import StaticTable

Scan = Callable[[str], pa.Table]


def parquet(folders: list[str]) -> Scan:
    files = [f"{folder}/*" for folder in folders]
    source = "read_parquet(?, hive_partitioning = true, hive_types_autocast = false)"
    return lambda where: duckdb.execute(f"SELECT * FROM {source} WHERE {where}", [files]).to_arrow_table()


def iceberg(metadata: list[str]) -> Scan:
    table = StaticTable.from_metadata(metadata[0])
    return lambda where: table.scan(where).to_arrow()


def delta(location: list[str]) -> Scan:
    session = QueryBuilder().register("t", DeltaTable(location[0]))
    return lambda where: pa.table(session.execute(f"SELECT * FROM t WHERE {where}").read_all())


def read(name: str, scan: Scan) -> list[dict[str, Any]]:
    found = scan("true")
    for column in found.column_names:
        values = found[column].to_pylist()
        for value in set(values):
            where = f"{column} IS NULL" if value is None else f"{column} = {value!r}"
            if (count := len(scan(where))) != values.count(value):
                sys.exit(f"{name}: {where} finds {count} rows, and the scan has {values.count(value)}")
    rows = sorted(found.to_pylist(), key=lambda row: row["id"])
    return [{column: wire.encode(value) for column, value in row.items()} for row in rows]


if __name__ == "__main__":
    readers = {"parquet": parquet, "iceberg": iceberg, "delta": delta}
    tables = json.loads(sys.argv[1])
    print(json.dumps({name: read(name, readers[t["format"]](t["places"])) for name, t in tables.items()}))
