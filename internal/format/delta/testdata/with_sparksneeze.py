"""Appends the rows of a query to the Delta table at a location, by sparksneeze's Append strategy."""

import sys

from pyspark.sql import SparkSession
from sparksneeze import sparksneeze
from sparksneeze.strategy import Append

if __name__ == "__main__":
    result = sparksneeze(SparkSession.active().sql(sys.argv[2]), sys.argv[1], Append()).run()
    if not result.success:
        sys.exit(result.message)
