"""Runs the job in forked children and kills each at a random moment. Prints what each kill left behind.

Half die after a random delay. The others die at a random file operation, since those take little of the time.
"""

import json
import os
import random
import shutil
import signal
import sys
import time

import scheduler.fairness.allocation
import scheduler.forecast.prediction  # noqa: F401  (imported once, before the forks)
from tests.helpers import Site, assert_whole, simulated, snapshot, weeks_on


def fork(work, delay=None, operations=None):
    if not (child := os.fork()):

        def count(event, arguments):
            nonlocal operations
            if event in ("os.rename", "os.link", "os.remove", "os.chmod", "os.mkdir"):
                operations -= 1
                if not operations:
                    os.kill(os.getpid(), signal.SIGKILL)

        try:
            if operations:
                sys.addaudithook(count)
            work()
            os._exit(0)
        finally:
            os._exit(1)
    if delay is not None:
        time.sleep(delay)
        os.kill(child, signal.SIGKILL)
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


def main(root, kills):
    site, rng = Site(root, simulated(mothers=300, weeks=6)[0]), random.Random(0)
    assert fork(lambda: site.run(week=weeks_on(-1))) == 0
    earlier, start = snapshot(site.folder(weeks_on(-1))), time.monotonic()
    assert fork(site.run) == 0
    took, expected, left = time.monotonic() - start, site.listed(), []
    while len(left) < kills:
        shutil.rmtree(site.folder())
        moment = {"delay": rng.uniform(0, took)} if len(left) % 2 else {"operations": rng.randint(1, 35)}
        if fork(site.run, **moment) == -signal.SIGKILL:
            left.append(len(list(site.folder().glob("[!.]*"))))
        if (site.folder() / "manifest.json").exists():
            assert_whole(site.folder())
        if (site.folder() / "call_list.csv").exists():
            assert site.listed() == expected
        assert fork(site.run) == 0 and site.listed() == expected
        assert_whole(site.folder())
        assert not list(site.out.rglob(".draft-*"))
        assert snapshot(site.folder(weeks_on(-1))) == earlier
    print(json.dumps(left))


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
