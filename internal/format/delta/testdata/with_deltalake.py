"""Writes and reads Delta tables with deltalake. The arguments are a command, a location, and the command's own."""

import datetime
import json
import operator
import os
import sys
from typing import Any

import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import wire
from deltalake import CommitProperties, DeltaTable, QueryBuilder, Transaction, write_deltalake


def storage() -> dict[str, str]:
    return {"allow_http": "true", "conditional_put": "etag"} if "AWS_ENDPOINT_URL" in os.environ else {}


def table(location: str, version: str = "") -> DeltaTable:
    return DeltaTable(location, version=int(version) if version else None, storage_options=storage())


def run(sql: str, source: DeltaTable | None = None) -> pa.Table:
    builder = QueryBuilder().register("t", source) if source else QueryBuilder()
    return pa.table(builder.execute(sql).read_all())


def show(rows: list[dict[str, Any]]) -> None:
    print(json.dumps([[wire.encode(value) for value in row.values()] for row in rows], separators=(",", ":")))


def create(location: str, mapping: str, select: str) -> None:
    properties = {"delta.columnMapping.mode": mapping} if mapping != "none" else None
    write_deltalake(location, run(select), partition_by=["dt"], configuration=properties, storage_options=storage())


def append(location: str, select: str) -> None:
    rows = run(select)
    zoned = [f.with_type(pa.timestamp("us", "UTC")) if pa.types.is_timestamp(f.type) else f for f in rows.schema]
    write_deltalake(location, rows.cast(pa.schema(zoned)), mode="append", storage_options=storage())


def checkpoint(location: str) -> None:
    table(location).create_checkpoint()


def stream(location: str, select: str, app: str, batch: str) -> None:
    """Appends one batch of a stream, which records its progress in the log."""
    progress = CommitProperties(app_transactions=[Transaction(app, int(batch))])
    write_deltalake(location, run(select), mode="append", commit_properties=progress, storage_options=storage())


def progress(location: str, app: str) -> None:
    print(table(location).transaction_version(app))


def manifest(location: str) -> None:
    table(location).generate()


def filters(location: str) -> None:
    """Prints each filter for which pyarrow or polars, skipping files by the log's statistics, disagrees with a scan."""
    source = table(location)
    rows = source.to_pyarrow_table()
    frame = pl.DataFrame(rows)
    guarantees = " ".join(str(file.partition_expression) for file in source.to_pyarrow_dataset().get_fragments())
    for name in rows.column_names:
        if pa.types.is_nested(rows[name].type):
            continue
        if rows[name].null_count < rows.num_rows and f"({name} >= null" in guarantees:
            print("a null bound, on which pyarrow before 27 skips the file:", name)
        field, column = pc.field(name), pl.col(name)
        tests = {
            "is null": (field.is_null(), column.is_null()),
            "is not null": (field.is_valid(), column.is_not_null()),
        }
        for value in rows[name].drop_null().unique():
            if value.as_py() != value.as_py():  # pyarrow cannot compare NaN with the bounds of any file.
                continue
            literal = pl.lit(value.as_py(), frame.schema[name])
            for compare in (operator.eq, operator.lt, operator.le, operator.gt, operator.ge):
                tests[f"{compare.__name__} {value}"] = (compare(field, value), compare(column, literal))
        for label, (for_arrow, for_polars) in tests.items():
            if source.to_pyarrow_table(filters=for_arrow).num_rows != rows.filter(for_arrow).num_rows:
                print("pyarrow:", name, label)
            if pl.scan_delta(source).filter(for_polars).collect().height != frame.filter(for_polars).height:
                print("polars:", name, label)


def vacuum(location: str) -> None:
    print(len(table(location).vacuum(retention_hours=0, enforce_retention_duration=False, dry_run=False, full=True)))


def query(location: str, sql: str, version: str = "") -> None:
    show(run(sql, table(location, version)).to_pylist())


def late(location: str) -> None:
    """Has polars and pyarrow, which read the files themselves, filter on a converted timestamp and a float."""
    since = datetime.datetime(2024, 1, 9, 3, 4, 5, 678, datetime.UTC)
    show(
        pl.scan_delta(location)
        .filter(pl.col("stamp") >= since, pl.col("f") > 9)
        .select("id")
        .sort("id")
        .collect()
        .to_dicts()
    )
    rows = table(location).to_pyarrow_table(columns=["id"], filters=[("stamp", ">=", since), ("f", ">", 9.0)])
    show(rows.sort_by("id").to_pylist())


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
