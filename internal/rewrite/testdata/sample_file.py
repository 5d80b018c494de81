"""Writes a Parquet file of about 256 MB in two row groups and 16 columns of about one size. Usage: PATH"""

import sys

import duckdb

rows = 2_000_000
noise = ", ".join(f"hash(i, {n})::DOUBLE AS measure_{n}" for n in range(14))
query = f"""SELECT i AS id, ((hash(i) % 9999999999999999)::DECIMAL(18, 0) * 0.001)::DECIMAL(18, 3) AS amount, {noise}
            FROM range({rows}) t(i)"""
duckdb.sql(query).write_parquet(sys.argv[1], compression="snappy", row_group_size=rows // 2)
