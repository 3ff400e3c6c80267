import re
import subprocess
import sys

import pytest
import s3fs

from scheduler import stages
from scheduler.config import load
from scheduler.errors import FaircallError
from scheduler.store import sftp
from tests import servers
from tests.helpers import WEEK, assert_whole, snapshot, unpacked

pytestmark = pytest.mark.slow


@pytest.fixture
def gate():
    with servers.s3() as server:
        yield server


@pytest.fixture
def bucket(site, gate):
    options = {"key": "test", "secret": "s3cr3t-key", "endpoint_url": gate.url}
    fs = s3fs.S3FileSystem(**options, use_listings_cache=False)
    fs.mkdir("programme")
    fs.put(str(site.data / "beneficiaries.csv"), "programme/in/beneficiaries.csv")
    fs.put(str(site.data / "interventions.csv"), "programme/in/interventions.csv")
    fs.pipe("programme/in/calls/all.parquet", site.calls.to_parquet())
    lines = ['data = "s3://programme/in"', 'out = "s3://programme/out"', "budget = 60", "[storage_options]"]
    site.config.write_text("\n".join(lines + [f'{name} = "{value}"' for name, value in options.items()]))
    return fs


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


def test_a_refusal_is_not_taken_for_damage(site, bucket, gate):
    site.do("run")
    for fault in ((403, "AccessDenied"), (400, "ExpiredToken")):
        for file in ("beneficiaries.csv", "all.parquet", "version-1.zip"):
            gate.fault = lambda method, path, f=fault, end=file: f if method == "GET" and path.endswith(end) else None
            result = site.do("run", "--replace")
            assert result.code == 1 and fault[1] in result.err and "damaged" not in result.err


def test_a_contested_claim_is_tried_again(site, bucket, gate):
    conflicts = iter([(409, "ConditionalRequestConflict")] * 2)
    gate.fault = lambda method, path: next(conflicts, None) if method == "PUT" and path.endswith(".zip") else None
    assert site.do("run").code == 0 and not list(conflicts)
    fetch(bucket, site)


def test_a_claim_whose_answer_was_lost_is_still_won(site, bucket, gate):
    site.do("run")
    faults = iter([servers.ANSWER_LOST])
    gate.fault = lambda method, path: next(faults, None) if method == "PUT" and path.endswith(".zip") else None
    result = site.do("run", "--replace", "--seed", 1)
    assert result.code == 0 and "Published version 2" in result.err and not list(faults)


def test_a_store_that_cannot_claim_gets_no_list(site, bucket, gate):
    gate.dropped = ["if-none-match"]
    assert "created twice" in site.do("run").err and not bucket.find("programme/out/weeks")
    for place in ("memory://out", "smb://127.0.0.1/out", "hdfs://127.0.0.1/out"):
        assert "setting out" in site.refusal("--out", place)


def test_sftp_in_and_s3_out(site, clean, bucket, monkeypatch):
    with servers.sftp(site.root) as url:
        monkeypatch.setattr(sftp, "KNOWN_HOSTS", str(site.root / "host"))
        site.config.write_text(f'{site.config.read_text()}\n[storage_options.data]\npassword = "s3cr3t"')
        assert site.do("run", "--data", url.replace(":s3cr3t", "") + "/data").code == 0
    fetch(bucket, site)
    assert site.listed() == clean.listed()


def test_a_denied_delete_is_a_failure(site, bucket, gate):
    def stage(name):
        return stages.perform_stage(name, stages.Run(load(site.config), WEEK, name="live-test"))

    stage("audit")
    gate.fault = lambda method, path: (403, "AccessDenied") if method == "DELETE" else None
    with pytest.raises(FaircallError, match="failed to delete"):
        stage("publish")
    gate.fault = lambda method, path: None
    assert stage("publish").is_new and not bucket.find("programme/out/.work")


def test_a_region_and_kms_encryption(site, bucket, gate):
    kms = '{ServerSideEncryption = "aws:kms", SSEKMSKeyId = "alias/mothers"}'
    site.config.write_text(f'{site.config.read_text()}\nregion_name = "ap-south-1"\ns3_additional_kwargs = {kms}')
    gate.seen.clear()
    assert site.do("run").code == 0
    writes = [headers for method, _, headers in gate.seen if method == "PUT"]
    assert {headers["x-amz-server-side-encryption-aws-kms-key-id"] for headers in writes} == {"alias/mothers"}
    assert all("/ap-south-1/" in headers["Authorization"] for _, _, headers in gate.seen)


def test_forget(site, clean, bucket):
    her = clean.listed()[0]
    site.do("run")
    assert "old versions" in site.do("forget", her).out
    fetch(bucket, site)
    assert not [name for name, data in unpacked(site.out) if re.search(rf"\b{her}\b".encode(), data)]
