"""Apply an edit while decoding: one formula for a Backpack and a graft."""

from functools import partial

import torch
from torch import Tensor

from tonedown.decoding.forest import Attend, Revise
from tonedown.steering.edits import SenseEdit
from tonedown.steering.senses import Senses, TokenCache, mix


class Mixer:
    """It holds no strength, so calls at different strengths share what it has worked out for each token."""

    def __init__(self, senses: Senses, edit: SenseEdit | None, device: torch.device) -> None:
        self.senses, self.edit = senses, (edit or SenseEdit(senses.identity, {})).to(device)
        self.edit.check(senses.identity)
        self.codes = TokenCache(lambda tokens: self.edit.codes(senses(tokens)))

    def revise(self, strength: float) -> Revise | None:
        """None where the model's own states stand."""
        edited = strength and self.edit.parts.keys() - {"bias"}
        return partial(self._revise, strength) if edited or self.senses.native else None

    def bias(self, strength: float) -> Tensor | None:
        return strength * self.edit.parts["bias"] if strength and "bias" in self.edit.parts else None

    def _revise(self, strength: float, tokens: Tensor, states: Tensor, attend: Attend) -> Tensor:
        """A low-rank change is mixed before it is widened, and the correction is projected with the state."""
        parts, native = self.edit.parts if strength else {}, self.senses.native
        values = []
        if wide := native or "scales" in parts:
            vectors = self.senses.cached(tokens)
            scaled = "scales" in parts
            values.append(vectors * (native + strength * parts["scales"][tokens, :, None]) if scaled else vectors)
        if "write" in parts:
            values.append(self.codes(tokens))
        mixed = mix(self.senses, tokens, states, torch.cat(values, 3) if len(values) > 1 else values[0], attend)
        width = states.shape[2] if wide else 0
        output = mixed[..., :width] if native else states + mixed[..., :width] if wide else states
        if "write" in parts:
            output = output + strength * mixed[..., width:] @ parts["write"]
        return output.to(states.dtype)
