"""Alerts: what was found, each change of state, and the messages still to deliver."""

import shlex
from collections.abc import Iterable, Mapping
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from currentcast.core.timesteps import day_of
from currentcast.records.alert_kinds import BY_HARM, KINDS
from currentcast.records.base import Record, Time

_CAUSE = ". Likely cause: "


class Reference(Record):
    """What later checks compare with, to tell whether an alert is over."""

    usual: float | Time | None = None  # a site's mean bearing, or the date of its pattern
    limit: float = 0
    cause: str = ""
    model: str = ""


class Finding(Record):
    kind: str
    figures: str
    since: Time  # when the trouble began, which is before it was noticed
    subject: str = ""
    cause: str = ""  # where the figures tell more than the kind's usual cause
    reference: Annotated[Reference, Field(alias="memory")] = Reference()

    @property
    def name(self) -> str:
        return f"{self.kind} {self.subject}".strip()

    @property
    def title(self) -> str:
        return KINDS[self.kind].title.format(subject=self.subject)

    @property
    def bars_training(self) -> bool:
        return KINDS[self.kind].bars_training

    @property
    def likely_cause(self) -> str:
        return self.cause or KINDS[self.kind].cause

    def advice(self, region: str) -> list[str]:
        """What to do: prose and commands by turns. `region` is quoted for a shell already."""
        argument = "-- " * self.subject.startswith("-") + shlex.quote(self.subject)
        pieces = KINDS[self.kind].action.replace("REGION", "{region}").split("`")
        return [
            piece.format(region=region, subject=argument if index % 2 else self.subject)
            for index, piece in enumerate(pieces)
        ]

    def message_for(self, region: str) -> str:
        """With commands that can be pasted."""
        cause = self.likely_cause + "." * (not self.likely_cause.endswith("?"))
        return f"{self.title}: {self.figures}{_CAUSE}{cause} {'`'.join(self.advice(region))}"

    @property
    def message(self) -> str:
        return self.message_for("REGION")

    @property
    def all_clear(self) -> str:
        advice = "Nothing to do."
        if self.bars_training:
            advice = "Its hours count for training again; [[radar.qc.exclude]] keeps bad ones out."
        over = KINDS[self.kind].over.format(subject=self.subject)
        return f"{over}. The trouble began on {day_of(self.since)} and is over. {advice}"

    def dismissal(self, why: str) -> str:
        """For an alert that ends although its cause has not."""
        return f"Still so, but no longer watched: {self.title}, since {day_of(self.since)}. {why}."


def worst_first(alerts: Iterable[Finding]) -> list[Finding]:
    return sorted(alerts, key=lambda alert: (BY_HARM.index(alert.kind), alert.since, alert.name))


class AlertChange(Record):
    time: Time
    kind: str
    state: Literal["firing", "resolved", "dismissed"]
    subject: str
    message: str

    @property
    def name(self) -> str:
        return f"{self.kind} {self.subject}".strip()

    @property
    def finding(self) -> Finding:
        """What fired, as far as its message tells."""
        found = Finding(kind=self.kind, subject=self.subject, figures="", since=self.time)
        return found.but(figures=self.message.removeprefix(f"{found.title}: ").partition(_CAUSE)[0])

    def message_for(self, region: str) -> str:
        """With commands that can be pasted. The stored text names no file, as a region may move."""
        stored, own = ("`".join(self.finding.advice(name)) for name in ("REGION", region))
        return self.message.replace(stored, own)


class Undelivered(Record):
    to: list[str]  # digests of the URLs that have not had it
    claimed: float = 0  # when a process set out to deliver it, in seconds since 1970


class AlertsState(Record):
    open: dict[str, Finding] = {}  # by name, such as `site-bearing BIBI`, as each was first found
    outbox: dict[str, Undelivered] = {}  # by the key of its change
    changes: int = 0
    accepted: dict[str, Time] = {}  # by site or `FORECAST`: since when a change is normal
    retired: dict[str, Time] = {}  # by site or buoy that has left the network, its last hour
    recipients: list[str] | None = None  # the URLs that have heard of the open alerts
    silences: dict[str, Time] = {}  # until when, by the start of the alerts' names; "" is all


class OnCall(Record):
    """What a machine keeps, so as to tell of a failed run without the store or region.toml."""

    region: str = ""
    urls: list[str] = []
    silences: dict[str, Time] = {}
    failed: dict[str, Finding] = {}  # by flow
    told: dict[str, list[str]] = {}  # by flow, the digests of the URLs that have heard of it


def is_silenced(silences: Mapping[str, np.datetime64], name: str, at: np.datetime64) -> bool:
    return any(
        f"{name} ".startswith(f"{start} ".lstrip()) and at < end for start, end in silences.items()
    )
