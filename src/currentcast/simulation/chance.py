"""Seeded randomness that depends on the hour alone, not on the period asked for.

Time is counted in whole hours and cut into blocks that are each drawn from their own seed. So any
stretch of a ten-year sea costs only its own length, and is the same however it is reached.
"""

import zlib
from collections.abc import Callable
from datetime import datetime
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike
from scipy.signal import lfilter

from currentcast.core.arrays import Floats, Hours, Numbers, Times

BLOCK_HOURS = 720
EPOCH = np.datetime64("1900-01-01T00", "h")

type Time = str | datetime | np.datetime64


def hour_of(time: Time) -> int:
    """Count the whole hours from the epoch, a midnight, to a UTC time."""
    return int((np.datetime64(time).astype("datetime64[h]") - EPOCH).astype(int))


def times_of(hours: ArrayLike) -> Times:
    """Turn hour counts back into times."""
    return (EPOCH + np.asarray(hours, dtype=int).astype("m8[h]")).astype("datetime64[ns]")


def block_hours(block: int) -> Hours:
    """List the hours of a block."""
    return np.arange(block * BLOCK_HOURS, (block + 1) * BLOCK_HOURS)


def winter(hours: Hours) -> Floats:
    """Follow the season, from 1 in late January to -1 in late July."""
    return np.cos(2 * np.pi * (hours / 24 - 25) / 365.2425)


def seeded_rng(seed: int, purpose: str, index: int = 0) -> np.random.Generator:
    """Start the random stream of one purpose and one block, day or run."""
    return np.random.default_rng([seed, zlib.crc32(purpose.encode()), index])


def white_noise(rng: np.random.Generator, hours: int, width: int) -> Numbers:
    """Draw complex noise whose two parts each have unit variance."""
    return rng.standard_normal((hours, 2 * width)).view(np.complex128)


def smoothed(noise: Numbers, memory_hours: float) -> Numbers:
    """Give white noise a memory, keeping its variance. Two poles make it smooth hour to hour."""
    pole = np.exp(-1 / memory_hours)
    gain = np.sqrt((1 - pole**2) ** 3 / (1 + pole**2))
    return lfilter([gain], [1, -2 * pole, pole**2], noise, axis=0)


def red_noise(seed: int, purpose: str, block: int, width: int, memory_hours: float) -> Numbers:
    """Draw one block of smooth complex noise, spun up over the block before it."""
    streams = [seeded_rng(seed, purpose, index) for index in (block - 1, block)]
    noise = [white_noise(rng, BLOCK_HOURS, width) for rng in streams]
    return smoothed(np.concatenate(noise), memory_hours)[BLOCK_HOURS:]


class Series:
    """An endless hourly series, made a block at a time."""

    def __init__(self, make_block: Callable[[int], Numbers]) -> None:
        self._block = lru_cache(maxsize=4)(make_block)

    def between(self, first: int, stop: int) -> Numbers:
        """Return the rows of the hours from `first` up to, but not including, `stop`."""
        blocks = range(first // BLOCK_HOURS, (stop - 1) // BLOCK_HOURS + 1)
        return np.concatenate(
            [
                self._block(block)[max(first - block * BLOCK_HOURS, 0) : stop - block * BLOCK_HOURS]
                for block in blocks
            ]
        )
