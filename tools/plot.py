"""Draws the sweeps in Google Benchmark's JSON, as curves over the length and as a roofline."""

import argparse
import json
import math
import re
import statistics
import sys
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, LogLocator, NullFormatter

SWEEP_NAME = re.compile(r"(.*)/(forward|training)/width:(\d+)/batch:(\d+)/length:(\d+)/threads:(\d+)(/.*)?", re.S)
SECONDS = {"ns": 1e-9, "us": 1e-6, "ms": 1e-3, "s": 1.0}
COUNTERS = ["frames/s", "peak_memory", "GFLOP/s", "%peak", "FLOP/B", "peak_GB/s"]
CURVES = [("seconds", "time of a call", "s"), ("frames/s", "frames a second", ""), ("peak_memory", "peak memory", "B")]
MARKERS = "os^Dv<>p"
LINE_STYLES = ["-", "--", ":", "-."]


@dataclass(frozen=True, order=True)
class Series:
    """The points of a sweep that differ only in their length."""

    kind: str  # "forward" or "training"
    threads: int
    name: str
    width: int
    batch: int


Point = dict[str, float]
Sweeps = dict[Series, list[Point]]


def median_point(runs: list[dict[str, Any]]) -> Point:
    """Of a benchmark's repetitions. A counter that does not apply is missing or NaN."""
    point = {"seconds": statistics.median(run["real_time"] * SECONDS[run["time_unit"]] for run in runs)}
    for counter in COUNTERS:
        values = [run[counter] for run in runs if math.isfinite(run.get(counter, math.nan))]
        if values:
            point[counter] = statistics.median(values)
    return point


def read_sweeps(path: Path) -> Sweeps:
    document = json.loads(path.read_text(encoding="utf-8"))
    if not isinstance(document, dict) or "benchmarks" not in document:
        raise ValueError("it is not Google Benchmark's JSON")
    repetitions: dict[tuple[Series, int], list[dict[str, Any]]] = defaultdict(list)
    for run in document["benchmarks"]:
        match = SWEEP_NAME.fullmatch(run["run_name"])
        # With --benchmark_report_aggregates_only, the median is all there is. It leaves a median as it was.
        if match and not run.get("error_occurred") and run.get("aggregate_name", "median") == "median":
            name, kind, width, batch, length, threads, _ = match.groups()
            series = Series(kind=kind, threads=int(threads), name=name, width=int(width), batch=int(batch))
            repetitions[series, int(length)].append(run)
    if not repetitions:
        raise ValueError("it has no benchmark of rt::add_sweep")
    sweeps: Sweeps = defaultdict(list)
    for (series, length), runs in sorted(repetitions.items()):
        sweeps[series].append({"length": length, **median_point(runs)})
    return sweeps


def style_of(series: Series, sweeps: Sweeps) -> dict[str, Any]:
    """A colour for each layer and width, and a marker and a line for each batch size."""
    layer = sorted({(each.name, each.width) for each in sweeps}).index((series.name, series.width))
    batch = sorted({each.batch for each in sweeps}).index(series.batch)
    return {
        "label": f"{series.name}, width {series.width}, batch {series.batch}",
        "color": f"C{layer}",
        "marker": MARKERS[batch % len(MARKERS)],
        "linestyle": LINE_STYLES[batch % len(LINE_STYLES)],
        "markersize": 4,
    }


def panels_of(sweeps: Sweeps) -> dict[str, Sweeps]:
    """The series of each pass and count of threads, under a title."""
    panels: dict[str, Sweeps] = defaultdict(dict)
    for series, points in sweeps.items():
        panels[f"{series.kind}, {series.threads} thread{'s' if series.threads > 1 else ''}"][series] = points
    return panels


def use_log_scales(axes: Axes, y_unit: str) -> None:
    axes.set(xscale="log", yscale="log")
    for axis, unit in ((axes.xaxis, ""), (axes.yaxis, y_unit)):
        low, high = axis.get_view_interval()
        axis.set_major_locator(LogLocator(subs=(1, 2, 5) if high / low < 100 else (1,)))
        axis.set_major_formatter(EngFormatter(unit=unit) if unit or low >= 1 else "{x:g}")
        axis.set_minor_formatter(NullFormatter())
    axes.grid(alpha=0.3)


def add_legend(figure: Figure) -> None:
    lines = {line.get_label(): line for axes in figure.axes for line in axes.get_lines()}
    lines.pop("roof", None)
    figure.legend(list(lines.values()), list(lines), loc="outside lower center", ncols=2, frameon=False)


def draw_curves(sweeps: Sweeps) -> Figure:
    panels = panels_of(sweeps)
    figure = Figure(figsize=(4.2 * len(CURVES), 3.2 * len(panels) + 1), layout="constrained")
    grid = figure.subplots(len(panels), len(CURVES), squeeze=False)
    for row, (title, panel) in zip(grid, panels.items(), strict=True):
        for axes, (key, label, unit) in zip(row, CURVES, strict=True):
            for series, points in panel.items():
                values = [point.get(key) or math.nan for point in points]
                axes.plot([point["length"] for point in points], values, **style_of(series, sweeps))
            axes.set(title=title, xlabel="frames of a sequence", ylabel=label)
            use_log_scales(axes, unit)
    add_legend(figure)
    return figure


def draw_roofs(axes: Axes, points: list[Point]) -> None:
    """A point's peak of memory is that of the cache which its bytes fit in. The fastest and the slowest are drawn."""
    peak = max(100 * point["GFLOP/s"] / point["%peak"] for point in points)
    bandwidths = [point["peak_GB/s"] for point in points]
    intensities = [point["FLOP/B"] for point in points]
    left = min(*intensities, peak / max(bandwidths)) / 4
    right = max(*intensities, peak / min(bandwidths)) * 2
    for bandwidth, shade in ((min(bandwidths), "grey"), (max(bandwidths), "black")):
        axes.plot([left, peak / bandwidth, right], [left * bandwidth, peak, peak], color=shade, label="roof")
    roofs = f"roofs: {peak:.0f} GFLOP/s, and {min(bandwidths):.0f} to {max(bandwidths):.0f} GB/s"
    axes.text(0.98, 0.03, roofs, transform=axes.transAxes, horizontalalignment="right")


def draw_roofline(sweeps: Sweeps) -> Figure | None:
    """Only work with matrix products has a count of operations."""
    counted = {series: points for series, points in sweeps.items() if all("peak_GB/s" in point for point in points)}
    if not counted:
        return None
    panels = panels_of(counted)
    figure = Figure(figsize=(5.5 * len(panels), 5.2), layout="constrained")
    for axes, (title, panel) in zip(figure.subplots(1, len(panels), squeeze=False)[0], panels.items(), strict=True):
        draw_roofs(axes, [point for points in panel.values() for point in points])
        for series, points in panel.items():
            intensities = [point["FLOP/B"] for point in points]
            axes.plot(intensities, [point["GFLOP/s"] for point in points], **style_of(series, sweeps))
        axes.set(title=title, xlabel="operations for each byte of inputs, results and parameters", ylabel="GFLOP/s")
        use_log_scales(axes, "")
    add_legend(figure)
    return figure


def main() -> None:
    parser = argparse.ArgumentParser(prog="./run plot", description=__doc__)
    parser.add_argument("results", type=Path, help="NAME.json, as --benchmark_out=NAME.json wrote it")
    parser.add_argument("--format", choices=["png", "svg", "pdf"], default="png", help="of NAME-curves, NAME-roofline")
    arguments = parser.parse_args()
    results: Path = arguments.results
    matplotlib.rcParams["text.parse_math"] = False  # a benchmark's name stays text
    try:
        sweeps = read_sweeps(results)
    except KeyError as missing:
        sys.exit(f"plot: cannot read {results}: a benchmark lacks {missing}")
    except (OSError, TypeError, ValueError) as error:
        sys.exit(f"plot: cannot read {results}: {error}")

    for name, figure in (("curves", draw_curves(sweeps)), ("roofline", draw_roofline(sweeps))):
        if figure is None:
            print(f"There is no {name}, since no sweep has matrix products on the CPU.", file=sys.stderr)
            continue
        path = results.with_name(f"{results.stem}-{name}.{arguments.format}")
        try:
            figure.savefig(path, dpi=120)
        except OSError as error:
            sys.exit(f"plot: cannot write {path}: {error}")
        print(path)


if __name__ == "__main__":
    main()
