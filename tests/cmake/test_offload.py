"""ompsplit_offload(), as a user's project calls it."""

import json
import os
import re
import shlex
import shutil
import unittest
from pathlib import Path
from typing import Any

from images import contents, images, stray_locals
from scratch import CXX, ROOT, Scratch

HERE = Path(__file__).parent
TOOLCHAIN = Path(os.environ.get("OMPSPLIT_TOOLCHAIN", Path.home() / ".cache/ompsplit"))
# Only Debian's Clang takes its device runtime from the folder that ./run setup fills.
needs_setup = unittest.skipUnless(
    Path(shutil.which(CXX[0]) or "").resolve().is_relative_to("/usr/lib/llvm-22"), "not Debian's Clang")
# A symbol that an image has only if it uses the device's heap.
HEAPS = {"sm_90": b"malloc", "gfx906": b"BumpAllocator"}


def program(name: str, arguments: str) -> str:
    return f"add_executable({name} count.cpp kernels.cpp)\nompsplit_offload({name} {arguments})\n"


class Project(Scratch):
    def setUp(self) -> None:
        super().setUp()
        for name in ("count.cpp", "kernels.cpp"):
            shutil.copy(HERE / name, self.folder)
        self.env |= {"CUDA_VISIBLE_DEVICES": "", "ROCR_VISIBLE_DEVICES": ""}

    def project(self, body: str, *options: str, **settings: Any) -> str:
        (self.folder / "CMakeLists.txt").write_text(f"""
            cmake_minimum_required(VERSION 3.25)
            project(user CXX)
            set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
            string(APPEND CMAKE_CXX_FLAGS " -O2 -Wall -Werror")
            add_subdirectory([[{ROOT}]] ompsplit)
            {body}""")
        return self.configure(self.folder, *options, **settings)

    def flags(self, target: str) -> str:
        commands = json.loads((self.build / "compile_commands.json").read_text())
        return next(c["command"] for c in commands if f"/{target}.dir/" in c["command"])

    def machine(self, nvidia: str, amd: str) -> None:
        """Makes the vendors' tools report these GPUs."""
        self.script("nvidia-smi", f"printf '{nvidia}'")
        tools = self.script("amdgpu-arch", f"printf '{amd}'").parent
        self.env["PATH"] = f"{tools}:{self.env['PATH']}"
        self.env["COMPILER_PATH"] = str(tools)


class Images(Project):
    def test_any_mix_and_spelling(self) -> None:
        link = self.folder / "tool chain"
        link.symlink_to(TOOLCHAIN)
        self.project(program("mix", 'ARCHS "GFX803, gfx906" SM90 sm_90 virtual gfx10-3-generic')
                     + program("old", "ARCHS gfx803 gfx906:xnack-:sramecc+ GFX803_CODE_OBJECT_V4"),
                     f"-DOMPSPLIT_TOOLCHAIN={link}")
        self.assertNotIn("warning", self.make())
        self.assertEqual(contents(self.build / "mix"),
                         {"gfx803=5", "gfx906=5", "gfx10-3-generic=6", "sm_90", "virtual"})
        self.assertEqual(contents(self.build / "old"), {"gfx803=4", "gfx906:sramecc+:xnack-=5"})
        self.assertEqual(self.call(self.build / "mix"), "4")

    def images_of(self, name: str, archs: str) -> dict[str, bytes]:
        """The images of a program whose bodies may call a function of another source file."""
        for file in (f"{name}.cpp", "locals.hpp"):
            shutil.copy(HERE / file, self.folder)
        (self.folder / "halve.cpp").write_text(
            "#pragma omp declare target\nvoid halve(double* x) { *x /= 2; }\n#pragma omp end declare target\n")
        self.project(f"""add_executable(app {name}.cpp halve.cpp)
                         target_link_libraries(app PRIVATE ompsplit::ompsplit)
                         ompsplit_offload(app ARCHS {archs})""")
        self.make()
        return images(self.build / "app")

    def test_locals_stay_off_the_heap(self) -> None:
        built = self.images_of("locals", "sm_90 gfx906")
        self.assertEqual([heap for arch, heap in HEAPS.items() if heap in built[arch]], [])
        self.assertEqual(stray_locals(built["gfx906"]), [False] * 4)  # one is the self-check

    def test_a_kernel_reports_a_local_on_the_heap(self) -> None:
        built = self.images_of("stray_local", "gfx803 gfx906")
        for arch in ("gfx803", "gfx906"):
            self.assertEqual(sorted(stray_locals(built[arch])), [False, HEAPS["gfx906"] in built[arch]])

    def test_a_body_keeps_its_parallel_region(self) -> None:
        built = self.images_of("nested", "sm_90 gfx906")  # The region's state is on the heap.
        self.assertEqual([arch for arch, heap in HEAPS.items() if heap not in built[arch]], [])

    def test_gfx906_options_change_that_image_alone(self) -> None:
        options = {"plain": "", "unroll": "GFX906_LIMIT_UNROLL", "ilp": "GFX906_MAX_ILP"}
        self.project("".join(program(k, f"ARCHS gfx803 gfx906 {v}") for k, v in options.items()))
        self.make()
        plain = images(self.build / "plain")
        for name in ("unroll", "ilp"):
            changed = images(self.build / name)
            self.assertEqual([arch for arch in plain if plain[arch] != changed[arch]], ["gfx906"], name)

    def test_native(self) -> None:
        self.machine(nvidia=r"8.0\n8.0\n", amd=r"gfx906\ngfx803\n")
        self.project(program("app", ""))
        self.assertEqual(set(re.findall(r"gfx\d+|sm_\d+", self.flags("app"))),
                         {"gfx803", "gfx906", "sm_80"})
        self.machine(nvidia="No devices were found", amd="")
        self.assertIn("`native` found no GPU", self.project(program("app", "ARCHS native")))
        self.make()
        self.assertEqual(contents(self.build / "app"), {"virtual"})

    @needs_setup
    def test_the_manuals_compiler_command(self) -> None:
        [command] = re.findall(r"```sh\n(tools=.*?)```", (ROOT / "docs/building.md").read_text(), re.DOTALL)
        self.call("sh", "-ec", command.replace("~/.cache/ompsplit", shlex.quote(str(TOOLCHAIN)))
                  .replace("app.cpp", "count.cpp kernels.cpp"))
        self.assertEqual(contents(self.folder / "app"), {"gfx803=5", "gfx906=5", "sm_90"})


class Targets(Project):
    def test_libraries_bring_their_images(self) -> None:
        kinds = ("STATIC", "OBJECT", "SHARED")
        self.project("".join(f"""
            add_library({kind}-library {kind} kernels.cpp)
            ompsplit_offload({kind}-library ARCHS virtual gfx906)
            add_executable({kind} count.cpp)
            target_link_libraries({kind} PRIVATE {kind}-library)
            """ for kind in kinds) + program("both", "ARCHS virtual gfx906") + """
            target_link_libraries(both PRIVATE STATIC-library)
            add_library(flags INTERFACE)
            ompsplit_offload(flags ARCHS virtual)
            add_executable(INTERFACE count.cpp kernels.cpp)
            target_link_libraries(INTERFACE PRIVATE flags)""")
        self.assertNotIn("warning", self.make())
        for name in (*kinds, "INTERFACE", "both"):
            self.assertEqual(self.call(self.build / name), "4", name)
        for name in ("STATIC", "OBJECT", "libSHARED-library.so"):
            self.assertEqual(contents(self.build / name), {"gfx906=5", "virtual"}, name)

    def test_contraction_is_off_unless_asked_for(self) -> None:
        self.project(program("exact", "ARCHS virtual") + program("fused", "ARCHS virtual FP_CONTRACT"))
        self.assertIn("-ffp-contract=off", self.flags("exact"))
        self.assertNotIn("-ffp-contract", self.flags("fused"))

    @unittest.skipUnless(shutil.which("x86_64-linux-gnu-accel-nvptx-none-gcc-12"), "no GCC offload")
    def test_gcc(self) -> None:
        self.project(f"""set(CMAKE_CXX_FLAGS "")
                         add_executable(app [[{ROOT}/examples/dot.cpp]])
                         target_link_libraries(app PRIVATE ompsplit::ompsplit)
                         ompsplit_offload(app ARCHS sm_90 sm_75)""", cxx="g++-12")
        self.make()
        built = (self.build / "app").read_bytes().replace(b"\t", b" ")
        self.assertIn(b".target sm_75", built)
        self.assertIn(b"mul.rn.f64", built)
        self.assertNotIn(b"mul.f64", built)
        self.assertRegex(self.project(program("app", "ARCHS virtual"), fails=True),
                         r"not 'virtual'.*CXX=clang\+\+-22")


class Wrapper(Project):
    @needs_setup
    def test_no_offload_flags_are_added(self) -> None:
        [bitcode] = Path("/usr/lib").glob("*/amdgcn/bitcode")
        wrapper = self.script("clang-amdgpu-openmp", "exec " + shlex.join([
            *CXX, "-fopenmp", "--offload-arch=gfx803", "--offload-arch=gfx906", "-Qunused-arguments",
            "-mcode-object-version=5", "-Xarch_gfx803", "-mcode-object-version=4",
            f"--rocm-device-lib-path={bitcode}",
            "-Xoffload-linker", f"-L{TOOLCHAIN}/llvm-22/lib/amdgcn-amd-amdhsa"]) + ' "$@"')
        self.assertNotIn("Warning", self.project(program("app", "ARCHS gfx906 gfx803"), cxx=wrapper))
        self.assertNotRegex(self.flags("app"), "offload-arch|openmp-target|Xarch|code-object|rocm")
        self.make()
        self.assertEqual(contents(self.build / "app"), {"gfx803=4", "gfx906=5"})
        self.assertIn("none are added for sm_90", self.project(program("app", "ARCHS gfx906 sm_90")))


class Errors(Project):
    def test_bad_calls(self) -> None:
        for arguments, message in {
            "ARCHS mi50": "unknown architecture 'mi50'. Use native",
            "ARCHS gfx906 gfx999": "unknown architecture 'gfx999'. Use native",
            "ARCHS sm_91": "unknown architecture 'sm_91'. Use native",
            "gfx906": "Put architectures after ARCHS",
            "ARCHS virtual)\nompsplit_offload(app ARCHS gfx906": "called twice",
            "ARCHS virtual)\nompsplit_offload(ap": "'ap' is not a target",
        }.items():
            with self.subTest(arguments):
                self.assertIn(message, self.project(program("app", arguments), fails=True))

    @needs_setup
    def test_missing_device_runtime(self) -> None:
        empty = self.folder / "empty"
        empty.mkdir()
        (empty / "cuda").symlink_to(TOOLCHAIN / "cuda")
        for arch in ("gfx906", "sm_90"):
            self.assertRegex(self.project(program("app", f"ARCHS {arch}"),
                                          f"-DOMPSPLIT_TOOLCHAIN={empty}", fails=True),
                             f"{arch}'. LLVM's GPU device runtime is missing.*run setup")

    def test_missing_cuda(self) -> None:
        self.assertIn("No CUDA toolkit", self.project(program("app", "ARCHS sm_90"),
                                                      f"-DCUDAToolkit_ROOT={self.folder}", fails=True))


if __name__ == "__main__":
    unittest.main()
