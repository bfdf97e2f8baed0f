"""Load the shipped scorer's tokenizer on another core while PyTorch is imported. It is a fifth of a cold start."""

import json
from concurrent.futures import ThreadPoolExecutor
from importlib.resources import files

from tonedown.runtime.hub import cached


def preload_tokenizer() -> None:
    """A failure here is met again, and reported, when the scorer loads."""
    from tonedown.scoring.tokenizer import load_tokenizer

    backbone = json.loads(files("tonedown.packs").joinpath("shipped/scorer/pack.json").read_bytes())["backbone"]
    if folder := cached(backbone["id"], backbone["revision"]):
        ThreadPoolExecutor(1).submit(load_tokenizer, folder)
