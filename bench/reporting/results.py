"""Reads Google Benchmark's JSON into one median for each problem and contender."""

import json
import statistics
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

Document = dict[str, Any]
SECONDS = {"ns": 1e-9, "us": 1e-6, "ms": 1e-3, "s": 1.0}
ALL = "ompsplit:all"
EQUAL = "ompsplit:equal"
NO_GPU = "No GPU was used: these are CPU figures, and say nothing about GPU speed."


class ReportError(Exception):
    """Something that the user can put right."""


@dataclass
class Problem:
    kernel: str
    residency: str
    size: str
    items: float = 0
    bytes: float = 0
    flops: float = 0
    seconds: dict[str, float] = field(default_factory=dict)
    shares: dict[str, str] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return f"{self.kernel}/{self.residency}/{self.size}"

    @property
    def work(self) -> tuple[float, str]:
        """What one call does, and the unit of that over seconds."""
        if self.flops:
            return self.flops / 1e9, "GFLOP/s"
        return (self.bytes / 1e9, "GB/s") if self.bytes else (self.items / 1e6, "M items/s")

    def speed(self, seconds: float) -> str:
        """A call's throughput, or for a single item its time."""
        amount, unit = self.work
        return f"{figure(amount / seconds)} {unit}" if self.items > 1 else duration(seconds)

    def split(self, who: str) -> str:
        """The shares of the lanes that took part."""
        return " ".join(s for s in self.shares.get(who, "").split() if not s.endswith("=0.000"))

    def best(self, *families: str) -> tuple[str, float] | None:
        """The fastest of these contenders and their variants, such as `cuda:march-4`."""
        found = [
            (who, s)
            for who, s in self.seconds.items()
            if who in families or who.split(":")[0] in families
        ]
        return min(found, key=lambda pair: pair[1], default=None)


@dataclass
class Results:
    context: dict[str, Any]
    problems: dict[str, Problem]
    failures: dict[str, str]

    @property
    def alone(self) -> list[str]:
        """The contenders that are one device each, the first device first."""
        return [f"ompsplit:{lane}" for lane in str(self.context.get("lanes", "")).split(",")]

    @property
    def has_gpu(self) -> bool:
        return self.context.get("has_gpu") != "no"

    def ideal(self, problem: Problem) -> float | None:
        """The time if every device worked at its speed alone."""
        if not all(who in problem.seconds for who in self.alone):
            return None
        return 1 / sum(1 / problem.seconds[who] for who in self.alone)

    def machine(self) -> list[tuple[str, str]]:
        keys = [key for key in self.context if key.startswith("device ")]
        keys += ["host_name", "date", "compiler", "flags", "cuda"]
        return [
            (key.replace("_", " "), str(self.context[key])) for key in keys if key in self.context
        ]


def figure(value: float) -> str:
    return f"{value:.0f}" if abs(value) >= 100 else f"{value:.3g}"


def duration(seconds: float) -> str:
    scale, unit = next(
        ((s, u) for s, u in ((1, "s"), (1e-3, "ms")) if abs(seconds) >= s), (1e-6, "µs")
    )
    return f"{figure(seconds / scale)} {unit}"


def read(path: Path) -> Document:
    """Reads a results file. One that a crash cut short gives its finished entries."""
    text = path.read_text(encoding="utf-8", errors="replace")
    for attempt in (text, text + "]}", text[: text.rfind("\n    }")] + "}]}"):
        try:
            document = json.loads(attempt)
        except json.JSONDecodeError:
            continue
        if isinstance(document, dict) and isinstance(document.get("benchmarks"), list):
            return document
    raise ReportError(f"{path} is not JSON from ompsplit-bench")


def merge(documents: list[Document]) -> Document:
    context: dict[str, Any] = {}
    for document in documents:
        context = document.get("context", {}) | context
    return {"context": context, "benchmarks": [run for d in documents for run in d["benchmarks"]]}


def summarise(document: Document) -> Results:
    results = Results(document["context"], {}, {})
    samples: dict[tuple[str, str], list[float]] = defaultdict(list)
    for run in document["benchmarks"]:
        try:
            name = run["run_name"].removesuffix("/real_time")
            if run.get("error_occurred"):
                results.failures[name] = run["error_message"]
            elif run.get("aggregate_name", "median") == "median":
                kernel, residency, size, who = name.split("/", 3)
                seconds = run["real_time"] * SECONDS[run["time_unit"]]
                amounts = [run.get(rate, 0) * seconds for rate in ("bytes", "flops")]
                new = Problem(kernel, residency, size, run.get("items", 1), *amounts)
                results.problems.setdefault(new.name, new).shares[who] = run.get("label", "")
                samples[new.name, who].append(seconds)
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise ReportError(f"this entry is not from ompsplit-bench: {run}") from error
    for (name, who), times in samples.items():
        if f"{name}/{who}" not in results.failures:
            results.problems[name].seconds[who] = statistics.median(times)
    return results
