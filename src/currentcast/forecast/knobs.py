"""Settings under trial."""

KNOBS: dict = {}


def K(name, default):  # type: ignore[no-untyped-def]
    return KNOBS.get(name, default)
