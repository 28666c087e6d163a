"""Where the learning curves and the axes' ticks go. The template draws them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

from olai.evaluation.report.entry import Entry, Point

Place = tuple[float, float]

_MOST_POINTS = 120


@dataclass(frozen=True)
class Axis:
    ticks: list[float]
    first_pixel: float
    last_pixel: float

    def __call__(self, value: float) -> float:
        share = (value - self.ticks[0]) / (self.ticks[-1] - self.ticks[0])
        return round(self.first_pixel + share * (self.last_pixel - self.first_pixel), 1)


@dataclass(frozen=True)
class Line:
    variant: str
    places: list[Place]
    kept: Place | None
    """The checkpoint that became the version."""


@dataclass(frozen=True)
class Chart:
    width: ClassVar = 520
    height: ClassVar = 250

    x: Axis
    y: Axis
    lines: list[Line]
    baseline: float | None


def chart(entries: Sequence[Entry], baseline: float | None) -> Chart | None:
    curves = [(entry, points) for entry in entries if (points := [p for p in entry.curve if math.isfinite(p.value)])]
    if not curves:
        return None
    every = [point for _, points in curves for point in points]
    values = [point.value for point in every] + ([] if baseline is None else [baseline])
    x = Axis(ticks(0, max(point.seconds for point in every)), 46, Chart.width - 14)
    y = Axis(ticks(min(values), max(values)), Chart.height - 36, 10)
    return Chart(x, y, [_line(entry, points, x, y) for entry, points in curves], baseline)


def ticks(low: float, high: float) -> list[float]:
    """A few round numbers that span the range."""
    rough = max(high - low, 0.01) / 6
    power = 10.0 ** math.floor(math.log10(rough))
    step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= rough)
    first = math.floor(low / step)
    return [round(count * step, 10) for count in range(first, max(math.ceil(high / step), first + 1) + 1)]


def _line(entry: Entry, points: Sequence[Point], x: Axis, y: Axis) -> Line:
    kept = [point for point in points if point.step == entry.manifest.training.best_step]
    thinned = {*points[:: math.ceil(len(points) / _MOST_POINTS)], *kept, points[-1]}
    places = {point: (x(point.seconds), y(point.value)) for point in sorted(thinned, key=lambda point: point.step)}
    return Line(entry.name, list(places.values()), places[kept[0]] if kept else None)
