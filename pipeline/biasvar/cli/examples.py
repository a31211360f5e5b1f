"""`example`."""

from argparse import Namespace
from pathlib import Path

from biasvar import terminal
from biasvar.errors import InputError
from biasvar.shipped_files import WORKFLOWS


def example(arguments: Namespace) -> int:
    studies = {path.stem: path.read_text(encoding="utf-8") for path in sorted(WORKFLOWS.glob("*.toml"))}
    if arguments.name is None:
        rows = [[name, text.splitlines()[0].removeprefix("# ")] for name, text in studies.items()]
        terminal.show(terminal.table(["name", "what it shows"], rows))
        terminal.show("\nWrite one to this folder with: biasvar example NAME")
        return 0
    name = arguments.name.removesuffix(".toml")
    if name not in studies:
        raise InputError(f"There is no example {name!r}. Choose from: {', '.join(studies)}.")
    path, content = Path(f"{name}.toml"), studies[name].encode()
    if path.exists() and path.read_bytes() != content:
        raise InputError(f"{path} already exists and differs from the example. Move it away first.")
    path.write_bytes(content)
    terminal.show(f"Wrote {path}. Run it with: biasvar run {path}")
    return 0
