"""How well forecasts did."""

from dataclasses import dataclass
from functools import cached_property

lazy import pandas as pd
lazy import xarray as xr

from currentcast.core.errors import NotEnoughData
lazy from currentcast.verify.measures import overall, score_table
lazy from currentcast.verify.summary import drift_tables, summary_tables

NOTHING = "no forecast has measurements to be scored against yet"


@dataclass(frozen=True, repr=False)
class Scores:
    """Errors are in m/s. Printed, it is the table that the commands show, in cm/s."""

    sums: xr.Dataset | None
    simulated: bool
    pages: str = ""  # of a hindcast: where its skill pages are

    @cached_property
    def table(self) -> pd.DataFrame:
        """Every measure, as `export scores` gives it; `by` says what a row is pooled over."""
        if self.sums is None:
            raise NotEnoughData(NOTHING)
        return score_table(self.sums).assign(simulated=self.simulated)

    def rmse(self, sample: str = "all") -> pd.Series:
        """Each forecaster's vector RMSE over all leads, best first; `with-roms` compares ROMS."""
        if self.sums is None:
            raise NotEnoughData(NOTHING)
        pooled = overall(self.sums)["rmse"].sel(filter="unfiltered", sample=sample)
        return pooled.to_series().dropna().sort_values()

    def summaries(self) -> dict[str, list[dict[str, str]]]:
        """The rows of each printed table, by its title."""
        tables = {} if self.sums is None else summary_tables(self.sums) | drift_tables(self.sums)
        return {title + " (simulated)" * self.simulated: rows for title, rows in tables.items()}

    def __repr__(self) -> str:
        shown = self.summaries().items()
        texts = (f"{title}\n{pd.DataFrame(rows).to_string(index=False)}" for title, rows in shown)
        return "\n\n".join(texts) or NOTHING
