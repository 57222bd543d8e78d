"""The manual's links lead somewhere, and it leaves no page or variable out: pages_test.py PAGE..."""

import re
import sys
import unittest
from pathlib import Path

from scratch import ROOT

PAGES = [Path(page).resolve() for page in sys.argv[1:]]


def links(page: Path) -> list[tuple[Path, str]]:
    """The file and the anchor of each link within the project."""
    prose = re.sub(r"(?ms)^```.*?^```$|`[^`\n]*`", "", page.read_text())
    return [((page.parent / file).resolve() if file else page, anchor)
            for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose)]


def anchors(page: Path) -> set[str]:
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-")
            for heading in re.findall(r"(?m)^#+ (.*)", page.read_text())}


class Manual(unittest.TestCase):
    def test_links_lead_somewhere(self) -> None:
        self.assertEqual([f"{page.name}: {file.name}#{anchor}" for page in PAGES for file, anchor in links(page)
                          if not file.exists() or (anchor and anchor not in anchors(file))], [])

    def test_the_readme_lists_every_page_and_example(self) -> None:
        readme = ROOT / "README.md"
        listed = {readme} | {file for file, _ in links(readme)}
        examples = set(ROOT.glob("examples/*.cpp")) - set(ROOT.glob("examples/mpi_*"))  # mpi.md has those.
        self.assertEqual({*PAGES, *examples} - listed, set())

    def test_the_reference_lists_every_variable(self) -> None:
        read = {name for header in ROOT.glob("include/**/*.hpp")
                for name in re.findall(r'"(OMPSPLIT_\w+)"', header.read_text())}
        self.assertTrue(read)
        self.assertEqual(read - set(re.findall(r"\w+", (ROOT / "docs/reference.md").read_text())), set())


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1])
