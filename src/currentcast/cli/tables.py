"""Tables on the terminal."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import xarray as xr


def print_table(title: str, rows: Sequence[Mapping[str, object]], *, numbers: bool = False) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table

    console = Console(markup=False, highlight=False, emoji=False)
    if not console.is_terminal:
        console.width = 250  # a log or a pipe should get whole lines
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for index, name in enumerate(rows[0]):
        table.add_column(name, justify="right" if numbers and index else "left", no_wrap=index == 0)
    for row in rows:
        table.add_row(*map(str, row.values()))
    console.print(title, table)


def print_scores(sums: xr.Dataset | None, *, simulated: bool) -> None:
    from currentcast.verify.summary import summary_tables

    tables = {} if sums is None else summary_tables(sums)
    for title, rows in tables.items():
        print_table(title + " (simulated)" * simulated, rows, numbers=True)
    if not tables:
        print("no forecast has measurements to be scored against yet")
