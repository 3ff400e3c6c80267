"""Extract, predict, allocate, audit, publish: what the command line and the DAG both call."""

from scheduler.stages.steps import STAGES, Run, abandon, backfill, complete, read

__all__ = ["STAGES", "Run", "abandon", "backfill", "complete", "read"]
