"""Tell of a run that fails, even when the store or region.toml is what has failed.

So this alert's state, and the last URLs that were valid, are kept on the machine that runs it.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock
from pydantic import SecretStr

from currentcast.config.loading import load_region, locate
from currentcast.config.region import argument
from currentcast.core.digests import digest
from currentcast.core.errors import CurrentcastError
from currentcast.core.files import redact, write_atomically
from currentcast.core.log import log
from currentcast.monitor.delivery import Message, deliver, ping, recipient
from currentcast.records.alerts import Finding, OnCall, is_silenced
from currentcast.store.catalogue import ALERTS
from currentcast.store.manifest import Store
from currentcast.tasks.shared.context import to_hour

LONGEST_CAUSE = 500


def private_folder() -> Path:
    """Beside Prefect's own state, and for this user's eyes only."""
    folder = Path(os.environ.get("PREFECT_HOME", "~/.prefect"), "currentcast").expanduser()
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder


@contextmanager
def telling_failure(region_file: str, flow: str, *, resolves: bool = True) -> Iterator[None]:
    """Fire `run-failed` once if the block fails, and resolve it when the block next succeeds."""
    try:
        yield
    except KeyboardInterrupt, SystemExit:
        raise
    except BaseException as error:  # Prefect's timeout is no Exception
        cause = str(error) if isinstance(error, CurrentcastError | TimeoutError) else repr(error)
        tell(region_file, flow, " ".join(redact(cause).split())[:LONGEST_CAUSE])
        raise
    if resolves:
        tell(region_file, flow, None)


def tell(region_file: str, flow: str, cause: str | None) -> None:
    """Bring every URL up to date with how a flow has ended. A message that fails goes next time."""
    try:
        file = private_folder() / f"{digest(locate(region_file))}.json"
        with FileLock(file.with_suffix(".lock"), timeout=120):
            before = OnCall.model_validate_json(file.read_bytes()) if file.exists() else OnCall()
            state = _delivered(_refreshed(before, region_file), region_file, flow, cause)
            if state != before and (state.urls or before.urls):
                write_atomically(file, state.model_dump_json(by_alias=True).encode())
    except (OSError, ValueError) as error:
        log.warning(f"the alert of a failed run cannot be kept: {redact(error)}")


def _refreshed(state: OnCall, region_file: str) -> OnCall:
    with suppress(CurrentcastError):
        region = load_region(region_file)
        urls = [url.get_secret_value() for url in region.alerts.urls]
        state = state.but(region=region.name, urls=urls)
        if urls:
            state = state.but(silences=Store(region.store).snapshot().state(ALERTS).silences)
    return state


def _delivered(state: OnCall, region_file: str, flow: str, cause: str | None) -> OnCall:
    finding, told = state.failed.get(flow), set(state.told.get(flow, ()))
    if cause and not (finding and told):
        finding = Finding(kind="run-failed", subject=flow, figures=cause, since=to_hour(None))
    if finding is None:
        return state
    urls = {recipient(url): url for url in map(SecretStr, state.urls)}
    quiet = is_silenced(state.silences, finding.name, to_hour(None))
    waiting = told & urls.keys() if not cause else set() if quiet else urls.keys() - told
    firing = finding.message_for(argument(locate(region_file)))
    now, text = ("firing", firing) if cause else ("resolved", finding.all_clear)
    message = Message(state.region, finding.kind, flow, now, text)
    reached = {name for name in waiting if deliver(urls[name], message) is None}
    told = told | reached if cause else waiting - reached
    failed = {
        name: one
        for name, one in (state.failed | {flow: finding}).items()
        if name != flow or cause or told
    }
    return state.but(failed=failed, told=state.told | {flow: sorted(told)})


def beat(region_file: str, flow: str) -> None:
    """After a good cycle, call the URL whose silence tells that the whole machine is gone."""
    region = load_region(region_file)
    url, hourly = region.alerts.heartbeat, "cycle" if region.radar else "waves"
    if url and flow == hourly and (cause := ping(url)):
        log.warning(f"[alerts] heartbeat: {cause}")
