"""The project's speed targets, and how each is judged from the results."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass

from .results import ALL, Problem, Results, duration

Rival = Callable[[Results, Problem], tuple[str, float] | None]
FIRST = "the first device"
REDUCTIONS = r"(sum\w*|dot|min|max|min_loc)/resident/.*"
REAL_SHARE = 0.05


def peers(*families: str) -> Rival:
    return lambda _, problem: problem.best(*families)


def best_device(results: Results, problem: Problem) -> tuple[str, float] | None:
    return problem.best(*results.alone)


def first_device(results: Results, problem: Problem) -> tuple[str, float] | None:
    return problem.best(results.alone[0])


def ideal(results: Results, problem: Problem) -> tuple[str, float] | None:
    seconds = results.ideal(problem)
    return ("ideal", seconds) if seconds else None


def nothing(_results: Results, _problem: Problem) -> tuple[str, float]:
    return "", 0.0


def resized(size: str) -> Rival:
    """Our own time at another size or shape, scaled to the same number of items."""

    def rival(results: Results, problem: Problem) -> tuple[str, float] | None:
        other = results.problems.get(f"{problem.kernel}/{problem.residency}/{size}")
        found = other and other.best(results.alone[0] if problem.residency == "resident" else ALL)
        return (f"as {size}", found[1] * problem.items / other.items) if other and found else None

    return rival


@dataclass(frozen=True)
class Target:
    """Our speed over the rival's must reach `ratio`, or our time beyond its stay within `extra`."""

    label: str
    problems: str
    rival: Rival
    ratio: float = 0
    extra: float = 0
    who: str = FIRST
    items: tuple[float, float] = (0, math.inf)
    worst_only: bool = False
    shared: bool = False  # Every device must also do a real share.


CUB, CUDA, CLAUSE = peers("cub"), peers("cuda"), peers("omp-target")
LARGE = (2**26, math.inf)
TARGETS = [
    Target("Sum, dot / CUB", "(sum|dot)/resident/256M", CUB, 0.97),
    Target("Large reductions / CUB", REDUCTIONS, CUB, 0.97, items=LARGE, worst_only=True),
    Target("Any reduction / CUB", REDUCTIONS, CUB, 1 / 1.3, worst_only=True),
    Target("Any reduction / clause", REDUCTIONS, CLAUSE, 2, worst_only=True),
    Target(
        "Small sums / Thrust",
        "sum/resident/.*",
        peers("thrust"),
        2,
        items=(2**10, 2**20),
        worst_only=True,
    ),
    Target("Triad / CUDA", "triad/resident/.*", CUDA, 0.97, items=LARGE, worst_only=True),
    Target("Arithmetic / CUDA", "(costly|cheap)/resident/.*", CUDA, 0.95),
    Target("Host alone / OpenMP", "sum/host/256M", peers("omp-host"), 1, who="ompsplit:host"),
    Target("2 GiB, GPU / copy + CUB", "sum/host/256M", CUB, 4),
    Target("2 GiB, all / copy + CUB", "sum/host/256M", CUB, 10, who=ALL),
    Target("2 GiB, all / best device", "sum/host/256M", best_device, 0.97, who=ALL),
    Target("Tiny, all / copy + CUB", "sum/host/1000", CUB, 5, who=ALL),
    Target(
        "Any host data / best peer",
        ".*/host/.*",
        peers("omp-host", "cub", "cuda"),
        0.95,
        who=ALL,
        worst_only=True,
    ),
    Target("Efficiency together", "divergent/resident/.*", ideal, 0.95, who=ALL, shared=True),
    Target("Own cost, on the host", "sum/host/1", nothing, extra=2e-6, who=ALL),
    Target("Own cost, on a device", "launch/resident/1", CLAUSE, extra=2e-6),
    Target("Stencils / CUDA", r"stencil\dd/resident/.*", CUDA, 0.97, items=LARGE),
    Target(
        "Two lanes / one",
        r"stencil\dd/resident/.*",
        first_device,
        0.9,
        who="ompsplit:twice",
        items=LARGE,
    ),
    Target("Tall, wide / square", "stencil2d/resident/(4Mx16|16x4M)", resized("8Kx8K"), 0.5),
    Target("CG / OpenMP offload", "cg/resident/.*", CLAUSE, 2, items=(1e4, 1e6)),
    Target("CG / CUDA", "cg/resident/10000000", CUDA, 0.9),
    Target("Histogram / CUB", "histogram.*/resident/64M", CUB, 0.8),
    Target("16 times the size", "sum_float/.*/1073741823", resized("67108879"), 0.9, who=""),
    Target("First result", "first_result/.*", CLAUSE, extra=0.05, who="ompsplit"),
    Target("Compile time", "compile/.*", CLAUSE, extra=2, who="ompsplit"),
]


@dataclass(frozen=True)
class Case:
    target: Target
    problem: Problem
    who: str
    rival: str
    theirs: float

    @property
    def ours(self) -> float:
        return self.problem.seconds[self.who]

    @property
    def ratio(self) -> float:
        return self.theirs / self.ours

    @property
    def margin(self) -> float:
        """At least 1 when the figure is reached."""
        target = self.target
        return (
            self.ratio / target.ratio if target.ratio else (self.theirs + target.extra) / self.ours
        )

    @property
    def met(self) -> bool:
        shares = [float(s) for s in re.findall(r"=([\d.]+)", self.problem.shares[self.who])]
        return self.margin >= 1 and not (self.target.shared and min(shares, default=0) < REAL_SHARE)


def cases(results: Results, target: Target) -> list[Case]:
    found = []
    for problem in results.problems.values():
        who = target.who or (FIRST if problem.residency == "resident" else ALL)
        who = results.alone[0] if who == FIRST else who
        low, high = target.items
        if re.fullmatch(target.problems, problem.name) and low <= problem.items <= high:
            rival = target.rival(results, problem)
            if rival and who in problem.seconds:
                found.append(Case(target, problem, who, *rival))
    return found


HEADER = ["Target", "Problem", "Ours", "Best peer", "Its time", "Ratio", "Goal", "Met", "Note"]


def row(case: Case, note: str = "") -> list[str]:
    target, problem = case.target, case.problem
    if target.ratio:
        reached, goal = f"{case.ratio:.3f}", f">= {target.ratio:.2g}"
    else:
        reached, goal = (
            f"{'+' * (case.ours >= case.theirs)}{duration(case.ours - case.theirs)}",
            f"< {duration(target.extra)}",
        )
    notes = [note, problem.split(ALL) if case.who == ALL else ""]
    if (
        target.who == FIRST
        and target.ratio
        and ALL in problem.seconds
        and problem.residency == "resident"
    ):
        notes.append(f"all devices: {case.theirs / problem.seconds[ALL]:.2f}")
    theirs = duration(case.theirs) if case.theirs else ""
    met = "yes" if case.met else "NO"
    return [
        target.label,
        problem.name,
        duration(case.ours),
        case.rival,
        theirs,
        reached,
        goal,
        met,
        "; ".join(filter(None, notes)),
    ]


def table(results: Results) -> tuple[list[list[str]], list[str]]:
    """The rows of the targets table, and the targets that the results cannot judge."""
    rows, unmeasured = [], []
    for target in TARGETS:
        found = cases(results, target)
        if not found:
            unmeasured.append(target.label)
        elif target.worst_only:
            note = f"worst; {sum(case.met for case in found)} of {len(found)} met"
            rows.append(row(min(found, key=lambda case: case.margin), note))
        else:
            rows += map(row, found)
    return rows, unmeasured


def misses(results: Results) -> list[list[str]]:
    """Each miss among the targets that the table shows only the worst of, the worst first."""
    found = [
        case
        for target in TARGETS
        if target.worst_only
        for case in cases(results, target)
        if not case.met
    ]
    return [row(case) for case in sorted(found, key=lambda case: case.margin)]


def headlines(results: Results) -> list[Case]:
    """What the README's chart shows."""
    chosen = [
        ("sum/resident/256M", CUB),
        ("sum/resident/256M", CLAUSE),
        ("sum/resident/1K", peers("thrust")),
        ("sum/host/256M", CUB),
        ("triad/resident/128M", CUDA),
        ("stencil2d/resident/16Kx16K", CUDA),
        ("cg/resident/1000000", CLAUSE),
        ("cg/resident/10000000", CUDA),
        ("histogram_256_even/resident/64M", CUB),
    ]
    return [case for name, rival in chosen for case in cases(results, Target("", name, rival))]
