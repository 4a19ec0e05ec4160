"""Errors that a user can act on. The command line prints them as one line."""


class CurrentcastError(Exception):
    """A failure whose message names its cause."""


class InputError(CurrentcastError, ValueError):
    """A file or a setting cannot be used."""


class NotEnoughData(CurrentcastError, ValueError):
    """The record is too short or too empty for the job."""


class StoreError(CurrentcastError):
    """The store cannot be read or written."""
