"""Rebuild results/gallery/ by running the commands in docs/gallery.md."""

import re
import shlex
import shutil
import subprocess
import sys
import time
from pathlib import Path

from PIL import Image

ROOT = Path(__file__).resolve().parents[1]
GALLERY = ROOT / "results" / "gallery"


def commands() -> list[list[str]]:
    page = (ROOT / "docs" / "gallery.md").read_text(encoding="utf-8")
    return [
        shlex.split(line)
        for line in re.findall(r"^(?:biasvar run|biasvar plot|python) .*", page, re.MULTILINE)
    ]


if __name__ == "__main__":
    shutil.rmtree(GALLERY, ignore_errors=True)
    for command in commands():
        start, fresh = time.perf_counter(), ["--overwrite", "--quiet"] * (command[1] == "run")
        program = command[1:] if command[0] == "python" else ["-m", *command, *fresh]
        subprocess.run([sys.executable, *program], cwd=ROOT, check=True, stdout=subprocess.DEVNULL)
        print(f"{time.perf_counter() - start:5.1f} s  {shlex.join(command)}", flush=True)
    # The pictures are kept in git, and a palette makes them a third of the size.
    for path in GALLERY.rglob("*.png"):
        Image.open(path).convert("RGB").quantize(256, Image.Quantize.FASTOCTREE).save(path, optimize=True)
