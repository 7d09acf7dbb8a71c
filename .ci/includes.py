"""Which of the project's files each of its files includes."""
import os
import re
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
INCLUDE = re.compile(r'^\s*#\s*include\s*([<"])([^>"]+)[>"]', re.MULTILINE)


def tracked_files():
    listed = subprocess.check_output(["git", "ls-files", "-z", "*.cpp", "*.hpp", "*.hip", "*.h", "*.c"], cwd=ROOT, text=True)
    return [Path(name) for name in listed.split("\0") if name]


def nearest(file, others):
    """The one of `others` that shares most folders with `file`, and lies least deep among those."""
    return max(others, key=lambda other: (len(Path(os.path.commonpath([file, other])).parts), -len(other.parts)))


def include_graph():
    """For each file, what it includes, in order. None stands for a header from outside the project."""
    files = tracked_files()
    by_ending = {}
    for file in files:
        for start in range(len(file.parts)):
            by_ending.setdefault(Path(*file.parts[start:]), []).append(file)

    def resolve(file, bracket, name):
        beside = Path(os.path.normpath(file.parent / name))
        if bracket == '"' and beside in by_ending.get(beside, []):
            return beside
        ours = bracket == '"' or name.startswith("aqlsim/")
        return nearest(file, by_ending[Path(name)]) if ours and Path(name) in by_ending else None

    return {file: [resolve(file, *found) for found in INCLUDE.findall((ROOT / file).read_text())] for file in files}
