"""Ctrl-C at moments when a library catches it, or Python cannot pass it on."""

import signal
import sys
import threading
from pathlib import Path

import numpy as np
import pytest
from distributed import Client
from sklearn.neural_network import MLPRegressor

import biasvar
from support import command, on_axes, study, wait_for, write

pytestmark = pytest.mark.filterwarnings(
    "ignore:Training interrupted", "ignore:.*converge", "ignore::sklearn.exceptions.ConvergenceWarning"
)


@pytest.fixture(autouse=True)
def usual_ctrl_c():
    """Tests in the background would ignore it."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


class Steps:
    """Counts an MLP's steps of descent, and presses Ctrl-C in one of them."""

    def __init__(self, monkeypatch):
        self.taken, self.interrupted, step = 0, None, MLPRegressor._backprop

        def counted(*arguments):
            self.taken += 1
            if self.taken == self.interrupted:
                signal.raise_signal(signal.SIGINT)
            return step(*arguments)

        monkeypatch.setattr(MLPRegressor, "_backprop", counted)


def network(**model):
    return on_axes({"estimator": MLPRegressor(hidden_layer_sizes=4, max_iter=5)} | model, replicates=40)


def test_an_mlp_alone_returns_half_trained_after_ctrl_c(monkeypatch):
    Steps(monkeypatch).interrupted = 3
    assert MLPRegressor(max_iter=5).fit(np.eye(4), np.arange(4)).n_iter_ == 2


@pytest.mark.parametrize("share", [0, 0.03, 0.5, 1])
@pytest.mark.parametrize(
    "model", [{}, {"stages": "epochs", "axes": {"epochs": [2, 5]}}], ids=["fit", "stages"]
)
def test_a_half_trained_model_never_reaches_the_store(monkeypatch, model, share):
    steps = Steps(monkeypatch)
    whole = biasvar.run(network(**model), store="whole.zarr")
    steps.taken, steps.interrupted = 0, max(1, int(share * steps.taken))
    with pytest.raises(KeyboardInterrupt):
        biasvar.run(network(**model), store="s.zarr")
    assert steps.taken == steps.interrupted
    assert biasvar.run(network(**model), store="s.zarr").digest == whole.digest


def test_verify_does_not_take_a_half_trained_model_for_a_difference(monkeypatch):
    biasvar.run(network(), store="s.zarr")
    steps = Steps(monkeypatch)
    assert biasvar.verify("s.zarr", study=network()).status == "identical"
    steps.taken, steps.interrupted = 0, steps.taken
    with pytest.raises(KeyboardInterrupt):
        biasvar.verify("s.zarr", study=network())


@pytest.mark.parametrize("becomes", [None, ValueError])
def test_what_a_users_function_makes_of_ctrl_c_is_not_stored(becomes):
    pressed = []

    def statistic(*_):
        try:
            if Path("s.zarr").exists() and not pressed:
                pressed.append(True)
                signal.raise_signal(signal.SIGINT)
        except KeyboardInterrupt:
            if becomes:
                raise becomes from None
            return 0.0
        return 1.0

    document = network() | {"keep": {"statistics": {"one": statistic}}}
    with pytest.raises(KeyboardInterrupt):
        biasvar.run(document, store="s.zarr")
    assert biasvar.run(document, store="s.zarr")["statistic"].item() == 1


def test_a_programs_own_handler_is_heeded_and_kept(monkeypatch):
    heard, hook = [], sys.unraisablehook
    signal.signal(signal.SIGINT, handler := lambda *_: heard.append(True))
    whole = biasvar.run(network())
    Steps(monkeypatch).interrupted = 100
    assert biasvar.run(network()).digest == whole.digest
    assert (heard, signal.getsignal(signal.SIGINT), sys.unraisablehook) == ([True], handler, hook)


def test_a_run_in_another_thread_needs_no_signals():
    found = []
    thread = threading.Thread(target=lambda: found.append(biasvar.run(network()).digest))
    thread.start()
    thread.join()
    assert found == [biasvar.run(network()).digest]


def test_ctrl_c_while_a_task_is_sent_leaves_none_on_the_cluster(monkeypatch):
    sent, submit = [], Client.submit

    def interrupted(*arguments, **options):
        sent.append(submit(*arguments, **options))
        signal.raise_signal(signal.SIGINT)
        return sent[-1]

    local = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": "127.0.0.1:0"}
    with Client(n_workers=1, processes=False, set_as_default=False, **local) as client:
        monkeypatch.setattr(Client, "submit", interrupted)
        with pytest.raises(KeyboardInterrupt):
            biasvar.run(study(), client=client)
        wait_for(lambda: sent[0].key not in client.futures, 10)


DROPPING = """
import gc, os, runpy, signal, sys
from contextlib import suppress
from distributed import Client

def in_a_fallback(number):
    with suppress(BaseException):
        signal.raise_signal(number)

def in_the_collector(number):
    gc.callbacks.append(lambda *_: (gc.callbacks.pop(), signal.raise_signal(number)))
    gc.collect()

def disturbed(*arguments, step={step}, **options):
    {step} = step
    {place}(signal.{ending})
    return step(*arguments, **options)

if __name__ == "__main__":
    {step} = disturbed
    runpy.run_module("biasvar", run_name="__main__")
"""


@pytest.mark.parametrize(
    ("step", "place", "ending", "expected"),
    [
        ("Client.submit", "in_a_fallback", "SIGINT", 130),
        ("os.fsync", "in_the_collector", "SIGTERM", 3),
    ],
)
def test_a_signal_that_is_dropped_ends_the_command(step, place, ending, expected):
    """Dask tries another pickler after any error, and times the garbage collector with a callback."""
    Path("dropping.py").write_text(DROPPING.format(step=step, place=place, ending=ending))
    status, _, err = command(
        "run", write(study()), "-o", "s.zarr", "--workers", 1, "--quiet", module="dropping"
    )
    assert (status, len(err.splitlines())) == (expected, 1), err
