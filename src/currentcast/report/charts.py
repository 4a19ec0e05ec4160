"""Descriptions of charts and tables, as the templates and the page's scripts take them."""

import zlib
from base64 import b64encode
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from currentcast.report.words import method_name

type Spec = dict[str, Any]  # JSON, or the variables of a template

CM = 100  # pages give speeds in cm/s
# Okabe and Ito's colours. The dashes tell the lines apart without colour.
BLUE, ORANGE, GREEN, VERMILION, PURPLE = "#0072b2", "#e69f00", "#009e73", "#d55e00", "#cc79a7"
_STYLES = {
    "hybrid": (BLUE, "solid", 3),
    "combined": ("#7b3294", "solid", 3),
    "som": (ORANGE, "solid", 2),
    "eof-ar": ("#56b4e9", "dashed", 2),
    "tidal-persistence": (GREEN, "dotdash", 1.5),
    "persistence": ("#8a96a3", "solid", 1.5),
    "climatology": ("#15283a", "dotted", 1.5),
    "roms": (PURPLE, "dashed", 2.5),
}
_MISSING = -32768
DAY_MS = 86_400_000


def numbers(values: ArrayLike, decimals: int = 2) -> list[Any]:
    """Round for JSON, with None for what is missing."""
    array = np.asarray(values, float).round(decimals)
    return np.where(np.isfinite(array), array.astype(object), np.array(None)).tolist()


def milliseconds(times: Any) -> Any:
    """Give times as JavaScript counts them."""
    return np.asarray(times, "datetime64[ms]").astype(np.int64).tolist()


def pack(rows: ArrayLike, step: float) -> Spec:
    """Squeeze a large 2-D array into deflated 16-bit multiples of `step`."""
    counts = np.clip(np.rint(np.asarray(rows, np.float32) / np.float32(step)), -32767, 32767)
    data = np.where(np.isnan(counts), _MISSING, counts).astype("<i2").tobytes()
    packed = b64encode(zlib.compress(data, 1)).decode()
    return {"packed": packed, "step": step, "width": counts.shape[-1]}


def scale(palette: str, label: str, values: ArrayLike, high: float | None = None) -> Spec:
    """A colour scale from 0 to a round number that few of the values exceed."""
    finite = np.asarray(values)[np.isfinite(np.asarray(values))]
    if high is None:
        top = max(float(np.quantile(finite, 0.99)) if finite.size else 1, 0.1)
        unit = 10 ** np.floor(np.log10(top)) / 2
        high = round(float(np.ceil(top / unit) * unit), 2)
    exceeded = bool((finite > high).any())
    return {"palette": palette, "label": label, "low": 0, "high": high, "exceeded": exceeded}


def signed_scale(label: str, values: ArrayLike) -> Spec:
    """A colour scale that reaches as far below zero as above."""
    colours = scale("difference", label, np.abs(np.asarray(values)))
    return colours | {"low": -colours["high"]}


def series(name: str, x: Any, y: ArrayLike, style: tuple[str, str, float] | None = None) -> Spec:
    """One line or set of bars. A forecast method has the same style wherever it appears."""
    colour, dash, width = style or _STYLES.get(name, (VERMILION, "solid", 1.5))
    look = {"colour": colour, "dash": dash, "width": width}
    return {"name": method_name(name), "x": list(x), "y": numbers(y, 3), **look}


def marks(
    name: str, colour: str, shape: str, events: Sequence[tuple[np.datetime64, str]]
) -> list[Spec]:
    """A triangle or a diamond at each (time, text) event, or nothing if there are none."""
    x = milliseconds([time for time, _ in events])
    tips = [f"{text}, {when(time)} UTC" for time, text in events]
    spec = {"name": name, "colour": colour, "shape": shape, "x": x, "tip": tips}
    return [spec] if events else []


def lines(
    shown: Iterable[Spec],
    y_label: str,
    *,
    x_label: str | None = None,
    marked: Sequence[Spec] = (),
    size: str = "",
    span: Sequence[float] | None = None,
    decimals: int = 1,
) -> Spec | None:
    """A line chart, along time unless `x_label` is given; None if it would be empty."""
    kept = [one for one in shown if any(y is not None for y in one["y"])]
    if not kept:
        return None
    if span is None:
        x = [x for one in (*kept, *marked) for x in one["x"]]
        margin = (max(x) - min(x)) / 80 or (DAY_MS if x_label is None else 1)
        span = [min(x) - margin, max(x) + margin]
    labels = {"x_label": x_label or "Time (UTC)", "y_label": y_label}
    layout = {"time": x_label is None, "size": size, "span": span, "decimals": decimals}
    return {"kind": "lines", "series": kept, "marks": marked, **labels, **layout}


def bars(shown: Sequence[Spec], y_label: str, size: str = "") -> Spec:
    """Bars for each unit of the SOM."""
    return {"kind": "bars", "series": shown, "x_label": "Pattern", "y_label": y_label, "size": size}


def layered_map(
    geo: Spec,
    layers: Mapping[str, ArrayLike],
    colours: Spec,
    unit: str,
    shown: Sequence[int] = (0,),
) -> Spec:
    """Maps side by side, each of one layer of values at a time, starting with those `shown`."""
    values = pack(np.array(list(layers.values())), colours["high"] / 2000)
    content = {"names": list(layers), "values": values, "shown": list(shown), "unit": unit}
    return {"kind": "map", "geo": geo, "scale": colours, **content}


def figure(value: Any, form: str = ".1f", factor: float = 1) -> str:
    """Write a number for a table, or a dash if there is none."""
    missing = value is None or not np.isfinite(value)
    form = form.replace(".", "z.")  # no "−0"
    return "–" if missing else format(float(value) * factor, form).replace("-", "−")


def ranking(errors: Mapping[str, float | None], form: str, factor: float = 1) -> list[list[str]]:
    """Rows of methods and their errors, the best first."""
    known = sorted((error, name) for name, error in errors.items() if error is not None)
    return [[method_name(name), figure(error, form, factor)] for error, name in known]


def when(time: Any) -> str:
    """Write a time to the minute. Every time on the site is UTC."""
    return str(np.datetime64(time, "m")).replace("T", " ")


def iso(time: Any) -> str:
    """Write a time as a browser reads it."""
    return f"{np.datetime64(time, 'm')}Z"
