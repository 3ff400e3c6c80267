"""The call log on Spark: each task cleans one file, the weekly query runs there, and only its result returns."""

import os
import sys
from collections.abc import Iterator
from datetime import date

import pyarrow as pa
from sqlglot import exp

from scheduler.config import Settings
from scheduler.errors import InputError
from scheduler.sources.chunk import Tally
from scheduler.sources.engines.dialects import Dialect, weekly_states
from scheduler.sources.formats import files
from scheduler.sources.tables import calls
from scheduler.store.folder import Folder


class _Tallies:
    """Spark's AccumulatorParam. Keyed by file, so that a retried task is counted once."""

    def zero(self, _: dict[str, Tally]) -> dict[str, Tally]:
        return {}

    def addInPlace(self, left: dict[str, Tally], right: dict[str, Tally]) -> dict[str, Tally]:
        return left | right


def summarise(paths: list[str], settings: Settings, week: date, tally: Tally) -> pa.Table:
    try:
        from pyspark.sql import SparkSession
    except ImportError:
        raise InputError('setting engine: Spark is not installed; install the extra, "faircall[spark]"') from None

    os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
    if "://" not in settings.data:
        settings = settings.model_copy(update={"data": os.path.abspath(settings.data)})
    builder = SparkSession.builder.appName("faircall").config("spark.ui.showConsoleProgress", "false")
    if settings.spark_master.startswith("local"):  # nothing else needs to reach this machine
        loopback = {"spark.driver.bindAddress": "127.0.0.1", "spark.driver.host": "127.0.0.1"}
        builder = builder.config(map=loopback | {"spark.ui.enabled": "false", "spark.driver.memory": "4g"})
    spark = builder.master(settings.spark_master).config("spark.driver.maxResultSize", "0").getOrCreate()
    tallies = spark.sparkContext.accumulator({}, _Tallies())

    def clean(tasks: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for path in (paths[k] for task in tasks for k in task["id"].to_pylist()):
            own = Tally("calls")
            folder = Folder.at(settings.data, settings)
            for batch in calls.clean(files.read(folder, [path], settings, own), settings):
                yield batch.set_column(0, "user_id", batch["user_id"].cast(pa.string()))
            tallies.add({path: own})

    rows = spark.range(len(paths), numPartitions=len(paths))
    rows.mapInArrow(clean, "user_id string, startdatetime date, duration double").createOrReplaceTempView("calls")
    states = spark.sql(weekly_states(Dialect.SPARK, exp.table_("calls"), settings, week)).toArrow()
    for _, own in sorted(tallies.value.items()):
        tally.rows += own.rows
        tally.skipped += own.skipped
        tally.long_calls += own.long_calls
        tally.columns |= own.columns
        tally.ignored |= own.ignored
        tally.problems |= own.problems
        tally.warnings += own.warnings
    return states
