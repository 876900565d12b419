"""Runs clang-tidy on every C++ file of the project. Usage: lint.py BUILD_FOLDER [FILES...]

It checks the build's unity files, as the headers that the sources share take most of the time.
"""

import json
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

GCC_ONLY = re.compile(r"-fvect-cost-model|-fno-align-jumps|-Wno-maybe-uninitialized|-Werror")


def flags_of(command: str) -> list[str]:
    """The flags that bear on the meaning of the code."""
    flags = re.compile(r"-[IDWmf]|-std=|-isystem")
    words = shlex.split(command.replace("-isystem ", "-isystem"))
    return [word for word in words if flags.match(word) and not GCC_ONLY.match(word)]


def flags_for_windows() -> list[str]:
    compiler = ["x86_64-w64-mingw32-g++-posix", "-print-file-name=include/c++"]
    headers = subprocess.check_output(compiler, text=True).strip()
    return ["--target=x86_64-w64-mingw32", f"-isystem{headers}", f"-isystem{headers}/x86_64-w64-mingw32"]


def sources_of(file: str) -> set[str]:
    included = re.findall(r'#include "(.*\.cpp)"', Path(file).read_text()) if file.endswith(".cxx") else [file]
    return {os.path.relpath(path) for path in included}


def lint(job: tuple[str, list[str]]) -> bool:
    file, flags = job
    command = ["clang-tidy-14", "--quiet", "--config-file=.clang-tidy", file, "--", *flags]
    if "-Wno-unused-parameter" in flags:  # The course's starters.
        command.insert(1, "--checks=-misc-unused-parameters")
    result = subprocess.run(command, capture_output=True, text=True)
    print(result.stdout + (result.stderr if result.returncode else ""), end="", flush=True)
    return result.returncode == 0


def main() -> int:
    entries = json.loads((Path(sys.argv[1]) / "compile_commands.json").read_text())
    files = set(sys.argv[2:] or subprocess.check_output(["git", "ls-files", "*.cpp"], text=True).split())
    known = [(entry["file"], flags_of(entry["command"])) for entry in entries]
    # A kernel file is checked once for each level. Files that the build compiles elsewhere get the tests' flags.
    jobs = [job for job in known if sources_of(job[0]) & files]
    test_flags = next(flags for file, flags in known if "tests/support.cpp" in sources_of(file))
    for file in sorted(files.difference(*(sources_of(file) for file, _ in jobs))):
        jobs.append((file, test_flags + (flags_for_windows() if "/os/windows" in file else [])))
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        passed = list(pool.map(lint, jobs))
    print(f"clang-tidy: {passed.count(False)} of {len(passed)} runs over {len(files)} files have findings")
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
