"""What a model has to show before it replaces a live one."""

from collections.abc import Sequence

import numpy as np

from tfgraphrec.cli.checks.comparing import Comparison, Finding, losses
from tfgraphrec.data import Data

# A log that is a moving window loses some of its users and items every time.
_MOST_LOST = 0.25


def against_baselines(findings: Sequence[Finding]) -> list[str]:
    """Objections, unless the model wins somewhere and loses nowhere: it serves scores and lists."""
    if lost := losses(findings):
        return [*map(str, lost)]
    if any(finding.outcome == "beats" for finding in findings):
        return []
    return [*map(str, findings)] or ["Nothing shows that it is as good as the live model."]


def against_live_model(comparison: Comparison, candidate: str, live: str) -> list[str]:
    """Objections to an update that is worse by more than noise. A tie is enough: it is fresher."""
    # Where the live model loses to a baseline too, keeping it would only let it go stale.
    excused = {loss.metric for loss in losses(comparison.findings([live], comparison.baselines))}
    to_baselines = losses(comparison.findings([candidate], comparison.baselines))
    lost = losses(comparison.findings([candidate], [live]))
    return [*map(str, lost), *(str(loss) for loss in to_baselines if loss.metric not in excused)]


def against_live_data(live: Data, new: Data) -> list[str]:
    """Objections to a log that lacks much of what the live model knows, as a cut-off one does."""
    objections = []
    for side in ("user", "item"):
        before, after = (np.unique(getattr(data.log, side)) for data in (live, new))
        lost = (~np.isin(new.ids(side).positions(live.ids(side))[before], after)).sum()
        if lost > _MOST_LOST * len(before):
            objections.append(
                f"The log has no rows for {lost:,} of the live model's {len(before):,} {side}s."
            )
    if len(new) < (1 - _MOST_LOST) * len(live):
        objections.append(
            f"The log has {len(new):,} interactions, and the live model {len(live):,}."
        )
    return objections
