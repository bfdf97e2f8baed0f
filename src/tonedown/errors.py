"""The errors that a user can act on."""

import shlex
import sys
from importlib.util import find_spec


class TonedownError(Exception):
    """Its message is one line that names the cause."""


class InputError(TonedownError, ValueError):
    """A text, table or option cannot be used."""


class ModelError(TonedownError):
    """A model or pack is missing, damaged or does not fit."""


class MissingExtraError(TonedownError, ImportError):
    """An optional part is not installed."""


def require(extra: str, *modules: str) -> None:
    """Fail with the install line unless the modules of an optional extra are there."""
    for module in modules:
        if find_spec(module) is None:
            # This interpreter's pip finds tonedown installed, wherever it came from, and fetches only the extra.
            line = shlex.join([sys.executable, "-m", "pip", "install", f"tonedown[{extra}]"])
            raise MissingExtraError(f"{module} is not installed; run: {line}")


def first_line(error: BaseException) -> str:
    return next(iter(str(error).strip().splitlines()), type(error).__name__)
