"""The command line: arguments, progress, tables and exit statuses. It holds no logic of its own."""

import importlib
import io
import os
import signal
import sys
import traceback
import warnings
from collections.abc import Sequence

from biasvar.cli.arguments import parser
from biasvar.errors import BiasvarError, StoppedError
from biasvar.terminal import say

BUG, INTERRUPTED = 70, 130


class _Terminated(KeyboardInterrupt):
    """SIGTERM or SIGHUP. It unwinds as Ctrl-C does, so that the cluster is shut down."""


def _terminate(*_: object) -> None:
    raise _Terminated


def main(argv: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    arguments = parser().parse_args(argv)
    endings = [signal.SIGTERM]
    if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # As under nohup.
        endings.append(signal.SIGHUP)
    previous = {number: signal.signal(number, _terminate) for number in endings}
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: say(f"warning: {message}")
            module, function = arguments.handler.split(":")
            status: int = getattr(importlib.import_module(f"biasvar.cli.{module}"), function)(arguments)
        sys.stdout.flush()
    except BiasvarError as error:
        say(f"error: {error}")
        return error.exit_status
    except KeyboardInterrupt as interrupt:
        resume = (
            " Finished work is kept. Run the same command again to resume."
            if arguments.command == "run" or (arguments.command == "decompose" and arguments.store)
            else ""
        )
        say(f"{'Terminated' if isinstance(interrupt, _Terminated) else 'Interrupted'}.{resume}")
        return StoppedError.exit_status if isinstance(interrupt, _Terminated) else INTERRUPTED
    except BrokenPipeError:
        # The reader has what it wanted, as with `| head`. Python would complain again at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except (MemoryError, OSError) as error:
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
