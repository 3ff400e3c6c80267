"""The assumptions of each simulated programme. Most of them break an assumption of the model on purpose."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class World:
    """The assumptions of one simulated programme.

    A mother listens when her interest and habit outweigh a week's random noise. Interest is measured in standard
    deviations of that noise.
    """

    mothers: int = 20_000  # enrolled at one time
    weeks: int = 26  # of history in the log
    call_share: float = 0.01  # of the enrolled, called by staff each week of that history
    hidden: float = 1.0  # the scale of the differences that no roster column shows
    income_gap: float = 1.0  # the scale of how much more the better-off answer and respond
    wander: float = 0.2  # the spread of each mother's slowly drifting interest
    shocks: float = 0.05  # the spread of a week's luck that all share
    bad_weeks: float = 0.0  # the share of weeks in which almost everyone listens less
    outages: float = 0.0  # the share of past weeks whose log is lost
    phone_lost: float = 0.003  # a week's chance that her number stops for good
    phone_away: float = 0.006  # a week's chance that it stops for a while
    effect: tuple[float, ...] = (0.8, 0.25, 0.1)  # interest added by a call that reaches her, week by week
    reminder: float = 0.0  # the chance that such a call makes her listen that week, whatever her interest
    # Who responds: smoothly by the roster, only in some of its combinations, or in no way that it shows.
    responders: Literal["trend", "pockets", "none"] = "trend"
    weariness: float = 0.0  # the share of the effect lost with each earlier call that reached her
    triage: float = 0.0  # how strongly staff favoured mothers who were not listening
    hours: float = 0.0  # the spread of each mother's liking for the times of day, in logits of picking up
    outcomes: bool = True  # whether staff noted who was reached


WORLDS = {
    "plain": World(),
    "drifting": World(wander=0.5, shocks=0.15, bad_weeks=0.1, outages=0.08),
    "late": World(effect=(0.0, 0.2, 0.5, 0.5, 0.3, 0.1)),
    "lasting": World(effect=tuple(0.35 * 0.93**week for week in range(24))),
    "reminder": World(effect=(), reminder=0.55),
    "pockets": World(responders="pockets", weariness=0.4),
    "triage": World(triage=2.5, outcomes=False),
    "young": World(weeks=5, call_share=0.02),
    "hours": World(hours=1.0),
    "no-effect": World(effect=(), triage=1.0),
}
