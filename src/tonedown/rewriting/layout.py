"""A template laid out for one causal model."""

from tonedown.decoding.causal import CausalModel
from tonedown.errors import InputError, ModelError
from tonedown.rewriting.template import Template


class PromptLayout:
    def __init__(self, model: CausalModel, template: Template, end_token: str | None = None) -> None:
        self.model, self.template = model, template
        self.leading, self.trailing = template.tokens(lambda text: model.encode(text, trusted=True))
        self.end_name: str = end_token or model.tokenizer.eos_token
        vocabulary = model.tokenizer.get_vocab()
        if self.end_name not in vocabulary:
            raise ModelError(f"the end token {self.end_name!r} is not in the vocabulary of {model.backbone.id}")
        self.end_token: int = vocabulary[self.end_name]
        self.room = model.context - len(self.leading) - len(self.trailing)  # for a text and its rewrite
        if self.room < 2:
            raise InputError(f"the template fills the whole context of {model.backbone.id} ({model.context} tokens)")

    def source(self, text: str) -> list[int]:
        return self.model.encode(self.template.before + text + self.template.after)

    def target(self, text: str) -> list[int]:
        """Where the source follows a space so does the target, so that a copy has the same tokens."""
        space = " " if self.template.before.endswith(" ") else ""
        return [*self.model.encode(space + text), self.end_token]
