"""`tonedown convert`"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option


def convert(
    source: Annotated[str, Argument(help="A shipped name, a folder or a Hub id.")],
    out: Annotated[Path, Argument(help="A new folder.")],
    to: Annotated[str, Option(help="tonedown, ruprompts or peft.")] = "tonedown",
    backbone: Annotated[str | None, Option(help="For a foreign prompt that names none, or the wrong one.")] = None,
    end_token: Annotated[str | None, Option(help="For a foreign prompt that ends on an unusual token.")] = None,
) -> None:
    """Convert a soft prompt to or from the ruprompts and PEFT formats."""
    from tonedown.rewriting.exchange import load_prompt, save_prompt

    save_prompt(load_prompt(source, backbone, end_token), out, to)
