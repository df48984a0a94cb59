"""A user's own learner in a file. skops stores it, and builds only the types that are trusted."""

import inspect
import zipfile
from collections.abc import Iterable
from typing import Any

from phicut._arrays import Array
from phicut._errors import InputError, excerpt
from phicut._files import PathLike
from phicut._messages import Message


def dumped(estimator: Any) -> bytes:
    """A skops archive, which has been seen to open."""
    import skops.io  # which is slow to load, and of no use to phicut's own models

    from phicut._estimator.members import Average

    learnt = {"model": estimator}
    if isinstance(estimator, Average):
        learnt = {"folds": estimator.estimators, "drawn": estimator.drawn}
    try:
        content: bytes = skops.io.dumps(learnt, compression=zipfile.ZIP_DEFLATED, compresslevel=1)
        skops.io.loads(content, trusted=skops.io.get_untrusted_types(data=content))
    except Exception as error:  # a learner may hold anything
        cause = str(error).partition("\n")[0]
        raise InputError(
            f"This learner cannot be saved without its code ({cause}). Put any lambda or local "
            "class in a module, under a name. Or save the rule alone, with model.rule_.save."
        ) from error
    return content


def loaded(path: PathLike, trusted: list[str], classes: Array | None, response: str) -> Any:
    import skops.io

    from phicut._estimator.members import Average, take_columns

    trusted = [*trusted, *type_names([take_columns])]
    if unlisted := [
        name for name in skops.io.get_untrusted_types(file=path) if name not in trusted
    ]:
        template = (
            "{} holds a learner whose types phicut does not trust, so it was not opened: {!r}. If "
            "you know where the file came from, list each with {trusted}."
        )
        raise InputError(Message(template, str(path), unlisted))
    learnt = skops.io.load(path, trusted=trusted)
    _restore_deprecated(learnt, set())
    if "model" in learnt:
        return learnt["model"]
    return Average(learnt["folds"], classes, learnt["drawn"], response)


def _restore_deprecated(part: Any, seen: set[int]) -> None:
    """Give each estimator the parameters that a later scikit-learn, which saved it, had removed.

    Their default is "deprecated", which asks for the behaviour of the later version.
    """
    if id(part) in seen:
        return
    seen.add(id(part))
    if hasattr(type(part), "get_params"):
        for name, parameter in inspect.signature(type(part)).parameters.items():
            if isinstance(parameter.default, str) and parameter.default == "deprecated":
                vars(part).setdefault(name, "deprecated")
        part = getattr(part, "__dict__", {})
    if isinstance(part, dict | list | tuple):
        for inner in part.values() if isinstance(part, dict) else part:
            _restore_deprecated(inner, seen)


def type_names(trusted: Any) -> list[str]:
    if not isinstance(trusted, Iterable) or isinstance(trusted, str):
        trusted = [trusted]
    names = []
    for each in trusted:
        if not isinstance(each, str) and not hasattr(each, "__name__"):
            raise InputError(f"trusted takes types or their names, not {excerpt(each)}. List each.")
        names.append(each if isinstance(each, str) else f"{each.__module__}.{each.__name__}")
    return names
