"""usage: layers.py LIBRARY_FOLDER

Reads who calls whom from the built libraries. Fails if libraries call each other in a cycle, or files of the core do,
or if Paxos uses anything above the runtime.
"""
import subprocess
import sys
from pathlib import Path

CORE = {"runtime", "paxos", "partition", "nodes", "placement", "owner", "api", "core"}
BELOW_PAXOS = {"generated", "base", "proto", "runtime"}


def read_calls(folder: Path) -> dict[str, set[str]]:
    """From each "library/file" to those whose symbols it uses."""
    defined: dict[str, str] = {}
    used: dict[str, set[str]] = {}
    for archive in sorted(folder.glob("libresv_*.a")):
        listing = subprocess.run(["nm", "-A", "-g", "-P", archive], check=True, capture_output=True, text=True).stdout
        for line in listing.splitlines():
            place, rest = line.rsplit("]: ", 1)
            symbol, kind = rest.split()[:2]
            file = archive.stem.removeprefix("libresv_") + "/" + place.rsplit("[", 1)[1].removesuffix(".o")
            if kind == "U":
                used.setdefault(file, set()).add(symbol)
            elif kind in "TDRB" and not symbol.startswith("__"):
                defined[symbol] = file
    return {file: {defined[symbol] for symbol in symbols if symbol in defined} - {file} for file, symbols in used.items()}


def in_cycles(calls: dict[str, set[str]]) -> list[str]:
    def reaches_itself(start: str) -> bool:
        seen: set[str] = set()
        todo = list(calls[start])
        while todo and start not in seen:
            if (name := todo.pop()) not in seen:
                seen.add(name)
                todo += calls.get(name, ())
        return start in seen
    return sorted(filter(reaches_itself, calls))


def library_of(file: str) -> str:
    return file.split("/")[0]


def main() -> int:
    files = read_calls(Path(sys.argv[1]))
    libraries: dict[str, set[str]] = {}
    for file, called in files.items():
        libraries.setdefault(library_of(file), set()).update(set(map(library_of, called)) - {library_of(file)})
    problems = {
        "libraries of the core that are missing": sorted(CORE - set(libraries)),
        "libraries in a cycle": in_cycles(libraries),
        "files of the core in a cycle": [file for file in in_cycles(files) if library_of(file) in CORE],
        "libraries that Paxos must not use": sorted(libraries.get("paxos", set()) - BELOW_PAXOS),
    }
    print(f"{len(libraries)} libraries; {sum(library_of(file) in CORE for file in files)} files in the core")
    for what, names in problems.items():
        print(f"{what}: {len(names)} {' '.join(names)}")
    return any(problems.values())


if __name__ == "__main__":
    sys.exit(main())
