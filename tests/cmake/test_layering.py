"""Each folder of headers includes only those below it, and only kernel/ has target regions."""

import re
import unittest
from pathlib import Path

from scratch import ROOT

LIBRARY = ROOT / "include/ompsplit"
# From the bottom. The empty name stands for the top-level headers.
LAYERS = ["core", "schedule", "kernel", "device", "pool", "data", "exec", "algorithm", "mpi", ""]


def layer(header: Path) -> int:
    return LAYERS.index(header.parts[0] if len(header.parts) > 1 else "")


def headers() -> dict[Path, str]:
    """The code of each header, without comments or line continuations."""
    return {path.relative_to(LIBRARY): re.sub(r"(?m)^\s*//.*|\\\n", "", path.read_text())
            for path in LIBRARY.rglob("*.hpp")}


def matching(pattern: str) -> set[str]:
    """The folders and top-level headers whose code has the pattern."""
    return {path.parts[0] for path, code in headers().items() if re.search(pattern, code)}


class Layering(unittest.TestCase):
    def test_includes_point_down(self) -> None:
        edges = [(path, Path(name)) for path, code in headers().items()
                 for name in re.findall(r"#\s*include\s*<ompsplit/(.+?)>", code)]
        self.assertTrue(edges)
        self.assertEqual([f"{a} includes {b}" for a, b in edges if layer(b) > layer(a)], [])
        self.assertEqual(matching(r'#\s*include\s*"'), set())

    def test_target_regions_are_in_kernel(self) -> None:
        self.assertEqual(matching(r'(#\s*pragma\s+|(?i:pragma)\w*\(\s*"?)omp\s+target\b'), {"kernel"})

    def test_schedule_has_no_openmp_and_no_clock(self) -> None:
        self.assertNotIn("schedule", matching(r"<omp\.h>|pragma\s+omp|<chrono>|<ctime>|<time\.h>"))

    def test_the_core_never_includes_mpi(self) -> None:
        self.assertLessEqual(matching(r"<mpi\.h>|<ompsplit/mpi"), {"mpi", "mpi.hpp"})


if __name__ == "__main__":
    unittest.main()
