"""The model registry: immutable models, the line of champions, and a log of decisions."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any
from uuid import uuid4

import numpy as np
lazy import xarray as xr

from currentcast.core.errors import InputError
from currentcast.records.models import Decision, Lineage, Registered, Trained
from currentcast.store import catalogue
from currentcast.store.catalogue import Product
from currentcast.store.manifest import Bound, Snapshot, Transaction
lazy from currentcast.store.partitions import write_partition


@dataclass(frozen=True)
class Registry[M: Registered]:
    models: Product[str, M, Lineage]
    decisions: Product[str, Decision]

    def add(
        self,
        transaction: Transaction,
        at: np.datetime64,
        model: xr.Dataset,
        summary: Trained,
        files: Mapping[str, bytes] = frozendict(),
        **facts: Any,
    ) -> M:
        """Store a model with its summary and any further facts, and return its entry."""
        path = write_partition(transaction.store, self.models, str(at), model, files)
        facts |= {"id": f"{at}-{uuid4().hex[:4]}", "trained": at, "path": path}
        entry = self.models.entry(**dict(summary) | facts)
        transaction.put(self.models, entry.id, entry)
        return entry

    def lineage(self, snapshot: Snapshot) -> list[str]:
        return snapshot.state(self.models).lineage

    def held(self, snapshot: Snapshot) -> bool:
        return snapshot.state(self.models).held

    def champion(self, snapshot: Snapshot, at: Bound = None) -> M | None:
        """The champion; for a replay of `at`, the last one that saw nothing after it."""
        entries = (snapshot.get(self.models, name) for name in reversed(self.lineage(snapshot)))
        return next((entry for entry in entries if entry and (at is None or entry.end <= at)), None)

    def log(
        self, transaction: Transaction, at: np.datetime64, action: str, model: str, reason: str
    ) -> Decision:
        count = transaction.state(self.models).decisions + 1
        transaction.set_state(self.models, decisions=count)
        decision = Decision(time=at, action=action, model=model, reason=reason)
        transaction.put(self.decisions, f"{at}.{count:06d}", decision)
        return decision

    def promote(
        self, transaction: Transaction, at: np.datetime64, model: str, reason: str
    ) -> Decision:
        """Make a new model the champion as of `at`. Champions that saw later data stay in front."""
        lineage = self.lineage(transaction)
        previous = self.champion(transaction, at)
        place = lineage.index(previous.id) + 1 if previous else 0
        transaction.set_state(self.models, lineage=[*lineage[:place], model, *lineage[place:]])
        return self.log(transaction, at, "promoted", model, reason)

    def choose(self, transaction: Transaction, at: np.datetime64, model: str) -> None:
        """An operator's promotion, which also lifts a hold."""
        if transaction.get(self.models, model) is None:
            raise InputError(f"no model '{model}'; `currentcast models` lists them")
        others = [other for other in self.lineage(transaction) if other != model]
        transaction.set_state(self.models, lineage=[*others, model], held=False)
        self.log(transaction, at, "promoted", model, "chosen by an operator")

    def rollback(self, transaction: Transaction, at: np.datetime64) -> None:
        """Return to the previous champion and hold it."""
        lineage = self.lineage(transaction)
        if len(lineage) < 2:
            raise InputError("there is no earlier champion to roll back to")
        transaction.set_state(self.models, lineage=lineage[:-1], held=True)
        reason = f"an operator withdrew {lineage[-1]}; held until `release` or `promote`"
        self.log(transaction, at, "rolled back", lineage[-2], reason)

    def release(self, transaction: Transaction, at: np.datetime64) -> None:
        """Lift the hold of a rollback."""
        if not self.held(transaction):
            raise InputError("no rollback is being held")
        transaction.set_state(self.models, held=False)
        reason = "an operator lifted the hold"
        self.log(transaction, at, "released", self.lineage(transaction)[-1], reason)


CURRENTS_REGISTRY = Registry(catalogue.MODELS, catalogue.MODELS_LOG)
WAVES_REGISTRY = Registry(catalogue.WAVE_MODELS, catalogue.WAVE_MODELS_LOG)
