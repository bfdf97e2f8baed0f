"""The fastest peer of each verb, in int8. Once converted, none of them imports PyTorch or transformers."""

import re
from collections.abc import Callable
from pathlib import Path
from statistics import median_low
from tempfile import TemporaryDirectory
from typing import Any

from tonedown.text.batches import by_length, chunked

MODELS = {"score": "unitary/toxic-bert", "rewrite": "google/flan-t5-base", "generate": "openai-community/gpt2"}
SAMPLES, NEW_TOKENS = 25, 20
_SCORE_TOKENS, _SENTENCES = 1024, 100  # in a batch: the fastest of the sizes tried
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+")

Peer = Callable[[list[str]], list[Any]]


def convert(verb: str, folder: Path) -> None:
    import ctranslate2
    from transformers import AutoTokenizer

    from tonedown.runtime.hub import load_pretrained, locate

    source = locate(MODELS[verb])
    folder.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=folder.parent) as scratch:
        draft = Path(scratch, "model")
        if verb == "score":
            _to_onnx(source, draft)
        else:
            ctranslate2.converters.TransformersConverter(str(source)).convert(str(draft), quantization="int8")
        load_pretrained(AutoTokenizer, source).backend_tokenizer.save(str(draft / "tokenizer.json"))
        draft.rename(folder)


def _to_onnx(source: Path, folder: Path) -> None:
    """With ONNX Runtime's fused normalisation and GELU. Its optimiser does not recognise this attention."""
    import torch
    from onnxruntime.quantization import quantize_dynamic
    from onnxruntime.transformers.optimizer import optimize_model
    from transformers import AutoModelForSequenceClassification

    from tonedown.runtime.hub import load_pretrained

    class Logits(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.model = load_pretrained(AutoModelForSequenceClassification, source, attn_implementation="eager")

        def forward(self, ids: torch.Tensor, real: torch.Tensor) -> torch.Tensor:
            return self.model(ids, attention_mask=(1.0 - real[:, None, None, :].float()) * -10000.0).logits

    folder.mkdir()
    plain, names = folder / "plain.onnx", ["ids", "real"]
    example = torch.ones(2, 8, dtype=torch.long)
    axes = {name: {0: "rows", 1: "tokens"} for name in names}
    torch.onnx.export(
        Logits().eval(), (example, example.clone()), plain, input_names=names, dynamic_axes=axes, dynamo=False
    )
    optimize_model(str(plain), "bert", opt_level=0).save_model_to_file(str(plain))
    quantize_dynamic(plain, folder / "model.onnx", extra_options={"DefaultTensorType": 1})
    plain.unlink()


def load(verb: str, folder: Path) -> Peer:
    from tokenizers import Tokenizer

    make = {"score": _scorer, "rewrite": _rewriter, "generate": _generator}[verb]
    return make(folder, Tokenizer.from_file(str(folder / "tokenizer.json")))


def _scorer(folder: Path, tokenizer: Any) -> Peer:
    """A long text is read whole, in windows of 512 tokens."""
    import numpy as np
    import onnxruntime

    session = onnxruntime.InferenceSession(folder / "model.onnx", providers=["CPUExecutionProvider"])
    tokenizer.no_padding()
    tokenizer.enable_truncation(512)

    def score(texts: list[str]) -> list[float]:
        encoded = tokenizer.encode_batch(texts)
        windows = [(owner, part.ids) for owner, each in enumerate(encoded) for part in (each, *each.overflowing)]
        scores = [0.0] * len(texts)
        for rows in by_length([len(ids) for _, ids in windows], _SCORE_TOKENS):
            ids = np.zeros((len(rows), len(windows[rows[-1]][1])), np.int64)
            for line, row in zip(ids, rows, strict=True):
                line[: len(windows[row][1])] = windows[row][1]
            [logits] = session.run(None, {"ids": ids, "real": (ids > 0).astype(np.int64)})
            for row, value in zip(rows, 1 / (1 + np.exp(-logits[:, 0])), strict=True):
                scores[windows[row][0]] = max(scores[windows[row][0]], float(value))
        return scores

    return score


def _rewriter(folder: Path, tokenizer: Any) -> Peer:
    """It has no adapter, so it is made to write as many tokens as the middle sentence of its batch has."""
    import ctranslate2

    model = ctranslate2.Translator(str(folder), intra_threads=0)

    def rewrite(texts: list[str]) -> list[str]:
        parts = [_SENTENCE_END.split(text) for text in texts]
        sources = [each.tokens for each in tokenizer.encode_batch([sentence for part in parts for sentence in part])]
        outputs = [""] * len(sources)
        for rows in chunked(sorted(range(len(sources)), key=lambda row: len(sources[row])), _SENTENCES):
            length = median_low(len(sources[row]) for row in rows)
            found = model.translate_batch(
                [sources[row] for row in rows], beam_size=1, min_decoding_length=length, max_decoding_length=length
            )
            for row, result in zip(rows, found, strict=True):
                outputs[row] = tokenizer.decoder.decode(result.hypotheses[0])
        rest = iter(outputs)
        return [" ".join(next(rest) for _ in part) for part in parts]

    return rewrite


def _generator(folder: Path, tokenizer: Any) -> Peer:
    import ctranslate2

    model = ctranslate2.Generator(str(folder), intra_threads=0)

    def samples(text: str) -> list[str]:
        """Several prompts in one batch are no faster."""
        [found] = model.generate_batch(
            [tokenizer.encode(text).tokens],
            num_hypotheses=SAMPLES,
            max_length=NEW_TOKENS,
            sampling_topk=0,
            sampling_topp=0.9,
            include_prompt_in_result=False,
        )
        return tokenizer.decode_batch(found.sequences_ids)

    return lambda texts: list(map(samples, texts))
