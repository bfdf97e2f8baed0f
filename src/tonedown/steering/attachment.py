"""Steer a user's own transformers model, inside their own `generate` calls."""

from pathlib import Path
from typing import Any, Self
from weakref import WeakSet

from tonedown.decoding.causal import landmarks
from tonedown.decoding.hooks import revising
from tonedown.errors import InputError, ModelError
from tonedown.packs.backbone import Backbone, fingerprint
from tonedown.packs.pack import Pack, find_pack
from tonedown.runtime.device import Runtime
from tonedown.steering.edits import SenseEdit
from tonedown.steering.generator import DEFAULT_PACK, load_edit
from tonedown.steering.mixer import Mixer
from tonedown.steering.model import load_graft
from tonedown.steering.options import Options

_STEERED: WeakSet[Any] = WeakSet()


class Attachment:
    """Two forward hooks. No weight of the model is touched."""

    def __init__(self, model: Any, mixer: Mixer, strength: float) -> None:
        self.model, self.hooks = model, []
        if revise := mixer.revise(strength):
            self.hooks.append(model.get_decoder().register_forward_hook(revising(revise, self), with_kwargs=True))
        if (bias := mixer.bias(strength)) is not None:
            head = model.get_output_embeddings()
            self.hooks.append(head.register_forward_hook(lambda _, __, logits: logits + bias.to(logits)))
        _STEERED.add(model)

    def detach(self) -> None:
        while self.hooks:
            self.hooks.pop().remove()
        if self.model is not None:
            _STEERED.discard(self.model)
        self.model = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.detach()


def attach(
    model: Any, edit: str | Path | SenseEdit = DEFAULT_PACK, *, strength: float = 1.0, senses: str | Path | None = None
) -> Attachment:
    """Steer `model` until `detach`, or the end of a `with` block. `senses` is the edit's graft, if that has moved."""
    Options(strength=strength)
    if model in _STEERED:
        raise InputError("this model already has an edit attached; detach it, or add the two edits together")
    loaded = edit if isinstance(edit, SenseEdit) else load_edit(edit)
    if loaded is None:
        raise ModelError(f"{edit} is not an edit")
    name = senses or loaded.target.id
    folder = find_pack(name, None if senses else loaded.target.revision)
    pack = Pack.load(folder, "graft")
    pack.backbone.check(Backbone(model.name_or_path or "the model", None, fingerprint(landmarks(model))))
    words = model.get_output_embeddings().weight
    graft = load_graft(name, folder, pack, words).for_inference(Runtime(words.device, "float32"))
    return Attachment(model, Mixer(graft, loaded, words.device), strength)
