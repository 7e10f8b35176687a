"""A launch whose ranks had another library than the one named tested nothing that was asked for."""

from pathlib import Path

from rankproof.evidence.breakdowns import Breakdown
from rankproof.evidence.rank_history import RankHistory
from rankproof.model.common.phrases import ranks_on_hosts
from rankproof.model.status import Status
from rankproof.model.stored.records import records_file

WRONG_LIBRARY = "wrong library"


def wrong_library(attempt: Path, histories: list[RankHistory]) -> Breakdown | None:
    refusing = [history for history in histories if "refused" in history.last]
    if not refusing:
        return None
    what = refusing[0].last["refused"]["what"]
    alike = [(history.rank, history.host) for history in refusing if history.last["refused"]["what"] == what]
    log = records_file(attempt, refusing[0].rank)
    return Breakdown(Status.NOT_RUN, WRONG_LIBRARY, f"{ranks_on_hosts(alike)} {what}", log=log)
