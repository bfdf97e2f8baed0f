"""Say which senses of which words moved each generated token."""

from collections.abc import Sequence

import torch

from tonedown.steering.mixer import Mixer
from tonedown.steering.model import SenseModel
from tonedown.steering.results import Explanation, Source

_SOURCES = 5


@torch.inference_mode()
def explain(
    model: SenseModel,
    mixer: Mixer,
    strength: float,
    prompt: Sequence[int],
    tokens: Sequence[int],
    pieces: Sequence[str],
) -> list[Explanation]:
    """`pieces` is the text of each token."""
    if not tokens:
        return []
    read, causal = [*prompt, *tokens[:-1]], model.causal
    ids, written = causal.pad([read]), torch.tensor(tokens)
    alpha = model.senses.weights(ids, causal.states(ids))[0, :, len(prompt) - 1 :]
    pulls = torch.einsum("jld,id->lij", mixer.edit.change(model.senses, ids[0]), model.words(written))
    shares = (strength * alpha * pulls).permute(1, 2, 0).flatten(1).cpu()  # (token, source position and sense)
    bias = mixer.bias(strength)
    terms = [0.0] * len(tokens) if bias is None else bias[list(tokens)].tolist()
    explanations = []
    for piece, row, term in zip(pieces, shares, terms, strict=True):
        largest = [at for at in row.abs().topk(min(_SOURCES, len(row))).indices.tolist() if row[at]]
        places = [(at // model.senses.count, at % model.senses.count, float(row[at])) for at in largest]
        sources = [Source(place, causal.decode([read[place]]), sense, change) for place, sense, change in places]
        whole = float(row.sum())
        explanations.append(Explanation(piece, whole + term, term, sources, whole - sum(s.change for s in sources)))
    return explanations
