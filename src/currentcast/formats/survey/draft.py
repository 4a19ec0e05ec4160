"""Look over a user's files and draft the region.toml that fits them."""

import json
import os
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from datetime import date
from typing import Any

import numpy as np

from currentcast.core.errors import InputError
from currentcast.formats.lluv.parsing import Header
from currentcast.formats.reading import read_grid, read_radials
from currentcast.formats.sources import Location, opened
from currentcast.formats.survey.globs import exactly, expand, families, globs
from currentcast.formats.survey.roles import Finding, find_role
from currentcast.radar.geometry import spacing_km

_PROBED_FILES = 6  # of those whose names differ only in digits
_LISTED_PROBLEMS = 10


type Feed = Callable[[date | None], list[str]]  # a source's lines, from when the currents begin


def draft_region(
    folder: Location, files: Sequence[Location], feeds: Mapping[str, Feed] = frozendict()
) -> str:
    """The text of a commented region.toml in `folder`, for these files, folders and globs.

    Of many files whose names differ only in digits, a few are opened and stand for the rest.
    `feeds` give `totals`, `wind` or `roms`, in the place of any such files.
    """
    folder = os.path.abspath(folder)
    given = expand(files) if files else {}
    paths: dict[str, list[str]] = defaultdict(list)
    findings: dict[str, list[Finding]] = defaultdict(list)
    for family in families(list(given)):
        for finding, members in _survey(family):
            findings[finding.role].append(finding)
            paths[finding.role] += members
    _assign_wind_and_waves(paths, findings)
    sources = ("radials", "totals", "buoys", "wave model")
    if "totals" not in feeds and not any(paths[role] for role in sources):
        causes = [finding.note for finding in findings["unusable"]]
        raise InputError(causes[0] if causes else "no currents or wave heights among the files")

    def listed(key: str, role: str) -> list[str]:
        if feed := feeds.get("roms" if role == "model" else role):
            measured = [one.facts for one in findings["radials"] + findings["totals"]]
            starts = [date.fromisoformat(facts["start"][:10]) for facts in measured if facts]
            return feed(None if "totals" in feeds else min(starts, default=None))
        if not paths[role]:
            return []
        own, tops = set(paths[role]), {given[path] for path in paths[role]}
        others = [path for path in given if path not in own]
        top = tops.pop() if len(tops) == 1 else ""
        lines = [f"{key} = {_toml(globs(paths[role], others, folder, top))}"]
        return _about(findings[role], len(own)) + lines

    def single(key: str, role: str) -> list[str]:
        return [f"{key} = {_toml(exactly(path, folder))}" for path in paths[role][:1]]

    lines = [
        "# Paths are relative to this file, and may be any fsspec URL.",
        f"name = {_toml(os.path.basename(folder)[:100] or 'region')}",
        'store = "store"  # a folder, or s3://bucket/prefix',
    ]
    if radar := listed("radials", "radials") + listed("totals", "totals"):
        lines += ["", "[radar]", *radar, *single("grid", "grid"), *single("land", "land")]
        lines += _geometry(findings) if paths["radials"] else []
        known = "available_after_hours = 4  # how long after its reference time a run is known"
        if wind := listed("files", "wind"):
            lines += ["", "[wind]", *wind, *[known] * ("wind" not in feeds)]
        else:
            lines += [
                "",
                "# Wind improves the forecast; `init --wind gfs` writes a feed of it:",
                "# [wind]",
                '# files = ["nwp/*.grib2"]',
            ]
        if model := listed("files", "model"):
            lines += ["", "[roms]  # any ocean model, to verify against", *model]
        if model and "roms" not in feeds:
            grid = single("grid_file", "model grid") or ['# grid_file = "grid.nc"  # if needed']
            lines += [known, *grid]
    if waves := listed("buoys", "buoys") + listed("model", "wave model"):
        lines += ["", "[waves]", *waves, *single("stations", "stations")]
    if findings["unusable"]:
        lines += ["", "# Left out:"]
        lines += [_comment(finding.note) for finding in findings["unusable"][:_LISTED_PROBLEMS]]
    lines += ["", "# [alerts]", '# urls = ["${ALERT_URL}"]  # Apprise URLs', ""]
    return "\n".join(lines)


def _survey(family: list[str]) -> list[tuple[Finding, list[str]]]:
    """What each probed file is, with the files that it stands for."""
    picks = np.unique(np.linspace(0, len(family) - 1, _PROBED_FILES).astype(int))
    probed = [find_role(family[index]) for index in picks]
    usable = [finding for finding in probed if finding.role != "unusable"]
    if len({finding.role for finding in usable}) > 1:
        return [(find_role(path), [path]) for path in family]
    # A damaged file stays in its family's glob: it is taken in once it is whole.
    first = (usable or probed)[0]
    return [(finding, family if finding is first else []) for finding in probed]


def _assign_wind_and_waves(paths: dict[str, list[str]], findings: dict[str, list[Finding]]) -> None:
    """A buoy or ERA5 may hold wind and waves: list it for each that the region lacks."""
    currents = paths["radials"] or paths["totals"]
    waves = paths["stations"] or paths["wave model"] or paths["buoys"] or not currents
    for role in ("wave model", "buoys"):
        uses = [role] if waves else []
        uses += ["wind"] if currents and not paths["wind"] else []
        for use in uses:
            paths[use] += paths[f"{role} with wind"]
            findings[use] += findings[f"{role} with wind"]


def _about(findings: list[Finding], count: int) -> list[str]:
    """Comments on a source: its period, its sites, and the settings that it still needs."""
    facts = [finding.facts for finding in findings if finding.facts]
    period = ""
    if facts:
        period = f", {min(f['start'] for f in facts)} to {max(f['end'] for f in facts)}"
    lines = [f"# {count} file{'s' * (count != 1)}{period}"]
    sites = {fact["site"]: fact for fact in facts if "site" in fact and fact["points"]}
    lines += [
        f"#   {site}: {fact['site_lat']:.4f} N, {fact['site_lon']:.4f} E, "
        f"reach {fact['max_range_km']:.0f} km, mean bearing {fact['mean_bearing']:.0f}"
        for site, fact in sorted(sites.items())
    ]
    if len(sites) == 1:
        lines.append("# Totals need a second site.")
    notes = [one.note for one in findings if one.note and "grid_file" not in one.note]
    return lines + [_comment(f"TO DO: {note}") for note in notes[:1]]


def _geometry(findings: dict[str, list[Finding]]) -> list[str]:
    """The cell size and search radius: the operator's own, or else those that the radars allow."""
    sites = {one.facts["site"]: one.path for one in findings["radials"] if one.facts.get("points")}
    files = [read_radials(path) for path in sites.values()]
    step_km = float(np.median([file.range_step_km or 3 for file in files] or [3]))
    spacing = float(np.ceil(step_km - 0.1)) if step_km > 0.6 else max(round(step_km, 1), 0.1)
    lines = [f"spacing_km = {spacing:g}  # or grid = a lat,lon table or any totals file"]
    gridded = [one for one in findings["totals"] if one.facts.get("points", 0) > 3]
    for finding in (findings["grid"] or gridded)[:1]:
        spacing = min(round(spacing_km(*read_grid(finding.path)), 1), 20)
        lines = [f"# The cells are those of the {finding.role}, {spacing:g} km apart."]
    # Far from a site its bearings fan out, and the radius has to bridge them.
    gaps = [np.median(file.range_km) * np.radians(file.bearing_step or 1) for file in files]
    radius = float(np.clip(max(gaps, default=0), 1.5 * spacing, 2 * spacing))
    return [*lines, f"search_radius_km = {_operators_radius(gridded) or round(radius, 1):g}"]


def _operators_radius(totals: list[Finding]) -> float | None:
    for finding in totals[:1]:
        with opened(finding.path) as source:
            return Header.parse(source.head).positive("AveragingRadius")
    return None


def _toml(value: Any) -> str:
    if isinstance(value, list) and len(value) > 1:
        return "[\n" + "".join(f"    {_toml(item)},\n" for item in value) + "]"
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")


def _comment(text: str) -> str:
    return "# " + "".join(char if char.isprintable() else " " for char in text)
