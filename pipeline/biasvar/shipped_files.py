"""Files that live at the top of the repository and are copied into the wheel."""

from pathlib import Path

_PACKAGE = Path(__file__).parent
ROOT = _PACKAGE / "shipped" if (_PACKAGE / "shipped").is_dir() else _PACKAGE.parents[1]

DASK_CONFIG = ROOT / "dask_config.yaml"
WORKFLOWS = ROOT / "workflows"
