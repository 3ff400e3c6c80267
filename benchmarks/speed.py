"""Times each feature through the library, the command and the DAG, as ratios from one run, with peak memory.

    python benchmarks/speed.py WORK [--national] [--yardstick FOLDER]

Simulated inputs are kept in WORK. The floor is a bare DuckDB process that finds each mother's longest call in
each week. It is timed again after each command, since a machine's speed wanders.
--national adds 10 million mothers. --yardstick adds its boosted-tree peer.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

WEEK, FIRST = "2026-06-01", "2026-03-16"
NATIONAL = 10_000_000
BIN, HERE = Path(sys.executable).parent, Path(__file__).resolve().parent
FLOOR = """import duckdb, sys; duckdb.sql("SET enable_progress_bar = false"); duckdb.sql(
    "SELECT sum(longest) FROM (SELECT user_id, date_trunc('week', startdatetime), max(duration) AS longest "
    f"FROM '{sys.argv[1]}' GROUP BY ALL)").fetchall()"""
LIBRARY = """import datetime, sys, time; from scheduler import config, stages
import scheduler.fairness.allocation, scheduler.forecast.prediction
start = time.perf_counter(); stages.complete(stages.Run(config.load(), datetime.date.fromisoformat(sys.argv[1])))
print(time.perf_counter() - start)"""


def measure(*command, env=None, cwd=None):
    """Seconds, gigabytes and output."""
    start, quiet = (
        time.perf_counter(),
        {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL},
    )
    process = subprocess.Popen(list(map(str, command)), env=os.environ | (env or {}), cwd=cwd, text=True, **quiet)
    output, (_, status, usage) = process.stdout.read(), os.wait4(process.pid, 0)
    assert status == 0, command
    return time.perf_counter() - start, usage.ru_maxrss / 2**20, output


def python(code, *words, **options):
    return measure(sys.executable, "-c", code, *words, **options)


def simulated(work, mothers, weeks, kind):
    data = work / f"{mothers}-{weeks}-{kind}"
    if not data.exists():
        sizes = ["--mothers", mothers, "--weeks", weeks, "--week", WEEK, "--format", kind, "--seed", 7]
        measure(BIN / "faircall", "simulate", data, *sizes)
    return data


def floor_of(data, kind):
    return min(python(FLOOR, f"{data}/calls/*.{kind}")[0] for _ in range(2))


def programme(work, mothers, weeks, kind, features):
    data = simulated(work, mothers, weeks, kind)
    print(f"\n{mothers:,} mothers, {weeks} weeks, {kind}", flush=True)
    with tempfile.TemporaryDirectory(dir=work) as out:
        env = {"FAIRCALL_DATA": str(data), "FAIRCALL_BUDGET": str(mothers // 100), "FAIRCALL_OUT": f"{out}/command"}

        def show(name, seconds, gigabytes):
            floor = floor_of(data, kind)
            print(f"  {name:22}{seconds / floor:6.1f} floors of {floor:.1f} s, {gigabytes:5.2f} GB", flush=True)

        def command(name, *words):
            show(name, *measure(BIN / "faircall", name.split()[0], *words, env=env)[:2])

        command("run", "--week", WEEK)
        if features:
            listed = Path(out, f"command/weeks/{WEEK}/call_list.csv").read_text().splitlines()[1].split(",")[1]
            for name, *words in (["check"], ["recheck"], ["explain", listed], ["evaluate"]):
                command(name, *words, "--week", WEEK)
            command("setup", "--config", f"{out}/faircall.toml")
            command("backfill of 12 weeks", "--from", FIRST, "--to", WEEK)
            _, gigabytes, printed = python(LIBRARY, WEEK, env=env | {"FAIRCALL_OUT": f"{out}/library"})
            show("library, once imported", float(printed), gigabytes)
            env |= {"AIRFLOW_HOME": out, "AIRFLOW__CORE__DAGS_FOLDER": str(HERE.parent / "dags")}
            env |= {"FAIRCALL_OUT": f"{out}/dag", "AIRFLOW__CORE__LOAD_EXAMPLES": "False"}
            measure(BIN / "airflow", "db", "migrate", env=env)
            show("airflow dags test", *measure(BIN / "airflow", "dags", "test", "faircall_weekly", WEEK, env=env)[:2])


def beside_boosted_trees(work, yardstick):
    folder = work / "typical"
    measure(sys.executable, yardstick / "programme.py", "make", "typical", folder)
    code = "import peers, pathlib, sys; peers.boosted_uplift(peers.read(pathlib.Path(sys.argv[1])))"
    theirs = python(code, folder / "data", cwd=yardstick)
    with tempfile.TemporaryDirectory() as out:
        ours = measure(
            BIN / "faircall", "run", "--data", folder / "data", "--out", out, "--week", WEEK, "--budget", 300
        )
    print(f"Run: {theirs[0] / ours[0]:.1f} times faster than boosted_uplift; {ours[1]:.1f} GB, not {theirs[1]:.1f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("work", type=lambda text: Path(text).resolve())
    parser.add_argument("--national", action="store_true")
    parser.add_argument("--yardstick", type=lambda text: Path(text).resolve())
    options = parser.parse_args()
    options.work.mkdir(parents=True, exist_ok=True)
    bare, helped = (
        min(measure(*c)[0] for _ in range(20)) for c in ([sys.executable, "-c", ""], [BIN / "faircall", "--help"])
    )
    print(f"faircall --help: {helped / bare:.1f} bare Python starts")
    print(measure(sys.executable, HERE / "kernels.py")[2], end="")
    step = "import kernels as k; k.training_step(200_000, lambda w, g: k.fair(w, g, 0.01))()"
    print(f"Training step, 200,000 mothers and 7 weeks: {python(step, cwd=HERE)[1]:.1f} GB")
    if options.yardstick and (options.yardstick / "peers.py").exists():
        beside_boosted_trees(options.work, options.yardstick)
    else:
        print("Skipped boosted_uplift: no yardstick folder.")
    programme(options.work, 10_000, 26, "csv", features=True)
    programme(options.work, 200_000, 52, "parquet", features=True)
    programme(options.work, 200_000, 52, "csv", features=False)
    if options.national:
        programme(options.work, NATIONAL, 26, "parquet", features=False)


if __name__ == "__main__":
    main()
