import subprocess
import sys

import pytest
import s3fs

from tests import servers
from tests.helpers import WEEK, assert_whole, snapshot


@pytest.fixture
def bucket(site):
    with servers.s3() as endpoint:
        options = {"key": "test", "secret": "s3cr3t-key", "endpoint_url": endpoint}
        fs = s3fs.S3FileSystem(**options, use_listings_cache=False)
        fs.mkdir("programme")
        fs.put(str(site.data / "beneficiaries.csv"), "programme/in/beneficiaries.csv")
        fs.put(str(site.data / "interventions.csv"), "programme/in/interventions.csv")
        fs.pipe("programme/in/calls/all.parquet", site.calls.to_parquet())
        lines = ['data = "s3://programme/in"', 'out = "s3://programme/out"', "budget = 60", "[storage_options]"]
        site.config.write_text("\n".join(lines + [f'{name} = "{value}"' for name, value in options.items()]))
        yield fs


def fetch(bucket, site):
    bucket.get("programme/out/", f"{site.out}/", recursive=True)
    assert_whole(site.folder())


def test_reads_from_and_publishes_to_s3(site, clean, bucket):
    assert site.do("run").code == site.do("run").code == site.do("recheck").code == 0
    fetch(bucket, site)
    assert site.json("manifest")["files"] == clean.json("manifest")["files"] and (site.out / "index.html").exists()
    assert not any(b"s3cr3t" in data for data, _ in snapshot(site.out).values())
    missing = site.do("run", "--out", "s3://absent/out")
    assert missing.code == 1 and "s3://absent/out" in missing.err


def test_two_racing_runs_leave_one_whole_week(site, bucket):
    command = [sys.executable, "-m", "scheduler", "run", "--config", site.config, "--week", str(WEEK), "--budget"]
    runs = [subprocess.Popen([*command, budget], stderr=subprocess.PIPE, text=True) for budget in ("60", "70")]
    logs = [run.communicate()[1] for run in runs]
    assert [run.returncode for run in runs] == [0, 0] and sum("already published" in log for log in logs) == 1
    fetch(bucket, site)
    assert len(site.listed()) == site.json("manifest")["settings"]["budget"] == site.json("audit")["calls"]
