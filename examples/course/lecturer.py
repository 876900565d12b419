"""Makes a handout, and grades submissions. docs/course/lecturers.md describes both."""

import argparse
import csv
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

COURSE = Path(__file__).resolve().parent
ROOT = COURSE.parents[1]
STEPS = re.findall(r"// Step \d+: (\w+)\.cpp", (COURSE / "pond/pond.hpp").read_text())
FILES = {step: f"{step}.cpp" for step in STEPS} | {
    path.stem: path.name for path in sorted(COURSE.glob("exercises/*.hpp"))
}


def handout(flags: argparse.Namespace) -> None:
    if flags.folder.exists():
        sys.exit(f"handout: {flags.folder} is there already; name a new folder")
    listing = subprocess.run(["git", "ls-files", "-z"], cwd=ROOT, stdout=subprocess.PIPE, text=True)
    if listing.returncode or not listing.stdout:
        sys.exit("handout: it needs a git checkout, to tell the project's files from your own")
    for name in listing.stdout.split("\0"):
        source, target = ROOT / name, flags.folder / name
        if source.is_file() and (source.parent != COURSE / "solutions" or source.stem in flags.solutions):
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(source, target)
    (flags.folder / COURSE.relative_to(ROOT) / "HANDOUT").write_text("This copy lacks the course's solutions.\n")
    print(f"wrote {flags.folder}; students start at its docs/course/README.md")


def check(name: str, answer: Path, seconds: float | None) -> tuple[str, str]:
    """Checks one file, with the solutions for all others. Returns the result, and all that was printed."""
    answers = ROOT / "build/grading"
    answers.mkdir(parents=True, exist_ok=True)
    for file in FILES.values():
        text = (answer if file == FILES[name] else COURSE / "solutions" / file).read_bytes()
        if not (answers / file).exists() or (answers / file).read_bytes() != text:  # Only what changed is compiled.
            (answers / file).write_bytes(text)
    with tempfile.TemporaryFile() as log:
        command = ["bash", "-c", 'ulimit -f 1000000 && exec "$0" exercise "$1"', str(ROOT / "run"), name]
        environment = {**os.environ, "TARN_ANSWERS": str(answers)}
        process = subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, env=environment, start_new_session=True
        )
        try:
            status = process.wait(seconds)
        except subprocess.TimeoutExpired:
            return "timeout", ""
        finally:
            if process.returncode is None:
                os.killpg(process.pid, signal.SIGKILL)
                process.wait()
        log.seek(max(0, log.seek(0, os.SEEK_END) - 100_000))
        said = log.read().decode(errors="replace")
    if status == 0 and said.splitlines()[-1] == "Solved.":
        return "pass", said
    return "does not compile" if re.search(r"error: |undefined reference", said) else "fail", said


def result_for(name: str, submission: Path, seconds: float) -> str:
    """A submission may be a whole checkout, or have its files at any depth."""
    found = [path for path in submission.rglob(FILES[name]) if path.is_file()]
    found = [path for path in found if path.parent.name == "mine"] or found
    if len(found) != 1:
        return "several files" if found else "missing"
    if found[0].read_bytes() == (COURSE / "exercises" / FILES[name]).read_bytes():
        return "not begun"
    return check(name, found[0], seconds)[0]


def as_text(name: str) -> str:
    """A cell that neither a spreadsheet nor a terminal will run."""
    name = "".join(c if c.isprintable() else "?" for c in name)
    return "'" + name if name.lstrip().startswith(("=", "+", "-", "@")) else name


def grade(flags: argparse.Namespace) -> None:
    if not flags.folder.is_dir():
        sys.exit(f"grade: {flags.folder} is not a folder")
    if (COURSE / "HANDOUT").exists():
        sys.exit("grade: this is a handout; grading needs the solutions")
    print("Building tarn and the checks, which no time limit counts.", file=sys.stderr)
    result, said = check(STEPS[0], COURSE / "solutions" / FILES[STEPS[0]], None)
    if result != "pass":
        sys.exit(said)
    table = csv.writer(sys.stdout)
    table.writerow(["student", "passed", *flags.only])
    for submission in sorted(flags.folder.iterdir()):
        if not submission.is_dir() and submission.suffix.lower() != ".zip":
            print(f"Left out {as_text(submission.name)}, which is no folder or .zip file.", file=sys.stderr)
            continue
        with tempfile.TemporaryDirectory() as unpacked:
            try:
                if submission.is_file():
                    shutil.unpack_archive(submission, unpacked, "zip")
                files = submission if submission.is_dir() else Path(unpacked)
                results = [result_for(name, files, flags.seconds) for name in flags.only]
            except (OSError, zipfile.BadZipFile, RuntimeError):
                results = ["unreadable"] * len(flags.only)
        table.writerow([as_text(submission.name), results.count("pass"), *results])
        sys.stdout.flush()


def main() -> None:
    parser = argparse.ArgumentParser(prog="./run", description=__doc__)
    commands = parser.add_subparsers(required=True)
    copying = commands.add_parser("handout", help="copy the project without the solutions")
    copying.add_argument("folder", type=Path, help="a new folder")
    copying.add_argument("--solutions", nargs="+", default=[], choices=FILES, metavar="NAME", help="those to include")
    copying.set_defaults(run=handout)
    grading = commands.add_parser("grade", help="check submissions, and print CSV")
    grading.add_argument("folder", type=Path, help="it has a folder or a .zip file for each student")
    grading.add_argument("--only", nargs="+", default=list(FILES), choices=FILES, metavar="NAME", help="what to check")
    grading.add_argument("--seconds", type=float, default=60, help="the limit for compiling and running one answer")
    grading.set_defaults(run=grade)
    flags = parser.parse_args()
    flags.run(flags)


if __name__ == "__main__":
    main()
