"""Reading many files, of which any may be bad."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from currentcast.core.errors import InputError, StoreError
from currentcast.core.files import redact
from currentcast.feeds.listing import InputFile

LONGEST_CAUSE = 400


@dataclass(frozen=True)
class Rejected:
    cause: str


def attempt[T](read: Callable[[str], T], file: InputFile) -> T | Rejected:
    """Read a file, or say why not: no single file may stop the others."""
    try:
        return read(file.url)
    except StoreError:
        raise
    except Exception as error:
        cause = redact(error if isinstance(error, InputError) else repr(error))
        return Rejected(
            " ".join(cause.removeprefix(f"{redact(file.url)}: ").split())[:LONGEST_CAUSE]
        )


def attempt_all[T](read: Callable[[str], T], files: Sequence[InputFile]) -> list[T | Rejected]:
    return [attempt(read, file) for file in files]


def batches(files: Sequence[InputFile], *, count: int, size: float) -> Iterator[list[InputFile]]:
    """Split files into runs of at most `count` files and about `size` bytes."""
    batch: list[InputFile] = []
    total = 0
    for file in files:
        if batch and (len(batch) == count or total + file.size > size):
            yield batch
            batch, total = [], 0
        batch.append(file)
        total += file.size
    if batch:
        yield batch
