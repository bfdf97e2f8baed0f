"""Tiny random models, built once and saved as folders that load like any from the Hub."""

import json
import shutil
import sys
from pathlib import Path

import pytest
import torch
import transformers
from hypothesis import settings
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors

from serving import serving
from tonedown.cli.main import main
from tonedown.rewriting.prompt_training import train_prompt
from tonedown.server.work import loaders
from tonedown.steering.graft_training import train_graft
from tonedown.text.pairs import Pair
from tonedown.training.schedule import Schedule

settings.register_profile("quick", max_examples=150, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")
transformers.logging.disable_progress_bar()

TINY_BACKPACK = Path(__file__).parent / "tiny-backpack"
SPECIAL = ["<s>", "<pad>", "</s>"]
PAIRS = [
    Pair(f"{rude} {thing}", [thing, f"a {thing}"])
    for rude in ("damn", "dumb")
    for thing in ("cat", "bus", "map", "pen")
]
CASES = [json.loads(line) for line in (Path(__file__).parent / "cases.jsonl").read_text(encoding="utf-8").splitlines()]


def byte_tokenizer(*, wrapped=False):
    vocabulary = {token: index for index, token in enumerate(SPECIAL + sorted(pre_tokenizers.ByteLevel.alphabet()))}
    tokenizer = Tokenizer(models.BPE(vocabulary, []))
    tokenizer.pre_tokenizer, tokenizer.decoder = pre_tokenizers.ByteLevel(add_prefix_space=False), decoders.ByteLevel()
    if wrapped:
        tokenizer.add_special_tokens(["<mask>"])
        tokenizer.post_processor = processors.TemplateProcessing(
            "<s> $A </s>", special_tokens=[("<s>", 0), ("</s>", 2)]
        )
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=tokenizer, bos_token="<s>", pad_token="<pad>", eos_token="</s>"
    )


def save_tiny(folder, family, auto_class, *, seed=0, **options):
    sizes = {"vocab_size": 259, "hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 4}
    sizes |= {"intermediate_size": 64, "max_position_embeddings": 256, "initializer_range": 0.3}
    sizes |= {"bos_token_id": 0, "pad_token_id": 1, "eos_token_id": 2}
    torch.manual_seed(seed)
    auto_class.from_config(transformers.AutoConfig.for_model(family, **sizes | options)).save_pretrained(folder)
    byte_tokenizer(wrapped=auto_class is not transformers.AutoModelForCausalLM).save_pretrained(folder)
    return str(folder)


def save_causal(folder, family, **options):
    if family in ("llama", "mistral", "olmo2", "phi3", "qwen2", "qwen3"):
        options |= {"num_key_value_heads": 2}
    return save_tiny(folder, family, transformers.AutoModelForCausalLM, **options)


@pytest.fixture(scope="session")
def gpt2(tmp_path_factory):
    return save_causal(tmp_path_factory.mktemp("gpt2"), "gpt2")


@pytest.fixture(scope="session")
def bert(tmp_path_factory):
    return save_tiny(tmp_path_factory.mktemp("bert"), "bert", transformers.AutoModel, initializer_range=0.1)


@pytest.fixture(scope="session")
def xlmr(tmp_path_factory):
    options = {"initializer_range": 0.2, "vocab_size": 260}
    return save_tiny(tmp_path_factory.mktemp("xlmr"), "xlm-roberta", transformers.AutoModelForMaskedLM, **options)


@pytest.fixture(scope="session")
def prompt(tmp_path_factory, gpt2):
    out = tmp_path_factory.mktemp("packs") / "prompt"
    train_prompt(
        PAIRS, out, backbone=gpt2, template="<P*6>{text}<P*3>", schedule=Schedule(60, 4, 0.2), precision="float32"
    )
    return out


def graft_on(backbone, out):
    train_graft(
        backbone, out, schedule=Schedule(4, 2, 1e-3), samples=2, texts=["a cat " * 99], senses=4, precision="float32"
    )
    return out


@pytest.fixture(scope="session")
def graft(tmp_path_factory, gpt2):
    return graft_on(gpt2, tmp_path_factory.mktemp("packs") / "graft")


@pytest.fixture(scope="session")
def backpack(tmp_path_factory):
    """The reference checkpoint, with a tokenizer."""
    folder = shutil.copytree(TINY_BACKPACK, tmp_path_factory.mktemp("models") / "backpack")
    byte_tokenizer().save_pretrained(folder)
    return folder


@pytest.fixture
def run(monkeypatch, capsys, tmp_path):
    """Run the command in this process. Returns its exit status, standard output and standard error."""

    def call(*words, stdin=b""):
        (tmp_path / "stdin").write_bytes(stdin)
        capsys.readouterr()
        monkeypatch.setattr(sys, "argv", ["tonedown", *map(str, words)])
        with (tmp_path / "stdin").open() as file, pytest.raises(SystemExit) as stop:
            monkeypatch.setattr(sys, "stdin", file)
            main()
        return stop.value.code or 0, *capsys.readouterr()

    return call


@pytest.fixture(scope="session")
def served():
    """A client of a server with the shipped packs."""
    with serving(loaders("scorer", ["editor"], "steer-gpt2", "cpu", None)) as client:
        yield client
