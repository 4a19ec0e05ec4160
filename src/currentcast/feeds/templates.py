"""Fields such as `{run:%Y%m%d%H}` in a path: filled in to name a file, or read from its name."""

import math
import re
from datetime import datetime, timedelta
from typing import NamedTuple

from fsspec.utils import glob_translate

from currentcast.core.errors import InputError
from currentcast.formats.options import Box

_TIMED = re.compile(r"(?<!\$)\{(run|time|end|step)(?::([^{}]*))?\}")
_PLACED = re.compile(r"(?<!\$)\{(west|south|east|north|lat|lon)(?::([^{}]*))?\}")
_USUAL_FORMAT = "%Y%m%d%H"
_DIRECTIVES = frozendict(
    dict.fromkeys("ymdHMS", r"\d\d") | {"Y": r"\d{4}", "j": r"\d{3}", "b": "[A-Za-z]{3}"}
)
_SHORTHANDS = frozendict({"%F": "%Y-%m-%d", "%T": "%H:%M:%S"})
_FIRST_MARK = 0xE000  # private-use characters, which stand for the fields within a glob


class Stamp(NamedTuple):
    """What a name says of its file."""

    run: datetime | None = None
    time: datetime | None = None
    step: int | None = None


def fields(pattern: str) -> set[str]:
    """Which of `run`, `time`, `end` and `step` a pattern has."""
    return {found[1] for found in _TIMED.finditer(pattern)}


def first_field(pattern: str, start: int = 0) -> int | None:
    return found.start() if (found := _TIMED.search(pattern, start)) else None


def with_region(pattern: str, box: Box | None) -> str:
    """Fill in the edges and the centre of the region."""

    def edge(found: re.Match[str]) -> str:
        if box is None:
            raise InputError(f"{found[0]} needs the region's extent; set bounds beside it")
        centre = {"lat": (box.south + box.north) / 2, "lon": (box.west + box.east) / 2}
        value, spec = (box._asdict() | centre)[found[1]], found[2] or "g"
        if spec.endswith("d"):
            return format((math.floor if found[1] in ("west", "south") else math.ceil)(value), spec)
        return format(round(value, 4), spec)

    return _PLACED.sub(edge, pattern)


def usual_hours(pattern: str) -> int:
    """The hours from one file to the next, as far as the template tells."""
    name = "run" if "run" in fields(pattern) else "time"
    specs = [found[2] or _USUAL_FORMAT for found in _TIMED.finditer(pattern) if found[1] == name]
    if not re.search("%[HT]", "".join(specs)):
        return 24
    return 6 if name == "run" else 1


def filled(pattern: str, moment: datetime, step: int, every_hours: int) -> str:
    """The name of one step of the run, or of the period, that starts at a moment."""
    time = moment + timedelta(hours=step)
    times = {"run": moment, "time": time, "end": time + timedelta(hours=every_hours)}

    def value(found: re.Match[str]) -> str:
        if found[1] == "step":
            return format(step, found[2] or "d")
        return times[found[1]].strftime(found[2] or _USUAL_FORMAT)

    return _TIMED.sub(value, pattern)


class Glob:
    """A glob whose fields match any time or step."""

    def __init__(self, pattern: str) -> None:
        self._marks: list[tuple[str, str]] = []  # each one's field and directive
        marked = _TIMED.sub(self._marked, pattern)
        self._file, parts = self._compiled(marked), marked.split("/")
        fixed = next((n for n, part in enumerate(parts) if "**" in part), len(parts) - 1)
        self._folders = [self._compiled("/".join(parts[: n + 1])) for n in range(fixed)]
        self._any_depth = "**" in pattern

    def may_hold(self, folder: str) -> bool:
        """Whether a file below this folder can match."""
        depth = folder.count("/")
        if depth < len(self._folders):
            return bool(self._folders[depth].match(folder))
        return self._any_depth

    def match(self, path: str, day: str = "") -> Stamp | None:
        """None if the path does not fit. `day` dates a run that the template gives only an hour."""
        if not (found := self._file.match(path)):
            return None
        if not self._marks:
            return Stamp()
        parts: dict[str, dict[str, str]] = {"run": {}, "time": {}, "end": {}, "step": {}}
        for name, text in found.groupdict().items():
            field, directive = self._marks[int(name[1:])]
            if parts[field].setdefault(directive, text) != text:
                return None
        step = int(parts["step"]["d"]) if parts["step"] else None
        try:
            time = _time(parts["time"], day)
            return Stamp(_time(parts["run"], f"{time:%F}" if time else day), time, step)
        except ValueError:  # digits that only look like a date
            return None

    def _marked(self, found: re.Match[str]) -> str:
        def mark(directive: str) -> str:
            if directive not in _DIRECTIVES:
                raise InputError(f"%{directive} in {found[0]} cannot be read from a name")
            self._marks.append((found[1], directive))
            return chr(_FIRST_MARK + len(self._marks) - 1)

        if found[1] == "step":
            return mark("d")
        spec = re.sub("%[FT]", lambda short: _SHORTHANDS[short[0]], found[2] or _USUAL_FORMAT)
        return re.sub("%(.)", lambda directive: mark(directive[1]), spec)

    def _compiled(self, marked: str) -> re.Pattern[str]:
        text = glob_translate(marked)
        for number, (field, directive) in enumerate(self._marks):
            digits = r"\d+" if field == "step" else _DIRECTIVES[directive]
            text = text.replace(chr(_FIRST_MARK + number), f"(?P<m{number}>{digits})")
        return re.compile(text)


def _time(parts: dict[str, str], day: str) -> datetime | None:
    if parts and not parts.keys() & {"Y", "y"}:
        dated = dict(zip("Ymd", day.split("-"), strict=False))
        parts = dated | parts if len(dated) == 3 else {}
    if not parts:
        return None
    return datetime.strptime(" ".join(parts.values()), " ".join(f"%{one}" for one in parts))
