"""Turns the `cpp` blocks of Markdown pages into one program: snippets.py OUTPUT PAGE...

A page's blocks are statements that run in order, each in a scope inside the one before. Exceptions:

- A block with `int main()` is a whole program.
- A block after `<!-- definitions -->` stands at namespace scope.
- A block after `<!-- throws -->` must throw the message in the page's next `text` block.
"""

import json
import re
import sys
from pathlib import Path

BLOCK = re.compile(r"(?ms)^(?:<!-- (definitions|throws) -->\n)?```cpp\n(.*?)^```$")
MESSAGE = re.compile(r"(?ms)^```text\n(.*?)^```$")
INCLUDE = re.compile(r"(?m)^#include .*")


def quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def translate(page: Path, namespace: str) -> str:
    """The page's snippets, with a function `run` that runs them."""
    text = page.read_text()
    includes: list[str] = []
    definitions: list[str] = []
    steps: list[str] = []
    for block in BLOCK.finditer(text):
        kind, code = block.groups()
        line = text.count("\n", 0, block.start(2)) + 1
        includes += INCLUDE.findall(code)
        code = f"#line {line} {quoted(str(page))}\n{INCLUDE.sub('', code)}"
        if "int main()" in code:
            definitions += [f"namespace line_{line} {{", code.replace("int main()", "void run()"), "}"]
            steps.append(f"line_{line}::run();")
        elif kind == "definitions":
            definitions.append(code)
        elif kind == "throws":
            message = MESSAGE.search(text, block.end())
            if message is None:
                sys.exit(f"{page}:{line}: no text block shows what this snippet throws")
            steps.append(f"expect_error({quoted(' '.join(message[1].split()))}, [&] {{\n{code}}});")
        else:
            steps.append(code)
    body = "".join(f"{{\n{step}\n" for step in steps) + "}" * len(steps)
    return "\n".join([*includes, f"namespace {namespace} {{", *definitions, f"void run() {{\n{body}}}", "}\n"])


def main(output: str, *pages: str) -> None:
    code = "".join(translate(Path(page), f"page_{n}") for n, page in enumerate(pages))
    calls = "".join(f"  page_{n}::run();\n" for n in range(len(pages)))
    Path(output).write_text(f'#include "prelude.hpp"\n{code}int main() {{\n{calls}}}\n')


if __name__ == "__main__":
    main(*sys.argv[1:])
