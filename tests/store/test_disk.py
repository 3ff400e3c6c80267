import errno
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import asyncssh
import pytest

from scheduler.store import sftp
from tests import servers
from tests.helpers import WEEK, Site, faircall

TEAM = 4000
# The checkout and Python may be closed to other users, so everything is imported first.
AS_ANOTHER = """if True:
    import os, sys
    from tests.helpers import Site, faircall
    root, user, *words = sys.argv[1:]
    warm = Site(f"{root}/{user}")
    warm.edit(warm.run()[0], do_not_call=True).do("recheck")
    os.umask(0o022), os.setgroups([4000]), os.setgid(int(user)), os.setuid(int(user))
    result = faircall(*words)
    sys.exit(result.err if result.code else 0)"""


@pytest.mark.skipif(not servers.ROOT, reason="only root can act as other users")
@pytest.mark.slow
def test_two_users_share_a_group_writable_folder(tmp_path):
    with tempfile.TemporaryDirectory() as folder:
        os.chown(folder, 0, TEAM)
        os.chmod(folder, 0o770)
        assert faircall("init", folder).code == 0
        site = Site(folder)
        assert site.config.stat().st_gid == TEAM and not site.config.stat().st_mode & 0o007

        def do(user, command):
            words = [tmp_path, user, command, "--config", site.config, "--week", WEEK]
            subprocess.run([sys.executable, "-c", AS_ANOTHER, *map(str, words)], check=True)

        do(10001, "run")
        her = site.listed()[0]
        site.edit(her, do_not_call=True)
        do(10002, "recheck")
        assert her not in site.listed()
        found = {(path.stat().st_gid, path.stat().st_mode & 0o067) for path in site.out.rglob("*")}
        assert found == {(TEAM, 0o060)} and Path(folder, "dags/faircall_weekly.py").stat().st_mode & 0o004


def test_a_file_system_with_no_hard_links_or_modes(site, monkeypatch):
    def unsupported(*_, **__):
        raise OSError(errno.EOPNOTSUPP, os.strerror(errno.EOPNOTSUPP))

    monkeypatch.setattr(os, "link", unsupported)
    monkeypatch.setattr(os, "chmod", unsupported)
    assert "no hard links" in site.refusal()


@pytest.mark.slow
def test_sftp_serves_the_inputs_and_is_refused_for_out(site, clean, monkeypatch):
    site.write("calls.parquet", site.calls.to_parquet())
    with servers.sftp(site.root) as url:
        monkeypatch.setattr(sftp, "KNOWN_HOSTS", str(site.root / "known_hosts"))
        assert "may be another server" in site.refusal("--data", f"{url}/data")
        host, *_ = (site.root / "host").read_text().split()
        another = asyncssh.generate_private_key("ssh-ed25519").export_public_key().decode()
        (site.root / "known_hosts").write_text(f"{host} {another}")
        assert "may be another server" in site.refusal("--data", f"{url}/data")
        (site.root / "host").replace(site.root / "known_hosts")
        assert site.run("--data", f"{url}/data") == clean.listed()
        refused = site.do("run", "--out", f"{url}/out")
    assert refused.code == 2 and "setting out" in refused.err
    down = site.do("check", "--data", f"{url}/data")
    assert down.code == 1 and "s3cr3t" not in down.err


def test_check_prints_hindi_labels_to_any_terminal(site):
    site.save(beneficiaries=site.roster.replace({"income_bracket": {"0-5k": "5k से कम"}}))
    command = [sys.executable, "-m", "scheduler", "check", "--config", site.config, "--week", str(WEEK)]
    result = subprocess.run(command, env=os.environ | {"PYTHONIOENCODING": "cp1252"}, capture_output=True)
    assert result.returncode == 0 and b"\\u0915" in result.stdout
