"""The store as it stood at an earlier hour, so that a report of then shows nothing later."""

from functools import cached_property
from typing import Any, cast

import numpy as np

from currentcast.core.timesteps import HOUR, day_of
from currentcast.records.alerts import AlertsState, Finding
from currentcast.records.base import Partitioned, Record
from currentcast.records.currents import TotalsDay
from currentcast.records.models import Lineage
from currentcast.store import catalogue
from currentcast.store.catalogue import ALERTS, DRIFT, GATES, INPUTS, SCORES, TOTALS, Product
from currentcast.store.history import newest_hour
from currentcast.store.manifest import Snapshot
from currentcast.store.registry import CURRENTS_REGISTRY, WAVES_REGISTRY, Registry
from currentcast.store.series import read_pieces
from currentcast.tasks.shared.inputs import SCORED_AFTER
from currentcast.tasks.shared.totals_days import describe_day


class Rewound(Snapshot):
    """Undoes what came after `at` in the states, and in the entries that sum up several hours.

    Entries under later keys remain, so readers still ask for those up to `at`.
    """

    def __init__(self, present: Snapshot, at: np.datetime64) -> None:
        super().__init__(present.store, present.root if present.exists else None)
        self._present, self._at = present, at
        self._scored_later = self._later(present.state(SCORES).until)
        self._measured_later = self._later(newest_hour(present, TOTALS, None))

    def state[S: Record](self, product: Product[Any, Any, S]) -> S:
        return cast(S, self._states.get(product) or self._present.state(product))

    def _month[E: Record](self, product: Product[Any, E], month: str) -> dict[str, E]:
        entries: dict[str, Any] = super()._month(product, month)
        if product is TOTALS and (today := TOTALS.text(self._at)) in entries:
            entries = entries | {today: self._totals_so_far}
        # A day's sums cannot be taken apart, so one that holds later hours is left out.
        if product is SCORES and self._scored_later:
            return {k: e for k, e in entries.items() if e.day + SCORED_AFTER <= self._at}
        if product is catalogue.ANALYSIS and self._measured_later:
            return {}  # each of its hours draws on those that follow
        if product is DRIFT:
            return {k: e for k, e in entries.items() if e.day < day_of(self._at)}
        if product is catalogue.RETRACTED:
            return {key: entry for key, entry in entries.items() if not self._later(entry.time)}
        return entries

    def _later(self, time: np.datetime64 | None) -> bool:
        return time is not None and bool(time > self._at)

    @cached_property
    def _totals_so_far(self) -> TotalsDay:
        day = day_of(self._at)
        rows = read_pieces(self.store, TOTALS, self._present.among(TOTALS, [day]))[0]
        whole, past = self._present.entry(TOTALS, day), rows["time"].values <= self._at
        if not past.any():
            return whole.but(hours=[], seen=0, good=0, failed={}, sites={})
        return describe_day(rows.isel(time=past)).but(path=whole.path, digest=whole.digest)

    @cached_property
    def _states(self) -> dict[Product, Record]:
        present, later = self._present, self._later
        states: dict[Product, Record] = {ALERTS: self._alerts()}
        for registry in (CURRENTS_REGISTRY, WAVES_REGISTRY):
            states[registry.models] = self._lineage(registry)
        for product in GATES.values():
            gate = present.state(product)
            spells = [s.as_before(self._at + HOUR) for s in gate.spells if not later(s.found)]
            states[product] = gate.but(spells=spells)
        for files in INPUTS.values():
            if later((scan := present.state(files)).failing_since):
                states[files] = scan.but(failing="", last_status="", failing_since=None)
        upkeep = present.state(catalogue.UPKEEP)
        if later(upkeep.since):
            upkeep = upkeep.but(damage={}, refused="")
        if later(upkeep.checked_at):
            upkeep = upkeep.but(checked_at=None)
        states[catalogue.UPKEEP] = upkeep
        if any(map(later, present.state(TOTALS).good_before)):
            states[TOTALS] = present.state(TOTALS).but(good_before={})
        if self._scored_later:
            states[catalogue.RECENT_SCORES] = Partitioned()
        return states

    def _alerts(self) -> AlertsState:
        """Go back through the log, until each alert that has ended since is seen to fire."""
        state = self._present.state(ALERTS)
        opened: dict[str, Finding] = dict(state.open)
        ended: set[str] = set()
        for _, change in self._present.backwards(ALERTS):
            if self._later(change.time):
                opened.pop(change.name, None)
                (ended.discard if change.state == "firing" else ended.add)(change.name)
            elif not ended:
                break
            elif change.name in ended:
                opened[change.name] = change.finding
                ended.remove(change.name)
        outbox = {key: message for key, message in state.outbox.items() if key <= f"{self._at}~"}
        # When a silence began is not kept, so it is known to hold only for the present.
        newest = self._present.latest(ALERTS)
        times = (self._present.state(catalogue.SITE).at, newest.time if newest else None)
        moved_on = self._measured_later or any(map(self._later, times))
        return state.but(open=opened, outbox=outbox, silences={} if moved_on else state.silences)

    def _lineage(self, registry: Registry) -> Lineage:
        """Take the decisions again, up to `at`."""
        present = self._present.state(registry.models)
        newest = self._present.latest(registry.decisions)
        if newest is None or not self._later(newest.time):
            return present
        line, held = list[str](), False
        for decision in self._present.entries(registry.decisions, None, self._at).values():
            if decision.action in ("promoted", "rolled back"):
                gone = (decision.model, decision.withdrawn)
                line = [*(model for model in line if model not in gone), decision.model]
            if decision.action in ("promoted", "rolled back", "released"):
                held = decision.action == "rolled back"
        # With none by then, that hour's products came from a model that was trained afterwards.
        return Lineage(lineage=line or present.lineage, held=held)
