"""The commands that change OUT: the weekly run, a backfill, a recheck, a reinstatement and an erasure.

To follow a weekly run through its five stages, start with steps.py.
"""

from scheduler.stages.backfills import backfill
from scheduler.stages.decision import Action
from scheduler.stages.result import Result
from scheduler.stages.run import Run
from scheduler.stages.runner import STAGES, complete, perform, perform_stage, recheck

__all__ = ["STAGES", "Action", "Result", "Run", "backfill", "complete", "perform", "perform_stage", "recheck"]
