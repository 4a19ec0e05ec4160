"""The model registry: immutable models, the line of champions, and a log of decisions."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any
from uuid import uuid4

from currentcast.core.errors import InputError
from currentcast.store.manifest import Entry, Snapshot, Transaction

if TYPE_CHECKING:
    import xarray as xr


@dataclass(frozen=True)
class Registry:
    """Times are ISO text to the hour, as in keys. A model's `end` is the last hour that it saw."""

    product: str

    @property
    def log_product(self) -> str:
        return f"{self.product}-log"

    def add(
        self, transaction: Transaction, at: str, model: xr.Dataset, end: str, **facts: Any
    ) -> str:
        """Store a model with its training period, settings and scores, and return its id."""
        from currentcast.store.partitions import write_partition

        model_id = f"{at}-{uuid4().hex[:4]}"
        path = write_partition(transaction.store, self.product, at, model)
        entry = facts | {"id": model_id, "trained": at, "end": end, "path": path}
        transaction.put(self.product, model_id, entry)
        return model_id

    def lineage(self, snapshot: Snapshot) -> list[str]:
        """The champions so far, oldest first, less those rolled back."""
        return snapshot.state(self.product).get("lineage", [])

    def held(self, snapshot: Snapshot) -> bool:
        """Whether a rollback stops automatic promotion."""
        return snapshot.state(self.product).get("held", False)

    def champion(self, snapshot: Snapshot, at: str = "9") -> Entry | None:
        """The champion; for a replay of `at`, the last one that saw nothing after it."""
        for model_id in reversed(self.lineage(snapshot)):
            entry = snapshot.get(self.product, model_id)
            if entry and entry["end"][:13] <= at:
                return entry
        return None

    def log(self, transaction: Transaction, at: str, action: str, model: str, reason: str) -> None:
        count = transaction.state(self.product).get("decisions", 0) + 1
        transaction.set_state(self.product, decisions=count)
        entry = {"time": at, "action": action, "model": model, "reason": reason}
        transaction.put(self.log_product, f"{at}.{count:06d}", entry)

    def promote(self, transaction: Transaction, at: str, model_id: str, reason: str) -> None:
        """Make a new model the champion as of `at`. Champions that saw later data stay in front."""
        lineage = self.lineage(transaction)
        previous = self.champion(transaction, at)
        place = lineage.index(previous["id"]) + 1 if previous else 0
        transaction.set_state(self.product, lineage=[*lineage[:place], model_id, *lineage[place:]])
        self.log(transaction, at, "promoted", model_id, reason)

    def choose(self, transaction: Transaction, at: str, model_id: str) -> None:
        """An operator's promotion, which also lifts a hold."""
        if transaction.get(self.product, model_id) is None:
            raise InputError(f"no model '{model_id}'; `currentcast models` lists them")
        others = [other for other in self.lineage(transaction) if other != model_id]
        transaction.set_state(self.product, lineage=[*others, model_id], held=False)
        self.log(transaction, at, "promoted", model_id, "chosen by an operator")

    def rollback(self, transaction: Transaction, at: str) -> str:
        """Return to the previous champion and hold it."""
        lineage = self.lineage(transaction)
        if len(lineage) < 2:
            raise InputError("there is no earlier champion to roll back to")
        transaction.set_state(self.product, lineage=lineage[:-1], held=True)
        reason = f"an operator withdrew {lineage[-1]}; held until `release` or `promote`"
        self.log(transaction, at, "rolled back", lineage[-2], reason)
        return lineage[-2]

    def release(self, transaction: Transaction, at: str) -> None:
        """Lift the hold of a rollback."""
        if not self.held(transaction):
            raise InputError("no rollback is being held")
        transaction.set_state(self.product, held=False)
        reason = "an operator lifted the hold"
        self.log(transaction, at, "released", self.lineage(transaction)[-1], reason)


CURRENTS = Registry("models")
WAVES = Registry("wave-models")
