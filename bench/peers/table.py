"""The table of results, in Markdown. Every contestant's figure goes to standard error."""

import sys
from collections.abc import Callable


def duration(seconds: float, /) -> str:
    units = [(1, "s"), (1e3, "ms"), (1e6, "us"), (1e9, "ns")]
    scale, unit = next((scale, unit) for scale, unit in units if seconds * scale >= 0.9995)
    return f"{seconds * scale:.3g} {unit}"


def megabytes(count: float, /) -> str:
    return f"{count / 1e6:,.0f} MB" if count >= 1e7 else f"{count / 1e6:.2f} MB"


def print_heading() -> None:
    print("| Workload | Threads | ragtag | Best peer | Ratio | Share of peak |\n" + "| --- " * 6 + "|", flush=True)


def report(name: str, threads: int, figures: dict[str, float], shown: Callable[[float], str], share: str = "") -> None:
    print(f"{name}: " + ", ".join(f"{who} {shown(figure)}" for who, figure in figures.items()), file=sys.stderr)
    ours = figures["ragtag"]
    peer = min((who for who in figures if who != "ragtag"), key=figures.__getitem__)
    cells = [name, str(threads), shown(ours), f"{shown(figures[peer])}, {peer}", f"{figures[peer] / ours:.2f}", share]
    print("|", " | ".join(cells), "|", flush=True)
