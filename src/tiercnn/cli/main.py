"""The `tiercnn` command, and how it ends when something goes wrong."""

import atexit
import errno
import gc
import platform
import signal
import sys
import warnings
from functools import cache
from typing import Annotated, Any, NoReturn

import typer

from tiercnn import __version__
from tiercnn.cli import inspecting, predicting, training
from tiercnn.errors import TiercnnError, ending_signals, listening
from tiercnn.reports.notices import notify, terminal_bar

_COMMANDS: list[Any] = [
    *(training.train, inspecting.evaluate, predicting.predict, predicting.filter, predicting.embed),
    *(predicting.explain, training.tune, inspecting.check, predicting.suggest, training.audit),
    *(
        inspecting.estimate,
        inspecting.info,
        inspecting.export,
        predicting.serve,
        inspecting.compile,
    ),
    *(training.pretrain, inspecting.train_vectors, inspecting.neighbors, inspecting.analogy),
]


def _show_version(asked: bool) -> None:
    if asked:
        print(f"tiercnn {__version__}")
        raise typer.Exit


def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Turn labelled text into a classifier, and into sentence and paragraph vectors."""


def application() -> typer.Typer:
    app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)
    vectors = typer.Typer(no_args_is_help=True, help="Train word vectors, and look into them.")
    app.callback()(_options)
    app.add_typer(vectors, name="vectors")
    for command in _COMMANDS:
        name, *others = command.example.split()
        group, name = (vectors, others[0]) if name == "vectors" else (app, name)
        group.command(name, epilog=f"Example: tiercnn {command.example}")(command)
    return app


def _exit_on_signal(number: int, frame: object) -> NoReturn:
    raise SystemExit(128 + number)  # unwinds, so that partial files are removed


def _is_closed_pipe(error: BaseException | None) -> bool:
    """As in `| head`: the reader has all that it wants. Windows calls it an invalid argument."""
    closed = errno.EPIPE, errno.EINVAL if platform.system() == "Windows" else errno.EPIPE
    return isinstance(error, OSError) and error.errno in closed and not error.filename


def run(arguments: list[str]) -> int:
    """Carry out a command line, and give its exit status."""
    warn_once = cache(lambda text: notify(f"Warning: {text}"))
    door = listening(on_notice=notify, on_warning=warn_once, spell=str, progress_bar=terminal_bar)
    try:
        with door, warnings.catch_warnings():
            warnings.showwarning = lambda message, *_: warn_once(str(message))
            try:
                application()(arguments, prog_name="tiercnn")
            finally:
                sys.stdout.flush()
    except SystemExit as ending:
        is_plain = isinstance(ending.code, int) and not _is_closed_pipe(ending.__context__)
        return int(ending.code or 0) if is_plain else 0
    except TiercnnError as error:
        notify(f"Error: {error}")
        return 2
    except OSError as error:  # such as a full disk under standard output
        if _is_closed_pipe(error):
            return 0
        place = f" ({error.filename})" if error.filename else ""
        notify(f"Error: {error.strerror or error}{place}. Fix that, and run the command again.")
        return 2
    except MemoryError:
        notify("Error: there is not enough memory. Free some, or use smaller settings.")
        return 2
    except RuntimeError as error:  # PyTorch's, which is not imported here
        if "out of memory" not in str(error):
            raise
        notify("Error: the device is out of memory. Set a smaller batch_size with --config.")
        return 2
    return 0


def main() -> NoReturn:
    for number in ending_signals():
        signal.signal(number, _exit_on_signal)
    if hasattr(sys.stdout, "reconfigure"):
        # Records in a pipe are UTF-8 whatever the locale; a terminal shows what it can.
        encoding = None if sys.stdout.isatty() else "utf-8"
        sys.stdout.reconfigure(encoding=encoding, errors="backslashreplace")
    atexit.register(gc.freeze)  # Python's last collection would add 0.2 s to a 0.4 s prediction
    sys.exit(run(sys.argv[1:]))
