"""Where the learning curves and the axes' ticks go. The template draws them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

from olai.report.variant import Point, ReportedVariant

Position = tuple[float, float]

_MAX_POINTS = 120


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
    places: list[Position]
    kept: Position | None
    """The checkpoint that became the version."""


@dataclass(frozen=True)
class Chart:
    width: ClassVar = 520
    height: ClassVar = 250

    x: Axis
    y: Axis
    lines: list[Line]
    baseline: float | None


def chart(variants: Sequence[ReportedVariant], baseline: float | None) -> Chart | None:
    curves = [
        (variant, points) for variant in variants if (points := [p for p in variant.curve if math.isfinite(p.value)])
    ]
    if not curves:
        return None
    every = [point for _, points in curves for point in points]
    values = [point.value for point in every] + ([] if baseline is None else [baseline])
    x = Axis(ticks(0, max(point.seconds for point in every)), 46, Chart.width - 14)
    y = Axis(ticks(min(values), max(values)), Chart.height - 36, 10)
    return Chart(x, y, [_line(variant, points, x, y) for variant, points in curves], baseline)


def ticks(low: float, high: float) -> list[float]:
    """A few round numbers that span the range."""
    rough = max(high - low, 0.01) / 6
    power = 10.0 ** math.floor(math.log10(rough))
    step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= rough)
    first = math.floor(low / step)
    return [round(count * step, 10) for count in range(first, max(math.ceil(high / step), first + 1) + 1)]


def _line(variant: ReportedVariant, points: Sequence[Point], x: Axis, y: Axis) -> Line:
    kept = [point for point in points if point.step == variant.manifest.training.best_step]
    thinned = {*points[:: math.ceil(len(points) / _MAX_POINTS)], *kept, points[-1]}
    places = {point: (x(point.seconds), y(point.value)) for point in sorted(thinned, key=lambda point: point.step)}
    return Line(variant.name, list(places.values()), places[kept[0]] if kept else None)
