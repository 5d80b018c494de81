"""Writes a partitioned table, converts it with other programs, and checks sneeze's conversions.

Usage: COMMAND LAKE FILES
"""

import os
import sys
import time
from collections.abc import Callable
from datetime import UTC, date, datetime
from decimal import Decimal
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

FILES_IN_A_FOLDER = 10
ROWS_A_FILE = 100

command, lake, files = sys.argv[1], Path(sys.argv[2]), int(sys.argv[3])
orders = lake / "orders"


def rows(part: int) -> pa.Table:
    ids = range(part * ROWS_A_FILE, (part + 1) * ROWS_A_FILE)
    columns: dict[str, Any] = {
        "id": ids,
        "amount": pa.array([Decimal(i) / 8 for i in ids], pa.decimal128(10, 3)),
        "paid": [i % 3 == 0 for i in ids],
        "ordered_on": [date(2024, 1, 1 + i % 28) for i in ids],
        "created_at": [datetime.fromtimestamp(1_700_000_000 + i, UTC) for i in ids],
    }
    for n in range(6):
        columns[f"number_{n}"] = [i * n for i in ids]
        columns[f"text_{n}"] = [f"text {n} of order {i}" for i in ids]
    return pa.table(columns)


def write() -> None:
    """Every partition has second names for the files of the first."""
    for partition in range(files // FILES_IN_A_FOLDER):
        (folder := orders / f"dt={partition}").mkdir(parents=True)
        for part in range(FILES_IN_A_FOLDER):
            name = f"part-{part}.parquet"
            if partition == 0:
                pq.write_table(rows(part), folder / name)
            else:
                os.link(orders / "dt=0" / name, folder / name)


def timed(convert: Callable[[], None]) -> None:
    start, cpu = time.perf_counter(), time.process_time()
    convert()
    print(time.perf_counter() - start, time.process_time() - cpu)


def with_deltalake() -> None:
    from deltalake import Field, Schema, convert_to_deltalake

    keys = Schema([Field("dt", "integer")])
    timed(lambda: convert_to_deltalake(str(orders), partition_by=keys, partition_strategy="hive"))


def with_pyiceberg() -> None:
    """Its catalog only applies the commit in memory."""
    from pyiceberg.catalog.noop import NoopCatalog
    from pyiceberg.io.pyarrow import PyArrowFileIO
    from pyiceberg.partitioning import PartitionField, PartitionSpec
    from pyiceberg.table import CommitTableResponse, Table
    from pyiceberg.table.metadata import new_table_metadata
    from pyiceberg.table.sorting import UNSORTED_SORT_ORDER
    from pyiceberg.table.update import update_table_metadata
    from pyiceberg.transforms import IdentityTransform

    def commit(table: Any, _: Any, updates: Any) -> Any:
        answer = {"metadata": update_table_metadata(table.metadata, updates), "metadata-location": "none"}
        return CommitTableResponse(**answer)

    catalog: Any = NoopCatalog("bench")
    catalog.commit_table = commit
    schema = catalog._convert_schema_if_needed(rows(0).schema.append(pa.field("dt", pa.int32())))
    empty = new_table_metadata(schema, PartitionSpec(), UNSORTED_SORT_ORDER, str(lake / "pyiceberg"))
    spec = PartitionSpec(PartitionField(empty.schema().find_field("dt").field_id, 1000, IdentityTransform(), "dt"))
    metadata = new_table_metadata(empty.schema(), spec, UNSORTED_SORT_ORDER, empty.location)
    table = Table(("bench", "orders"), metadata, "none", PyArrowFileIO(), catalog)
    timed(lambda: table.add_files([str(path) for path in orders.glob("*/*.parquet")], check_duplicate_files=False))
    want("files", int(table.snapshots()[-1].summary["total-data-files"]), files)


def want(what: str, got: object, expected: object) -> None:
    if got != expected:
        sys.exit(f"the result is wrong: it has {got} {what}, not {expected}")


def check_iceberg() -> None:
    from pyiceberg.table import StaticTable

    (metadata,) = orders.glob("_iceberg/*/*.metadata.json")
    table = StaticTable.from_metadata(str(metadata))
    manifests = table.snapshots()[-1].manifests(table.io)
    want("rows", sum(m.added_rows_count or 0 for m in manifests), files * ROWS_A_FILE)
    scan = table.scan("dt = 0 and id = 150")
    want("files for a filter", len(list(scan.plan_files())), 1)
    want("as the row", scan.to_arrow()["text_1"].to_pylist(), ["text 1 of order 150"])


def check_delta() -> None:
    from deltalake import DeltaTable, QueryBuilder

    table = DeltaTable(orders)
    want("files", len(table.file_uris()), files)
    found = QueryBuilder().register("t", table).execute("SELECT text_1 FROM t WHERE dt = 0 AND id = 150")
    want("as the row", pa.table(found.read_all())["text_1"].to_pylist(), ["text 1 of order 150"])


commands = {
    "write": write,
    "deltalake": with_deltalake,
    "pyiceberg": with_pyiceberg,
    "check_iceberg": check_iceberg,
    "check_delta": check_delta,
}
commands[command]()
