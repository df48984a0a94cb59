"""What the command prints, and how it ends."""

import ast
import contextlib
import functools
import io
import json
import os
import re
import shlex
import signal
import sys
import warnings
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any, NoReturn

import typer

from phicut import _progress
from phicut._errors import InfeasibleError, InputError
from phicut._files import descriptor_of
from phicut._messages import Message, spelled
from phicut._report.progress import Progress
from phicut._report.summary import as_text, printable
from phicut._results.base import Result

# The options whose flag is not their own name.
_FLAGS = {
    "pos_label": "positive",
    "constraints": "require",
    "groups": "group",
    "new_groups": "group",
    "sample_weight": "weight",
    "costs": "cost",
    "n_resamples": "resamples",
    "random_state": "seed",
}


def as_flag(name: str, value: str | None) -> str:
    flag = "--" + _FLAGS.get(name, name).replace("_", "-")
    if not value or value == "True":
        return flag
    if value.startswith("["):  # a list, which a flag takes with commas
        return f"{flag} {shlex.quote(','.join(map(str, ast.literal_eval(value))))}"
    if value.startswith("{"):  # a mapping, which a flag takes one entry at a time
        entries = ast.literal_eval(value).items()
        return " ".join(f"{flag} {shlex.quote(f'{key}={own}')}" for key, own in entries)
    return flag + " " + value.strip("'")


def as_typed(words: Iterable[str]) -> str:
    """A line for a shell, in which a name such as O'Brien can still be read."""
    return " ".join(
        '"' + re.sub(r'([\\"$`])', r"\\\1", word) + '"'
        if "'" in word and "!" not in word
        else shlex.quote(word)
        for word in words
    )


def in_flags(message: object) -> str:
    return spelled(message, as_flag)


def tell(*messages: str) -> None:
    if isinstance(progress := _progress.listener.get(), Progress):
        progress.clear()
    for message in messages:
        print(printable(in_flags(message)), file=sys.stderr)


def show(
    result: Result,
    *,
    as_json: bool,
    notes: Sequence[str] = (),
    extra: Mapping[str, Any] = {},
    told: Collection[str] = (),
) -> None:
    """``notes`` say how the file was read. ``told`` are notes and warnings already given."""
    # On a terminal, the summary alone will do. Otherwise it may go where nobody is looking.
    tell(*(note for note in notes if note not in told and (as_json or not sys.stdout.isatty())))
    if as_json:
        document = {**result.to_dict(), "notes": list(map(in_flags, notes)), **extra}
        print(json.dumps(document, indent=2, allow_nan=False))
    else:
        blocks = (in_flags(b) if isinstance(b, str) else b for b in [*result._summary(), *notes])
        _make_printable(extra.get("sql", ""))
        print(as_text(blocks), *([extra["sql"]] if "sql" in extra else []), sep="\n\n")
    tell(*(Message("Warning: {}", w) for w in getattr(result, "warnings", ()) if w not in told))


def _make_printable(sql: str) -> None:
    """An escape may stand for a character in prose. In SQL it would be another label or name."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        encoding = sys.stdout.encoding
        if sql.encode(encoding, "replace").decode(encoding) != sql:
            tell(f"The output is in UTF-8, since {encoding} cannot hold all of the SQL.")
            sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")


def guarded(command: Callable[..., None]) -> Callable[..., None]:
    """Turn a user's mistake, or a fault of the machine, into one line and an exit status."""

    @functools.wraps(command)
    def run(**arguments: Any) -> None:
        closed = _stand_in_for_closed_streams()
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")
        received = _exit_on_signals()
        listening = _progress.listener.set(Progress())
        try:
            _check_not_needed(closed, arguments)
            with warnings.catch_warnings():
                # Results carry their own warnings, and `show` prints those.
                warnings.simplefilter("ignore")
                command(**arguments)
            sys.stdout.flush()
        except InfeasibleError as error:
            _fail(error, 3)
        except InputError as error:
            _fail(error, 2)
        except BrokenPipeError:
            _discard_output()
            raise typer.Exit(141) from None
        except OSError as error:
            _discard_output()
            where = f": {error.filename}" if error.filename else ""
            _fail(
                f"{error.strerror or error}{where}. Check the path, its permissions and the disk.",
                2,
            )
        except MemoryError:
            _fail("The data do not fit in memory. Use fewer rows or columns.", 2)
        except KeyboardInterrupt:
            raise typer.Exit(130) from None
        finally:
            tell()
            _progress.listener.reset(listening)
            if received:  # compiled code may have turned the exit into an error of its own
                sys.exit(128 + received[0])

    return run


def _stand_in_for_closed_streams() -> list[str]:
    """Python makes a closed stream None, and `print` would then send errors to standard output."""
    closed = [name for name in ("stdin", "stdout", "stderr") if getattr(sys, name) is None]
    for name in closed:
        setattr(sys, name, open(os.devnull, "r+", encoding="utf-8"))  # noqa: SIM115
    return closed


def _check_not_needed(closed: Collection[str], arguments: Mapping[str, Any]) -> None:
    """A summary may go unseen if the result is saved. Nothing else may."""
    if "stdin" in closed and str(arguments.get("file")) == "-":
        raise InputError("Standard input is closed. Name a file to read.")
    files = [path for name in ("out", "report") if (path := arguments.get(name))]
    printed = arguments.get("as_json") or arguments.get("sql") or 1 in map(descriptor_of, files)
    if "stdout" in closed and (printed or not files):
        raise InputError("Standard output is closed, so the result would be lost. Leave it open.")


def _exit_on_signals() -> list[int]:
    """End by an exception, so that drafts are removed, and list the signals that do come.

    Under nohup, SIGHUP stays ignored.
    """
    received: list[int] = []

    def end(number: int, _: object) -> None:
        received.append(number)
        sys.exit(128 + number)

    for ending in (each for each in signal.Signals if each.name in ("SIGTERM", "SIGHUP")):
        if signal.getsignal(ending) != signal.SIG_IGN:
            with contextlib.suppress(ValueError):  # off the main thread
                signal.signal(ending, end)
    return received


def fail_check() -> NoReturn:
    tell("The check failed.")
    raise typer.Exit(3)


def _fail(message: object, status: int) -> NoReturn:
    tell(f"Error: {in_flags(message)}")
    raise typer.Exit(status) from None


def _discard_output() -> None:
    """Keep Python's last flush from failing again."""
    with contextlib.suppress(OSError):
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
