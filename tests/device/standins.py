"""Runs a program with the stand-in GPU libraries in place of the real ones."""

import os
import subprocess
from pathlib import Path

FOLDER = Path(os.environ["TEST_FOLDER"])
PROGRAMS = Path(os.environ["TEST_PROGRAMS"])
STANDINS = FOLDER / "standins"
HAS_CUDA = (STANDINS / "libcuda.so").exists()


def images(name: str) -> str:
    return str(FOLDER / f"libimages-{name}.so")


def run(program: str, *arguments: str, **variables: str) -> subprocess.CompletedProcess[str]:
    """Runs in the build folder, with no other variables set, so that the user's cannot interfere."""
    environment = {"LD_LIBRARY_PATH": "standins"}
    if not HAS_CUDA:
        environment["CUDA_VISIBLE_DEVICES"] = ""
    return subprocess.run(
        [PROGRAMS / program, *arguments],
        env=environment | variables,
        cwd=FOLDER,
        capture_output=True,
        text=True,
        timeout=120,
        check=False,
    )
