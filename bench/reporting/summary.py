"""The report's tables, and their form as plain text."""

from dataclasses import dataclass

from . import targets
from .results import ALL, EQUAL, NO_GPU, Problem, Results, duration

PEERS = ("cub", "thrust", "cuda", "omp-host", "omp-target", "omp-tasks")


@dataclass
class Table:
    title: str
    header: list[str]
    rows: list[list[str]]
    note: str = ""


def surveyed(results: Results) -> dict[tuple[str, str], list[Problem]]:
    """For each kernel and residency, the problems that ran on every device, smallest first."""
    groups: dict[tuple[str, str], list[Problem]] = {}
    devices = [who for who in results.alone if not who.startswith("ompsplit:host")]
    for problem in results.problems.values():
        needed = devices if problem.kernel in ("upload", "download") else results.alone
        if needed and all(who in problem.seconds for who in needed):
            groups.setdefault((problem.kernel, problem.residency), []).append(problem)
    return {
        key: sorted(group, key=lambda problem: problem.items)
        for key, group in sorted(groups.items())
    }


def devices_table(results: Results) -> Table:
    columns = [*results.alone, EQUAL, ALL]
    rows = []
    for *_, problem in surveyed(results).values():
        speeds = [
            problem.speed(problem.seconds[who]) if who in problem.seconds else "" for who in columns
        ]
        ideal, best, peer = (
            results.ideal(problem),
            problem.best(*results.alone),
            problem.best(*PEERS),
        )
        together = ["", ""]
        if ideal and best and ALL in problem.seconds:
            together = [f"{seconds / problem.seconds[ALL]:.2f}" for seconds in (ideal, best[1])]
        rival = f"{problem.speed(peer[1])} {peer[0]}" if peer else ""
        rows.append([problem.name, *speeds, *together, problem.split(ALL), rival])
    names = [who.removeprefix("ompsplit:") for who in columns]
    header = ["Problem", *names, "Efficiency", "Gain", "Shares", "Best peer"]
    note = "Gain is the speed of all over the best device's: above 1, the others are worth using."
    return Table("Each device, and all together", header, rows, note)


def tables(results: Results, most_misses: int | None = None) -> list[Table]:
    rows, unmeasured = targets.table(results)
    note = "Ratio is our speed over the peer's."
    if unmeasured:
        note += f" Not measured: {'; '.join(unmeasured)}."
    misses = targets.misses(results)
    shown = misses[:most_misses]
    every = [
        devices_table(results),
        Table(
            "Slow corners, the worst first",
            targets.HEADER,
            shown,
            f"{len(shown)} of {len(misses)} misses.",
        ),
        Table("Targets", targets.HEADER, rows, note),
        Table("FAILED", ["Benchmark", "Error"], [list(pair) for pair in results.failures.items()]),
    ]
    return [table for table in every if table.rows]


def every_time(results: Results) -> Table:
    rows = [
        [
            problem.name,
            ", ".join(f"{who} {duration(seconds)}" for who, seconds in problem.seconds.items()),
        ]
        for problem in results.problems.values()
    ]
    return Table("Every time", ["Problem", "Median time of a call"], rows)


def as_text(table: Table) -> str:
    lines = [table.header, *table.rows]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    body = ["  ".join(map(str.ljust, line, widths)).rstrip() for line in lines]
    return "\n".join(filter(None, [table.title, *body, table.note]))


def text(results: Results, most_misses: int, times: bool) -> str:
    parts = ["\n".join(f"{key}: {value}" for key, value in results.machine())]
    parts += map(as_text, [every_time(results)] * times + tables(results, most_misses))
    if not results.has_gpu:
        parts.append(NO_GPU)
    # Names come from files and drivers, and must not steer the terminal.
    return "".join(c if c.isprintable() or c == "\n" else "?" for c in "\n\n".join(parts))
