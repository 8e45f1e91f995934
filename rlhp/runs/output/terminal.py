"""What the terminal shows: live bars on a terminal, plain lines anywhere else."""

import contextlib
import sys
import time
from collections.abc import Iterator, Mapping

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from rlhp.runtime import machine
from rlhp.runtime.messages import Role, Status

_UNITS = {Role.POLICY: "steps", Role.PREFERENCES: "labels", Role.REWARD: "batches"}
_FIGURES = {
    "policy/true_return_mean": "true return {:.1f}",
    "reward/held_out_accuracy": "reward accuracy {:.0%}",
}
_LINE_SECONDS = 5
_FRAME_SECONDS = 0.2


def say(text: str, error: bool = False) -> None:
    """Never fails: a run must still be able to save after its terminal has gone."""
    stream = sys.stderr if error else sys.stdout
    with contextlib.suppress(OSError, ValueError):  # the second, where it was closed
        print(printable(text, getattr(stream, "encoding", None)), file=stream, flush=True)


def printable(text: str, encoding: str | None) -> str:
    """With escapes for what the encoding lacks: not every terminal can show γ, or a path's accents."""
    return text.encode(encoding or "utf-8", "backslashreplace").decode(encoding or "utf-8")


def duration(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    if minutes >= 60:
        return f"{minutes // 60} h {minutes % 60} min"
    return f"{minutes} min {rest} s" if minutes else f"{rest} s"


class Terminal:
    def __init__(self, to_stderr: bool = False) -> None:
        """`to_stderr` is for a command whose output may be read by a program: it shows a live bar there, or none."""
        self._to_stderr = to_stderr
        self._live: Live | None = None
        self._shown_at = 0.0
        self._warned: set[str] = set()

    def warn(self, text: str) -> None:
        """Each text once."""
        if text not in self._warned:
            self._warned.add(text)
            say(f"warning: {text}", error=True)

    @contextlib.contextmanager
    def progress(self) -> Iterator[None]:
        console = Console(stderr=self._to_stderr)
        if console.is_terminal and not console.is_dumb_terminal and not machine.is_verbose():
            self._live = Live(console=console, auto_refresh=False, transient=True)
            self._live.start()
        try:
            yield
        finally:
            if self._live:
                with contextlib.suppress(OSError):
                    self._live.stop()
                self._live = None

    def _due(self) -> bool:
        pause = _FRAME_SECONDS if self._live else 1 if machine.is_verbose() else _LINE_SECONDS
        if due := time.monotonic() - self._shown_at >= pause:
            self._shown_at = time.monotonic()
        return due

    def _draw(self, picture: RenderableType) -> None:
        assert self._live is not None
        with contextlib.suppress(OSError):
            self._live.update(picture, refresh=True)

    def show_share(self, share: float, text: str) -> None:
        """One bar."""
        if not self._due():
            return
        if not self._live:
            return None if self._to_stderr else say(f"{share:.0%}, {text}")
        row = Table.grid(padding=(0, 2))
        words = _text(f"{share:.0%}, {text}", self._live.console)
        row.add_row(ProgressBar(1, share, width=30, complete_style="cyan"), words)
        self._draw(row)

    def show(self, statuses: Mapping[Role, Status], latest: Mapping[str, float]) -> None:
        if not self._due():
            return
        shown = [status for status in statuses.values() if status.role in _UNITS]
        figures = [form.format(latest[name]) for name, form in _FIGURES.items() if name in latest]
        policy = statuses.get(Role.POLICY)
        if policy and policy.rate and policy.count < policy.total:
            left = duration((policy.total - policy.count) / policy.rate)
            figures += [f"{policy.rate:,.0f} steps/s", f"about {left} left"]
        if self._live:
            return self._draw(_bars(shown, figures, self._live.console))
        say(" | ".join([f"{s.role}: {', '.join(filter(None, (_count(s), s.activity)))}" for s in shown] + figures))
        if machine.is_verbose() and latest:
            say("  " + " ".join(f"{name}={value:.4g}" for name, value in latest.items()))


class QuietTerminal(Terminal):
    """For a run beside something else that has the terminal. It only warns."""

    statuses: Mapping[Role, Status] = {}

    def show(self, statuses: Mapping[Role, Status], latest: Mapping[str, float]) -> None:
        self.statuses = statuses


def _count(status: Status) -> str:
    return f"{min(status.count, status.total):,}/{status.total:,} {_UNITS[status.role]}" if status.total else ""


def _text(text: str, console: Console, style: str = "") -> Text:
    """It is cut with no ellipsis, which the encoding may lack."""
    return Text(printable(text, console.encoding), style, overflow="crop")


def _bars(statuses: list[Status], figures: list[str], console: Console) -> RenderableType:
    table = Table.grid(padding=(0, 2))
    for width in (11, 14, 21, None):
        table.add_column(min_width=width, no_wrap=True, overflow="crop")
    for status in statuses:
        bar = ProgressBar(status.total or 1, status.count, width=14, complete_style="cyan")
        table.add_row(
            Text(status.role, "bold"),
            bar,
            _count(status),
            _text(status.activity, console, "" if status.busy else "dim"),
        )
    return Group(table, _text(" | ".join(figures), console))
