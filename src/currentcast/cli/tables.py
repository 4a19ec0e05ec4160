"""Tables on the terminal."""

from collections.abc import Mapping, Sequence

lazy from rich import box
lazy from rich.console import Console
lazy from rich.table import Table

lazy from currentcast.api.scores import NOTHING, Scores


def print_table(title: str, rows: Sequence[Mapping[str, object]], *, numbers: bool = False) -> None:
    console = Console(markup=False, highlight=False, emoji=False)
    if not console.is_terminal:
        console.width = 250  # a log or a pipe should get whole lines
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for index, name in enumerate(rows[0]):
        table.add_column(name, justify="right" if numbers and index else "left", no_wrap=index == 0)
    for row in rows:
        table.add_row(*map(str, row.values()))
    console.print(title, table)


def print_scores(scores: Scores) -> None:
    for title, rows in (tables := scores.summaries()).items():
        print_table(title, rows, numbers=True)
    if not tables:
        print(NOTHING)
