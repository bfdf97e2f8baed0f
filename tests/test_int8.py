"""The calibrated int8 path, against float32."""

import pytest
import torch
import torch.nn.functional as F
from torch import nn

from tonedown import Generator, Scorer
from tonedown.packs.pack import Pack
from tonedown.runtime.calibrated import Calibrated, feed_forward
from tonedown.runtime.device import Runtime
from tonedown.runtime.linear import Int8Weights
from tonedown.scoring.labelled import Labelled
from tonedown.scoring.tuning import train_scorer
from tonedown.training.schedule import Schedule

needs_int8 = pytest.mark.skipif(Runtime.choose("cpu", int8=True).precision != "int8", reason="no AVX2 instructions")
ROWS = [
    Labelled(f"the {word} bus {number}", float(word == "daft")) for word in ("daft", "nice") for number in range(120)
]


def error(ours, exact):
    return float((ours - exact).norm() / exact.norm())


def ranges(x):
    return torch.stack(x.aminmax(dim=0))


@needs_int8
@pytest.mark.parametrize("seed", range(3))
@torch.no_grad()
def test_a_loud_channel_does_not_drown_the_others(seed):
    torch.manual_seed(seed)
    layer, x = nn.Linear(64, 48), torch.randn(200, 64)
    x[:, 0] = 300 + 40 * x[:, 0]
    layer.weight[:, 0] /= 300
    assert error(Calibrated(layer.weight, layer.bias, ranges(x))(x), layer(x)) < 0.02


@needs_int8
@pytest.mark.parametrize("rows", [1, 4, 100])
@pytest.mark.parametrize("width", [6, 64, 386])
def test_no_two_weights_saturate_a_sum(rows, width):
    torch.manual_seed(width)
    weight = torch.zeros(4096, width).scatter_(1, torch.rand(4096, width).topk(2).indices, 1.0)
    weight[::2] *= -1
    sums = Int8Weights(weight, 0)(torch.full((rows, width), 255, dtype=torch.uint8))
    assert torch.allclose(sums, 255 * weight.sum(1), rtol=0.01)


def test_asking_for_int8_picks_the_processor_over_a_gpu(monkeypatch):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx2": True})
    monkeypatch.setattr(torch.accelerator, "current_accelerator", lambda **_: torch.device("mps"))
    assert [Runtime.choose(None, precision).device.type for precision in ("int8", None)] == ["cpu", "mps"]


@needs_int8
@torch.no_grad()
def test_what_lies_out_of_range_is_clipped_and_does_not_wrap():
    layer = Calibrated(torch.eye(4), torch.zeros(4), torch.tensor([[-1.0] * 4, [1.0] * 4]))
    assert layer(torch.tensor([[5.0, -5.0, 1e9, 0.5]]))[0].tolist() == pytest.approx([1.1, -1.1, 1.1, 0.5], abs=0.02)


@needs_int8
@pytest.mark.parametrize("seed", range(3))
@torch.no_grad()
def test_a_loud_neuron_keeps_its_peak_and_the_others_their_precision(seed):
    torch.manual_seed(seed)
    widen, narrow, x = nn.Linear(32, 128), nn.Linear(128, 32), 2 * torch.randn(300, 32)
    widen.weight[:2] *= 30
    narrow.weight[1:, :2] = 0  # only the first output hears them
    hidden = F.gelu(widen(x))
    first, second = feed_forward(widen, narrow, ranges(x), hidden.amax(0))
    ours, exact = second(first(x)), narrow(hidden)
    assert error(ours[:, 0], exact[:, 0]) < 0.03
    assert error(ours[:, 1:], exact[:, 1:]) < 0.03


@pytest.mark.parametrize(("rows", "measured"), [(ROWS, True), (ROWS[::8], False)], ids=["many rows", "few rows"])
def test_training_measures_ranges_only_on_enough_rows(bert, tmp_path, rows, measured):
    train_scorer(rows, tmp_path / "pack", backbone=bert, schedule=Schedule(30, 16, 0.01), precision="float32")
    assert ("ranges" in Pack.load(tmp_path / "pack", "scorer").weights) == measured
    texts = ["the daft bus 777", "the nice bus 888"]
    exact, fast = (Scorer.from_pretrained(tmp_path / "pack", precision=each)(texts) for each in ("float32", None))
    assert [each.toxicity for each in fast] == pytest.approx([each.toxicity for each in exact], abs=0.02)


def test_tuning_on_narrow_rows_keeps_the_ranges_of_the_base(bert, tmp_path):
    options = {"schedule": Schedule(2, 16, 0.01), "precision": "float32"}
    base = train_scorer(ROWS, tmp_path / "base", backbone=bert, **options).weights["ranges"]
    narrow = [Labelled("a" * (1 + at % 30), at % 2) for at in range(300)]
    tuned = train_scorer(narrow, tmp_path / "tuned", base=tmp_path / "base", **options).weights["ranges"]
    assert (tuned[:, 0] <= base[:, 0]).all()
    assert (tuned[:, 1] >= base[:, 1]).all()


@pytest.mark.parametrize(
    ("flags", "calibrated", "other"),
    [
        ({"neon"}, "float32", "float32"),
        ({"avx2"}, "int8", "float32"),
        ({"avx2", "avx_vnni"}, "int8", "float32"),
        ({"avx2", "avx512_vnni", "avx512_bf16"}, "int8", "bfloat16"),
    ],
)
def test_no_format_is_chosen_that_the_processor_would_emulate(monkeypatch, flags, calibrated, other):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: dict.fromkeys(flags, True))
    assert (Runtime.choose("cpu", int8=True).precision, Runtime.choose("cpu").precision) == (calibrated, other)


@needs_int8
@pytest.mark.real
def test_gpt2_is_not_left_in_float32_and_keeps_its_predictions():
    exact, fast = (Generator.from_pretrained(device="cpu", precision=each) for each in ("float32", None))
    assert [each.model.causal.runtime.precision == "float32" for each in (exact, fast)] == [True, False]
    tokens = exact.model.encode("The council met on Tuesday to discuss the new bridge, and most members voted for it.")
    truth, ours = (each.logits(tokens).log_softmax(1) for each in (exact, fast))
    assert F.kl_div(ours, truth, reduction="batchmean", log_target=True) < 0.05
