"""Simulated wind, and forecasts of it.

The wind is a sum of fixed patterns with complex amplitudes (east + i north, m/s): spells of bora
and sirocco, a synoptic background, a sea breeze, and small features that no forecast holds.
"""

import numpy as np

from currentcast.core.arrays import Floats, Numbers
from currentcast.simulation.chance import (
    Series,
    block_hours,
    red_noise,
    seeded_rng,
    smoothed,
    white_noise,
    winter,
)

BORA, SIROCCO, BACKGROUND, BREEZE = range(4)
RESOLVED = 4
FEATURES = 8
BORA_TOWARD = np.exp(1j * np.radians(210))  # from the east-north-east
SIROCCO_TOWARD = np.exp(1j * np.radians(125))  # from the south-east
JET_SPACING_KM = 85


class Weather:
    """The true wind of one seed."""

    def __init__(self, seed: int) -> None:
        self.seed = seed
        self.amplitudes = Series(self._block)

    def patterns(self, place: Numbers) -> Floats:
        """Return each pattern's strength at places on the plane, as (pattern, place)."""
        rng = seeded_rng(self.seed, "wind patterns")
        waves = np.exp(2j * np.pi * rng.random(FEATURES)) / rng.uniform(40, 150, FEATURES)
        phase = (waves.conj()[:, None] * place).real + rng.random((FEATURES, 1))
        return np.vstack(
            [
                0.75 + 0.35 * np.cos(jet_phase(place)),
                1 - 0.15 * np.tanh(place.imag / 40),
                np.ones(place.shape),
                1 + 0.4 * np.tanh(place.real / 30),
                np.cos(2 * np.pi * phase),
            ]
        )

    def forecast(self, reference: int, hours: int) -> Numbers:
        """Return the amplitudes that a run predicts for the leads from 0 to `hours`.

        Spells come early or late and too weak or strong, more so the longer the lead.
        """
        rng = seeded_rng(self.seed, "wind run", reference)
        lead = np.arange(hours + 1)
        slip = smoothed(white_noise(rng, 120 + lead.size, 3), 14)[120:]
        delay = slip[:, 0].real * (0.5 + lead / 20)
        reach = int(np.abs(delay).max()) + 2
        truth = self.amplitudes.between(reference - reach, reference + hours + reach)
        run = np.zeros((lead.size, RESOLVED + FEATURES), complex)
        for pattern in range(RESOLVED):
            when = lead if pattern == BREEZE else lead - delay
            run[:, pattern] = np.interp(when + reach, np.arange(len(truth)), truth[:, pattern])
        run[:, [BORA, SIROCCO]] *= 0.93 + slip[:, 1:2] * (0.05 + lead[:, None] / 600)
        run[:, BACKGROUND] += slip[:, 2] * (0.6 + lead / 55)
        return run

    def _block(self, block: int) -> Numbers:
        hours = block_hours(block)
        season = winter(hours)
        regime = red_noise(self.seed, "regime", block, 1, 16)[:, 0]
        gusts = 1 + 0.08 * red_noise(self.seed, "gusts", block, 1, 2)[:, 0]
        bora = 9 * np.maximum(regime.real - 0.65 + 0.3 * season, 0) ** 0.7
        southerly = 0.5 * regime.imag - 0.87 * regime.real
        sirocco = 7.5 * np.maximum(southerly - 0.85 + 0.15 * season, 0) ** 0.7
        breeze = (1.1 - 0.8 * season) * np.exp(-2j * np.pi * (hours % 24 - 16) / 24)
        return np.column_stack(
            [
                bora * BORA_TOWARD * gusts,
                sirocco * SIROCCO_TOWARD * gusts,
                2.1 * red_noise(self.seed, "background", block, 1, 8),
                breeze / (1 + (bora + sirocco) / 4),
                0.4 * red_noise(self.seed, "features", block, FEATURES, 2),
            ]
        )


def jet_phase(place: Numbers) -> Floats:
    """Measure the way across the bora's jets, in radians from the axis of the Trieste jet."""
    return 2 * np.pi * (((place - 3j) / BORA_TOWARD).imag / JET_SPACING_KM)
