"""Builds the self-contained HTML page, and the README's chart."""

from html import escape
from itertools import cycle

from . import summary, targets
from .charts import INK, Bar, Line, line_chart, ratio_chart
from .results import ALL, EQUAL, NO_GPU, Problem, Results

FASTER, SLOWER = "#0072b2", "#d55e00"
DEVICE_COLOURS = ["#0072b2", "#009e73", "#56b4e9", "#7b4fa3"]
PEER_COLOURS = ["#d55e00", "#e69f00", "#cc79a7", "#8c6d31", "#b2182b", "#6b8e23"]
PEER_NAMES = {
    "cub": "CUB",
    "thrust": "Thrust",
    "cuda": "hand-written CUDA",
    "omp-target": "OpenMP offload",
}
STYLE = """
body { font: 15px/1.45 system-ui, sans-serif; color: #24292f; background: #fff;
       max-width: 1400px; margin: 2em auto; padding: 0 1em }
svg { max-width: 100%; vertical-align: top }
.scroll { overflow-x: auto }
table { border-collapse: collapse; font-size: 13px; font-variant-numeric: tabular-nums }
th, td { text-align: left; padding: 3px 14px 3px 0; border-bottom: 1px solid #d8dee4 }
td:not(:last-child) { white-space: nowrap }
td:last-child { min-width: 16em }
.bad { color: #b2182b; font-weight: 600 }
"""


def bar(name: str, ratio: float) -> Bar:
    return Bar(name, ratio, FASTER if ratio >= 1 else SLOWER)


def headline_chart(results: Results) -> str | None:
    bars = []
    for case in targets.headlines(results):
        peer = PEER_NAMES[case.rival.split(":")[0]]
        copied = "copy + " * (case.problem.residency == "host")
        bars.append(bar(f"{case.problem.name.replace('/', ', ')}: {copied}{peer}", case.ratio))
    device = results.context.get("device " + results.alone[0].removeprefix("ompsplit:"), "")
    title = f"ompsplit's speed over each peer's, on {str(device).split(' (')[0]}"
    return ratio_chart(title + ("" if results.has_gpu else " (no GPU)"), bars) if bars else None


def throughput_chart(results: Results, group: list[Problem]) -> str:
    def line(name: str, colour: str, dashes: str, times: list[float | None]) -> Line:
        return Line(
            name,
            colour,
            dashes,
            [(p.items, p.work[0] / s) for p, s in zip(group, times, strict=True) if s],
        )

    def times(family: str) -> list[float | None]:
        return [found[1] if (found := problem.best(family)) else None for problem in group]

    lines = [
        line(who, colour, "none", times(who))
        for who, colour in zip(results.alone, cycle(DEVICE_COLOURS))
    ]
    lines += [line(EQUAL, "#8c959f", "none", times(EQUAL)), line(ALL, INK, "none", times(ALL))]
    lines.append(line("ideal", INK, "2 3", [results.ideal(problem) for problem in group]))
    lines += [
        line(who, colour, "6 3", times(who))
        for who, colour in zip(summary.PEERS, PEER_COLOURS, strict=True)
    ]
    title = f"{group[0].kernel}, {group[0].residency} data: {group[0].work[1]} by size"
    return line_chart(
        title,
        {problem.items: problem.size for problem in group},
        [line for line in lines if line.points],
    )


def charts(results: Results) -> str:
    groups = list(summary.surveyed(results).values())
    against_peers, against_ideal = [], []
    for *_, problem in groups:
        peer, ideal = problem.best(*summary.PEERS), results.ideal(problem)
        if peer and ALL in problem.seconds:
            against_peers.append(bar(f"{problem.name}: {peer[0]}", peer[1] / problem.seconds[ALL]))
        if ideal and ALL in problem.seconds:
            against_ideal.append(bar(problem.name, ideal / problem.seconds[ALL]))
    drawn = [
        headline_chart(results),
        against_peers
        and ratio_chart("All devices together: speed over the best peer's", against_peers),
        against_ideal and ratio_chart("All devices together: speed over the ideal", against_ideal),
        *(throughput_chart(results, group) for group in groups if len(group) > 1),
    ]
    return "\n".join(chart for chart in drawn if chart)


def as_html(table: summary.Table) -> str:
    def cell(text: str) -> str:
        return f'<td class="bad">{text}</td>' if text == "NO" else f"<td>{escape(text)}</td>"

    head = "".join(f"<th>{escape(name)}</th>" for name in table.header)
    rows = "\n".join(f"<tr>{''.join(map(cell, row))}</tr>" for row in table.rows)
    body = f'<div class="scroll"><table><tr>{head}</tr>\n{rows}</table></div>'
    return f"<h2>{escape(table.title)}</h2>{body}<p>{escape(table.note)}</p>"


def page(results: Results) -> str:
    warnings = [NO_GPU] * (not results.has_gpu)
    warnings += [f"{len(results.failures)} benchmarks failed; they are listed below."] * bool(
        results.failures
    )
    machine = summary.Table("Machine", ["", ""], [list(pair) for pair in results.machine()])
    first, *others = summary.tables(results) or [summary.Table("No comparisons", [], [])]
    return f"""<!doctype html>
<html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>ompsplit benchmarks</title><style>{STYLE}</style></head><body>
<h1>ompsplit benchmarks</h1>
{"".join(f'<p class="bad">{warning}</p>' for warning in warnings)}
{as_html(machine)}
{as_html(first)}
<h2>Charts</h2>
{charts(results)}
{"".join(map(as_html, [*others, summary.every_time(results)]))}
</body></html>
"""
