"""Draws line and bar charts as SVG."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from html import escape

from .results import figure

INK, GRID = "#24292f", "#d8dee4"


@dataclass
class Line:
    name: str
    colour: str
    dashes: str
    points: list[tuple[float, float]]


@dataclass
class Bar:
    name: str
    value: float
    colour: str


def svg(width: int, height: int, title: str, parts: list[str]) -> str:
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" width="{width}" '
        f'role="img" font-family="system-ui, sans-serif" font-size="12" fill="{INK}">'
        f'<title>{escape(title)}</title><rect width="{width}" height="{height}" fill="#fff"/>'
        f'<text x="8" y="18" font-weight="600" font-size="13">{escape(title)}</text>'
        f"{''.join(parts)}</svg>"
    )


def label(x: float, y: float, text: str, anchor: str = "start") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}">{escape(text)}</text>'


def stroke(
    points: list[tuple[float, float]], colour: str, dashes: str = "none", width: float = 1
) -> str:
    path = " ".join(f"{x:.1f},{y:.1f}" for x, y in points)
    pen = f'stroke="{colour}" stroke-width="{width}" stroke-dasharray="{dashes}"'
    return f'<polyline points="{path}" fill="none" {pen}/>'


def log_scale(low: float, high: float, start: float, end: float) -> Callable[[float], float]:
    span = math.log(high / low) or 1
    return lambda value: start + (end - start) * math.log(value / low) / span


def line_chart(title: str, ticks: dict[float, str], lines: list[Line]) -> str:
    """Both axes are logarithmic."""
    values = [y for line in lines for _, y in line.points]
    low, high = math.floor(math.log10(min(values))), math.floor(math.log10(max(values))) + 1
    x_of, y_of = (
        log_scale(min(ticks), max(ticks), 76, 380),
        log_scale(10.0**low, 10.0**high, 232, 34),
    )
    parts = []
    for decade in (10.0**power for power in range(low, high + 1)):
        y = y_of(decade)
        parts += [stroke([(52, y), (396, y)], GRID), label(46, y + 4, figure(decade), "end")]
    free = 0.0  # Where the last tick's label ends.
    for items, name in ticks.items():
        if x_of(items) - 3.6 * len(name) > free:
            parts.append(label(x_of(items), 250, name, "middle"))
            free = x_of(items) + 3.6 * len(name)
    for place, line in enumerate(lines):
        points = [(x_of(x), y_of(y)) for x, y in line.points]
        parts.append(stroke(points, line.colour, line.dashes, 2))
        for (x, y), (_, value) in zip(points, line.points, strict=True):
            tip = f"<title>{escape(line.name)}: {figure(value)}</title>"
            parts.append(
                f'<circle cx="{x:.1f}" cy="{y:.1f}" r="2.5" fill="{line.colour}">{tip}</circle>'
            )
        y = 40 + 17 * place
        parts += [
            stroke([(408, y), (430, y)], line.colour, line.dashes, 2),
            label(436, y + 4, line.name),
        ]
    return svg(560, max(260, 44 + 17 * len(lines)), title, parts)


def ratio_chart(title: str, bars: list[Bar]) -> str:
    """Bars grow left or right from a ratio of 1, on a logarithmic axis."""
    values = [bar.value for bar in bars]
    low, high = math.floor(math.log2(min(*values, 0.5))), math.ceil(math.log2(max(*values, 2)))
    x_of, bottom = log_scale(2.0**low, 2.0**high, 400, 700), 32 + 22 * len(bars)
    parts = []
    step = 1 + (high - low) // 8
    for power in (power for power in range(low, high + 1) if power % step == 0):
        x = x_of(2.0**power)
        name = f"{2**power}×" if power >= 0 else f"1/{2**-power}"
        parts += [
            stroke([(x, 28), (x, bottom)], GRID if power else INK),
            label(x, bottom + 15, name, "middle"),
        ]
    for place, bar in enumerate(bars):
        y, (left, right) = 34 + 22 * place, sorted((x_of(1), x_of(bar.value)))
        parts += [
            label(390, y + 12, bar.name, "end"),
            stroke([(left, y + 8), (max(right, left + 1), y + 8)], bar.colour, width=15),
            label(right + 5, y + 12, f"{bar.value:.2f}×"),
        ]
    return svg(760, bottom + 24, title, parts)
