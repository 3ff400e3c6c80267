"""Summarises the call log on Spark. Each task cleans one file, and only the weekly query's result comes back."""

import os
import shutil
import sys
from collections.abc import Iterator
from datetime import date
from itertools import product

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


class _ReportAccumulator:
    """An AccumulatorParam for Spark that collects reports. They are keyed by file, so a retried task counts once."""

    def zero(self, _: dict[str, ReadReport]) -> dict[str, ReadReport]:
        """Return the empty starting value."""
        return {}

    def addInPlace(self, left: dict[str, ReadReport], right: dict[str, ReadReport]) -> dict[str, ReadReport]:
        """Return the reports of both."""
        return left | right


def summarise(paths: list[str], settings: Settings, week: date, wanted: pa.Schema, report: ReadReport) -> pa.Table:
    """Run the weekly query on the call log's files for the Monday `week`, and add what was read to `report`."""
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
    reports = spark.sparkContext.accumulator({}, _ReportAccumulator())

    def clean(tasks: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        """Yield the cleaned rows of some files. The column `id` of each task has positions in `paths`."""
        for path in (paths[k] for task in tasks for k in task["id"].to_pylist()):
            file_report = ReadReport("calls")
            folder = Folder.at(settings.data, settings)
            for batch in calls.clean(reading.read(folder, [path], Roles(settings, file_report)), settings):
                yield batch.cast(_CALLS)
            reports.add({path: file_report})

    rows = spark.range(len(paths), numPartitions=len(paths))
    rows.mapInArrow(clean, from_arrow_schema(_CALLS)).createOrReplaceTempView("calls")
    states = spark.sql(weekly_states(Dialect.SPARK, exp.table_("calls"), settings, week, wanted)).toArrow()
    for _, file_report in sorted(reports.value.items()):
        report.rows += file_report.rows
        report.skipped += file_report.skipped
        report.data_rows += file_report.data_rows
        for status, has_seconds in file_report.unknown_statuses.items():
            report.unknown_statuses[status] = has_seconds or report.unknown_statuses.get(status, False)
        report.calls_with_holds |= file_report.calls_with_holds
        report.tabs_unread |= file_report.tabs_unread
        report.tabs_read |= file_report.tabs_read
        for title, column in file_report.undeclared.items():
            report.undeclared.setdefault(title, UndeclaredColumn()).add(column)
        for name, read in file_report.columns.items():
            for header, way in product(read.headers, read.ways):
                report.understood(name, header, way, read.span)
        report.ignored |= file_report.ignored
        report.problems |= file_report.problems
        report.warnings += file_report.warnings
    return states
