"""What the lines above a table's header say of its position and its time zone."""

import csv
import re
from contextlib import suppress
from typing import NamedTuple

_KEY_VALUE = (
    r"(?i)\b(lat(?:itude)?|lon(?:gitude)?|time[ _]?zone|tz|utc[ _]offset\w*)\W*?[:=,;\t] *\"?"
    r"([+-]?\d+[.,]\d+ ?°? ?[NSEW]?\b|[^\n,;\t\"]+)"
)
_ZONE_PHRASE = (
    r"(?i)\btimes? (?:are |is )?(?:given )?in (?P<zone>(?-i:[A-Z])[\w/+:-]+)"
    r"|\b(?P<local>local)( standard| daylight)? time\b"
)


class Preamble(NamedTuple):
    zone: str  # as a heading would state it, or empty
    positions: dict[str, tuple[float, float]]  # by station; under "" for the whole table


def parse_preamble(lines: list[str]) -> Preamble:
    """Read `key: value` lines, and a small table of locations such as Open-Meteo writes."""
    facts = _locations(lines) or [_key_values("\n".join(lines))]
    zones = {_zone(one) for one in facts}
    positions = {}
    for one in facts:
        with suppress(KeyError, ValueError):
            place = _degrees(one["lat"]), _degrees(one["lon"])
            positions[one.get("locationid", "")] = place
    return Preamble(zones.pop() if len(zones) == 1 else "several zones", positions)


def _key(text: str) -> str:
    key = re.sub(r"[\W_]", "", text.lower())
    return key[:3] if key in ("latitude", "longitude") else key


def _locations(lines: list[str]) -> list[dict[str, str]]:
    for number, line in enumerate(lines):
        separator = max(",;\t", key=line.count)
        rows = csv.reader([one[:1000] for one in lines[number:]], delimiter=separator)
        if {"lat", "lon"} <= set(keys := [_key(cell) for cell in next(rows)]):
            found = []
            for row in rows:
                if not row or not re.match(r"\s*[+-]?\d", row[0]):
                    break
                found.append(dict(zip(keys, row, strict=False)))
            if found:
                return found
    return []


def _key_values(text: str) -> dict[str, str]:
    pairs = re.findall(_KEY_VALUE, text)
    facts = {_key(key): value.strip() for key, value in pairs}
    if phrase := re.search(_ZONE_PHRASE, text):
        facts.setdefault("timezone", phrase["zone"] or phrase["local"])
    return facts


def _zone(facts: dict[str, str]) -> str:
    if re.fullmatch(r"[+-]?\d{1,5}", seconds := facts.get("utcoffsetseconds", "")):
        hours, minutes = divmod(abs(int(seconds)) // 60, 60)
        return f"UTC{'-' if seconds.startswith('-') else '+'}{hours:02}:{minutes:02}"
    stated = facts.get("utcoffset") or facts.get("timezone") or facts.get("tz", "")
    return f"UTC+{stated}" if stated[:1].isdigit() else stated


def _degrees(text: str) -> float:
    size = float(text.rstrip("NSEWnsew° ").replace(",", "."))
    return -abs(size) if text.upper().endswith(("S", "W")) else size
