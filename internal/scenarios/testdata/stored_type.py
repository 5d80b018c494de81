"""Writes a file whose column v has a type that Hive does not name. The arguments are the path and the case."""

import sys
import uuid
from datetime import time
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq

UUID = uuid.UUID("123e4567-e89b-12d3-a456-426614174000").bytes

COLUMNS = {
    "uuid": pa.array([UUID, None, bytes(16)], pa.uuid()),
    "small decimals": pa.array([Decimal(7), None, Decimal(-128)], pa.decimal256(50, 0)),
    "large decimals": pa.array([Decimal("1" + "0" * 45 + ".50"), None, Decimal("-0.05")], pa.decimal256(50, 2)),
    "bignumeric": pa.array([Decimal("1.25"), None, Decimal("-0.5")], pa.decimal256(76, 38)),
    "milliseconds": pa.array([time(1, 2, 3, 450000), None, time(0, 0)], pa.time32("ms")),
    "nanoseconds": pa.array([86_399_999_999_999, None, 10_000_000_000], pa.time64("ns")),
    "null times": pa.array([None, None, None], pa.time64("us")),
    "float16": pa.array([1.5, None, -(2.0**-24)], pa.float32()).cast(pa.float16()),
    "json": pa.array(['{"a":1}', None, "[]"], pa.json_()),
    "nanosecond timestamps": pa.array([1_709_528_767_123_456_000, None, -500_000_000], pa.timestamp("ns")),
    "finer timestamps": pa.array([1_709_528_767_123_456_000, 1, -500_000_000], pa.timestamp("ns", "UTC")),
    "text as bytes": pa.array(["é".encode(), None, b"b"]),
    "bytes that are no text": pa.array(["é".encode(), b"\xff", b"b"]),
}

pq.write_table(pa.table({"id": pa.array([1, 2, 3], pa.int64()), "v": COLUMNS[sys.argv[2]]}), sys.argv[1])
