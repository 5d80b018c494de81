"""Writes a table and changes to it, upserts them with other programs, and checks the results.

Usage: COMMAND LAKE ROWS
"""

import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pyarrow.parquet as pq

FILES = 10

command, lake, rows = sys.argv[1], Path(sys.argv[2]), int(sys.argv[3])
original, changes, orders = lake / "original", lake / "changes" / "part-0.parquet", lake / "run" / "orders"


def select(ids: str, version: int) -> str:
    return f"""SELECT id, (hash(id, {version}) % 1000000)::BIGINT customer, (hash(id, 1) % 20)::INT quantity,
        (hash(id, {version}, 2) % 100000) / 100 amount, hash(id, 3) % 3 = 0 paid, 'city ' || hash(id, 4) % 500 city,
        'user' || hash(id, 5) % 10000000 || '@example.com' email, DATE '2024-01-01' + (id % 365)::INT ordered_on
        FROM ({ids})"""


def write() -> None:
    """One row in a hundred is upserted. Nine tenths of those are spread over all the files, and the rest are new."""
    import duckdb

    def save(query: str, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        pq.write_table(duckdb.sql(query).to_arrow_table(), path)

    for part in range(FILES):
        ids = f"SELECT range id FROM range({part * rows // FILES}, {(part + 1) * rows // FILES})"
        save(select(ids, 0), original / f"part-{part}.parquet")
    changed = f"SELECT range * 111 + hash(range)::HUGEINT % 111 id FROM range({rows * 9 // 1000})"
    added = f"FROM range({rows}, {rows + rows // 1000})"
    save(select(f"SELECT id::BIGINT id FROM ({changed}) UNION ALL {added}", 1), changes)


def timed(upsert: Callable[[], object]) -> None:
    start, cpu = time.perf_counter(), time.process_time()
    upsert()
    print(time.perf_counter() - start, time.process_time() - cpu)


def with_deltalake() -> None:
    from deltalake import DeltaTable, convert_to_deltalake

    convert_to_deltalake(str(orders))

    def merge() -> None:
        merger = DeltaTable(orders).merge(pq.read_table(changes), "t.id = s.id", source_alias="s", target_alias="t")
        merger.when_matched_update_all().when_not_matched_insert_all().execute()

    timed(merge)


def with_pyiceberg() -> None:
    """Its catalog only applies the commit in memory, so the result is stored here for the check."""
    from pyiceberg.catalog.noop import NoopCatalog
    from pyiceberg.io.pyarrow import PyArrowFileIO
    from pyiceberg.partitioning import PartitionSpec
    from pyiceberg.table import CommitTableResponse, Table
    from pyiceberg.table.metadata import new_table_metadata
    from pyiceberg.table.sorting import UNSORTED_SORT_ORDER
    from pyiceberg.table.update import update_table_metadata

    def commit(table: Any, _: Any, updates: Any) -> Any:
        answer = {"metadata": update_table_metadata(table.metadata, updates), "metadata-location": "none"}
        return CommitTableResponse(**answer)

    catalog: Any = NoopCatalog("bench")
    catalog.commit_table = commit
    schema = catalog._convert_schema_if_needed(pq.read_schema(changes))
    metadata = new_table_metadata(schema, PartitionSpec(), UNSORTED_SORT_ORDER, str(orders))
    table = Table(("bench", "orders"), metadata, "none", PyArrowFileIO(), catalog)
    table.add_files([str(path) for path in orders.glob("*.parquet")])
    timed(lambda: table.upsert(pq.read_table(changes), join_cols=["id"]))
    (orders / "metadata" / "00001-upserted.metadata.json").write_text(table.metadata.model_dump_json())


def check(files: list[str]) -> None:
    """Has DuckDB compare the rows of a table's present files with those that the upsert must give."""
    import duckdb

    digest = "SELECT count(*), sum(hash(*COLUMNS(*))) FROM ({})".format
    kept = f"FROM '{original}/*.parquet' ANTI JOIN '{changes}' USING (id)"
    got = duckdb.sql(digest(f"FROM read_parquet({files})")).fetchall()
    want = duckdb.sql(digest(f"{kept} UNION ALL FROM '{changes}'")).fetchall()
    if got != want:
        sys.exit(f"the result is wrong: its count and digest are {got}, not {want}")


def check_delta() -> None:
    from deltalake import DeltaTable

    check(DeltaTable(orders).file_uris())


def check_iceberg() -> None:
    from pyiceberg.table import StaticTable

    table = StaticTable.from_metadata(str(max(orders.glob("metadata/*.metadata.json"))))
    check([task.file.file_path for task in table.scan().plan_files()])


commands = {
    "write": write,
    "deltalake": with_deltalake,
    "pyiceberg": with_pyiceberg,
    "check_delta": check_delta,
    "check_iceberg": check_iceberg,
}
commands[command]()
