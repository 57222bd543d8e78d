"""Runs the benchmark program, and times the dot example's start and build."""

import os
import re
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

from .results import Document, ReportError, merge, read

DOT_PROGRAMS = {"ompsplit": "dot", "omp-target": "ompsplit-bench-plain-dot"}


def failure(name: str, message: str) -> Document:
    return {"benchmarks": [{"run_name": name, "error_occurred": True, "error_message": message}]}


class Progress:
    """One changing line on a terminal; elsewhere a line every ten seconds."""

    def __init__(self) -> None:
        self.start = self.shown = time.monotonic()

    def show(self, text: str) -> None:
        now = time.monotonic()
        line = f"[{now - self.start:3.0f} s] {text}"
        if sys.stderr.isatty():
            print(f"\x1b[K{line}", end="\r", file=sys.stderr, flush=True)
        elif now - self.shown >= 10:
            print(line, file=sys.stderr, flush=True)
            self.shown = now

    def clear(self) -> None:
        if sys.stderr.isatty():
            print("\x1b[K", end="", file=sys.stderr, flush=True)


def run_suite(program: Path, arguments: list[str], partial: Path, progress: Progress) -> Document:
    """Writes to `partial` as it goes. After a crash, it carries on from the next problem."""
    documents = []
    resume: list[str] = []
    while True:
        partial.unlink(missing_ok=True)
        # In JSON format the program keeps its account of the machine off stderr.
        own = [
            "--progress",
            "--benchmark_format=json",
            f"--benchmark_out={partial}",
            "--benchmark_out_format=json",
        ]
        current = None
        with subprocess.Popen(
            [program, *arguments, *own, *resume],
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
            errors="replace",
        ) as child:
            for line in child.stderr or []:
                if found := re.fullmatch(r"problem (\d+) of (\d+): (.*)\n", line):
                    current = found
                    progress.show(line.rstrip())
                else:
                    progress.clear()
                    sys.stderr.write(line)
        if current:
            documents.append(read(partial))
        partial.unlink(missing_ok=True)
        if not current and not documents:
            raise ReportError(f"{program.name} measured nothing (status {child.returncode})")
        if not current or child.returncode >= 0:
            return merge(documents)
        documents.append(failure(current[3], f"the program died of signal {-child.returncode}"))
        if current[1] == current[2]:
            return merge(documents)
        resume = [f"--skip={current[1]}"]


def compare(name: str, rounds: int, timer: Callable[[str], float], progress: Progress) -> Document:
    runs = []
    try:
        for _ in range(rounds):
            for who, target in DOT_PROGRAMS.items():
                progress.show(f"{name}: {target}")
                runs.append(
                    {
                        "run_name": f"{name}/host/dot/{who}",
                        "real_time": timer(target),
                        "time_unit": "s",
                    }
                )
    except (OSError, subprocess.CalledProcessError) as error:
        return failure(name, str(error))
    return {"benchmarks": runs}


def first_result(folder: Path, progress: Progress) -> Document:
    """From starting the process to its first output."""

    def timer(target: str) -> float:
        ours, theirs = os.openpty()  # Into a pipe, output would wait until the program ends.
        with open(ours, "rb", buffering=0) as output:
            start = time.perf_counter()
            with subprocess.Popen([folder / target], stdout=theirs) as child:
                os.close(theirs)
                output.read(1)
                seconds = time.perf_counter() - start
        if child.returncode:
            raise subprocess.CalledProcessError(child.returncode, target)
        return seconds

    return compare("first_result", 3, timer, progress)


def compile_time(build: Path, progress: Progress) -> Document:
    """Repeats the commands by which Ninja compiles and links each program."""

    def timer(target: str) -> float:
        commands = subprocess.check_output(
            ["ninja", "-t", "commands", target], cwd=build, text=True
        )
        start = time.perf_counter()
        subprocess.run(["sh", "-e"], input=commands, cwd=build, text=True, check=True)
        return time.perf_counter() - start

    return compare("compile", 3, timer, progress)
