"""The open alerts, and the log of those that fired and ended."""

import re
from collections.abc import Mapping, Sequence

import numpy as np

from currentcast.core.secrets import redact
from currentcast.records.alert_kinds import AWAITED, CRITICAL, KINDS
from currentcast.records.alerts import AlertChange, Finding
from currentcast.report.charts import Spec, when

_OVERDUE = {kind for kind, _ in AWAITED.values()}


def alert_view(alert: Finding, region_file: str) -> Spec:
    # How long ago that was is for the reader's clock to say.
    figures = alert.figures.partition(",")[0] if alert.kind in _OVERDUE else alert.figures
    return {
        "title": alert.title,
        "urgent": alert.kind in CRITICAL,
        "since": alert.since,
        "figures": _sentence(figures),
        "cause": _sentence(alert.likely_cause),
        "advice": alert.advice(region_file),
    }


def silence_views(silences: Mapping[str, np.datetime64], at: np.datetime64) -> list[Spec]:
    """Which alerts send no message, and until when."""
    views = []
    for name, until in silences.items():
        kind, _, subject = name.partition(" ")
        title = KINDS[kind].title.format(subject=subject or "…") if kind in KINDS else name
        if until > at:
            views.append({"what": f"“{title}”" if name else "any alert", "until": until})
    return views


def change_rows(changes: Sequence[AlertChange]) -> list[list[str]]:
    """The newest first."""
    rows = []
    for change in reversed(changes):
        if change.state == "firing":
            finding = change.finding
            state, text = "raised", f"{finding.title}: {finding.figures}"
        elif change.state == "resolved":
            state, text = "resolved", KINDS[change.kind].over.format(subject=change.subject)
        else:
            state, text = "dismissed", change.message
        rows.append([when(change.time), state, _sentence(text)])
    return rows


def _sentence(text: str) -> str:
    text = re.sub(r"(?<=\d{4}-\d\d-\d\d)T(?=\d\d:\d\d)", " ", redact(text))
    return text[:1].upper() + text[1:] + "." * (not text.endswith((".", "?")))
