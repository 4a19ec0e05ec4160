"""Errors that a user can act on. The command line prints them as one line."""


class CurrentcastError(Exception):
    """A failure whose message names its cause."""


class InputError(CurrentcastError, ValueError):
    """A file or a setting cannot be used."""


class NotEnoughData(CurrentcastError, ValueError):
    """The record is too short or too empty for the job."""


class FeedError(CurrentcastError, ConnectionError):
    """A server did not give an input. That says nothing about the file."""

    def __init__(
        self, cause: str, *, status: int = 0, passing: bool = False, retry_after: float = 0
    ) -> None:
        super().__init__(cause)
        self.status, self.passing, self.retry_after = status, passing, retry_after


class StoreError(CurrentcastError):
    """The store cannot be read or written."""


class DamagedError(StoreError):
    """An object that the store names is missing, or is not as it was written."""

    def __init__(self, store: str, name: str, fault: str) -> None:
        super().__init__(store, name, fault)
        self.name, self.fault = name, fault

    def __str__(self) -> str:
        repair = "`currentcast check REGION --repair` mends the store"
        return f"{self.args[0]}: {self.name} is {self.fault}; {repair}"
