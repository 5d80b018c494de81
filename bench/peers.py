"""Writes the benchmark's table, rewrites it with other programs, and digests the results."""

import os
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

ROWS_A_GROUP = 500_000
ROWS_IN_128_MB = 1_290_000
SELECT = {
    "copy": "*",
    "add": "*, 1 as priority",
    "drop": "* exclude (email)",
    "rename": "* rename (city as town)",
    "widen": "* replace (amount::decimal(28, 6) as amount)",
    "domain": "*, lower(split_part(email, '@', 2)) as domain",
    "money": "*, price::decimal(12, 2) as money",
}

Rewrite = Callable[[Path, Path], None]


def row_group(seed: int) -> Any:
    import numpy as np
    import pyarrow as pa
    import pyarrow.compute as pc

    random, rows = np.random.default_rng(seed), ROWS_A_GROUP

    def numbers(below: int, dtype: str = "int64", nulls: float = 0) -> Any:
        return pa.array(random.integers(0, below, rows).astype(dtype), mask=random.random(rows) < nulls)

    def words(prefix: str, kinds: int, suffix: str = "", nulls: float = 0) -> Any:
        return pc.binary_join_element_wise(prefix, numbers(kinds, nulls=nulls).cast("string"), suffix, "")

    def decimals(below: int, precision: int, scale: int, nulls: float) -> Any:
        return numbers(below, nulls=nulls).cast(pa.decimal128(19)).view(pa.decimal128(precision, scale))

    ids = np.arange(rows) + seed * rows
    return pa.table(
        {
            "id": ids,
            "customer_id": numbers(5_000_000),
            "product_id": numbers(50_000, "int32"),
            "quantity": numbers(20, "int16"),
            "amount": decimals(10**9, 10, 3, nulls=0.02),
            "tax": decimals(10**6, 18, 2, nulls=0),
            "price": random.random(rows) * 1000,
            "discount": random.random(rows, dtype="float32"),
            "weight": random.normal(10, 2, rows),
            "paid": random.random(rows) < 0.9,
            "status": words("status-", 6),
            "country": words("c", 200),
            "city": words("city-", 20_000, nulls=0.05),
            "email": words("user", 10**9, "@example.com"),
            "reference": words("ORD-", 10**18),
            "note": words("left at door number ", 10**6, " on request", nulls=0.6),
            "ordered_on": pc.add(numbers(1500, "int32"), pa.scalar(19_000, "int32")).cast("date32"),
            "created_at": pa.array(
                1_700_000_000_000_000 + ids * 1000 + random.integers(0, 1000, rows), "timestamp[us]"
            ),
            "shipped_at": pc.add(numbers(10**13, nulls=0.2), 1_700_000_000_000_000).cast("timestamp[us]"),
            "session": numbers(2**62),
        }
    )


def write_table(folder: Path, size: int) -> None:
    import pyarrow.parquet as pq

    folder.mkdir()
    written = seed = 0
    while written < size:
        path = folder / f"part-{seed:05}.parquet"
        pq.write_table(row_group(seed), path)
        written, seed = written + path.stat().st_size, seed + 1


def write_file(folder: Path, size: int) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    folder.mkdir()
    path, group = folder / "large.parquet", pa.concat_tables(map(row_group, range(3))).slice(0, ROWS_IN_128_MB)
    with pq.ParquetWriter(path, group.schema) as writer:
        while path.stat().st_size < size:
            writer.write_table(group, row_group_size=len(group))


def connect() -> Any:
    import duckdb

    db = duckdb.connect(config={"autoinstall_known_extensions": False, "enable_external_file_cache": False})
    db.execute("set enable_progress_bar = false")
    return db


def digest(folder: Path, change: str) -> None:
    db = connect()
    db.read_parquet(str(folder / "*.parquet")).create_view("source")
    changed = db.sql(f"select {SELECT[change]} from source")
    print(changed.columns, changed.types, changed.aggregate("count(*), sum(hash(*columns(*)))").fetchall())


def with_duckdb(change: str) -> Rewrite:
    db = connect()

    def rewrite(source: Path, target: Path) -> None:
        db.cursor().read_parquet(str(source)).select(SELECT[change]).write_parquet(str(target), compression="snappy")

    return rewrite


def with_polars(change: str) -> Rewrite:
    import polars as pl

    edit: Callable[[Any], Any] = {
        "add": lambda rows: rows.with_columns(priority=pl.lit(1, pl.Int32)),
        "drop": lambda rows: rows.drop("email"),
        "rename": lambda rows: rows.rename({"city": "town"}),
        "widen": lambda rows: rows.cast({"amount": pl.Decimal(28, 6)}),
        "domain": lambda rows: rows.with_columns(
            domain=pl.col("email").str.split_exact("@", 1).struct.field("field_1").str.to_lowercase()
        ),
        "money": lambda rows: rows.with_columns(money=pl.col("price").round(2).cast(pl.Decimal(12, 2))),
    }[change]
    return lambda source, target: edit(pl.scan_parquet(source)).sink_parquet(target, compression="snappy")


def with_pyarrow(change: str) -> Rewrite:
    import pyarrow as pa
    import pyarrow.parquet as pq

    def rewrite(source: Path, target: Path) -> None:
        names = [name for name in pq.read_schema(source).names if (change, name) != ("drop", "email")]
        repetitive = ["status", "country", "city"]
        rows = pq.read_table(source, columns=names, read_dictionary=repetitive)
        if change == "add":
            rows = rows.append_column("priority", pa.repeat(pa.scalar(1, pa.int32()), len(rows)))
        elif change == "rename":
            rows = rows.rename_columns({"city": "town"})
        elif change == "widen":
            rows = rows.set_column(names.index("amount"), "amount", rows["amount"].cast(pa.decimal128(28, 6)))
        # Not trying a dictionary on the columns where it overflows saves time.
        dictionaries = [*repetitive, "town", "priority", "quantity", "product_id", "ordered_on"]
        pq.write_table(rows, target, compression="snappy", use_dictionary=dictionaries)

    return rewrite


def time_rewrite(rewrite: Rewrite, source: Path, target: Path) -> None:
    def durably(path: Path) -> None:
        rewrite(path, target / path.name)
        for written in target / path.name, target:
            descriptor = os.open(written, os.O_RDONLY)
            os.fsync(descriptor)
            os.close(descriptor)

    start = time.perf_counter()
    # One file more than there are cores keeps them busy during a sync.
    with ThreadPoolExecutor((os.cpu_count() or 1) + 1) as pool:
        list(pool.map(durably, sorted(source.iterdir())))
    print(time.perf_counter() - start)


def main(command: str, *args: str) -> None:
    if command in ("table", "file"):
        (write_table if command == "table" else write_file)(Path(args[0]), int(args[1]))
    elif command == "digest":
        digest(Path(args[0]), args[1])
    else:
        peer = {"polars": with_polars, "DuckDB": with_duckdb, "pyarrow": with_pyarrow}[command]
        time_rewrite(peer(args[0]), Path(args[1]), Path(args[2]))


main(*sys.argv[1:])
