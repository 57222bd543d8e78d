"""Runs ompsplit-info as a user would, also on cards whose runtime aborts."""

import json
import tempfile
import unittest
from pathlib import Path
from typing import Any

from standins import images, run

Report = dict[str, list[dict[str, Any]]]


class Info(unittest.TestCase):
    def report(self, status: int, *arguments: str, **variables: str) -> Report:
        result = run("ompsplit-info", "--json", *arguments, **variables)
        self.assertEqual(result.returncode, status, result.stdout + result.stderr)
        report: Report = json.loads(result.stdout)
        return report

    def gpu_failures(self, report: Report) -> list[str]:
        """Why each GPU failed its self-check. Every other device must have passed."""
        failures = []
        for device, check in zip(report["devices"][:-1], report["self_checks"], strict=True):
            self.assertEqual(check["passed"], device["kind"] != "gpu", check)
            if not check["passed"]:
                failures.append(check["failure"])
        return failures

    def test_without_gpus(self) -> None:
        report = self.report(0)
        self.assertEqual(report["devices"][-1]["kind"], "host")
        self.assertEqual(self.gpu_failures(report), [])
        self.assertLessEqual({"gfx803", "gfx906"}, {image["arch"] for image in report["images"]})
        self.assertRegex(run("ompsplit-info").stdout, r"amdgcn-amd-amdhsa +gfx803 +elf +[56] ")

    def test_cards_that_run_nothing_fail_their_self_checks(self) -> None:
        report = self.report(1, STANDIN_HSA="mi50,wx3200")
        self.assertEqual(len(self.gpu_failures(report)), 2)
        places = {place["device"]: place["pci"] for place in report["topology"]}
        mi50 = next(device for device in report["devices"] if device["arch"] == "gfx906")
        self.assertEqual((mi50["memory"], places[mi50["number"]]), (16 << 30, "0000:43:00.0"))
        self.assertEqual(report["images"][mi50["image"]]["arch"], "gfx906")

    def test_an_abort_in_a_check_does_not_stop_the_others(self) -> None:
        launch = "hsa_queue_add_write_index_relaxed"
        report = self.report(1, STANDIN_HSA="mi50,wx3200", STANDIN_ABORT=launch)
        died = f"the process died (Aborted: stand-in aborts in {launch})"
        self.assertEqual(self.gpu_failures(report), [died, died])

    def test_an_image_that_rocr_refuses_still_gets_an_answer(self) -> None:
        report = self.report(
            1, STANDIN_HSA="mi50", STANDIN_FAIL="hsa_executable_load_agent_code_object"
        )
        self.assertIn("the OpenMP runtime", report["problems"][0]["message"])
        self.assertEqual(report["unused_gpus"][0]["name"], "AMD Instinct MI50")
        self.assertIn("code object v", report["unused_gpus"][0]["fix"])

    def test_an_abort_before_main_still_gets_an_answer(self) -> None:
        report = self.report(1, STANDIN_HSA="mi50", STANDIN_ABORT="hsa_init")
        self.assertIn("aborts in hsa_init", report["problems"][-1]["message"])
        self.assertEqual(report["devices"][-1]["kind"], "host")

    def test_kernels_of_any_program_under_any_name(self) -> None:
        with tempfile.TemporaryDirectory() as folder:
            program = Path(folder, 'a "b"\\\n%s é')
            program.symlink_to(images("mixed"))
            report = self.report(0, f"--kernels={program}")
        self.assertEqual(report["images"][0]["file"], str(program))
        self.assertEqual(sorted(k["arch"] for k in report["kernels"]), ["gfx803", "gfx906", "sm_90"])
        for kernel in report["kernels"]:
            self.assertEqual(kernel["name"], "increment(int&):3")
            self.assertGreater(kernel["registers"], 0)

    def test_bad_input_is_named(self) -> None:
        for arguments, status, message in [
            (["--jsno"], 2, "unknown argument '--jsno'"),
            (["--kernels"], 2, "needs the path"),
            (["--kernels", "a", "--kernels", "b"], 2, "takes one program"),
            (["--kernels", "absent"], 1, "absent: No such file"),
            (["--kernels", "."], 1, "not an ordinary file"),
            (["--kernels", __file__], 1, "ELF file"),
        ]:
            result = run("ompsplit-info", *arguments)
            self.assertEqual((result.returncode, result.stdout), (status, ""))
            self.assertIn(message, result.stderr)
