"""What every protocol offers, and how long a failing server is waited for."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import IO, NamedTuple

lazy import tenacity

from currentcast.core.errors import FeedError
from currentcast.core.secrets import redact
from currentcast.formats.sources import MAX_UNPACKED_BYTES

TIMEOUT_S = 25.0  # of silence
PATIENCE_S = 50.0  # lost on one server in one run; with the request under way, under two minutes
ATTEMPTS = 3
FIRST_PAUSE_S = 0.5
LEAST_BYTES_A_SECOND = 5000  # a slower transfer counts as hung
FAILURES_IN_A_ROW = 6
LONGEST_ABSENCE_S = 24 * 3600  # that a server may ask for


class Item(NamedTuple):
    """A file or a folder, as far as a listing tells."""

    name: str
    folder: bool = False
    size: int = 0
    version: str = ""  # changes when the content may have
    modified: float = 0
    arrived: float = 0  # unlike `modified`, not carried over by a copy


class Reply(NamedTuple):
    validator: str = ""  # with which to ask whether it has changed
    modified: float = 0


@dataclass
class Patience:
    """What one server has cost a run. Once that is too much, it is not asked again."""

    lost_s: float = 0
    failures: int = 0  # in a row
    cause: str = ""
    not_before: float = 0  # from Retry-After

    @property
    def spent(self) -> bool:
        worn = self.lost_s >= PATIENCE_S or self.failures >= FAILURES_IN_A_ROW
        return worn or time.time() < self.not_before

    def ask[T](
        self,
        request: Callable[[], T],
        faults: tuple[type[Exception], ...],
        attempts: int = ATTEMPTS,
    ) -> T:
        """Make a request, and again after a passing failure. `faults` are the network's errors."""
        if self.spent:
            raise FeedError(self.cause)
        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception(self._worth_another),
            stop=tenacity.stop_after_attempt(attempts),
            wait=self._pause,
            sleep=self._sleep,
            reraise=True,
        )
        try:
            result = retrying(self._timed, request, faults)
        except FileNotFoundError:
            self.failures = 0
            raise
        except FeedError as error:
            self.failures += 1 if error.status else FAILURES_IN_A_ROW // 2
            if error.retry_after:
                self.not_before = time.time() + min(error.retry_after, LONGEST_ABSENCE_S)
            raise
        self.failures = 0
        return result

    def _timed[T](self, request: Callable[[], T], faults: tuple[type[Exception], ...]) -> T:
        started = time.monotonic()
        try:
            return request()
        except FileNotFoundError:
            raise
        except FeedError as error:
            failure = error
        except faults as error:
            cause = " ".join(redact(error).split())[:200] or type(error).__name__
            failure = FeedError(cause, passing=not isinstance(error, PermissionError))
        self.lost_s += time.monotonic() - started
        self.cause = str(failure)
        raise failure

    def _worth_another(self, error: BaseException) -> bool:
        if not (isinstance(error, FeedError) and error.passing):
            return False
        return self.lost_s + error.retry_after < PATIENCE_S

    def _pause(self, state: tenacity.RetryCallState) -> float:
        asked = getattr(state.outcome and state.outcome.exception(), "retry_after", 0)
        return max(asked, FIRST_PAUSE_S * 3 ** (state.attempt_number - 1))

    def _sleep(self, seconds: float) -> None:
        self.lost_s += seconds
        time.sleep(seconds)


class Sink:
    """Takes a transfer's bytes, and ends one that trickles or has no end."""

    def __init__(self, stream: IO[bytes]) -> None:
        self.stream, self.size, self._started = stream, 0, time.monotonic()

    def write(self, data: bytes) -> None:
        self.stream.write(data)
        self.size += len(data)
        if self.size > MAX_UNPACKED_BYTES:
            raise FeedError(f"larger than {MAX_UNPACKED_BYTES >> 30} GB")
        if time.monotonic() - self._started > TIMEOUT_S + self.size / LEAST_BYTES_A_SECOND:
            raise FeedError("the transfer has all but stopped", passing=True)


class Server(ABC):
    """One host. What is not there raises FileNotFoundError, and any other failure FeedError."""

    parallel = True  # whether threads may share it

    def __init__(self, url: str, patience: Patience) -> None:
        self.url, self.patience = url, patience

    @abstractmethod
    def stat(self, url: str) -> Item: ...

    @abstractmethod
    def ls(self, url: str) -> list[Item]: ...

    @abstractmethod
    def get(self, url: str, target: Path, validator: str = "") -> Reply | None:
        """Fetch a whole file; None if it is still as `validator` says."""

    def part(self, url: str, start: int, end: int | None) -> bytes | None:
        """The bytes from `start` up to `end`; None if only whole files are served."""
        return None

    def close(self) -> None:  # noqa: B027
        """Hang up. The next request connects again."""


def check_whole(before: Item, size: int, after: Item) -> None:
    """Refuse a transfer that was cut short, or of a file that is still being written."""
    if size != after.size or before.version != after.version:
        raise FeedError(f"cut short or still being written: {size} bytes came", passing=True)
