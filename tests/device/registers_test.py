"""Holds the library's basic kernels to their register budget on gfx803 and gfx906."""

import json
import unittest

from standins import images, run


class Registers(unittest.TestCase):
    def test_no_spills_and_at_most_48_vgprs(self) -> None:
        result = run("ompsplit-info", "--json", "--kernels", images("basic"))
        kernels = json.loads(result.stdout)["kernels"]
        for arch in "gfx803", "gfx906":
            found = [k for k in kernels if k["arch"] == arch and "basic_kernels.cpp:" in k["name"]]
            self.assertEqual(len(found), 3)
            for kernel in found:
                with self.subTest(arch=arch, name=kernel["name"]):
                    self.assertEqual(kernel["spills"], 0)
                    self.assertLessEqual(kernel["registers"], 48)
