"""The call log on Spark: each task cleans one file, the weekly query runs there, and only its result returns."""

import os
import shutil
import sys
from collections.abc import Iterator
from datetime import date

import pyarrow as pa
from sqlglot import exp

from scheduler.config import Settings
from scheduler.errors import InputError
from scheduler.sources.engines.dialects import Dialect, weekly_states
from scheduler.sources.files import reading
from scheduler.sources.report import ReadReport, UndeclaredColumn
from scheduler.sources.roles import Roles
from scheduler.sources.tables import calls
from scheduler.store.folder import Folder

_CALLS = pa.schema(
    {"user_id": pa.string(), "startdatetime": pa.date32(), "duration": pa.float64(), "hour_of_day": pa.int32()}
)


class _Reports:
    """Spark's AccumulatorParam. Keyed by file, so that a retried task is counted once."""

    def zero(self, _: dict[str, ReadReport]) -> dict[str, ReadReport]:
        return {}

    def addInPlace(self, left: dict[str, ReadReport], right: dict[str, ReadReport]) -> dict[str, ReadReport]:
        return left | right


def summarise(paths: list[str], settings: Settings, week: date, report: ReadReport) -> pa.Table:
    try:
        from pyspark.sql import SparkSession
        from pyspark.sql.pandas.types import from_arrow_schema
    except ImportError:
        raise InputError('setting engine: Spark is not installed; install the extra, "faircall[spark]"') from None

    java_home = os.environ.get("JAVA_HOME")
    if not shutil.which("java", path=os.path.join(java_home, "bin") if java_home else None):
        raise InputError("setting engine: Spark needs Java 17 or later. Install it, and put it on PATH or in JAVA_HOME")
    if "://" not in settings.data:
        settings = settings.model_copy(update={"data": os.path.abspath(settings.data)})
    builder = SparkSession.builder.appName("faircall").config("spark.ui.showConsoleProgress", "false")
    if settings.spark_master.startswith("local"):  # nothing else needs to reach this machine
        os.environ.setdefault("PYSPARK_PYTHON", sys.executable)  # on a cluster, executors have their own
        loopback = {"spark.driver.bindAddress": "127.0.0.1", "spark.driver.host": "127.0.0.1"}
        builder = builder.config(map=loopback | {"spark.ui.enabled": "false", "spark.driver.memory": "4g"})
    spark = builder.master(settings.spark_master).config("spark.driver.maxResultSize", "0").getOrCreate()
    reports = spark.sparkContext.accumulator({}, _Reports())

    def clean(tasks: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for path in (paths[k] for task in tasks for k in task["id"].to_pylist()):
            own = ReadReport("calls")
            folder = Folder.at(settings.data, settings)
            for batch in calls.clean(reading.read(folder, [path], Roles(settings, own)), settings):
                yield batch.cast(_CALLS)
            reports.add({path: own})

    rows = spark.range(len(paths), numPartitions=len(paths))
    rows.mapInArrow(clean, from_arrow_schema(_CALLS)).createOrReplaceTempView("calls")
    states = spark.sql(weekly_states(Dialect.SPARK, exp.table_("calls"), settings, week)).toArrow()
    for _, own in sorted(reports.value.items()):
        report.rows += own.rows
        report.skipped += own.skipped
        report.data_rows += own.data_rows
        report.unknown_statuses |= own.unknown_statuses
        report.grave_calls |= own.grave_calls
        report.tabs_unread |= own.tabs_unread
        report.tabs_read |= own.tabs_read
        for title, column in own.undeclared.items():
            report.undeclared.setdefault(title, UndeclaredColumn()).add(column)
        report.columns |= own.columns
        report.ignored |= own.ignored
        report.problems |= own.problems
        report.warnings += own.warnings
    return states
