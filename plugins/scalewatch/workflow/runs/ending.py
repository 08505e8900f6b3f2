"""How a run ends. A command and a DAG show the same lines, and fail for the same problems."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from io import StringIO
from typing import TextIO

from scalewatch.model.errors import ScalewatchError
from scalewatch.model.exit_codes import CASE_FAILED, REGRESSION


@dataclass(frozen=True)
class Styled:
    text: str
    style: str
    """As Rich names it, such as `bold red`."""


@dataclass(frozen=True)
class Table:
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    text_columns: int = 2
    """So many of the first columns hold text, and the others figures."""


Line = str | Styled | Table


@dataclass(frozen=True)
class Ending:
    lines: Sequence[Line]
    json: object = None
    """What `--json` prints."""
    problems: Sequence[str] = ()
    """What was asked for and not done. Any of them fails a DAG run."""
    is_worse: bool = False
    """A regression or a culprit is confirmed. That is a result, and leaves a DAG run green."""
    figures: Callable[[], Iterable[Line]] = tuple
    """Makes what goes before the lines, unless the JSON takes its place. That can take a while."""
    leading: int = 0
    """So many of the lines say what has changed, and go before even the figures."""

    @property
    def all_lines(self) -> list[Line]:
        return [*self.lines[: self.leading], *self.figures(), *self.lines[self.leading :]]

    @property
    def exit_code(self) -> int:
        return REGRESSION if self.is_worse else CASE_FAILED if self.problems else 0


class HaltedError(ScalewatchError):
    """A stage cannot go on. It is the run's problem, and the same command tries again."""


def print_lines(lines: Iterable[Line], file: TextIO) -> None:
    """Prints in colour on a terminal. Users' text is never read as markup."""
    from rich import box, table
    from rich.console import Console

    console = Console(
        file=file,
        markup=False,
        emoji=False,
        highlight=False,
        soft_wrap=True,
        width=None if file.isatty() else 1000,  # A log is read by scrolling, or by grep.
    )
    for line in lines:
        if isinstance(line, str):
            console.print(line)
        elif isinstance(line, Styled):
            console.print(line.text, style=line.style)
        elif line.rows:
            drawn, previous = table.Table(box=box.SIMPLE_HEAD, pad_edge=False), None
            for number, title in enumerate(line.header):
                is_text = number < line.text_columns
                drawn.add_column(title, justify="left" if is_text else "right", overflow="fold")
            for first, *rest in line.rows:  # A case is named only on its first row.
                drawn.add_row("" if first == previous else first, *rest)
                previous = first
            console.print(drawn, soft_wrap=False)


def as_text(lines: Iterable[Line]) -> str:
    print_lines(lines, text := StringIO())
    return text.getvalue()
