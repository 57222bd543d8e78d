"""./run, with stand-ins for the programs that it calls."""

import shutil
import unittest
from pathlib import Path

from scratch import ROOT, Scratch

on_debian_12 = unittest.skipUnless("=bookworm" in Path("/etc/os-release").read_text(), "not Debian 12")


class Run(Scratch):
    def setUp(self) -> None:
        super().setUp()
        shutil.copy(ROOT / "run", self.folder)
        shutil.copytree(ROOT / "cmake", self.folder / "cmake")
        (self.build / "bin").mkdir(parents=True)
        (self.build / "devices-without-gpu").write_text("virtual:0,host")
        self.script("dot", 'echo "dot on $OMPSPLIT_DEVICES"').rename(self.build / "bin/dot")
        for name in ("cmake", "apt-get", "clang++-22", "my c++"):
            self.script(name, f'echo "{name} $*"')
        self.script("sudo", 'exec "$@"')
        tools = self.script("dpkg-query", 'case "$3" in clang-22 | ninja-build) exit 1 ;; esac\n'
                                          "echo installed").parent
        self.env = {"PATH": f"{tools}:{self.env['PATH']}", "HOME": str(self.folder)}

    @on_debian_12
    def test_says_what_is_missing_then_installs_it(self) -> None:
        self.assertRegex(self.call("./run", "demo"), "Installing Debian packages: ninja-build clang-22 "
                                                     "apt-get .*recommends ninja-build clang-22 cmake")

    @on_debian_12
    def test_installs_no_compiler_under_cxx(self) -> None:
        self.env["CXX"] = "my c++"
        self.assertRegex(self.call("./run", "demo"), r"recommends ninja-build cmake .*/my c\+\+ ")

    def test_another_compiler_gets_a_fresh_build(self) -> None:
        self.call("./run", "demo")
        self.assertNotIn("--fresh", self.call("./run", "demo"))
        self.env["CXX"] = "my c++"
        self.assertIn("--fresh", self.call("./run", "demo"))

    def test_demo_without_a_gpu(self) -> None:
        self.assertRegex(self.call("./run", "demo"), "No GPU was found.*dot on virtual:0,host$")
        self.env["OMPSPLIT_DEVICES"] = "host@2"
        self.assertRegex(self.call("./run", "demo"), "dot on host@2$")

    def test_mistakes(self) -> None:
        self.assertRegex(self.call("./run", "tset", fails=True), "no command 'tset'.*Usage")
        self.env["CXX"] = "no-such-compiler"
        self.assertIn("CXX is 'no-such-compiler'", self.call("./run", "demo", fails=True))


if __name__ == "__main__":
    unittest.main()
