"""Simulated surface currents, and an imperfect ocean model of them.

The current is a sum of fixed complex patterns (east + i north) with real amplitudes: a coastal
current, tides, the wind's drift, inertial motion, gyres and a seiche, and eddies that nothing
explains. The response to wind is quadratic and changes with the season, and the eddies span
hundreds of patterns, so that no linear or low-rank method can be exact.
"""

import numpy as np
from scipy.signal import lfilter

from currentcast.core.arrays import Degrees, Floats, Hours, Numbers, Vectors
from currentcast.simulation.chance import (
    BLOCK_HOURS,
    Series,
    block_hours,
    red_noise,
    seeded_rng,
    winter,
)
from currentcast.simulation.layout import Layout
from currentcast.simulation.weather import (
    BORA,
    BORA_TOWARD,
    RESOLVED,
    SIROCCO,
    SIROCCO_TOWARD,
    Weather,
    jet_phase,
)

# Period in hours and speed in m/s.
TIDES = frozendict(
    M2=(12.4206012, 0.065),
    S2=(12.0, 0.038),
    N2=(12.6583475, 0.011),
    K2=(11.9672361, 0.011),
    K1=(23.9344721, 0.022),
    P1=(24.0658877, 0.007),
    O1=(25.8193387, 0.007),
)
SEICHE_HOURS = 21.2
BASIN_AXIS = np.exp(1j * np.radians(55))
EDDY_SCALES_KM = np.geomspace(9, 110, 8)
WAVES_PER_SCALE = 20
EDDY_SPEED = 0.08  # rms, m/s
MODEL_SPIN_UP_HOURS = 240


class Ocean:
    """The true currents of one seed."""

    def __init__(self, seed: int, layout: Layout, weather: Weather) -> None:
        self.seed, self.layout, self.weather = seed, layout, weather
        self.amplitudes = Series(self._block)
        self._eddies = Series(lambda block: self._eddy_block("eddies", block))
        self._model_eddies = Series(lambda block: self._eddy_block("model eddies", block))

    def patterns(self, lat: Degrees, lon: Degrees) -> Vectors:
        """Return the patterns at points, as (pattern, point), in the order of the amplitudes."""
        place = self.layout.to_plane(lat, lon)
        coast_km, seaward = self.layout.offshore(place)
        alongshore = -1j * seaward  # the coast on the right hand, as in a cyclonic basin
        tide_phase = (place / BASIN_AXIS).real / 150 + 0.3 * np.sin(place.imag / 17)
        tide = BASIN_AXIS * (1 - 0.3 * np.tanh((place / BASIN_AXIS).real / 25))
        ellipse = np.cos(tide_phase) + 0.25j * np.sin(tide_phase)
        quarter_later = -np.sin(tide_phase) + 0.25j * np.cos(tide_phase)
        wind = self.weather.patterns(place)
        patterns = np.vstack(
            [
                0.02j * BASIN_AXIS + 0.08 * alongshore * np.exp(-coast_km / 12),
                tide * ellipse,
                tide * quarter_later,
                BORA_TOWARD * np.cos(jet_phase(place)) + 0.6 * alongshore * np.exp(-coast_km / 8),
                SIROCCO_TOWARD * (np.exp(-coast_km / 10) - 0.3) + 0.4 * alongshore,
                np.vstack([wind, 1j * wind]),
                self._eddy_patterns(place),
            ],
            dtype=np.complex64,
        )
        # Water cannot cross the coast.
        blocked = (np.exp(-coast_km / 4) * seaward).astype(np.complex64)
        patterns -= blocked * (patterns * seaward.conj().astype(np.complex64)).real
        return patterns

    def model_run(self, reference: int, hours: int) -> Floats:
        """Return the amplitudes of an ocean model's run, for the leads from 0 to `hours`.

        The model is forced by the forecast wind, answers it too weakly and too far to the right,
        has its tide late, and knows only part of the eddies, less of them at longer leads.
        """
        first, stop = reference - MODEL_SPIN_UP_HOURS, reference + hours + 1
        wind = np.concatenate(
            [
                self.weather.amplitudes.between(first, reference),
                self.weather.forecast(reference, hours),
            ]
        )
        forced = self._forced(np.arange(first, stop), wind, 0.8 * np.exp(-0.25j), tide_delay=0.4)
        resolved = 0.55 * np.exp(-np.arange(hours + 1)[:, None] / 100)
        eddies = resolved * self._eddies.between(reference, stop)
        eddies += 0.5 * np.sqrt(1 - resolved**2) * self._model_eddies.between(reference, stop)
        coastal = np.full((hours + 1, 1), 1.2)
        return np.hstack([coastal, forced[MODEL_SPIN_UP_HOURS:], eddies], dtype=np.float32)

    def _block(self, block: int) -> Floats:
        first, stop = (block - 1) * BLOCK_HOURS, (block + 1) * BLOCK_HOURS
        forced = self._forced(np.arange(first, stop), self.weather.amplitudes.between(first, stop))
        coastal = 1 + 0.5 * red_noise(self.seed, "rivers", block, 1, 50).real
        eddies = self._eddies.between(stop - BLOCK_HOURS, stop)
        return np.hstack([coastal, forced[BLOCK_HOURS:], eddies], dtype=np.float32)

    def _forced(
        self, hours: Hours, wind: Numbers, response: complex = 1, tide_delay: float = 0
    ) -> Floats:
        """Return the amplitudes of all that the tide and the wind drive."""
        period, speed = np.array(list(TIDES.values())).T
        offset = seeded_rng(self.seed, "tide").random(len(TIDES))
        phase = (hours[:, None] - tide_delay) / period + offset
        tide = np.exp(2j * np.pi * phase) @ speed
        # Scaled so that a wind of 10 m/s has a stress of about 1.
        stress = wind * (np.abs(wind[:, :RESOLVED].sum(axis=1, keepdims=True)) + 3) / 130
        stratified = 1 - 0.45 * winter(hours)[:, None]
        inertial_hours = 11.967 / np.sin(np.radians(self.layout.centre[0]))
        drift = 0.12 * np.exp(-0.5j) * np.sqrt(stratified) * _low_passed(stress, 4)
        drift += 0.014 * _oscillator(stress * stratified, inertial_hours, 30)
        bora = (stress[:, BORA] / BORA_TOWARD).real
        sirocco = (stress[:, SIROCCO] / SIROCCO_TOWARD).real
        seiche = 0.008 * _oscillator(sirocco, SEICHE_HOURS, 60).imag
        gyres = abs(response) * np.column_stack([_low_passed(bora, 16), _low_passed(sirocco, 22)])
        return np.column_stack(
            [
                tide.real + abs(response) * seiche,
                tide.imag,
                0.13 * np.tanh(gyres / 1.5),
                (response * drift).real,
                (response * drift).imag,
            ]
        )

    def _eddy_patterns(self, place: Numbers) -> Vectors:
        """Return plane waves that flow along their crests, and so do not diverge."""
        rng = seeded_rng(self.seed, "eddy patterns")
        scale_km = np.repeat(EDDY_SCALES_KM, WAVES_PER_SCALE)[:, None]
        direction = np.exp(2j * np.pi * rng.random(scale_km.shape))
        wavelength_km = scale_km * rng.uniform(0.84, 1.19, scale_km.shape)
        phase = (2 * np.pi * (direction.conj() * place).real / wavelength_km).astype(np.float32)
        flow = 1j * direction * EDDY_SPEED * np.sqrt(scale_km / scale_km.sum())
        flow = flow.astype(np.complex64)
        return np.vstack([flow * np.cos(phase), flow * np.sin(phase)])

    def _eddy_block(self, purpose: str, block: int) -> Floats:
        hours = block_hours(block)[:, None]
        by_scale = []
        for index, km in enumerate(EDDY_SCALES_KM):
            # Small eddies are short-lived, and all drift at 2 cm/s.
            memory_hours, drift = 1.3 * km ** (2 / 3), np.exp(2j * np.pi * hours * 0.072 / km)
            noise = red_noise(self.seed, f"{purpose} {index}", block, WAVES_PER_SCALE, memory_hours)
            by_scale.append(noise * drift)
        waves = np.hstack(by_scale) * (1 - 0.25 * winter(hours))
        return np.hstack([waves.real, waves.imag], dtype=np.float32)


def _low_passed(forcing: Numbers, memory_hours: float) -> Numbers:
    pole = np.exp(-1 / memory_hours)
    return lfilter([1 - pole], [1, -pole], forcing, axis=0)


def _oscillator(forcing: Numbers, period_hours: float, decay_hours: float) -> Numbers:
    """Integrate a damped oscillator that turns clockwise, as a slab of water does in the north."""
    pole = np.exp(-1 / decay_hours - 2j * np.pi / period_hours)
    return lfilter([1], [1, -pole], forcing, axis=0)
