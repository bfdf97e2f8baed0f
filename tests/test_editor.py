import itertools
import math
import random
import re

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from tonedown import InputError, ModelError, Rewriter
from tonedown.packs.pack import Pack
from tonedown.rewriting.editor.alignment import Change, align
from tonedown.rewriting.editor.engine import _markings
from tonedown.rewriting.editor.network import Editor, Gap
from tonedown.rewriting.editor.splice import splice
from tonedown.rewriting.editor.training import SHAPE, train_editor
from tonedown.text.pairs import Pair
from tonedown.text.spelling import UNIT
from tonedown.training.schedule import Schedule

THINGS = ("cat", "bus", "map", "pen", "dog", "cup")
PAIRS = [Pair(f"{old} {thing}", [f"{new}{thing}"]) for old, new in [("damn", ""), ("dumb", "odd ")] for thing in THINGS]


def spliced(text, changes):
    return splice(text, [unit.span() for unit in UNIT.finditer(text)], changes)


@pytest.fixture(scope="module")
def editor(tmp_path_factory, xlmr):
    out = tmp_path_factory.mktemp("packs") / "editor"
    train_editor(
        PAIRS, out, backbone=xlmr, valid=PAIRS, schedule=Schedule(80, 12, 0.01), languages=["en"], precision="float32"
    )
    return out


@pytest.mark.parametrize(
    ("text", "reference", "expected"),
    [
        ("teh damn bus is late", "The bus is late.", "The bus is late"),
        ("Где ты, чёрт, был", "Где ты был?", "Где ты был"),
        ("Смотри, балда, что вышло", "смотри, что вышло", "Смотри, что вышло"),
        ("he recieved a dumb note", "He received a strange note", "he recieved a strange note"),
        ("dumb idea", "BAD IDEA", "bad idea"),
    ],
)
def test_a_reference_is_read_as_changes_of_wording(text, reference, expected):
    assert spliced(text, align(text, reference).changes).lower() == expected.lower()


@pytest.mark.parametrize(
    ("marked", "fill", "expected"),
    [
        ("[Damn], it broke.", "", "It broke."),
        ("It broke, [damn].", "", "It broke."),
        ("Yes,[ damn,]it broke", "", "Yes, it broke"),
        ("It broke.[fools].", "", "It broke."),
        ("[Damn] iPhones break", "", "iPhones break"),
        ("a\xa0[damn]\xa0car", "", "a\xa0car"),
        ("The plan-[rubbish], and late", "", "The plan, and late"),
        ("These people [fools]-they believe it", "", "These people-they believe it"),
        ("[Fools] broke it", "people", "People broke it"),
        ("WHAT A [DUMB] PLAN", "poor", "WHAT A POOR PLAN"),
        ("This is a [damn] old car", "", "This is an old car"),
        ("This is an [idiotic] plan", "useless", "This is a useless plan"),
        ("Ich denke an [verdammte] Zeiten zurück", "", "Ich denke an Zeiten zurück"),
        ("Был звонок. Достали [балбесы].", "", "Был звонок. Достали."),
    ],
)
def test_splicing_mends_what_is_round_a_fill(marked, fill, expected):
    text, start, end = marked.replace("[", "").replace("]", ""), marked.index("["), marked.index("]") - 1
    inside = [at for at, unit in enumerate(UNIT.finditer(text)) if start <= unit.start() < end]
    assert spliced(text, [Change(inside[0], inside[-1] + 1, fill)]) == expected


WORDS = st.lists(st.sampled_from(["red", "fox", "hill", "дом", "мы", ",", ".", "?"]), min_size=1, max_size=9)


@given(WORDS, WORDS)
def test_changes_are_ordered_and_keep_the_other_words(old, new):
    text, changes = " ".join(old), align(" ".join(old), " ".join(new)).changes
    edges = [edge for change in changes for edge in change[:2]]
    assert edges == sorted(edges)
    for change in reversed(changes):
        old[change.first : change.last] = change.fill.split()
    assert sum(word[0].isalpha() for word in UNIT.finditer(spliced(text, changes))) == sum(map(str.isalpha, old))


@pytest.mark.parametrize("seed", range(10))
def test_the_best_marking_is_found(seed):
    rng = random.Random(seed)
    gains = [[[math.log(share := rng.random()), math.log(1 - share)] for _ in range(2)] for _ in range(6)]

    def total(flags):
        return sum(gain[before][flag] for gain, before, flag in zip(gains, (0, *flags), flags, strict=False))

    best = max(itertools.product((0, 1), repeat=6), key=total)
    score, stretches = _markings(gains, 3, math.inf)[0]
    assert score == pytest.approx(total(best))
    assert tuple(int(any(first <= at < last for first, last in stretches)) for at in range(6)) == best


def test_a_fill_sees_only_its_own_sentence_and_past(editor):
    network = Editor.from_pack(Pack.load(editor, "editor")).eval()
    units = [network.reader(text).units for text in ("a dumb old cat", "damn map")]
    gaps = [Gap(0, 1, 2, (40, 41)), Gap(1, 0, 1, (50,)), Gap(0, 1, 3)]
    together = network.next_tokens(network.read(units), gaps, every=True)
    alone = [
        network.next_tokens(network.read([units[gap.row]]), [Gap(0, gap.first, gap.last, gap.tokens[:length])])
        for gap in gaps
        for length in range(len(gap.tokens) + 1)
    ]
    for joint, parts in zip(together, zip(*alone, strict=True), strict=True):
        torch.testing.assert_close(joint, torch.cat(parts), atol=1e-4, rtol=1e-4)


def test_an_editor_learns_to_delete_and_to_replace(editor):
    results = Rewriter.from_pretrained(editor, precision="float32")(["Damn fox", "dumb cat"], check=False)
    assert [result.output for result in results] == ["Fox", "odd cat"]


def test_a_fill_is_never_a_made_up_word(editor):
    """Spelled a letter at a time, "odd" could as well come out as "od" or "dodo"."""
    [proposals] = Rewriter.from_pretrained(editor, precision="float32").engines[0].engine.propose(["dumb cat"], 10)
    assert "odd cat" in proposals
    assert {word for text in proposals for word in re.findall(r"\w+", text)} <= {"odd", "dumb", "cat"}


def test_training_goes_on_from_a_pack(editor, tmp_path, run):
    table = tmp_path / "pairs.csv"
    table.write_text("toxic,neutral\n" + "".join(f"daft {thing},{thing}\n" for thing in THINGS))
    options = ["--base", editor, "--learning-rate", 0.01, "--language", "en", "--precision", "float32"]
    assert run("train", "rewriter", table, "-o", tmp_path / "new", *options)[0] == 0
    assert run("rewrite", "daft map", "--pack", tmp_path / "new", "--no-check")[1] == "map\n"


def test_an_over_long_text_is_refused(editor):
    with pytest.raises(InputError, match="tokens"):
        Rewriter.from_pretrained(editor)("word " * 300, check=False)


def test_a_backbone_needs_a_masked_language_head(bert):
    with pytest.raises(ModelError, match="masked-language head"):
        Editor(bert, SHAPE)


@pytest.mark.parametrize(("language", "words"), [("en", {"odd", "new"}), ("de", {"new"})])
def test_tuning_keeps_the_fills_of_the_base_only_for_its_language(editor, tmp_path, language, words):
    pairs = [Pair(f"daft {thing}", [f"new {thing}"]) for thing in THINGS]
    pack = train_editor(pairs, tmp_path / "pack", base=editor, schedule=Schedule(1, 4, 0.01), languages=[language])
    assert Editor.from_pack(pack).words == words
