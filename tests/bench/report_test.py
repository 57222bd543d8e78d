"""Tests ompsplit-bench at tiny sizes, and report.py on made-up results."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import unittest
from html.parser import HTMLParser
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

REPORT = Path(__file__).resolve().parents[2] / "bench" / "report.py"
PROGRAM = os.environ["OMPSPLIT_BENCH"]
HOSTILE = '<script>alert("&")<img src=x>'


class Page(HTMLParser):
    def __init__(self, path: Path) -> None:
        super().__init__()
        self.tags: list[str] = []
        self.attributes: set[str] = set()
        self.text = ""
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self.tags.append(tag)
        self.attributes |= {name for name, _ in attrs}

    def handle_data(self, data: str) -> None:
        self.text += data


def entry(name: str, microseconds: float, items: int = 2**28, label: str = "") -> dict[str, Any]:
    return {
        "run_name": f"{name}/real_time",
        "real_time": microseconds,
        "time_unit": "us",
        "items": items,
        "label": label,
    }


class ReportTest(unittest.TestCase):
    def setUp(self) -> None:
        self.folder = Path(tempfile.mkdtemp())
        self.addCleanup(shutil.rmtree, self.folder)

    def report(self, *arguments: str | Path, status: int = 0) -> str:
        done = subprocess.run(
            [sys.executable, REPORT, *arguments, "--out", self.folder],
            capture_output=True,
            text=True,
            check=False,
        )
        self.assertEqual(done.returncode, status, done.stdout + done.stderr)
        self.assertNotIn("Traceback", done.stderr)
        return re.sub(" +", " ", done.stdout + done.stderr)

    def made_up(self, *entries: dict[str, Any], **context: str) -> Path:
        path = self.folder / "given.json"
        path.write_text(
            json.dumps(
                {"context": {"lanes": "gpu:0,host"} | context, "benchmarks": entries}, indent=2
            )
        )
        return path

    def test_every_kernel_runs_and_gives_the_right_answer(self) -> None:
        tiny = ["--max-bytes=150000", "--rounds=1", "--benchmark_min_time=0.00001"]
        text = self.report(PROGRAM, "--sets", "Targets, survey,sweep", *tiny)
        document = json.loads((self.folder / "results.json").read_text())
        names = [run["run_name"].split("/") for run in document["benchmarks"]]
        kernels = "copy triad sum sum_struct dot min_loc fp32 fp64 launch"
        kernels += " stencil2d stencil3d spmv cg histogram_256_even"
        for who in ("ompsplit:all", "omp-host"):
            missing = set(kernels.split()) - {name[0] for name in names if name[3] == who}
            self.assertEqual(missing, set() if who == "ompsplit:all" else {"launch"})
        self.assertIn("-ffp-contract=off", document["context"]["flags"])
        self.assertEqual("No GPU was used" in text, document["context"]["has_gpu"] == "no")
        page = Page(self.folder / "report.html")
        self.assertIn("svg", page.tags)
        self.assertIn(document["context"]["compiler"], page.text)
        self.assertFalse(page.attributes & {"src", "href"})

    def test_targets_compare_medians_with_the_faster_variant(self) -> None:
        triad = "triad/resident/128M/"
        ours = [entry(triad + "ompsplit:gpu:0", time) for time in (90, 100, 900)]
        text = self.report(
            self.made_up(*ours, entry(triad + "cuda:a", 200), entry(triad + "cuda:b", 96))
        )
        self.assertIn("triad/resident/128M 100 µs cuda:b 96 µs 0.960 >= 0.97 NO", text)
        self.assertIn("Not measured: Sum, dot / CUB;", text)

    def test_efficiency_needs_a_real_share_from_each_device(self) -> None:
        name = "divergent/resident/64M/ompsplit:"
        alone = [entry(name + "gpu:0", 100), entry(name + "host", 400)]
        for shares, met in (("gpu:0=0.800 host=0.200", "yes"), ("gpu:0=0.990 host=0.010", "NO")):
            text = self.report(self.made_up(*alone, entry(name + "all", 82, label=shares)))
            self.assertIn(f"ideal 80 µs 0.976 >= 0.95 {met}", text)

    def test_names_stay_text_and_failures_show(self) -> None:
        whos = ("ompsplit:gpu:0", "ompsplit:host", "ompsplit:all", "cub:" + HOSTILE)
        problems = [
            ("sum/resident/256M", 2**28),
            (f"{HOSTILE}/host/{HOSTILE}", 8),
            (f"{HOSTILE}/host/9", 9),
        ]
        entries = [
            entry(f"{name}/{who}", 5, items, HOSTILE) for name, items in problems for who in whos
        ]
        entries.append(
            {"run_name": HOSTILE, "error_occurred": True, "error_message": "\x1b[2Jwrong"}
        )
        text = self.report(self.made_up(*entries, **{"device gpu:0": HOSTILE}), status=1)
        self.assertIn("FAILED", text)
        self.assertNotIn("\x1b", text)
        page = Page(self.folder / "report.html")
        self.assertFalse({"script", "img"} & set(page.tags))
        self.assertIn(HOSTILE, page.text)
        self.assertIn(
            HOSTILE, "".join(ElementTree.parse(self.folder / "headline.svg").getroot().itertext())
        )

    def test_a_file_cut_short_gives_its_finished_entries(self) -> None:
        path = self.made_up(entry("a/host/1/first", 7), entry("a/host/1/second", 8))
        path.write_text(path.read_text()[:-40])
        text = self.report(path, "--times")
        self.assertIn("first 7 µs", text)
        self.assertNotIn("second", text)

    def test_the_run_carries_on_after_a_crash(self) -> None:
        crashing = self.folder / "crashing"
        given = shlex.quote(str(self.made_up(entry("b/host/1/survivor", 7))))
        crashing.write_text(
            f"#!/bin/sh\ncp {given} {shlex.quote(str(self.folder))}/partial.json\n"
            'case "$*" in *--skip=1*) echo "problem 2 of 2: b/host/1" >&2; exit;; esac\n'
            'echo "problem 1 of 2: a/host/1" >&2; kill -KILL $$\n'
        )
        crashing.chmod(0o755)
        self.assertIn(
            "a/host/1 the program died of signal 9", self.report(crashing, "--sets=sweep", status=1)
        )
        self.assertEqual((self.folder / "results.json").read_text().count("survivor"), 2)

    def test_bad_input_is_named(self) -> None:
        self.assertIn(
            "'quick' is not a list of targets", self.report(PROGRAM, "--sets=quick", status=2)
        )
        self.assertIn(
            "--rounds takes a whole number", self.report(PROGRAM, "--rounds=many", status=2)
        )
        self.assertIn("Failed to match", self.report(PROGRAM, "--filter=no_such_kernel", status=2))
        (self.folder / "other.json").write_text("[1]")
        self.assertIn(
            "is not JSON from ompsplit-bench", self.report(self.folder / "other.json", status=2)
        )


if __name__ == "__main__":
    unittest.main()
