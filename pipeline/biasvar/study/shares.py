"""Sample sizes that are given as shares of each fold's own pool."""

from typing import Any

import numpy as np

from biasvar.data.splits import count_of, pools
from biasvar.data.table import Table
from biasvar.data.table_settings import TableTest
from biasvar.settings import axes
from biasvar.settings.document import Document
from biasvar.settings.section import SettingError, validate, within

KEY = "grid.sample_size"
ALL = "all"


def pools_of(study: Document, table: Table) -> list[int]:
    with within("test"):
        test = validate(TableTest, study.get("test", {}))
    # The study's own checks have yet to see the seed.
    seed = study.get("seed", 0)
    return pools(table, test.splits(table, seed if isinstance(seed, int) and seed >= 0 else 0))


def _sizes(study: Document) -> list[Any]:
    given = study["grid"].get("sample_size") if isinstance(study.get("grid"), dict) else None
    if isinstance(given, dict) and any(axes.is_number(end) and 0 < end < 1 for end in given.values()):
        with within(KEY):
            return list(axes.expand(given, whole=False))
    return given if isinstance(given, list) else [given]


def _is_share(size: Any) -> bool:
    return axes.is_number(size) and 0 < size < 1


def has_shares(study: Document) -> bool:
    return any(size == ALL or _is_share(size) for size in _sizes(study))


def with_counts(study: Document, table: Table | None) -> Document:
    """Each share becomes the mean count over the folds, and `grid.pool_shares` says what that stands for."""
    if not has_shares(study):
        return study
    if table is None:
        raise SettingError(KEY, "holds a share of a pool, which only a table has. Give numbers of points.")
    sizes, own_pools = _sizes(study), pools_of(study, table)
    all_shares, counts, shares = any(map(_is_share, sizes)), [], dict[str, float]()
    for size in sizes:
        if size != ALL and not all_shares:
            counts.append(size)
            continue
        if size != ALL and not (axes.is_number(size) and 0 < size <= 1):
            raise SettingError(
                KEY, f'has {size!r} beside shares. Give shares up to 1, or else counts and "all".'
            )
        share = 1.0 if size == ALL else float(size)
        in_folds = [count_of(share, pool) for pool in own_pools]
        counts.append(count := round(float(np.mean(in_folds))))
        # A share that is one count in every fold is just that count.
        if len(set(in_folds)) > 1:
            shares[str(count)] = max(share, shares.get(str(count), 0))
    counts = [count for place, count in enumerate(counts) if count not in counts[:place]]
    grid = {key: value for key, value in study["grid"].items() if key != "pool_shares"}
    return study | {"grid": grid | {"sample_size": counts} | ({"pool_shares": shares} if shares else {})}
