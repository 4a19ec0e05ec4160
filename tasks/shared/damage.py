"""Keep the damage that a run comes upon in the store, for monitoring to raise its alert."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from itertools import islice

from currentcast.core.errors import DamagedError, StoreError
from currentcast.store.catalogue import UPKEEP
from currentcast.store.manifest import Transaction
from currentcast.tasks.shared.context import StageContext

MOST_NOTED = 20  # objects; `check` names them all


def note_damage(context: StageContext, damage: Mapping[str, str], **upkeep: object) -> None:
    """Make these the damaged objects that are known."""

    def note(transaction: Transaction) -> None:
        state = transaction.state(UPKEEP)
        since = state.since if state.damage or not damage else context.at
        noted = dict(islice(damage.items(), MOST_NOTED))
        transaction.set_state(UPKEEP, damage=noted, since=since, **upkeep)

    context.inputs.transact(note)


@contextmanager
def noting_damage(context: StageContext) -> Iterator[None]:
    try:
        yield
    except DamagedError as error:
        with suppress(StoreError):  # a damaged root can hold no note
            before = context.inputs.snapshot().state(UPKEEP).damage
            note_damage(context, before | {error.name: error.fault})
        raise
