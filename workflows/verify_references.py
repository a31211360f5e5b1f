"""Verify every reference store, and write a record that a program can read.

    python workflows/verify_references.py [--full] [--stores FOLDER] [--record FILE]

Exits with 0 if all pass, with 1 if any differs or is damaged, and else with the highest status met.
"""

import argparse
import json
import subprocess
import sys
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

RESULTS = Path(__file__).resolve().parents[1] / "results"


def check(store: Path, full: bool) -> dict[str, Any]:
    """In a process of its own, so that one store's crash leaves a record of the others."""
    command = [sys.executable, "-m", "biasvar", "verify", str(store), "--json", "--quiet", *["--full"] * full]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    record = (
        json.loads(done.stdout)
        if done.stdout
        else {"ok": False, "status": "crashed", "problems": [done.stderr]}
    )
    return {**record, "store": store.name, "exit_status": done.returncode}


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--full", action="store_true", help="recompute every replicate")
    parser.add_argument(
        "--stores", type=Path, default=RESULTS / "reference", help="the folder of *.zarr stores"
    )
    parser.add_argument("--record", type=Path, default=RESULTS / "verification.json")
    arguments = parser.parse_args()
    stores = [check(store, arguments.full) for store in sorted(arguments.stores.glob("*.zarr"))]
    statuses = {abs(store["exit_status"]) for store in stores} or {2}
    record = {
        "time": datetime.now(UTC).isoformat(timespec="seconds"),
        "full": arguments.full,
        "ok": statuses == {0},
        "stores": stores,
    }
    arguments.record.parent.mkdir(parents=True, exist_ok=True)
    arguments.record.write_text(json.dumps(record, indent=2) + "\n", encoding="utf-8")
    for store in stores:
        print(f"{store['store']}: {store['status']}", *store["problems"], sep="\n  ")
    print(
        f"The record is in {arguments.record}."
        if stores
        else f"There are no *.zarr stores in {arguments.stores}."
    )
    return 1 if 1 in statuses else max(statuses)


if __name__ == "__main__":
    sys.exit(main())
