"""Real servers on loopback, each with its own folder and port."""

import glob
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import closing, contextmanager, suppress
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
import sqlalchemy as sa

PASSWORD = "s3cr3t-p@ss/word"
QUOTED = "s3cr3t-p%40ss%2Fword"
ANSWER_LOST = (500, "InternalError")  # a fault that comes after the request has been carried out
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
def mariadb(*more):
    """Or Oracle's MySQL, if MYSQLD gives the path of its server."""
    server, port = os.environ.get("MYSQLD") or program("mariadbd"), free_port()
    with tempfile.TemporaryDirectory() as folder:
        common = ["--no-defaults", f"--datadir={folder}/db", *["--user=root"] * ROOT]
        if "MYSQLD" in os.environ:
            common.append("--mysqlx=OFF")
            install = [server, *common, "--initialize-insecure"]
        else:
            install = [program("mariadb-install-db"), *common, "--skip-test-db"]
        subprocess.run(install, check=True, capture_output=True)
        Path(folder, "start.sql").write_text(
            f"CREATE USER owner@'%' IDENTIFIED BY '{PASSWORD}';\nGRANT ALL ON *.* TO owner@'%' WITH GRANT OPTION;\n"
        )
        options = [
            f"--port={port}",
            "--bind-address=127.0.0.1",
            f"--socket={folder}/s",
            f"--init-file={folder}/start.sql",
            *more,
        ]
        with running([server, *common, *options, "--default-time-zone=-06:00", "--character-set-server=utf8mb4"]):
            url = f"mysql+pymysql://owner:{QUOTED}@127.0.0.1:{port}"
            wait_for(lambda: execute(f"{url}/mysql", "SELECT 1"))
            yield url


class _Gate(BaseHTTPRequestHandler):
    """Passes requests on to moto, but for those that `server.fault` gives a status and one of S3's error codes."""

    protocol_version = "HTTP/1.1"

    def _pass_on(self, body):
        headers = {name: value for name, value in self.headers.items() if name.lower() not in self.server.dropped}
        with closing(HTTPConnection("127.0.0.1", self.server.behind)) as moto:
            moto.request(self.command, self.path, body, headers)
            response = moto.getresponse()
            return response.status, response.getheaders(), response.read()

    def answer(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.seen.append((self.command, self.path, self.headers))
        fault = self.server.fault(self.command, self.path)
        if fault == ANSWER_LOST:
            self._pass_on(body)
        if fault:
            status, code = fault
            data = f"<Error><Code>{code}</Code><Message>{code}</Message></Error>".encode()
            headers = [("Content-Length", len(data))]
        else:
            status, headers, data = self._pass_on(body)
        self.send_response_only(status)
        for header in headers:
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else data)

    do_GET = do_PUT = do_POST = do_HEAD = do_DELETE = answer


@contextmanager
def s3():
    """Yields a server with `url`, the requests that it has `seen`, and a `fault` to set."""
    port = free_port()
    with (
        running([sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p", str(port)]),
        ThreadingHTTPServer(("127.0.0.1", 0), _Gate) as gate,
    ):
        wait_for(lambda: socket.create_connection(("127.0.0.1", port)).close() or True)
        gate.behind, gate.seen, gate.url = port, [], f"http://127.0.0.1:{gate.server_port}"
        gate.dropped = []  # headers
        gate.fault = lambda method, path: None
        threading.Thread(target=gate.serve_forever, daemon=True).start()
        yield gate
        gate.shutdown()


@contextmanager
def sftp(folder):
    """Yields its URL. It lets anyone in, and its line for known_hosts is in the folder's file `host`."""
    port = free_port()
    code = f"""if True:
        import asyncio, asyncssh
        class Open(asyncssh.SSHServer):
            def begin_auth(self, user): return True
            def password_auth_supported(self): return True
            def validate_password(self, user, password): return True
        async def serve():
            key = asyncssh.generate_private_key("ssh-ed25519")
            with open({str(folder / "host")!r}, "w") as line:
                line.write("[127.0.0.1]:{port} " + key.export_public_key().decode())
            files = lambda channel: asyncssh.SFTPServer(channel, chroot={str(folder)!r})
            await asyncssh.listen("127.0.0.1", {port}, server_factory=Open, server_host_keys=[key], sftp_factory=files)
            await asyncio.Future()
        asyncio.run(serve())"""
    with running([sys.executable, "-c", code]):
        wait_for(lambda: socket.create_connection(("127.0.0.1", port)).close() or True)
        yield f"sftp://me:s3cr3t@127.0.0.1:{port}"


@contextmanager
def chromium():
    from playwright.sync_api import sync_playwright

    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program("chromium"), args=quiet)


def save_with_libreoffice(path, kind, folder):
    profile = f"-env:UserInstallation={(path.parent / 'profile').as_uri()}"
    words = [program("soffice"), profile, "--headless", "--convert-to", kind, "--outdir", folder, path]
    subprocess.run(words, check=True, capture_output=True)
