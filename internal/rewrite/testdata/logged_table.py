"""Writes and reads a Delta or Iceberg table with its own library. Usage: write|read FORMAT GLUE_URL NAME [ABOVE]"""

import json
import os
import sys
from decimal import Decimal

import pyarrow as pa
from deltalake import DeltaTable, write_deltalake
from pyiceberg.catalog.glue import GlueCatalog

command, table_format, glue_url, name, *rest = sys.argv[1:]
endpoint, location = os.environ["AWS_ENDPOINT_URL"], f"s3://lake/{name}"
options = {"AWS_ENDPOINT_URL": endpoint, "AWS_ALLOW_HTTP": "true"}
settings = {"glue.endpoint": glue_url, "glue.region": "us-east-1", "s3.endpoint": endpoint, "s3.region": "us-east-1"}
schema = pa.schema([("id", pa.int64()), ("amount", pa.decimal128(10, 3))])


def write() -> None:
    files = [pa.Table.from_pylist([{"id": i, "amount": i + Decimal("0.5")}], schema) for i in (1, 2, 3)]
    if table_format == "delta":
        for rows in files:
            write_deltalake(location, rows, mode="append", storage_options=options)
        return
    table = GlueCatalog("glue", **settings).create_table(f"sales.{name}", schema, location)
    for rows in files:
        table.append(rows)


def read(above: str) -> None:
    if table_format == "delta":
        rows = DeltaTable(location, storage_options=options).to_pyarrow_table(filters=[("amount", ">", Decimal(above))])
    else:
        rows = GlueCatalog("glue", **settings).load_table(f"sales.{name}").scan(f"amount > {above}").to_arrow()
    print(json.dumps([str(row["amount"]) for row in rows.sort_by("id").to_pylist()]), end="")


if command == "write":
    write()
else:
    read(rest[0])
