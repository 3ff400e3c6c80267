"""What a long history of stored weeks adds to a run, a recheck and an erasure.

    python benchmarks/stored_weeks.py WORK [WEEKS ...]

The stored weeks are copies of one, so the mother who is erased is in every one of them. A real one is in at most 70.
"""

import shutil
import sys
from datetime import date, timedelta
from pathlib import Path

from speed import BIN, WEEK, floor_of, measure, simulated

from scheduler.config import load
from scheduler.store.formats import CALL_LIST, SUMMARY, encoded
from scheduler.store.versions import Kind, Week

MOTHERS = 200_000
LAST = date.fromisoformat(WEEK) - timedelta(weeks=1)


def _copy_back(settings, weeks):
    version = Week.at(settings, Kind.LIVE, LAST).newest()
    files = {name: version.read(name) for name in version.names}
    for day in (LAST - timedelta(weeks=back) for back in range(1, weeks)):
        summary = version.get(SUMMARY).model_copy(update={"week": day})
        manifest = version.manifest.model_copy(update={"week": day})
        Week.at(settings, Kind.LIVE, day).claim(files | encoded(SUMMARY, summary), manifest, 1)
    return version.get(CALL_LIST)["user_id"].tolist()


def main(work, histories):
    data = simulated(work, MOTHERS, 52, "parquet")
    for weeks in histories:
        out = work / f"stored-{weeks}"
        shutil.rmtree(out, ignore_errors=True)
        options = ["--data", data, "--out", out, "--budget", MOTHERS // 100]
        measure(BIN / "faircall", "run", *options, "--week", LAST, "--budget", MOTHERS // 50)  # staff's calls use half
        listed = _copy_back(load(data=data, out=out, budget=1), weeks)
        commands = {
            "run": ["run"],
            "recheck": ["recheck"],
            "forget 1": ["forget", listed[0]],
            "forget 500": ["forget", *listed[1:501]],
        }
        for name, command in commands.items():
            seconds, gigabytes, _ = measure(BIN / "faircall", *command, *options, "--week", WEEK)
            floor = floor_of(data, "parquet")
            print(f"{weeks:4} weeks, {name:12}{seconds / floor:6.1f} floors {gigabytes:5.1f} GB", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), list(map(int, sys.argv[2:])) or [15, 150])
