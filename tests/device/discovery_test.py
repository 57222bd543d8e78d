"""Runs discovery under the real OpenMP runtime, on cards that the stand-in libraries present."""

import tempfile
import unittest
from pathlib import Path

from standins import HAS_CUDA, STANDINS, run

MI50 = "AMD Instinct MI50|gfx906|AMDGPU-GPU-5ee1a0c172dc768b|0000:43:00.0|16|60|"
H200 = "NVIDIA H200|sm_90|CUDA-" + "be" * 16 + "|0000:c1:00.0|140|132|sm_90"


def wx3200(agent: int, image: str = "gfx803") -> str:
    return f"AMD Radeon Pro WX 3200|gfx803|AMDGPU-{agent}|0000:0a:00.0|4|10|{image}"


class Discovery(unittest.TestCase):
    def probe(self, libraries: str, **variables: str) -> tuple[list[str], str]:
        """The GPUs, sorted, and the notice. Numbering with and without UIDs must agree."""
        preload = " ".join(f"./libimages-{name}.so" for name in libraries.split())
        result = run("discovery-probe", LD_PRELOAD=preload, **variables)
        self.assertEqual(result.returncode, 0, result.stderr)
        found: dict[str, list[str]] = {"early": [], "replayed": [], "late": []}
        for line in result.stdout.splitlines():
            stage, number, device = line.split("|", 2)
            self.assertEqual(int(number), len(found[stage]))
            found[stage].append(device)
        self.assertIn("|HOST|", found["early"][-1])
        self.assertEqual(found["replayed"], found["early"])
        self.assertEqual(found["late"], found["early"])
        return sorted(d for d in found["early"] if "|AMDGPU-" in d or "|CUDA-" in d), result.stderr

    def test_both_cards_in_either_order(self) -> None:
        for cards, agent in ("mi50,wx3200", 1), ("wx3200,mi50", 0):
            gpus, notice = self.probe("mixed", STANDIN_HSA=cards, OMP_TARGET_OFFLOAD="mandatory")
            self.assertEqual(gpus, [MI50 + "gfx906", wx3200(agent)])
            self.assertNotIn("AMD ", notice)

    def test_rocr_visible_devices_filters_and_reorders(self) -> None:
        for visible, expected in ("1", [wx3200(0)]), ("1,0", [MI50 + "gfx906", wx3200(0)]):
            gpus, _ = self.probe("mixed", STANDIN_HSA="mi50,wx3200", ROCR_VISIBLE_DEVICES=visible)
            self.assertEqual(gpus, expected)

    @unittest.skipUnless(HAS_CUDA, "no CUDA headers")
    def test_two_vendors(self) -> None:
        cards = {"STANDIN_HSA": "wx3200,mi50", "STANDIN_CUDA": "t4,h200"}
        gpus, notice = self.probe("mixed", **cards)
        self.assertEqual(gpus, [MI50 + "gfx906", wx3200(0), H200])
        self.assertRegex(notice, r"Tesla T4 \(sm_75, 0001:05:00.0\).*--offload-arch=sm_75 ")
        self.assertEqual(self.probe("mixed", CUDA_VISIBLE_DEVICES="1", **cards)[0], gpus)
        self.assertEqual(self.probe("mixed", STANDIN_FAIL="cuInit", **cards)[0], gpus[:2])
        self.assertEqual(self.probe("mixed", STANDIN_FAIL="hsa_init", **cards)[0], [H200])

    @unittest.skipUnless(HAS_CUDA, "no CUDA headers")
    def test_an_nvidia_card_without_an_image_is_named_once(self) -> None:
        for libraries, reason in ("v4", "only for gfx"), ("", "no GPU image"):
            gpus, notice = self.probe(libraries, STANDIN_CUDA="h200")
            self.assertEqual(gpus, [])
            self.assertRegex(notice, f"NVIDIA H200 .*{reason}.*--offload-arch=sm_90 ")
            self.assertEqual(notice.count("0000:c1:00.0"), 1)

    def test_a_refused_code_object_is_named_unless_silenced(self) -> None:
        gpus, notice = self.probe("v4", STANDIN_HSA="wx3200,mi50", OMPSPLIT_QUIET="0")
        if len(gpus) == 2:
            self.skipTest("this OpenMP runtime accepts code object v4")
        self.assertEqual(gpus, [MI50 + "gfx906"])
        self.assertRegex(notice, "WX 3200 .*code object v4.*-mcode-object-version=5")
        self.assertEqual(self.probe("v4", STANDIN_HSA="wx3200", OMPSPLIT_QUIET=" Yes")[1], "")

    def test_a_generic_image_serves_when_features_differ(self) -> None:
        gpus, notice = self.probe("generic", STANDIN_HSA="wx3200,mi50")
        self.assertEqual(gpus, [MI50 + "gfx9-generic"])
        self.assertRegex(notice, "WX 3200 .*no image.*--offload-arch=gfx803 ")

    def test_a_library_that_lacks_an_image_does_not_abort_discovery(self) -> None:
        for libraries in "mixed generic", "generic mixed":
            gpus, notice = self.probe(libraries, STANDIN_HSA="wx3200,mi50")
            self.assertEqual(gpus[1], wx3200(0, "none"))
            self.assertRegex(notice, "WX 3200 .*/libimages-generic.so has kernels.*gfx803")

    def test_a_failing_rocr_leaves_the_other_devices(self) -> None:
        for call in "hsa_init", "hsa_iterate_agents":
            self.assertEqual(self.probe("mixed", STANDIN_HSA="mi50", STANDIN_FAIL=call)[0], [])

    def test_a_card_that_fails_to_start_is_not_confused_with_another(self) -> None:
        for cards, agent in ("mi50,wx3200", 1), ("wx3200,mi50", 0):
            gpus, notice = self.probe("mixed", STANDIN_HSA=cards, STANDIN_FAIL="gfx906")
            self.assertEqual(gpus, [wx3200(agent)])
            self.assertRegex(notice, "MI50 .*could not start it")

    def test_the_offload_library_without_any_image(self) -> None:
        result = run("discovery-probe", LD_PRELOAD="libomptarget.so")
        self.assertEqual(result.returncode, 0, result.stderr)
        self.assertNotIn("cannot be preloaded", result.stderr)
        self.assertRegex(result.stdout, r"\Aearly\|0\|.*\|HOST\|")

    def test_disabled_offload_starts_no_driver(self) -> None:
        for call in "hsa_init", "cuInit":
            result = run(
                "discovery-probe",
                LD_PRELOAD="./libimages-mixed.so",
                OMP_TARGET_OFFLOAD="Disabled",
                STANDIN_ABORT=call,
            )
            self.assertEqual(result.returncode, 0, result.stderr)
            self.assertRegex(result.stdout, r"\Aearly\|0\|.*\|HOST\|")

    @unittest.skipUnless(HAS_CUDA, "no CUDA headers")
    def test_a_library_without_its_unversioned_name(self) -> None:
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "libcuda.so.1").symlink_to(STANDINS / "libcuda.so.1")
            Path(folder, "libcuda.so").touch()  # Stops the loader from finding a real one.
            gpus, notice = self.probe("mixed", STANDIN_CUDA="h200", LD_LIBRARY_PATH=folder)
        self.assertEqual(gpus, [])
        self.assertIn(f"a link named libcuda.so to {folder}/libcuda.so.1", notice)
