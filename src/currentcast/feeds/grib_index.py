"""Fetch only the 10 m wind of a GRIB file, by the index that lies beside it."""

import json
import re
from collections.abc import Sequence
from pathlib import Path

from currentcast.core.errors import FeedError
from currentcast.core.secrets import split_query
from currentcast.feeds.protocols.server import Reply, Server

type Span = tuple[int, int | None]  # bytes; the last message runs to the end of the file

SUFFIXES = (".idx", ".index")  # wgrib2's, after the name; ECMWF's, in place of its extension
_GRIB_NAME = re.compile(r"(?i)(gri?b|\.f\d{2,3}$)(?!.*\.(gz|bz2|xz|zip|nc|csv|pl|idx|index)$)")
_PAIRS = (("UGRD", "VGRD"), ("WIND", "WDIR"))


def may_have_index(url: str) -> bool:
    return "://" in url and bool(_GRIB_NAME.search(split_query(url)[0].rpartition("/")[2]))


def fetch_wind(
    server: Server, url: str, target: Path, validator: str, suffixes: Sequence[str] = SUFFIXES
) -> tuple[Reply | None, str]:
    """Like `Server.get`, with the suffix of the index. FileNotFoundError if there is no index."""
    address, query = split_query(url)
    for suffix in suffixes:
        stem = address if suffix == ".idx" else address.rpartition(".")[0]
        try:
            reply = server.get(stem + suffix + query, target, validator)
        except FileNotFoundError:
            continue
        except FeedError as error:
            if error.status in (400, 403):  # a signed URL holds for its own file only
                continue
            raise
        if reply is None:
            return None, suffix
        messages = []
        for span in wind_spans(target.read_text(errors="replace")):
            if (data := server.part(url, *span)) is None:
                break
            if not (data.startswith(b"GRIB") and data.rstrip(b"\0").endswith(b"7777")):
                raise FeedError("its index does not fit it; one of them may be half written")
            messages.append(data)
        if messages:
            target.write_bytes(b"".join(messages))
        else:
            server.get(url, target)
        return reply, suffix
    raise FileNotFoundError("no index")


def wind_spans(index: str) -> list[Span]:
    """Where the 10 m wind lies, with neighbouring messages joined."""
    spans: list[Span] = []
    for start, end in sorted(set(_of_ecmwf(index) if index.startswith("{") else _of_wgrib(index))):
        joined = bool(spans) and spans[-1][1] == start
        spans.append((spans.pop()[0] if joined else start, end))
    return spans


def _of_ecmwf(index: str) -> list[Span]:
    try:
        lines = [json.loads(line) for line in index.splitlines() if line]
        wind = [line for line in lines if line.get("param") in ("10u", "10v")]
        first = [line for line in wind if line.get("number") == wind[0].get("number")]
        return [(line["_offset"], line["_offset"] + line["_length"]) for line in first]
    except ValueError, KeyError:
        raise FeedError("its index is cut short") from None


def _of_wgrib(index: str) -> list[Span]:
    rows = [line.split(":") for line in index.splitlines()]
    rows = [row for row in rows if len(row) > 4 and row[1].isdecimal()]
    starts = sorted({int(row[1]) for row in rows})  # u and v may share one message
    ends: dict[int, int | None] = dict(zip(starts, [*starts[1:], None], strict=False))
    low = [row for row in rows if re.fullmatch(r"10 m above (ground|gnd)", row[4])]
    for pair in _PAIRS:
        if set(pair) <= {row[3] for row in low}:
            return [(int(row[1]), ends[int(row[1])]) for row in low if row[3] in pair]
    return []
