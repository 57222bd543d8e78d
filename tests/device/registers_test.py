"""Holds the library's basic kernels to their register budget on gfx803 and gfx906."""

import json
import unittest

from standins import images, run


class Registers(unittest.TestCase):
    def test_no_spills_and_at_most_48_vgprs(self) -> None:
        result = run("ompsplit-info", "--json", "--kernels", images("basic"))
        kernels = json.loads(result.stdout)["kernels"]
        for arch in "gfx803", "gfx906":
            for name in "basic_sum", "basic_dot", "basic_triad":
                with self.subTest(arch=arch, name=name):
                    found = [k for k in kernels if k["arch"] == arch and name in k["name"].split()]
                    self.assertTrue(found)
                    for kernel in found:
                        self.assertEqual(kernel["spills"], 0)
                        self.assertLessEqual(kernel["registers"], 48)
