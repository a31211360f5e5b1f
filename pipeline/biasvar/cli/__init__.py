"""The command line: arguments, progress, tables and exit statuses. It holds no logic of its own."""

import errno
import importlib
import io
import os
import signal
import sys
import traceback
import warnings
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext

from biasvar import signals
from biasvar.cli.arguments import parser
from biasvar.errors import BiasvarError, StoppedError
from biasvar.runtime import forking
from biasvar.terminal import on_the_command_line, say

BUG, INTERRUPTED = 70, 130


class _Terminated(KeyboardInterrupt):
    """SIGTERM or SIGHUP. It unwinds as Ctrl-C does, so that the cluster is shut down."""


def _terminate(*_: object) -> None:
    raise _Terminated


def _write_unicode() -> None:
    """Windows would write to a file or pipe in its local code page, which lacks λ."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            chosen = sys.platform != "win32" or "PYTHONIOENCODING" in os.environ
            stream.reconfigure(encoding=None if chosen else "utf-8", errors="backslashreplace")


def _is_closed_pipe(error: BaseException) -> bool:
    """Windows reports one as an invalid argument, with no file's name."""
    if sys.platform == "win32" and isinstance(error, OSError) and error.errno == errno.EINVAL:
        return error.filename is None
    return isinstance(error, BrokenPipeError)


def main(
    argv: Sequence[str] | None = None, *, importing: Callable[[], AbstractContextManager[None]] = nullcontext
) -> int:
    _write_unicode()
    arguments = parser().parse_args(argv)
    endings = [signal.SIGTERM]
    if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # As under nohup.
        endings.append(signal.SIGHUP)
    previous = {number: signal.signal(number, _terminate) for number in endings}
    try:
        with signals.heeded(), warnings.catch_warnings(), on_the_command_line():
            warnings.showwarning = lambda message, *_, **__: say(f"warning: {message}")
            if getattr(arguments, "workers", 0) and not (arguments.scheduler or arguments.dask_config):
                forking.start()
            module, function = arguments.handler.split(":")
            # A library that is interrupted in its import may take that for a fault, or carry on.
            with signals.deferred(), importing():
                handler = getattr(importlib.import_module(f"biasvar.cli.{module}"), function)
            status: int = handler(arguments)
        sys.stdout.flush()
    except BiasvarError as error:
        say(f"error: {error}")
        return error.exit_status
    except KeyboardInterrupt as interrupt:
        exec("")  # Python counts one that has left an exec as unhandled until the next, and would die of it.
        resume = (
            " Finished work is kept. Run the same command again to resume."
            if arguments.command == "run" or (arguments.command == "decompose" and arguments.store)
            else ""
        )
        say(f"{'Terminated' if isinstance(interrupt, _Terminated) else 'Interrupted'}.{resume}")
        return StoppedError.exit_status if isinstance(interrupt, _Terminated) else INTERRUPTED
    except (MemoryError, OSError) as error:
        if _is_closed_pipe(error):
            # The reader has what it wanted, as with `| head`. Python would complain again at exit.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            return 0
        say(f"error: {'Out of memory. ' * isinstance(error, MemoryError)}{error}")
        return StoppedError.exit_status
    except Exception:
        traceback.print_exc()
        say("This is a bug in biasvar. Please report it with the lines above.")
        return BUG
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
    return status
