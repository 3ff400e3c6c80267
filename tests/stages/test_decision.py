import pytest

from scheduler import stages
from scheduler.config import load
from scheduler.stages.decision import Action, Situation, decide
from tests.helpers import WEEK

# The newest version, whether it is installed, the newest at the start, and supersede; and what follows.
TABLE = {
    "a fresh week": (0, False, 0, False, Action.PUBLISH),
    "nothing to replace": (0, False, 0, True, Action.PUBLISH),
    "already published": (1, True, 1, False, Action.LEAVE),
    "a replacement": (2, True, 2, True, Action.REPLACE),
    "replacing a half-installed version": (1, False, 1, True, Action.REPLACE),
    "killed after its claim": (1, False, 1, False, Action.RESUME),
    "another run was first": (1, True, 0, False, Action.LEAVE),
    "another replacement was first": (2, True, 1, True, Action.LEAVE),
    "publish retried after its own claim": (2, False, 1, True, Action.RESUME),
}


@pytest.mark.parametrize("case", TABLE)
def test_what_a_run_does(case):
    *situation, action = TABLE[case]
    assert decide(Situation(*situation)) is action


def test_the_caller_is_told_what_happened(site):
    def perform(**options):
        result = stages.perform(stages.Run(load(site.config), WEEK, **options))
        return result.action, result.version

    assert [perform(), perform(), perform(replace=True)] == [
        (Action.PUBLISH, 1),
        (Action.LEAVE, 1),
        (Action.REPLACE, 2),
    ]
    (site.folder() / "manifest.json").unlink()
    assert perform() == (Action.RESUME, 2)
