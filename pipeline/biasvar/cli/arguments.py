"""The commands and their options. This imports nothing heavy, so that `--help` answers at once."""

import argparse
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

from biasvar.version import __version__

_STATUSES = (
    "Exit status: 0 done; 1 a difference or damage was found; 2 bad input, nothing changed; "
    "3 stopped by the environment, finished work kept; 70 a bug in biasvar; 130 interrupted."
)
_STORE = "a store's path or fsspec URL"


def _between(kind: Callable[[str], Any], high: float) -> Callable[[str], Any]:
    def number(text: str) -> Any:
        if not 0 <= kind(text) <= high:
            raise argparse.ArgumentTypeError(f"must be from 0 to {high:,}, not {text}")
        return kind(text)

    return number


def parser() -> argparse.ArgumentParser:
    top = argparse.ArgumentParser(
        prog="biasvar",
        description="Where does my model's error come from? Start with: biasvar example sine",
        epilog=_STATUSES,
    )
    top.add_argument("--version", action="version", version=f"biasvar {__version__}")
    commands = top.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, handler: str, text: str) -> argparse.ArgumentParser:
        # Abbreviations would turn every new option into a break for somebody's script.
        own = commands.add_parser(
            name, help=text, description=f"{text[0].upper()}{text[1:]}.", allow_abbrev=False
        )
        own.set_defaults(handler=handler)
        return own

    _run(command("run", "studies:run", "run, resume or extend a study"))
    _show(command("show", "studies:show", "summarise a store, or say how far its run has got"))
    _plot(command("plot", "pictures:plot", "write the figures that apply to a store"))
    _report(command("report", "page:report", "write one self-contained HTML page"))
    _verify(command("verify", "checks:verify", "check a store, and recompute some or all of it"))
    _compare(command("compare", "checks:compare", "say whether and how two stores differ"))
    _fit(command("fit", "tables:fit", "fit one model to a table"))
    _select(command("select", "tables:select", "choose degree, λ and inputs for a table, then refit"))
    _decompose(
        command("decompose", "decomposing:decompose", "say where the error of models on a table comes from")
    )
    example = command("example", "examples:example", "list the bundled studies, or write one to this folder")
    example.add_argument("name", nargs="?", metavar="NAME")
    return top


def _placement(own: argparse.ArgumentParser) -> None:
    where = own.add_mutually_exclusive_group()
    where.add_argument(
        "--workers",
        type=_between(int, 100_000),
        metavar="N",
        help="Dask worker processes; 0 computes in this process (default: all cores, or 0 for a short job)",
    )
    where.add_argument("--scheduler", metavar="ADDRESS", help="use a running Dask scheduler")
    own.add_argument(
        "--wait",
        type=_between(float, math.inf),
        metavar="SECONDS",
        help="for a scheduler or workers to appear (default 120; 0 for no limit)",
    )
    own.add_argument(
        "--dask-config", type=Path, metavar="FILE", help="YAML laid over the defaults of dask_config.yaml"
    )
    own.add_argument(
        "--backend",
        choices=["auto", "numpy"],
        default="auto",
        help="numpy turns off the compiled kernel of the extra fast (default: auto, where it pays)",
    )
    own.add_argument("--quiet", action="store_true", help="print no progress")


def _run(own: argparse.ArgumentParser) -> None:
    own.add_argument("study", metavar="STUDY", help="a TOML file")
    _running(own, "results/NAME.zarr")


def _running(own: argparse.ArgumentParser, usual_store: str) -> None:
    own.add_argument(
        "-o", "--output", dest="store", metavar="STORE", help=f"{_STORE} (default: {usual_store})"
    )
    own.add_argument(
        "--set",
        action="append",
        default=[],
        metavar="KEY=VALUE",
        help="replace a setting, as in grid.replicates=5000; repeats",
    )
    own.add_argument(
        "--dry-run",
        action="store_true",
        help="estimate fits, tasks, time, memory and store size; write nothing",
    )
    own.add_argument("--overwrite", action="store_true", help="discard what the store holds")
    _placement(own)


def _show(own: argparse.ArgumentParser) -> None:
    own.add_argument("store", metavar="STORE", help=_STORE)
    form = own.add_mutually_exclusive_group()
    form.add_argument(
        "--all", action="store_true", help="the study's settings, every table and every warning"
    )
    form.add_argument("--csv", action="store_true", help="one row per cell, at full precision")


def _plot(own: argparse.ArgumentParser) -> None:
    own.add_argument("store", metavar="STORE", help=_STORE)
    own.add_argument(
        "figures",
        nargs="*",
        metavar="FIGURE",
        help="names, as in decomposition_degree (default: all that apply)",
    )
    own.add_argument("-o", "--output", type=Path, required=True, metavar="DIR")
    own.add_argument("--format", choices=["png", "svg", "pdf"], default="png")
    own.add_argument(
        "--scale",
        choices=["linear", "log"],
        help="of the error axis (default: log for squared error, and linear for a classifier)",
    )
    own.add_argument(
        "--sel",
        action="append",
        default=[],
        metavar="DIM=VALUES",
        help="keep some values, as in lam=0, degree=1,3,9 or model=forest; repeats",
    )


def _report(own: argparse.ArgumentParser) -> None:
    own.add_argument("store", metavar="STORE", help=_STORE)
    own.add_argument("-o", "--output", type=Path, required=True, metavar="FILE.html")
    own.add_argument("--title", metavar="TEXT", help="the page's title, in place of the study's name")
    own.add_argument("--no-rows", action="store_true", help="leave every row of your table out of the page")


def _verify(own: argparse.ArgumentParser) -> None:
    own.add_argument("store", metavar="STORE", help=_STORE)
    own.add_argument("--full", action="store_true", help="recompute every replicate")
    own.add_argument("--json", action="store_true")
    _placement(own)


def _compare(own: argparse.ArgumentParser) -> None:
    own.add_argument("a", metavar="A", help=_STORE)
    own.add_argument("b", metavar="B", help=_STORE)
    own.add_argument("--json", action="store_true")


def _table(own: argparse.ArgumentParser, usual_inputs: str = "all other numeric columns") -> None:
    own.add_argument(
        "file",
        type=Path,
        metavar="FILE",
        help="CSV or other text, xlsx, ARFF, Parquet, Stata or JSON; also in gzip or zip",
    )
    own.add_argument(
        "--y",
        required=True,
        action="append",
        metavar="COL",
        help="the column to predict; decompose takes several",
    )
    own.add_argument(
        "--x", action="append", metavar="COL", help=f"an input; repeats (default: {usual_inputs})"
    )
    own.add_argument("--sheet", metavar="NAME", help="which sheet of a workbook")
    own.add_argument(
        "--decimal", choices=[".", ","], metavar="MARK", help="'.' or ',', where the file leaves it open"
    )
    own.add_argument(
        "--missing",
        choices=["refuse", "drop", "keep"],
        default="refuse",
        help="what to do with rows that lack a value; keep is for estimators that take NaN",
    )
    own.add_argument(
        "--na",
        action="append",
        default=[],
        metavar="VALUE",
        help="marks a missing value, as in --na=-99; repeats",
    )
    own.add_argument(
        "--no-header", dest="header", action="store_false", help="every row is data; columns are 1, 2, …"
    )
    own.add_argument(
        "--categorical", action="append", default=[], metavar="COL", help="its numbers are codes; repeats"
    )
    own.add_argument("--groups", metavar="COL", help="rows with one value here stay together in every split")
    own.add_argument("--order", metavar="COL", help="a time; test rows come after all their training rows")
    tested = own.add_mutually_exclusive_group()
    tested.add_argument("--test", type=Path, metavar="FILE", help="your own test rows")
    tested.add_argument("--test-where", metavar="COL=VALUE", help="the same, marked in a column of FILE")


def _model(own: argparse.ArgumentParser) -> None:
    _table(own)
    own.add_argument("--weights", metavar="COL", help="a weight for each row, such as 1/variance")
    own.add_argument(
        "--basis",
        default="polynomial",
        help="a kind, or a table as in a study file: '{kind=\"gaussian\", width=0.2}'",
    )
    own.add_argument("--penalty", default="ridge", help="likewise (default: ridge)")
    own.add_argument("--solver", default="direct", help="likewise (default: direct)")
    own.add_argument("--intercept", choices=["free", "penalized", "none"], default="free")
    own.add_argument(
        "--lam-scale", choices=["sum", "mean"], default="sum", help="mean multiplies λ by the number of rows"
    )
    own.add_argument(
        "--standardize", action="store_true", help="give each input mean 0 and sd 1 over the training rows"
    )
    own.add_argument("--seed", type=int, default=0, help="for splits and random features")
    own.add_argument(
        "--predict", type=Path, metavar="FILE", help="print predictions for the rows of this table, as CSV"
    )
    own.add_argument(
        "--plot",
        type=Path,
        nargs="?",
        const=Path("fit.png"),
        metavar="FILE",
        help="draw data, fit and residuals (default: fit.png)",
    )
    own.add_argument("--json", action="store_true")


def _fit(own: argparse.ArgumentParser) -> None:
    _model(own)
    own.add_argument("--degree", type=int, metavar="N", help="default 1")
    own.add_argument("--lam", type=float, default=0.0, metavar="L", help="penalty strength (default 0)")


def _select(own: argparse.ArgumentParser) -> None:
    _model(own)
    own.add_argument(
        "--degree", metavar="AXIS", help="as in 0..9 or 1,2,3 (default: 0..9 for one input, else 0..2)"
    )
    own.add_argument(
        "--lam", default="0", metavar="AXIS", help="as in 0,0.01,1 or 0,1e-6..1 (every power of ten between)"
    )
    own.add_argument(
        "--inputs", action="append", metavar="NAME=COL,COL", help="a named set of inputs to try; repeats"
    )
    own.add_argument("--method", choices=["kfold", "holdout", "loo"], default="kfold")
    own.add_argument("--folds", type=int, metavar="K", help="for kfold (default 10)")
    own.add_argument(
        "--holdout", type=float, metavar="FRACTION", help="for holdout: the share held out (default 0.25)"
    )
    own.add_argument(
        "--repeats", type=int, default=1, metavar="N", help="how often to shuffle and split again"
    )
    own.add_argument(
        "--h", type=float, default=0.0, help="choose by h·train + (1 − h)·held-out error (default 0)"
    )
    own.add_argument(
        "--one-se", action="store_true", help="refit the one-standard-error choice, not the best"
    )
    own.add_argument(
        "--test-fraction",
        type=float,
        default=0.0,
        metavar="FRACTION",
        help="rows kept out of the choice, for an honest error",
    )


def _decompose(own: argparse.ArgumentParser) -> None:
    _table(own, "all other numbers and categories")
    own.add_argument(
        "--model",
        action="append",
        metavar="NAME",
        help="a scikit-learn estimator; repeats (default: a constant, ridge and gradient boosting)",
    )
    own.add_argument(
        "--predictions",
        action="append",
        metavar="PATTERN",
        help="fit nothing, and take one model's runs from the columns that match, as in 'forest_*'; repeats",
    )
    own.add_argument(
        "--runs",
        choices=["independent", "resampled", "seeds"],
        help="whether those runs had independent training sets, overlapping ones (default), or the same one",
    )
    own.add_argument(
        "--loss",
        metavar="NAME",
        help="squared, poisson, gamma, or for classes brier, log or zero_one (default: what suits y)",
    )
    own.add_argument("--folds", type=int, metavar="K", help="so that every row is tested once (default 5)")
    own.add_argument(
        "--cv", metavar="SPLITTER", help="in their place, scikit-learn's: 5, or 'TimeSeriesSplit(4)'"
    )
    own.add_argument(
        "--scoring",
        action="append",
        metavar="NAME",
        help="a scikit-learn scorer; repeats, and the first decides",
    )
    own.add_argument("--weights", metavar="COL", help="a weight for each row, in the fits and in every error")
    own.add_argument(
        "--noise",
        metavar="HOW",
        help="bound (default), repeats, false, or the known noise variance as a number or a column",
    )
    own.add_argument(
        "--resample",
        choices=["disjoint", "subsample", "bootstrap"],
        default="disjoint",
        help="how training sets are drawn (default: disjoint pairs, whose variance is unbiased)",
    )
    own.add_argument(
        "--replicates", type=int, metavar="K", help="default: 10 a fold, or 50 with your own test rows"
    )
    own.add_argument(
        "--sample-size",
        action="append",
        metavar="AXIS",
        help="as in 50,100,all or 0.25,0.5,1 (default: all training rows, and four halvings)",
    )
    own.add_argument("--seed", type=int, default=0, help="for the folds, the draws and the models")
    _running(own, "keep nothing")
