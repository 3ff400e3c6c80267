import os
import subprocess
import sys
import zipfile
from importlib.metadata import distributions
from pathlib import Path

import pytest
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from tests.helpers import WEEK


@pytest.mark.slow
@pytest.mark.fitted
def test_the_wheel_works_away_from_the_checkout(site, fitted):
    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", site.root]
    subprocess.run(build, cwd=Path(__file__).parent.parent, check=True, capture_output=True)
    zipfile.ZipFile(next(site.root.glob("*.whl"))).extractall(installed := site.root / "installed")

    def python(*words):
        env = os.environ | {"PYTHONPATH": str(installed)}
        return subprocess.run([sys.executable, *words], cwd=site.root, env=env, check=True, capture_output=True).stdout

    assert str(installed).encode() in python("-c", "import scheduler; print(scheduler.shipped_file('sql/schema.sql'))")
    python("-m", "scheduler", "init", "new")
    python("-m", "scheduler", "run", "--week", str(WEEK))
    assert site.listed() == fitted.listed() and (site.root / "new/dags/faircall_weekly.py").exists()


@pytest.mark.parametrize("python", ["3.11.0", "3.13.0"])
def test_every_pinned_package_allows_the_oldest_and_the_newest_python(python):
    pins = (Path(__file__).parent.parent / "constraints.txt").read_text().splitlines()
    installed = (package.metadata for package in distributions())
    pinned = [one for one in installed if f"{canonicalize_name(one['Name'])}=={one['Version']}" in map(str.lower, pins)]
    assert len(pinned) > 50
    assert not [one["Name"] for one in pinned if python not in SpecifierSet(one.get("Requires-Python", ""))]
