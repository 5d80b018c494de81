"""Adds a column to each file of a table in S3: downloads it, rewrites it with polars, and uploads it."""

import io
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import boto3
import polars as pl
from botocore.config import Config

# Enough that downloads, rewrites and uploads all go on at once.
FILES_AT_ONCE = 6


def main(endpoint: str, bucket: str, prefix: str) -> None:
    config = Config(
        s3={"addressing_style": "path", "payload_signing_enabled": False},
        request_checksum_calculation="when_required",
        response_checksum_validation="when_required",
        proxies={},
    )
    s3 = boto3.client("s3", endpoint_url=endpoint, config=config)

    def rewrite(key: str) -> None:
        rows = pl.read_parquet(s3.get_object(Bucket=bucket, Key=key)["Body"].read())
        rewritten = io.BytesIO()
        rows.with_columns(priority=pl.lit(1, pl.Int32)).write_parquet(rewritten, compression="snappy")
        s3.put_object(Bucket=bucket, Key=key, Body=rewritten.getvalue())

    start = time.perf_counter()
    pages = s3.get_paginator("list_objects_v2").paginate(Bucket=bucket, Prefix=prefix)
    with ThreadPoolExecutor(FILES_AT_ONCE) as pool:
        list(pool.map(rewrite, [item["Key"] for page in pages for item in page["Contents"]]))
    print(time.perf_counter() - start)


main(*sys.argv[1:])
