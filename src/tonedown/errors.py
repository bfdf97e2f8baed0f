"""The errors that a user can act on."""

from importlib.util import find_spec


class TonedownError(Exception):
    """Its message is one line that names the cause."""


class InputError(TonedownError, ValueError):
    """A text, table or option cannot be used."""


class ModelError(TonedownError):
    """A model or pack is missing, damaged or does not fit."""


def require(extra: str, *modules: str) -> None:
    """Fail with the install line unless the modules of an optional extra are there."""
    for module in modules:
        if find_spec(module) is None:
            raise TonedownError(f"{module} is not installed; in the tonedown checkout run: pip install '.[{extra}]'")


def first_line(error: BaseException) -> str:
    return next(iter(str(error).strip().splitlines()), type(error).__name__)
