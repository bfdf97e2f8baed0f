"""A progress bar on standard error, shown only in a terminal."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, ProgressColumn, Task, TimeRemainingColumn, track
from rich.text import Text

Advance = Callable[[int, bool], None]  # rows done, and whether this run did them


def tracked[Item](items: Iterable[Item], name: str, total: int | None = None) -> Iterator[Item]:
    console = Console(stderr=True)
    yield from track(items, name, total, console=console, transient=True, disable=not console.is_terminal)


class _Rate(ProgressColumn):
    def render(self, task: Task) -> Text:
        return Text(f"{task.speed or 0:,.0f} rows/s")


@contextmanager
def row_progress(name: str, total: int) -> Iterator[Advance]:
    """With a rate and the time left. Rows that an earlier run did are not counted in the rate."""
    console = Console(stderr=True)
    columns = name, BarColumn(), MofNCompleteColumn(), _Rate(), TimeRemainingColumn()
    with Progress(*columns, console=console, disable=not console.is_terminal, speed_estimate_period=300) as progress:
        bar = progress.add_task(name, total=total)

        def advance(rows: int, fresh: bool) -> None:
            if fresh:
                progress.advance(bar, rows)
            else:
                progress.reset(bar, completed=int(progress.tasks[0].completed) + rows)

        yield advance
