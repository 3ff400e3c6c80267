"""What a top-up keeps of the version that it adds to."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from scheduler.store import formats
from scheduler.store.formats import Files, Summary, encoded
from scheduler.store.versions import Version


@dataclass(frozen=True)
class Contents:
    """A week's files, but for its lists and its verdict."""

    scores: pd.DataFrame
    draw: pd.DataFrame
    summary: Summary
    others: Files


def _scores(scores: pd.DataFrame, before: pd.DataFrame) -> pd.DataFrame:
    """The kept keep their ranks, and the first draw its chances: those who are added were not part of it."""
    first = before.set_index("user_id").reindex(scores["user_id"])
    kept_rank = first["rank"].fillna(0).to_numpy(np.int32)
    added_rank = scores["rank"] - (kept_rank > 0).sum() + kept_rank.max()
    return scores.assign(
        probability=first["probability"].fillna(0).to_numpy(),
        drawn=first["drawn"].eq(True).to_numpy(),
        must_call=scores["must_call"] | (first["must_call"].eq(True).to_numpy() & scores["selected"]),
        rank=np.where(kept_rank > 0, kept_rank, added_rank * scores["selected"]),
    )


def topped_up(new: Contents, old: Version) -> Contents:
    others = dict(new.others)
    summary = new.summary
    if old.has(formats.ENTRANTS.name):  # only the first draw has a shadow to be compared with
        others[formats.ENTRANTS.name] = old.read(formats.ENTRANTS.name)
    if old.has(formats.WITHDRAWN.name):
        withdrawn = old.get(formats.WITHDRAWN)
        withdrawn = withdrawn[~withdrawn["user_id"].isin(new.scores.query("selected")["user_id"])]
        others |= encoded(formats.WITHDRAWN, withdrawn)
        summary = summary.model_copy(update={"withdrawn": len(withdrawn), "as_drawn": summary.audit})
    scores = _scores(new.scores, old.get(formats.SCORES))
    return Contents(scores=scores, draw=old.get(formats.DRAW), summary=summary, others=others)
