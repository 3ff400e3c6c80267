"""What changes OUT: a week in five stages, a backfill, a recheck, a reinstatement, an erasure. Start with steps.py."""

from scheduler.stages.backfills import backfill
from scheduler.stages.decision import Action
from scheduler.stages.result import Result
from scheduler.stages.run import Run
from scheduler.stages.runner import STAGES, complete, perform, perform_stage, recheck

__all__ = ["STAGES", "Action", "Result", "Run", "backfill", "complete", "perform", "perform_stage", "recheck"]
