"""Real servers on loopback, each with its own folder and port."""

import glob
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest
import sqlalchemy as sa

PASSWORD = "s3cr3t-p@ss/word"
QUOTED = "s3cr3t-p%40ss%2Fword"
ROOT = hasattr(os, "geteuid") and os.geteuid() == 0


def program(name):
    places = [os.environ["PATH"], "/usr/sbin", *glob.glob("/usr/lib/postgresql/*/bin")]
    if found := shutil.which(name, path=os.pathsep.join(places)):
        return found
    return (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed")


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_for(condition, seconds=60, what="a server"):
    deadline, error = time.monotonic() + seconds, None
    while time.monotonic() < deadline:
        try:
            if found := condition():
                return found
        except (OSError, sa.exc.DBAPIError) as caught:
            error = caught
        time.sleep(0.3)
    raise TimeoutError(f"waited {seconds} s for {what}: {error}")


@contextmanager
def running(command, log=os.devnull, **options):
    with open(log, "ab") as output:
        process = subprocess.Popen(command, stdout=output, stderr=output, start_new_session=True, **options)
    try:
        yield process
    finally:
        with suppress(ProcessLookupError, subprocess.TimeoutExpired):
            os.killpg(process.pid, signal.SIGINT if "postgres" in command[0] else signal.SIGTERM)
            process.wait(15)
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def execute(url, *statements):
    engine = sa.create_engine(url, isolation_level="AUTOCOMMIT", poolclass=sa.NullPool)
    with engine.connect() as connection:
        results = [connection.execute(sa.text(statement)) for statement in statements]
        return results[-1].all() if results[-1].returns_rows else True


@contextmanager
def postgres():
    """Yields the owner's URL, without a database name."""
    initdb, server, port = program("initdb"), program("postgres"), free_port()
    user = {"user": "postgres"} if ROOT else {}
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "password").write_text(PASSWORD)
        if ROOT:
            shutil.chown(folder, "postgres")
        setup = [initdb, "-D", "db", "-U", "owner", "-A", "scram-sha-256", "--pwfile", "password", "-E", "UTF8", "-N"]
        subprocess.run(setup, cwd=folder, check=True, capture_output=True, **user)
        options = ["-D", "db", "-p", str(port), "-h", "127.0.0.1", "-k", "", "-F", "-c", "timezone=America/Chicago"]
        with running([server, *options], cwd=folder, **user):
            url = f"postgresql+psycopg://owner:{QUOTED}@127.0.0.1:{port}"
            wait_for(lambda: execute(f"{url}/postgres", "SELECT 1"))
            yield url


@contextmanager
def mariadb():
    install, server, port = program("mariadb-install-db"), program("mariadbd"), free_port()
    with tempfile.TemporaryDirectory() as folder:
        common = ["--no-defaults", f"--datadir={folder}/db", *["--user=root"] * ROOT]
        subprocess.run([install, *common, "--skip-test-db"], check=True, capture_output=True)
        Path(folder, "start.sql").write_text(
            f"GRANT ALL ON *.* TO owner@'%' IDENTIFIED BY '{PASSWORD}' WITH GRANT OPTION;\n"
        )
        options = [
            f"--port={port}",
            "--bind-address=127.0.0.1",
            f"--socket={folder}/s",
            f"--init-file={folder}/start.sql",
        ]
        with running([server, *common, *options, "--default-time-zone=-06:00", "--character-set-server=utf8mb4"]):
            url = f"mysql+pymysql://owner:{QUOTED}@127.0.0.1:{port}"
            wait_for(lambda: execute(f"{url}/mysql", "SELECT 1"))
            yield url


@contextmanager
def s3():
    port = free_port()
    with running([sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p", str(port)]):
        wait_for(lambda: socket.create_connection(("127.0.0.1", port)).close() or True)
        yield f"http://127.0.0.1:{port}"


@contextmanager
def chromium():
    from playwright.sync_api import sync_playwright

    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program("chromium"), args=quiet)
