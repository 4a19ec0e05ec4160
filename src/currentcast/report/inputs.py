"""The state of each input and of the store, and the data that have been set aside."""

from collections.abc import Mapping

import numpy as np

from currentcast.core.secrets import redact
from currentcast.records.files import Retraction, ScanState, Upkeep
from currentcast.records.gates import Spell
from currentcast.report.charts import when
from currentcast.report.words import source_name

MOST_SET_ASIDE = 20
_VERDICTS = frozendict(
    {
        "sound": "Its newest data pass their checks.",
        "doubted": "Its newest data look wrong, but are still in use.",
        "set aside": "Its newest data are wrong, and are not in use.",
    }
)


def input_rows(scans: Mapping[str, ScanState], verdicts: Mapping[str, str]) -> list[list[str]]:
    """For each source: its name, its state in a word, and what that rests on."""
    rows = []
    for source, scan in scans.items():
        state = verdicts.get(source, "sound")
        text = _VERDICTS[state] if source in verdicts else "Its files can be reached."
        if scan.failing_since:
            answer = redact(f"{scan.failing}: {scan.last_status}")
            failing = f"Its feed has failed since {when(scan.failing_since)} UTC, at {answer}."
            state, text = "feed failing", failing if state == "sound" else f"{failing} {text}"
        elif not scan.scan:
            state, text = "none yet", "It has not been looked for yet."
        rows.append([source_name(source), state, text])
    return rows


def store_row(upkeep: Upkeep) -> list[str]:
    checked = f"Last checked at {when(upkeep.checked_at)} UTC" if upkeep.checked_at else ""
    if upkeep.damage:
        faults = "; ".join(f"{name} is {fault}" for name, fault in upkeep.damage.items())
        return ["Stored data", "damaged", f"{faults}. {checked}".strip()]
    if not checked:
        return ["Stored data", "not checked", "Housekeeping checks a share of them each night."]
    share = "a share of the data" if upkeep.checked else "all the data"
    return ["Stored data", "sound", f"{checked}: {share} matched their checksums."]


def set_aside_rows(
    spells: Mapping[str, list[Spell]], retracted: Mapping[str, Retraction]
) -> list[list[str]]:
    """What the gates stopped or doubted, and the files that were retracted; the newest first."""
    rows: list[tuple[np.datetime64, str, str, str]] = []
    for source, found in spells.items():
        for spell in found:
            name = f"Site {spell.site}" if spell.site else source_name(source)
            until = f"Until {when(spell.over)} UTC" if spell.over else "It still goes on"
            file = f"In {spell.file}, " if spell.file else ""
            state = "set aside" if spell.aside else "doubted"
            text = redact(f"{until}. {file}{spell.figures[:1].upper()}{spell.figures[1:]}")
            rows.append((spell.aside or spell.since, state, name, text))
    for name, retraction in retracted.items():
        text = redact(f"An operator took out {name}")
        rows.append((retraction.time, "retracted", "A file", text))
    return [[when(time), *rest] for time, *rest in sorted(rows, reverse=True)[:MOST_SET_ASIDE]]
