from typing import get_args

import pytest

from scheduler import remedies
from scheduler.errors import FaircallError
from scheduler.orchestration.wording import cause_for_an_alert, form_wording
from scheduler.remedies import Advice, Remedy, Replay, UseSettings, in_words
from tests.helpers import WEEK

CHOICES = [{"kl_threshold": 0.000012, "second_attribute.kl_threshold": 0.5}, {"budget": 100.0}]
WITH_FIELDS = {Replay: Replay(WEEK), UseSettings: UseSettings(CHOICES, top_up=True)}


@pytest.mark.parametrize("kind", get_args(Remedy))
def test_every_remedy_has_its_own_words_in_the_form(kind):
    remedy = WITH_FIELDS.get(kind) or kind()
    assert "--" not in form_wording(remedy) and form_wording(remedy) != remedies.shell_wording(remedy)


def test_only_the_remedy_is_reworded():
    error = FaircallError("column --top-up: budget = 3", Advice("It would pass", UseSettings(CHOICES, replace=True)))
    assert str(error).endswith(
        "It would pass with kl_threshold = 0.000012 and second_attribute.kl_threshold = 0.5, or with budget = 100. "
        "Its list stands, so keep --replace."
    )
    assert in_words(error.lines, form_wording) == (
        "column --top-up: budget = 3\nIt would pass if triggered with KL threshold set to 0.000012 and Second KL "
        "threshold set to 0.5, or with Budget set to 100. Its list stands, so tick Replace too."
    )


def test_an_alert_has_our_own_messages_but_not_those_of_a_library():
    class Wrapper(Exception):
        pass

    assert cause_for_an_alert(FaircallError("the solver gave up"), Wrapper) == "the solver gave up"
    assert cause_for_an_alert(Wrapper("the week is blocked"), Wrapper) == "the week is blocked"
    cause = cause_for_an_alert(ValueError("cannot parse '+91 98765 43210'"), Wrapper)
    assert "ValueError" in cause and "98765" not in cause
