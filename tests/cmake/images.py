"""Lists the images in a program with LLVM's tools. As a script: images.py PROGRAM ARCH[=VERSION]..."""

import operator
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from scratch import CXX


def llvm(tool: str, *arguments: str | Path) -> str:
    path = subprocess.check_output([*CXX, f"-print-prog-name={tool}"], text=True).strip()
    return subprocess.check_output([path, *arguments], text=True)


def images(program: Path) -> dict[str, bytes]:
    """Each image by its architecture."""
    found = {}
    with tempfile.TemporaryDirectory() as folder:
        image = Path(folder, "image")
        listing = llvm("llvm-objdump", "--offloading", program)
        for arch, triple in re.findall(r"^arch +(\S*)\ntriple +(\S+)", listing, re.MULTILINE):
            gpu = arch.startswith(("gfx", "sm_"))
            key = f"arch={arch}" if gpu else f"triple={triple}"
            llvm("llvm-offload-binary", program, f"--image=file={image},{key}")
            found[arch if gpu else "virtual"] = image.read_bytes()
    return found


def contents(program: Path) -> set[str]:
    """The architectures, with the code object version of AMD's, as in gfx906=5."""
    # Byte 8 of an ELF file is its ABI version, which is 0 for code object v2.
    return {f"{arch}={elf[8] + 2}" if arch.startswith("gfx") else arch
            for arch, elf in images(program).items()}


def stray_locals(elf: bytes) -> list[bool]:
    """Whether each kernel of an AMD image reports image_build::stray_local (5), not usable (2)."""
    with tempfile.NamedTemporaryFile() as image:
        Path(image.name).write_bytes(elf)
        code = re.sub(r" *//.*", "", llvm("llvm-objdump", "-d", image.name))
    # The choice compares two constants, the first of which may pass through a register.
    choices = re.findall(r"(\w+)\s+s_cmpk?_(lt|gt)_u32 (\w+), (\w+)\s+s_cselect_b32 \w+, 5, 2", code)
    return [{"lt": operator.lt, "gt": operator.gt}[test](int(loaded if a[0] == "s" else a, 0), int(b, 0))
            for loaded, test, a, b in choices]


if __name__ == "__main__":
    actual = contents(Path(sys.argv[1]))
    if actual != set(sys.argv[2:]):
        sys.exit(f"{sys.argv[1]} has {sorted(actual)}, not {sorted(sys.argv[2:])}")
