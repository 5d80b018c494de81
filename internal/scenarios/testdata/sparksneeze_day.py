"""Loads a folder of Parquet files into a Delta table with sparksneeze. Usage: STRATEGY SOURCE TARGET"""

import sys

from pyspark.sql import SparkSession
from sparksneeze import sparksneeze
from sparksneeze.strategy import Append, Historize, Truncate, Upsert

STRATEGIES = {"append": Append(), "upsert": Upsert(key="id"), "replace": Truncate(), "historize": Historize(key="id")}

if __name__ == "__main__":
    strategy, source, target = sys.argv[1:]
    result = sparksneeze(SparkSession.active().read.parquet(source), target, STRATEGIES[strategy]).run()
    if not result.success:
        sys.exit(result.message)
