"""Builds and runs a sum outside the checkout, in each way that a user can get the library."""

import shlex
import shutil
import unittest
from pathlib import Path

from scratch import CXX, ROOT, Scratch


class Package(Scratch):
    def setUp(self) -> None:
        super().setUp()
        self.user = shutil.copytree(Path(__file__).parent / "user", self.folder / "user")
        self.source = shutil.copytree(ROOT, self.folder / "source",
                                      ignore=shutil.ignore_patterns(".*", "build*"))

    def check_sum(self, program: Path) -> None:
        virtual = "virtual" in self.env["TEST_ARCHS"]
        self.env |= {"OMPSPLIT_DEVICES": "virtual:0=1,host=1" if virtual else "host",
                     "CUDA_VISIBLE_DEVICES": "", "ROCR_VISIBLE_DEVICES": ""}
        self.assertRegex(self.call(program), r"(^| )499500$")

    def check_project(self, option: str) -> None:
        self.configure(self.user, option)
        self.assertIn("[2/2] Linking CXX executable sum", self.make())  # Nothing else is built.
        self.assertIn("Total Tests: 0", self.call("ctest", "--test-dir", self.build, "-N"))
        self.check_sum(self.build / "sum")

    def check_install(self, prefix: Path) -> None:
        shutil.rmtree(self.source)
        shutil.rmtree(self.build)
        moved = prefix.rename(self.folder / "moved")
        self.check_project(f"-DCMAKE_PREFIX_PATH={moved}")

    def test_find_package(self) -> None:
        self.configure(self.source, "-DOMPSPLIT_TESTS=OFF")
        self.call("cmake", "--install", self.build, "--prefix", self.folder / "prefix")
        self.check_install(self.folder / "prefix")

    def test_cpack(self) -> None:
        self.configure(self.source, "-DOMPSPLIT_TESTS=OFF")
        self.call("cpack", "--config", self.build / "CPackConfig.cmake", "-B", "packages")
        self.assertEqual(len(list(self.folder.glob("packages/ompsplit-*.deb"))), 1)
        [archive] = self.folder.glob("packages/ompsplit-*.tar.gz")
        self.call("tar", "-xf", archive)
        [prefix] = self.folder.glob("ompsplit-*")
        self.check_install(prefix)

    def test_fetch_content(self) -> None:
        self.env = {k: v for k, v in self.env.items() if not k.startswith("GIT_")}
        self.env["GIT_CONFIG_GLOBAL"] = "/dev/null"
        git = ("git", "-C", self.source, "-c", "user.name=test", "-c", "user.email=")
        self.call(*git, "init", "-b", "main")
        self.call(*git, "add", ".")
        self.call(*git, "commit", "-m", "Snapshot")
        self.check_project(f"-DURL={self.source.as_uri()}")

    def test_add_subdirectory(self) -> None:
        self.check_project(f"-DSOURCE={self.source}")

    def test_compiler_command(self) -> None:
        self.call(*CXX, "-std=c++20", *shlex.split(self.env["TEST_FLAGS"]),
                  f"-I{self.source}/include", self.user / "sum.cpp", "-o", "sum")
        self.check_sum(self.folder / "sum")


if __name__ == "__main__":
    unittest.main()
