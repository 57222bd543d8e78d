"""A test case with a folder outside the checkout, in which it runs CMake and the compiler."""

import os
import shlex
import subprocess
import tempfile
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
CXX = [os.environ.get("TEST_CXX", "clang++-22"), *shlex.split(os.environ.get("TEST_CXX_ARGS", ""))]

Word = str | Path


class Scratch(unittest.TestCase):
    def setUp(self) -> None:
        folder = tempfile.TemporaryDirectory(prefix="ompsplit test ")  # Paths with spaces must work.
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)
        self.build = self.folder / "build"
        self.env = dict(os.environ)
        self.env.pop("OMPSPLIT_DEVICES", None)

    def call(self, *command: Word, fails: bool = False) -> str:
        """Returns what the command printed, on one line, since CMake wraps its messages."""
        done = subprocess.run(command, cwd=self.folder, env=self.env, text=True,
                              stdout=subprocess.PIPE, stderr=subprocess.STDOUT, check=False)
        self.assertEqual(done.returncode != 0, fails, f"{command}\n{done.stdout}")
        return " ".join(done.stdout.split())

    def script(self, name: str, text: str) -> Path:
        path = self.folder / "tools" / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(f"#!/bin/sh\n{text}\n")
        path.chmod(0o755)
        return path

    def configure(self, source: Path, *options: str, cxx: Word = ";".join(CXX),
                  fails: bool = False) -> str:
        if not (self.build / "CMakeCache.txt").exists():
            options += (f"-DCMAKE_CXX_COMPILER={cxx}",)
        return self.call("cmake", "-GNinja", "-S", source, "-B", self.build, *options, fails=fails)

    def make(self) -> str:
        return self.call("cmake", "--build", self.build, "-j1")
