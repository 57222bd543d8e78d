#!/usr/bin/env python3
"""Runs ompsplit-bench, or reads its results. Prints a summary, and writes JSON, HTML and SVG."""

import argparse
import json
import os
import re
import sys
from pathlib import Path

sys.dont_write_bytecode = True  # Keeps the source tree clean.

from reporting import measure, page, summary  # noqa: E402
from reporting.results import Document, ReportError, merge, read, summarise  # noqa: E402

PROGRAM_SETS = ["targets", "survey", "sweep"]
SETS = [*PROGRAM_SETS, "start", "compile"]


def set_list(text: str) -> list[str]:
    names = re.findall(r"[^,\s]+", text.lower())
    if not names or not set(names) <= set(SETS):
        raise argparse.ArgumentTypeError(f"'{text}' is not a list of {', '.join(SETS)}")
    return names


def parse() -> tuple[argparse.Namespace, list[str]]:
    parser = argparse.ArgumentParser(
        description=__doc__,
        allow_abbrev=False,
        epilog="Options that start with --benchmark_ go to the program.",
    )
    add = parser.add_argument
    add(
        "sources",
        nargs="+",
        type=Path,
        metavar="FILE",
        help="ompsplit-bench, or .json results, which are merged and take its place",
    )
    add("--sets", type=set_list, help=f"any of {','.join(SETS)} (default: all)")
    add(
        "--filter",
        "--benchmark_filter",
        metavar="REGEX",
        help="run only the benchmarks whose names match",
    )
    add("--rounds", default="3", metavar="N", help="timings of each contender (default: 3)")
    add("--max-bytes", "--max_bytes", metavar="N", help="leave out larger problems")
    add(
        "--out",
        type=Path,
        metavar="FOLDER",
        help="where to write (default: report/ beside the program's folder)",
    )
    add("--misses", type=int, default=12, metavar="N", help="slow corners to print (default: 12)")
    add("--times", action="store_true", help="also print every contender's time")
    passed = [word for word in sys.argv[1:] if re.match(r"--benchmark_(?!filter)", word)]
    return parser.parse_intermixed_args(
        [word for word in sys.argv[1:] if word not in passed]
    ), passed


def run(program: Path, options: argparse.Namespace, passed: list[str], out: Path) -> Document:
    build = program.parent.parent
    sets = options.sets
    if not sets:
        sets = PROGRAM_SETS if options.filter else [*PROGRAM_SETS, "start"]
        if not options.filter and (build / "build.ninja").exists():
            sets = SETS
    progress = measure.Progress()
    documents = []
    if own := ",".join(name for name in sets if name in PROGRAM_SETS):
        given = {
            "sets": own,
            "rounds": options.rounds,
            "max_bytes": options.max_bytes,
            "benchmark_filter": options.filter,
        }
        arguments = [f"--{name}={value}" for name, value in given.items() if value is not None]
        documents.append(
            measure.run_suite(program, arguments + passed, out / "partial.json", progress)
        )
    if "start" in sets:
        documents.append(measure.first_result(program.parent, progress))
    if "compile" in sets:
        documents.append(measure.compile_time(build, progress))
    progress.clear()
    return merge(documents)


def main() -> int:
    options, passed = parse()
    out: Path | None = options.out
    files = [source for source in options.sources if source.suffix.lower() == ".json"]
    programs = [source.resolve() for source in options.sources if source not in files]
    for program in programs:
        if not (program.is_file() and os.access(program, os.X_OK)):
            raise ReportError(f"{program} is neither a program nor a .json file")
    if len(programs) > 1:
        raise ReportError("give one program")
    if programs:
        out = out or programs[0].parent.parent / "report"
    if out:
        out.mkdir(parents=True, exist_ok=True)
    if programs and out and not files:
        document = run(programs[0], options, passed, out)
    else:
        document = merge([read(file) for file in files])

    results = summarise(document)
    print(summary.text(results, options.misses, options.times))
    if out:
        written = {
            "results.json": json.dumps(document),
            "report.html": page.page(results),
            "headline.svg": page.headline_chart(results),
        }
        for name, text in written.items():
            if text:
                (out / name).write_text(text + "\n", encoding="utf-8", errors="replace")
        print(f"\nWrote {', '.join(name for name, text in written.items() if text)} in {out}")
    return 1 if results.failures else 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (ReportError, OSError) as error:
        print(f"report.py: {error}", file=sys.stderr)
        sys.exit(2)
    except KeyboardInterrupt:
        sys.exit(130)
