"""The scorer's machinery, on tiny random models."""

import json
import unicodedata

import pytest
import torch
import transformers
from hypothesis import given, settings
from hypothesis import strategies as st

from conftest import save_tiny
from tonedown import InputError, ModelError, Scorer
from tonedown.packs.pack import Pack, find_pack
from tonedown.runtime.encoder import Encoder
from tonedown.runtime.grid import Grid
from tonedown.runtime.hub import locate
from tonedown.scoring.labelled import Labelled, read_labelled
from tonedown.scoring.reader import WINDOW, Reader
from tonedown.scoring.tokenizer import load_tokenizer
from tonedown.scoring.tuning import train_scorer
from tonedown.text.inputs import LONGEST_TEXT
from tonedown.training.schedule import Schedule

THINGS = ("cat", "bus", "map", "pen", "dog", "cup", "hat", "van")
ROWS = [Labelled(f"the daft {thing}", 1, spans=[(4, 8)]) for thing in THINGS] + [
    Labelled(f"the {word} {thing}", 0) for word in ("nice", "old") for thing in THINGS
]


@pytest.fixture(scope="module")
def pack(tmp_path_factory, bert):
    out = tmp_path_factory.mktemp("packs") / "scorer"
    train_scorer(ROWS, out, backbone=bert, valid=ROWS, schedule=Schedule(50, 12, 0.01), precision="float32")
    return out


@pytest.fixture(scope="module")
def scorer(pack):
    return Scorer.from_pretrained(pack, precision="float32")


@pytest.mark.parametrize("family", ["bert", "xlmr"])
def test_the_encoder_equals_transformers(family, request):
    folder = request.getfixturevalue(family)
    rows = [
        torch.randint(3, 259, [length], generator=torch.Generator().manual_seed(length)) for length in (5, 60, 7, 5)
    ]
    reference = transformers.AutoModel.from_pretrained(folder).eval()
    expected = torch.cat([reference(row[None]).last_hidden_state[0] for row in rows])
    states = Encoder(locate(folder))(torch.cat(rows), Grid([len(row) for row in rows], torch.device("cpu")))
    torch.testing.assert_close(states, expected, atol=1e-4, rtol=1e-4)


def test_a_trained_pack_finds_the_word(scorer):
    toxic, clean = scorer(["the daft fox", "the nice fox"])
    assert toxic.toxic
    assert [(span.start, span.end) for span in toxic.spans] == [(4, 8)]
    assert (clean.toxic, clean.spans) == (False, [])


@settings(max_examples=40)
@given(st.lists(st.text(max_size=200), min_size=1, max_size=4))
def test_any_text_scores_the_same_alone_and_in_a_batch(scorer, texts):
    for together in scorer(texts):
        assert together.toxicity == pytest.approx(scorer(together.text).toxicity, abs=1e-4)
        assert together.toxic == bool(together.spans)
        edges = [edge for span in together.spans for edge in (span.start, span.end)]
        assert [0, *edges, len(together.text)] == sorted([0, *edges, len(together.text)])


@given(st.lists(st.sampled_from(["word ", "a ", ". ", "я" * 90, "!", "\n"]), max_size=150))
def test_windows_fit_and_cover_every_unit(bert, pieces):
    reading = Reader(locate(bert), 64)("".join(pieces))
    assert {index for window in reading.windows for index in window} == set(range(len(reading.units)))
    assert all(sum(len(reading.units[index].tokens) for index in window) <= WINDOW for window in reading.windows)


def test_accents_read_the_same_composed_or_not(bert):
    reader, text = Reader(locate(bert), 64), "Майкл и Алёна, Bébé café"
    assert reader(unicodedata.normalize("NFD", text)).units == reader(text).units


@pytest.mark.parametrize(
    ("texts", "cause"), [("a" * (LONGEST_TEXT + 1), "limit"), ([None], "NoneType"), (b"a", "bytes")], ids=range(3)
)
def test_bad_input_is_refused(scorer, texts, cause):
    with pytest.raises(InputError, match=cause):
        scorer(texts)


def test_tuning_learns_an_operators_rule(pack, tmp_path, run):
    table = tmp_path / "posts.csv"
    lines = [f"the {word} {thing},{word != 'nice'}" for word in ("daft", "nice", "old") for thing in THINGS]
    table.write_text("\n".join(["text,toxic", *lines]))
    options = ["--base", pack, "--learning-rate", 0.01, "--steps", 40, "--precision", "float32"]
    assert run("train", "scorer", table, "-o", tmp_path / "new", *options)[0] == 0
    scores = Scorer.from_pretrained(tmp_path / "new")(["the old fox", "the daft fox", "the nice fox"])
    assert [score.toxic for score in scores] == [True, True, False]


def test_spans_are_read_as_pairs_or_offsets(tmp_path):
    path = tmp_path / "spans.jsonl"
    path.write_text(
        "\n".join(json.dumps({"text": "abcdef", "spans": spans}) for spans in ([0, 1, 4], [[0, 2], [4, 5]]))
    )
    assert [row.spans for row in read_labelled(path)] == [[(0, 2), (4, 5)]] * 2


def classifier(folder, labels, **options):
    auto_class = transformers.AutoModelForSequenceClassification
    save_tiny(folder, "bert", auto_class, id2label=dict(enumerate(labels)), **options)
    inputs = transformers.AutoTokenizer.from_pretrained(folder)("some text", return_tensors="pt")
    return auto_class.from_pretrained(folder)(**inputs).logits[0].detach()


@pytest.mark.parametrize(
    ("labels", "options", "read"),
    [
        (["neutral", "toxic"], {}, lambda logits: logits.softmax(0)[1]),
        (["hate", "nothate"], {}, lambda logits: logits.softmax(0)[0]),
        (["hate", "offensive", "normal"], {}, lambda logits: logits.softmax(0)[:2].sum()),
        (["LABEL_0", "LABEL_1"], {}, lambda logits: logits.softmax(0)[1]),
        (["insult", "toxic"], {"problem_type": "multi_label_classification"}, lambda logits: logits[1].sigmoid()),
        (["LABEL_0"], {}, lambda logits: logits[0].sigmoid()),
    ],
)
def test_a_classifier_is_read_as_its_config_says(tmp_path, labels, options, read):
    logits = classifier(tmp_path, labels, **options)
    score = Scorer.from_pretrained(tmp_path, precision="float32")("some text")
    assert score.toxicity == pytest.approx(float(read(logits)), abs=1e-4)


def test_an_unclear_label_must_be_named(tmp_path):
    logits = classifier(tmp_path, ["calm", "cross"])
    with pytest.raises(ModelError, match="MODEL#LABEL"):
        Scorer.from_pretrained(tmp_path)
    scorer = Scorer.from_pretrained(f"{tmp_path}#cross", precision="float32")
    assert scorer("some text").toxicity == pytest.approx(float(logits.softmax(0)[1]), abs=1e-4)


def test_a_classifier_reads_a_long_text_to_its_end(tmp_path):
    classifier(tmp_path, ["neutral", "toxic"])
    text = "word " * 400 + "end"
    assert Scorer.from_pretrained(tmp_path, precision="float32")(text, threshold=1e-9).spans[-1].end == len(text)


@pytest.mark.real
@pytest.mark.parametrize("name", ["scorer", "editor"])
def test_sentencepiece_gives_the_tokens_of_tokenizer_json(name, tmp_path):
    backbone = Pack.load(find_pack(name), name).backbone
    folder = locate(backbone.id, backbone.revision)
    (tmp_path / "tokenizer.json").symlink_to(folder / "tokenizer.json")
    ours, theirs = load_tokenizer(folder), load_tokenizer(tmp_path)
    for part in ("first", "last", "space", "mask", "special"):
        assert getattr(ours, part) == getattr(theirs, part)
    for text in ("", "isn't so bad", "неразумный человек", "café", "今日", "🙂", "a\U00013000\U00013001b", "3.14,"):
        tokens = theirs.encode(text)
        assert (ours.encode(text), ours.decode(tokens)) == (tokens, theirs.decode(tokens))


def test_a_damaged_tokenizer_is_named(tmp_path):
    (tmp_path / "sentencepiece.bpe.model").write_bytes(b"cut short")
    with pytest.raises(ModelError, match="sentencepiece"):
        load_tokenizer(tmp_path)
