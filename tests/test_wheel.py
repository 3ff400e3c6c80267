import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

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

    assert str(installed).encode() in python("-c", "import scheduler; print(scheduler.shipped('sql/schema.sql'))")
    python("-m", "scheduler", "init", "new")
    python("-m", "scheduler", "run", "--week", str(WEEK))
    assert site.listed() == fitted.listed() and (site.root / "new/dags/faircall_weekly.py").exists()
