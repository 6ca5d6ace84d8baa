"""Writes arch/*/syscalls.c from a Linux source tree: python3 arch/syscall_tables.py LINUX

Each folder's syscalls.txt says which of the kernel's tables to read. A line holds an ABI's name,
the table's path, the ABI columns that count, and any further calls as NUMBER=NAME.
"""
import re
import subprocess
import sys
from pathlib import Path

ARCH = Path(__file__).resolve().parent
# A longer run of unused numbers starts a new range.
LONGEST_GAP = 128
HANDLER = re.compile(r"(?:compat_)?sys_(\w+)")


def read_table(path: Path, columns: set[str]) -> tuple[dict[int, str], dict[str, str]]:
    """Names by number, and by handler where the handler is spelled differently."""
    names: dict[int, str] = {}
    handlers: dict[str, str] = {}
    for line in path.read_text().splitlines():
        fields = line.partition("#")[0].split()
        if len(fields) < 3 or fields[1] not in columns:
            continue
        name = names[int(fields[0])] = fields[2]
        # A 64-bit task never reaches the second handler, which is for 32-bit tasks.
        for entry in fields[3:4] if "64" in columns else fields[3:5]:
            match = HANDLER.fullmatch(entry)
            if match and match[1] != "ni_syscall" and (match[1] not in handlers
                                                       or match[1] == name):
                handlers[match[1]] = name
    return names, {handler: name for handler, name in handlers.items() if handler != name}


def split_ranges(numbers: list[int]) -> list[range]:
    ranges: list[range] = []
    for number in numbers:
        if ranges and number - ranges[-1].stop <= LONGEST_GAP:
            ranges[-1] = range(ranges[-1].start, number + 1)
        else:
            ranges.append(range(number, number + 1))
    return ranges


def source_of(abi: str, names: dict[int, str], handlers: dict[str, str]) -> str:
    ranges = split_ranges(sorted(names))
    text = ""
    for numbers in ranges:
        rows = ", ".join(f'"{names[n]}"' if n in names else "NULL" for n in numbers)
        text += f"\nstatic const char *const {abi}_from_{numbers.start}[] = {{ {rows} }};\n"
    rows = "".join(f"{{ {r.start}, {len(r)}, {abi}_from_{r.start} }}, " for r in ranges)
    text += f"\nconst struct syscall_range {abi}_syscalls[] = {{ {rows}{{ 0 }} }};\n"
    rows = "".join(f'{{ "{handler}", "{name}" }}, ' for handler, name in sorted(handlers.items()))
    return text + f"\nconst struct handler_alias {abi}_handlers[] = {{ {rows}{{ 0 }} }};\n"


def generate(linux: Path, recipe: Path) -> None:
    text = ("/* Generated from the kernel's tables by arch/syscall_tables.py. Do not edit. */\n"
            '#include "arch/arch.h"\n')
    for line in recipe.read_text().splitlines():
        abi, table, columns, *extras = line.split()
        names, handlers = read_table(linux / table, set(columns.split(",")))
        for extra in extras:
            number, name = extra.split("=")
            names[int(number, 0)] = name
        text += source_of(abi, names, handlers)
    recipe.with_suffix(".c").write_text(text)
    subprocess.run(["clang-format", "-i", recipe.with_suffix(".c")], check=True)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    for found in sorted(ARCH.glob("*/syscalls.txt")):
        generate(Path(sys.argv[1]), found)
