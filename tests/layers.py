"""Checks that includes run one way: down the list in ARCHITECTURE.md."""
import re
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
LEVELS = [["cli"], ["collect", "decode", "render"], ["arch"], ["timeline"], ["perfdata"],
          ["image"], ["base", "include"]]
LEVEL_OF = {layer: level for level, layers in enumerate(LEVELS) for layer in layers}


def fault_in(source, target):
    if target[0] not in LEVEL_OF:
        return None
    if target[0] != source[0] and LEVEL_OF[target[0]] <= LEVEL_OF[source[0]]:
        return f"{source[0]} may not include {target[0]}"
    if target[0] == "arch" and len(target) > 2 and target[:2] != source[:2]:
        return "only an architecture's own folder may include its headers"
    return None


def faults():
    for layer in LEVEL_OF:
        for path in sorted((ROOT / layer).rglob("*.[ch]")):
            source = path.relative_to(ROOT)
            for target in re.findall(r'^#include "(.+)"', path.read_text(), re.M):
                if fault := fault_in(source.parts, Path(target).parts):
                    yield f"{source}: {target}: {fault}"


if __name__ == "__main__":
    sys.exit("\n".join(faults()) or 0)
