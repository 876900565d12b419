"""Runs clang-tidy on every C++ file of the project. Usage: lint.py BUILD_FOLDER [FILES...]"""

import json
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

GCC_ONLY = re.compile(r"-fvect-cost-model|-Wno-maybe-uninitialized|-Werror")


def flags_of(command: str) -> list[str]:
    """The flags that bear on the meaning of the code."""
    flags = re.compile(r"-[IDWmf]|-std=|-isystem")
    words = shlex.split(command.replace("-isystem ", "-isystem"))
    return [word for word in words if flags.match(word) and not GCC_ONLY.match(word)]


def lint(job: tuple[str, list[str]]) -> bool:
    file, flags = job
    result = subprocess.run(["clang-tidy-14", "--quiet", file, "--", *flags], capture_output=True, text=True)
    print(result.stdout + (result.stderr if result.returncode else ""), end="", flush=True)
    return result.returncode == 0


def main() -> int:
    entries = json.loads((Path(sys.argv[1]) / "compile_commands.json").read_text())
    files = sys.argv[2:] or subprocess.check_output(["git", "ls-files", "*.cpp"], text=True).split()
    known = [(os.path.relpath(entry["file"]), flags_of(entry["command"])) for entry in entries]
    # A kernel file is checked once for each level. Files that the build compiles elsewhere get the tests' flags.
    jobs = [job for job in known if job[0] in files]
    jobs += [(file, dict(known)["tests/support.cpp"]) for file in files if file not in dict(known)]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        passed = list(pool.map(lint, jobs))
    print(f"clang-tidy: {passed.count(False)} of {len(passed)} files have findings")
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
