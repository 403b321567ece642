"""The `tiercnn` command, and how it ends when something goes wrong."""

import errno
import gc
import os
import platform
import signal
import sys
from pkgutil import resolve_name
from typing import Annotated, NoReturn

import typer

from tiercnn import __version__
from tiercnn.errors import TiercnnError, ending_signals
from tiercnn.reports.notices import announcements_shown, notify, warnings_as_lines

_COMMANDS = {  # module:function: an example
    "train:train": "train reviews.csv -o reviews.tiercnn",
    "evaluate:evaluate": "evaluate reviews.tiercnn test.csv",
    "predict:predict": "predict reviews.tiercnn new.csv -o labelled.csv",
    "filter:filter": "filter quality.tiercnn shards/ -o kept/ --min-score 2.5",
    "embed:embed": "embed reviews.tiercnn reviews.csv -o vectors.parquet --keep id",
    "explain:explain": 'explain reviews.tiercnn "Arrived late. Still, I love it."',
    "tune:tune": "tune reviews.csv -o reviews.tiercnn --minutes 10",
    "describe:check": "check reviews.csv",
    "suggest:suggest": "suggest reviews.tiercnn new.csv -n 100 -o to-label.csv",
    "audit:audit": "audit reviews.csv -o suspects.csv",
    "describe:info": "info reviews.tiercnn",
    "export:export": "export reviews.tiercnn -o reviews.onnx --format onnx",
    "serve:serve": "serve reviews.tiercnn --port 8000",
    "compile:compile": "compile",
    "pretrain:pretrain": "pretrain articles.txt -o sentences.tiercnn",
    "vectors:train": "vectors train articles.txt -o words.bin",
    "vectors:neighbors": "vectors neighbors reviews.tiercnn good bad",
    "vectors:analogy": "vectors analogy words.bin big bigger slow",
}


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


def application(asked: str = "") -> typer.Typer:
    """With just the command that is `asked` for, if there is one: each takes time to build."""
    app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)
    vectors = typer.Typer(no_args_is_help=True, help="Train word vectors, and look into them.")
    app.callback()(_options)
    app.add_typer(vectors, name="vectors")
    for name in [x for x in _COMMANDS if _COMMANDS[x].split()[0] == asked] or _COMMANDS:
        group = vectors if _COMMANDS[name].startswith("vectors") else app
        command = resolve_name(f"tiercnn.cli.{name}")
        group.command(epilog=f"Example: tiercnn {_COMMANDS[name]}")(command)
    return app


def _exit_on_signal(number: int, frame: object) -> NoReturn:
    raise SystemExit(128 + number)  # unwinds, so that partial files are removed


def _is_closed_pipe(error: BaseException | None) -> bool:
    """As in `| head`: the reader has all that it wants. Windows calls it an invalid argument."""
    closed = errno.EPIPE, errno.EINVAL if platform.system() == "Windows" else errno.EPIPE
    return isinstance(error, OSError) and error.errno in closed and not error.filename


def run(arguments: list[str]) -> int:
    """Carry out a command line, and give its exit status."""
    try:
        with announcements_shown(), warnings_as_lines():
            try:
                application(*arguments[:1])(arguments, prog_name="tiercnn")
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
        notify(f"Error: {error.strerror or error}{place}. Mend that, and run the command again.")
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
    if sys.argv[1:2] in (["predict"], ["explain"]):
        gc.set_threshold(500_000)  # collecting during the imports costs a tenth of a second
        # To compile, numba would import SciPy's BLAS, only to see if it is there.
        if not any(x.startswith("--min-familiarity") for x in sys.argv):  # which needs SciPy
            sys.modules["scipy.linalg.cython_blas"] = sys.modules["scipy.linalg"] = None  # type: ignore[assignment]
    status = run(sys.argv[1:])
    # Python's own shutdown would wait for a thread that is blocked on standard input, and
    # complain of a closed pipe. All files are closed by now.
    os._exit(status)
