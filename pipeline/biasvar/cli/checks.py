"""`verify` and `compare`."""

import json
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager

from biasvar import terminal
from biasvar.cli import studies
from biasvar.errors import BiasvarError
from biasvar.jobs.compare import compare as compare_stores
from biasvar.jobs.verify import verify_store

MOST_LINES = 10


@contextmanager
def _json_on_failure(arguments: Namespace) -> Iterator[None]:
    """A scheduled job gets a record even when there was nothing to check."""
    try:
        yield
    except BiasvarError as error:
        if arguments.json:
            terminal.show_json({"ok": False, "status": "not checked", "problems": [str(error)]})
        raise


def _list(title: str, lines: list[str]) -> None:
    if lines:
        more = [f"and {len(lines) - MOST_LINES} more"] * (len(lines) > MOST_LINES)
        terminal.show("\n  ".join([title, *lines[:MOST_LINES], *more]))


def verify(arguments: Namespace) -> int:
    with _json_on_failure(arguments):
        full = studies.placement(arguments) if arguments.full else None
        found = verify_store(arguments.store, None, full, studies.listener(arguments), arguments.backend)
    if arguments.json:
        terminal.show_json(found.to_dict())
    elif found.ok:
        how = (
            "bit for bit"
            if found.status == "identical"
            else f"to rounding, not bit for bit (largest gap {found.largest_relative_gap:.1g})"
        )
        terminal.show(
            f"{found.store} is verified: its checksums hold, "
            f"and {found.fits_recomputed:,} recomputed fits agree {how}."
        )
    else:
        _list(f"{found.store} FAILED verification: it is {found.status}.", found.problems)
    if not arguments.json:
        _list("Not compared, since their fits are inaccurate or rounding decides them:", found.not_compared)
        _list("Stored against current environment:", found.version_differences)
    return 0 if found.ok else 1


def compare(arguments: Namespace) -> int:
    with _json_on_failure(arguments):
        found = compare_stores(arguments.a, arguments.b)
    if arguments.json:
        terminal.show_json(found.to_dict())
        return 0 if found.ok else 1
    terminal.show(f"{arguments.a} and {arguments.b} are {found.status}.")
    if found.largest_gap_in_sems is not None:
        terminal.show(f"The largest gap is {found.largest_gap_in_sems:.3g} SEMs, in {found.largest_gap_at}.")
    settings = [
        f"{key}: {json.dumps(a)[:80]} against {json.dumps(b)[:80]}"
        for key, (a, b) in found.setting_differences.items()
    ]
    _list("Settings that differ:", settings)
    _list("Versions that differ:", found.version_differences)
    _list("Values that differ:", found.differences)
    _list("Not compared, for their inaccurate fits:", found.not_compared)
    return 0 if found.ok else 1
